"""Training frameworks. Each is one module, with its models and one `Framework` record."""

from proflint.flow.domain.values import Class, inherits
from proflint.flow.library.frameworks import accelerate, lightning, transformers
from proflint.model.hooks import Hooks

FRAMEWORKS = (lightning.FRAMEWORK, transformers.FRAMEWORK, accelerate.FRAMEWORK)


def hooks_of(cls: Class) -> Hooks | None:
    """Those of the framework that calls this class."""
    return next(
        (framework.hooks for framework in FRAMEWORKS if any(inherits(cls, base) for base in framework.listeners)), None
    )


def runs_for_each_batch(cls: Class, method: str) -> bool:
    return any(
        method in names and inherits(cls, base)
        for framework in FRAMEWORKS
        for base, names in framework.batch_methods.items()
    )
