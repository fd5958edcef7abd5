"""The hooks with which Lightning's profiler labels each submodule. They suit neither a copy nor TorchScript."""

from proflint.flow.domain.conditions import Constraints, IndexTest, leaves, varies
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE, Arguments, Choice, External, Instance, Unknown, Value, inherits, integer
from proflint.flow.interpreter import calls
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.configs import building
from proflint.flow.library.configs.sections import Section
from proflint.flow.library.registry import models
from proflint.flow.library.torch import tensors
from proflint.flow.timeline.events import LabelledCopy
from proflint.model.count import Count


@models("copy.deepcopy", "torch.optim.swa_utils.AveragedModel")
def _deep_copy(m: Machine, arguments: Arguments) -> Value | None:
    copied = arguments.get("model", 0) or NONE
    if isinstance(copied, Section):
        return building.copy_of(m, copied, arguments.site, copied.is_dotted)
    _note_copy(m, copied, arguments)
    result = calls.unseen(m, External(arguments.callee), arguments, arguments.callee.rpartition(".")[2])
    if isinstance(result, Unknown) and (not copied.is_scalar or getattr(copied, "is_new", False)):
        result.is_new = not isinstance(copied, Choice)
    return result


def _note_copy(m: Machine, copied: Value, arguments: Arguments) -> None:
    if m.labelled is None:
        return
    profiler, model, constraints, rounds = m.labelled
    m.need(copied)
    is_layer = (isinstance(copied, Unknown) and copied.is_module) or (
        isinstance(copied, Instance) and _is_module(copied)
    )
    is_held = isinstance(model, Instance) and copied in model.cells.values.values()
    if copied is model or (is_held and (is_layer or isinstance(copied, tensors.Sequential))):
        guards = tuple(constraint for constraint in m.constraints if constraint not in constraints)
        may_be_early = rounds is not None and not _comes_again(guards, rounds)
        m.record(LabelledCopy(profiler, arguments.site, bool(guards), may_be_early))


def _comes_again(guards: Constraints, rounds: Count) -> bool:
    """Whether code behind these guards runs in a later round too. Of the guards that vary, only a period shows that."""
    periods = [_period(leaf) for guard, _ in guards for leaf in leaves(guard) if varies(leaf)]
    return all(period is not None and not rounds.is_below(period + 1) for period in periods)


def _period(test: object) -> int | None:
    """The `n` of a test such as `batch_idx % n == 0`, or 1 if that number is not known."""
    if isinstance(test, IndexTest):
        return test.modulus
    tested = getattr(test, "key", None)
    while isinstance(tested, Unknown) and tested.recipe:
        operation, operands = tested.recipe
        if operation == "%":
            return integer(operands[1]) or 1
        tested = operands[0] if operation == "==" else None
    return None


def scripted_in(m: Machine, model: Value) -> Site | None:
    pending, visited = [model], set()
    while pending:
        module = pending.pop()
        m.need(module)
        if isinstance(module, tensors.Scripted):
            return module.site
        if isinstance(module, Instance) and module not in visited and _is_module(module):
            visited.add(module)
            pending.extend(module.cells.values.values())
        elif isinstance(module, tensors.Sequential):
            pending.extend(module.layers)
    return None


def _is_module(instance: Instance) -> bool:
    return any(inherits(instance.cls, base) for base in ("torch.nn.Module", "lightning.LightningModule"))
