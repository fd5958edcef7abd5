"""Models of the standard library, torch and the training frameworks. Each module registers its own."""

import re
from collections.abc import Iterator
from functools import cache, reduce
from typing import cast

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Class,
    Const,
    External,
    Function,
    Instance,
    Items,
    Partial,
    ProfilerClass,
    Series,
    Unknown,
    Value,
    alternatives,
    gaps,
    has_unseen_base,
    inherits,
    is_scalar,
    is_settings,
    text,
    with_gaps,
)
from proflint.flow.domain.work import INERT_MODULES, WorkKind, work_of_function, work_of_method
from proflint.flow.footprint.constructors import Vocabulary
from proflint.flow.interpreter import calls, containers, fields, implicit, managers, objects, uses
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.arguments import argparse, click, dataclass_parsers, fire, launched, pydantic, typer  # noqa: F401
from proflint.flow.library.configs import hydra, lightning_cli, loaders, omegaconf, streams, targets  # noqa: F401
from proflint.flow.library.frameworks import FRAMEWORKS
from proflint.flow.library.python import builtins, contexts, iterables, options, paths, reflection, threads  # noqa: F401
from proflint.flow.library.registry import MODELS, within
from proflint.flow.library.torch import names, processes, profilers, tensors, terms  # noqa: F401
from proflint.flow.timeline.tracked import KINDS
from proflint.model import signatures
from proflint.syntax.facts import Definition
from proflint.syntax.mentions import Imported

_EXCEPTIONS = within("builtins", "BaseException Exception RuntimeError ValueError")
# Bases that never call a method of their subclass of their own accord.
_PASSIVE_BASES = words(
    "builtins.object abc.ABC typing.Generic typing.Protocol typing.NamedTuple contextlib.ContextDecorator "
    "contextlib.AbstractContextManager torch.utils.data.Dataset torch.profiler.profile"
).union(threads.BASES, pydantic.BASES, _EXCEPTIONS, *(framework.bases for framework in FRAMEWORKS))
_SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"^torch\.profiler\.profiler\.", "torch.profiler."),
        (r"^torch\.autograd\.profiler\.record_function$", "torch.profiler.record_function"),
        (r"^torch\.(autograd\.(profiler\.)?|_C\._profiler\.)ProfilerActivity\b", "torch.profiler.ProfilerActivity"),
        (r"^torch\.(_C\._)?profiler\._ExperimentalConfig$", "torch.profiler._ExperimentalConfig"),
        (r"^torch\.utils\.data\.data(loader|set)\.", "torch.utils.data."),
        (r"^torchdata\.(?:\w+\.)+StatefulDataLoader$", "torch.utils.data.DataLoader"),
        (r"^tqdm\.(?:\w+\.)+(tqdm|trange)$", r"tqdm.\1"),
        (r"^omegaconf\.(?:omegaconf|dictconfig)\.", "omegaconf."),
        (r"^hydra\.experimental\.", "hydra."),
        (r"^hydra\.core\.config_store\.", "hydra."),
        (r"^typing_extensions\b", "typing"),
        *(spelling for framework in FRAMEWORKS for spelling in framework.spellings.items()),
    )
]
_READING_A_SETTING = words("get getboolean getint getfloat")
_RETURNING_SELF = words("to cuda float half double bfloat16 train eval contiguous requires_grad_")


@cache
def canonical(name: str) -> str:
    """One spelling for a name that a library exports under several."""
    for pattern, replacement in _SPELLINGS:
        name = pattern.sub(replacement, name)
    return name


@cache
def named(name: str) -> External:
    name = canonical(name)
    kind = ProfilerClass if name in KINDS.values() else External
    return kind(name, name in _PASSIVE_BASES or name.startswith("torch.nn."))


def knows(name: str) -> bool:
    return canonical(name) in MODELS or canonical(name) in _PASSIVE_BASES


def attribute(m: Machine, owner: External, name: str, site: Site) -> Value:
    if name in ("__version__", "version_info"):
        return m.derived(name, owner, origin=Origin.VERSION)
    names.note_attribute(m, owner, name, site)
    return launched.attribute(m, owner, name) or named(f"{owner.name}.{name}")


def check_import(m: Machine, binding: Imported, site: Site) -> None:
    names.note_import(m, binding, site, named)


def subscript(m: Machine, owner: External, index: Value) -> Value:
    if owner.name == "sys.modules" and index is m.frame.scope.module.cells.values.get("__name__"):
        return reflection.open_globals(m)
    return builtins.environment_variable(m, index) if owner.name == "os.environ" else m.fresh(index)


def assign(m: Machine, owner: External, key: Value, value: Value) -> bool:
    """Notes an assignment to an item or attribute of a library's object. Returns whether it is understood."""
    if owner.name == "os.environ":
        builtins.change_environment(m, key, value)
    elif owner.name.startswith(("torch.profiler", "torch.autograd.profiler")):
        m.store.write(m.setting_cells, profilers.PATCHED, NONE)
    return owner.name == "os.environ"


def call(m: Machine, callee: External, arguments: Arguments) -> Value:
    model = MODELS.get(callee.name) or omegaconf.fallback(callee.name)
    if model is None:
        names.note_call(m, callee, arguments)
    result = (m.launch and launched.call(m, arguments)) or (model and model(m, arguments))
    if result is not None:
        return with_gaps(result, arguments.gaps | gaps(*arguments.values()))
    if (bookkeeping := work_of_function(callee.name)) is not None:
        escape(m, *arguments.values())
        m.work(bookkeeping)
        result = calls.unseen_result(m, NONE, arguments)
        result.is_number = callee.name.partition(".")[0] in INERT_MODULES
        return result
    return calls.unseen(m, callee, arguments, callee.name.rpartition(".")[2])


def call_helper(m: Machine, function: Definition, arguments: Arguments) -> Value | None:
    """A function of the project that does what a library's does, by means that cannot be followed."""
    return targets.call_instantiator(m, function, arguments)


def _call_inherited(m: Machine, instance: Instance, name: str, arguments: Arguments) -> Value | None:
    """A method that no visible class of `instance` defines."""
    cls = instance.cls
    if name == "__setattr__":
        return reflection.set_by_name(m, arguments.after(instance))
    if name == "__init__" and cls and (generating := fields.generating_class(cls, is_inherited=True)):
        fields.fill(m, instance, generating, arguments)
        return NONE
    if cls is None or has_unseen_base(cls) or implicit.is_opaque_member(objects.class_attribute(cls, name)):
        return None
    for base in cls.lineage if name == "__init__" else ():
        if isinstance(base, External) and (initialise := MODELS.get(f"{base.name}.__init__")):
            return initialise(m, arguments.after(instance))
    if name == "__call__" and inherits(cls, "contextlib.ContextDecorator") and arguments.positional:
        return managers.Wrapped(instance, arguments.positional[0])
    if name == "__enter__":
        return instance
    if result := threads.call_inherited(m, instance, name, arguments):
        return result
    # A function given to `apply` or to `register_forward_hook` is called with the module.
    is_called_back = any(isinstance(argument, (Function, Partial)) for argument in arguments.values())
    escape(m, *arguments.values(), *([instance] if is_called_back else []))
    if name in _RETURNING_SELF:
        return instance
    m.work(WorkKind.NONE if name.startswith("__") else work_of_method(name))
    return m.fresh(origin=Origin.UNSEEN)


def call_method(m: Machine, receiver: Value, name: str, arguments: Arguments) -> Value | None:
    """A method of a string, a sequence, a class, a library's base class or something unknown."""
    if isinstance(receiver, Instance):
        return _call_inherited(m, receiver, name, arguments)
    if terms.is_field(receiver) and name in ("startswith", "elapsed_us"):
        return m.derived(name, receiver, *arguments.values())
    if text(receiver) is None and (handed_off := threads.call_unknown_method(m, receiver, name, arguments)):
        return handed_off
    if name in _RETURNING_SELF and (
        isinstance(receiver, Series) or (isinstance(receiver, Unknown) and receiver.is_new)
    ):
        escape(m, *arguments.values())
        m.work(WorkKind.CALL)
        return receiver
    if isinstance(receiver, Series):
        return receiver if name in ("__enter__", "__exit__") else None
    if isinstance(receiver, Class) and name == "load_from_checkpoint":
        return calls.with_unknown_arguments(m, receiver, None, Arguments(arguments.site))
    if m.launch and isinstance(receiver, Const) and (folded := launched.call_method(m, receiver, name, arguments)):
        return folded
    if isinstance(receiver, Const) and (parts := targets.split_name(m, receiver, name, arguments)):
        return parts
    if isinstance(receiver, Unknown):
        paths.call_method(m, receiver, name, arguments)
    if isinstance(receiver, Unknown) and name in ("update", "merge_with"):
        containers.change_loose_settings(m, None)
    if isinstance(receiver, Unknown) and streams.spelled(receiver):
        return streams.call_path_method(m, receiver, name, arguments)
    if (template := text(receiver)) is not None:
        uses.printed(m, arguments.values(), arguments.site)
        is_plain = all(map(is_scalar, arguments.values())) and not arguments.more_positional
        if is_plain and not arguments.more_keywords:
            result = m.derived(name, receiver, *arguments.values())
        else:
            result = m.fresh(*_pieces(m, arguments))
        result.prefix = template.partition("{")[0] if name == "format" else ""
        return result
    if is_settings(receiver) and name in _READING_A_SETTING:
        # All but `get` are configparser's, and those take a section before the key.
        keys = [
            text(argument)
            for argument in arguments.positional[: 1 if name == "get" and "fallback" not in arguments.keywords else 2]
        ]
        if keys and all(keys):
            return reduce(lambda owner, key: objects.unknown_attribute(m, owner, str(key)), keys, cast(Value, receiver))
    return None


def _pieces(m: Machine, arguments: Arguments) -> Iterator[Value]:
    """What a method of a string puts together. Items that are not known may hold anything, such as the rank."""
    if arguments.more_positional or arguments.more_keywords:
        yield m.fresh(origin=Origin.UNSEEN)
    for value in arguments.values():
        known = containers.contents(m, value)
        parts = [
            part for option in alternatives(known) for part in (option.items if isinstance(option, Items) else [option])
        ]
        yield from (part if is_scalar(part) else m.fresh(part, origin=Origin.UNSEEN) for part in parts)
        yield m.fresh(known)


_PROFILERS = "profiler.profile autograd.profiler.profile autograd.profiler_legacy.profile"
_BESIDE_THEM = "schedule tensorboard_trace_handler emit_nvtx emit_itt"

VOCABULARY = Vocabulary(
    canonical,
    dict.fromkeys(
        [
            *within("torch", f"profiler profiler.profiler autograd.profiler {_PROFILERS}"),
            *within("torch.profiler", _BESIDE_THEM),
            *within("torch.autograd.profiler", _BESIDE_THEM),
        ],
        "",
    )
    | {name: keyword for each in FRAMEWORKS for name, keyword in each.constructors.items()},
    {package: method for each in FRAMEWORKS for package, method in each.profiling_methods.items()},
    "torch.profiler.record_function",
    {"torch": ("profiler", "profiler_legacy", "record_function")}
    | {package: signs for each in FRAMEWORKS for package, signs in each.signs.items()},
    frozenset(name for each in FRAMEWORKS if each.hooks for name in each.hooks.names),
    frozenset(name for each in FRAMEWORKS for name in each.listeners),
    tuple(each.trainer for each in FRAMEWORKS if each.trainer),
    threads.SERVERS,
    {owner: signatures.names_in(known, signatures.NEWEST_TORCH) for owner, known in signatures.NAMESPACES.items()},
)
