"""Builtins, and the parts of the standard library that numbers and functions pass through."""

import math
from collections.abc import Callable
from functools import partial, reduce

from msgspec.structs import replace

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.hints import is_job_name, is_process_name
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Bounded,
    Const,
    DictObject,
    External,
    Flavour,
    Function,
    Instance,
    Linear,
    Partial,
    ProfilerClass,
    Super,
    Unknown,
    Value,
    alternatives,
    as_count,
    defaults_of,
    from_count,
    integer,
    is_none,
    is_scalar,
    text,
)
from proflint.flow.interpreter import containers, control, uses
from proflint.flow.interpreter.arithmetic import from_truth, join_texts, truth
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.python import iterables
from proflint.flow.library.python.contexts import NullContext
from proflint.flow.library.registry import MODELS, models, within
from proflint.flow.library.torch import terms
from proflint.flow.timeline.tracked import KINDS, Profiler, Results
from proflint.model.count import Count


class Transparent(Modelled):
    """A decorator that changes nothing of interest, or a context manager that does nothing of interest."""

    def call(self, m: Machine, arguments: Arguments) -> Value | None:
        return arguments.get("", 0)

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        return m.fresh() if name in ("__enter__", "__exit__") else None


@models(*within("typing", "override final no_type_check"), "abc.abstractmethod")
def transparent(m: Machine, arguments: Arguments) -> Value:
    """Works with and without brackets."""
    subject = arguments.get("", 0)
    return subject if subject is not None and not is_scalar(subject) else Transparent()


@models("functools.update_wrapper")
def _update_wrapper(m: Machine, arguments: Arguments) -> Value | None:
    return arguments.get("wrapper", 0)


@models("functools.wraps")
def _wraps(m: Machine, arguments: Arguments) -> Value:
    return Transparent()


@models("typing.cast")
def _cast(m: Machine, arguments: Arguments) -> Value | None:
    return arguments.get("val", 1)


def _with_flavour(flavour: Flavour, m: Machine, arguments: Arguments) -> Value | None:
    function = arguments.get("", 0)
    if isinstance(function, Function):
        return replace(function, flavours=function.flavours | {flavour})
    escape(m, *arguments.values())
    return Unknown(is_wrapper=True)


MODELS.update(
    {
        "builtins.staticmethod": partial(_with_flavour, "staticmethod"),
        "builtins.classmethod": partial(_with_flavour, "classmethod"),
        "builtins.property": partial(_with_flavour, "property"),
        "contextlib.contextmanager": partial(_with_flavour, "contextmanager"),
        "contextlib.asynccontextmanager": partial(_with_flavour, "contextmanager"),
    }
)


@models(*within("functools", "lru_cache cache cached_property"))
def _cached(m: Machine, arguments: Arguments) -> Value | None:
    function = arguments.get("", 0)
    if not isinstance(function, Function):
        return External(arguments.callee) if function is None or isinstance(function, Const) else None
    added: set[Flavour] = {"cached", "property"} if arguments.callee.endswith("property") else {"cached"}
    return replace(function, flavours=function.flavours | added)


@models("functools.partial")
def _partial(m: Machine, arguments: Arguments) -> Value | None:
    if not arguments.positional or arguments.more_positional:
        return None
    return Partial(
        arguments.positional[0], tuple(arguments.positional[1:]), arguments.keywords, arguments.more_keywords
    )


@models("builtins.super")
def _super(m: Machine, arguments: Arguments) -> Value | None:
    function = m.frame.function
    if function is None or function.owner is None or not function.code.parameters:
        return None
    return Super(m.frame.scope.cells.values.get(function.code.parameters[0].name, Unknown()), function.owner)


@models(*within("builtins", "issubclass callable id abs round"), *within("math", "floor sqrt"))
@models(*within("os.path", "abspath expanduser realpath basename normpath"), *within("torch.cuda", "is_available"))
def _pure(m: Machine, arguments: Arguments) -> Value:
    return m.derived(arguments.callee, *arguments.values())


@models("builtins.isinstance", "builtins.type")
def _test_type(m: Machine, arguments: Arguments) -> Value:
    """Code that asks which kind of profiler or row it holds knows that the kinds differ."""
    subject, kind = m.narrow(arguments.get("", 0) or NONE), arguments.get("", 1)
    if arguments.callee == "builtins.type" and kind is None and isinstance(subject, Instance) and subject.cls:
        return subject.cls
    if isinstance(kind, External) and kind.name == "builtins.dict" and DictObject in map(type, alternatives(subject)):
        other = m.derived(arguments.callee, subject, kind)
        return control.for_each_alternative(m, subject, lambda each: Const(True) if type(each) is DictObject else other)
    options = alternatives(subject)
    if isinstance(kind, ProfilerClass) and all(
        isinstance(option, (Profiler, NullContext)) or is_none(option) for option in options
    ):
        return control.for_each_alternative(
            m, subject, lambda each: Const(isinstance(each, Profiler) and KINDS[each.api] == kind.name)
        )
    is_profiler = any(isinstance(option, Profiler | Results) for option in options)
    return m.derived(arguments.callee, *arguments.values(), origin=Origin.VERSION if is_profiler else None)


@models("sys.exit", "os._exit", *within("builtins", "exit quit"))
def _exit(m: Machine, arguments: Arguments) -> None:
    control.abort(m, "exit", arguments.site)


@models("builtins.print", "builtins.repr", "pprint.pprint")
def _print(m: Machine, arguments: Arguments) -> Value:
    uses.printed(m, arguments.positional, arguments.site)
    return m.fresh()


@models("builtins.bool")
def _bool(m: Machine, arguments: Arguments) -> Value:
    return from_truth(truth(m, arguments.get("", 0) or NONE))


@models("builtins.int")
def _int(m: Machine, arguments: Arguments, rounding: Callable[[float], int] = int) -> Value:
    value = arguments.get("", 0)
    if isinstance(value, Const) and isinstance(value.value, (int, float)) and abs(value.value) < 1e30:
        return Const(rounding(value.value), value.defaults)
    return value if isinstance(value, (Linear, Bounded)) else _pure(m, arguments)


MODELS["math.ceil"] = partial(_int, rounding=math.ceil)


def _extreme(is_minimum: bool, m: Machine, arguments: Arguments) -> Value | None:
    values = arguments.positional
    if len(values) == 1 and (rows := iterables.rows_in(m, values[0])):
        rows.apply_key(m, arguments)
        return rows.item(m, m.fresh())
    if any(map(terms.is_field, values)):
        return _pure(m, arguments)
    if len(values) < 2 or arguments.keywords or arguments.more_positional:
        return None
    numbers = [integer(value) for value in values]
    if not any(number is not None for number in numbers) or any(number and number < 0 for number in numbers):
        return _pure(m, arguments)
    count = reduce(Count.minimum if is_minimum else Count.maximum, map(as_count, values))
    return from_count(count, defaults_of(*values))


MODELS.update({"builtins.min": partial(_extreme, True), "builtins.max": partial(_extreme, False)})


@models("builtins.dict", "collections.OrderedDict")
def _dict(m: Machine, arguments: Arguments) -> Value:
    source = arguments.get("", 0)
    result = containers.new_dict(m, *(containers.entries_of(m, source) if source else ({}, False)))
    containers.update(m, result, arguments.keywords, arguments.more_keywords)
    return result


def environment_variable(m: Machine, name: Value) -> Value:
    """Never its default: the variable is there to be set."""
    spelled = text(name) or ""
    origin = Origin.ENVIRONMENT if spelled and (is_job_name(spelled) or not is_process_name(spelled)) else Origin.UNSEEN
    if "RANK" in spelled:  # A program that sets it stands in for a launcher.
        return m.derived("environment", name, origin=Origin.RANK)
    given = m.derived("environment", name, origin=origin)
    changes = [m.narrow(each) for key in (spelled, "") if (each := m.setting_cells.values.get(("environment", key)))]
    return m.derived("changed", given, *changes) if changes else given


def change_environment(m: Machine, name: Value, value: Value) -> None:
    """From here on the variable, or any if its name is not known, is another unknown than before."""
    m.store.write(m.setting_cells, ("environment", text(name) or ""), m.fresh(value))


@models(*within("os", "putenv environ.setdefault environ.pop environ.update environ.clear"))
def _change_environment(m: Machine, arguments: Arguments) -> None:
    change_environment(m, arguments.get("key", 0) or NONE, m.fresh(*arguments.values()))


@models("os.getenv", "os.environ.get")
def _getenv(m: Machine, arguments: Arguments) -> Value:
    return environment_variable(m, arguments.get("key", 0) or NONE)


@models("builtins.str", "os.fspath")
def _str(m: Machine, arguments: Arguments) -> Value:
    uses.printed(m, arguments.positional, arguments.site)
    return join_texts(m, arguments.positional[:1])
