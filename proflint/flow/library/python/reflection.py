"""Names as values. Reflection matters when its result may be a profiler, and is used."""

from collections.abc import Iterator

from msgspec.structs import replace

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Arguments,
    Choice,
    Class,
    Const,
    External,
    Function,
    Instance,
    Scope,
    Unknown,
    Value,
    alternatives,
    is_none,
    text,
)
from proflint.flow.interpreter import arithmetic, calls, containers, control, objects
from proflint.flow.interpreter.escapes import constants_in, escape, forget, holds_a_profiler, reflect
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.python.contexts import NullContext
from proflint.flow.library.registry import models, within
from proflint.flow.timeline.tracked import Profiler, Results
from proflint.model import signatures
from proflint.model.signatures import Lifetime
from proflint.syntax import ir


class _AnyAttribute(Modelled):
    """Of an object, by a name that is not in the source. To call it is to call one of the object's methods."""

    owner: Instance
    held: list[Value]

    def parts(self) -> Iterator[Value]:
        return iter(self.held)

    def call(self, m: Machine, arguments: Arguments) -> Value:
        return calls.unseen(m, self.owner, arguments)


class _Variables(Modelled):
    """What `locals()` gives. Asking it for a name hands nothing over."""

    scope: Scope

    def parts(self) -> Iterator[Value]:
        return iter((self.scope,))


@models("builtins.locals")
def _locals(m: Machine, arguments: Arguments) -> Value:
    return _Variables(m.frame.scope)


@models("builtins.getattr")
def _getattr(m: Machine, arguments: Arguments) -> Value | None:
    name, default = text(arguments.get("", 1)), arguments.get("", 2)
    if name is None:
        owner = arguments.get("", 0)
        if isinstance(owner, Results) and owner.is_row and default is None:
            m.use("row", arguments, owner)
        if not isinstance(owner, Instance) or not holds_a_profiler(m, owner):
            return None
        return control.choose(
            m, default is None or m.fresh_condition(), _AnyAttribute(owner, reflect(m, owner)), default or NONE
        )
    # A default hides that a column is gone, unless its new name is tried too.
    successor, code = signatures.RENAMED_ROW_ATTRIBUTES.get(name), m.frame.scope.code.outlined
    is_provided_for = successor is None or successor in code.mentions.strings or successor in code.mentions.attributes
    with m.using(is_hedged=m.is_hedged or (default is not None and is_provided_for)):
        value = objects.as_data(m, objects.get_attribute(m, arguments.positional[0], name, arguments.site))
    owner = arguments.positional[0]
    if default is not None and isinstance(value, Unknown) and _may_lack(owner, name):
        # A test of the result asks what `hasattr` asks.
        return replace(value, taint=value.taint | {Origin.VERSION})
    if default is None or isinstance(value, Unknown) or owner.is_loaded or _surely_has(m, owner, name):
        return value
    return control.choose(m, m.fresh_condition(), value, default)


def _may_lack(owner: Value, name: str) -> bool:
    """Whether a profiler or its results lack an attribute in some release of torch, or in all."""
    if isinstance(owner, Results):
        known = signatures.ROW_MEMBERS[owner.kind] if owner.is_row else signatures.EVENT_LIST_MEMBERS
        return known.get(name) != Lifetime()
    return isinstance(owner, Profiler) and signatures.MEMBERS.get(owner.api, {}).get(name) != Lifetime()


def _surely_has(m: Machine, owner: Value, name: str) -> bool:
    """A method, that is. A property may raise AttributeError."""
    members = (
        objects.class_attribute(option.cls, name) if isinstance(option, Instance) and option.cls else UNBOUND
        for option in alternatives(m.narrow(owner))
    )
    return all(isinstance(member, Function) and "property" not in member.flavours for member in members)


@models("builtins.setattr", "builtins.object.__setattr__")
def set_by_name(m: Machine, arguments: Arguments) -> Value | None:
    if len(arguments.positional) != 3:
        return None
    owner, name, value = arguments.positional
    if (known := text(name)) is not None:
        objects.set_attribute(m, owner, known, value)
        return NONE
    if owner.is_loaded or isinstance(owner, Unknown):
        containers.set_item(m, owner, name, value)
    elif isinstance(owner, (Instance, Class)):
        owner.cells.is_unreliable = True
    elif isinstance(owner, Modelled):
        owner.assign(m, "__dict__", value)
    escape(m, value)
    return NONE


@models("builtins.hasattr")
def _hasattr(m: Machine, arguments: Arguments) -> Value:
    owner, name = arguments.get("", 0), text(arguments.get("", 1))
    if isinstance(owner, Choice) and holds_a_profiler(m, owner):
        rest = arguments.positional[1:]
        return control.for_each_alternative(
            m, owner, lambda each: _hasattr(m, replace(arguments, positional=[each, *rest]))
        )
    if name in signatures.PROFILE_METHODS and (is_none(owner) or isinstance(owner, NullContext)):
        return Const(False)
    if owner and owner.is_loaded and name:
        return arithmetic.from_truth(arithmetic.compare(m, "in", Const(name), owner))
    if isinstance(owner, Profiler) and signatures.MEMBERS.get(owner.api, {}).get(name or "") == Lifetime():
        return Const(True)
    if owner and name and _surely_has(m, owner, name):
        return Const(True)
    if not isinstance(owner, Instance):
        return m.derived("hasattr", *arguments.positional, origin=Origin.VERSION)
    current = m.narrow(owner.cells.values.get(name, UNBOUND))
    return m.fresh() if current is UNBOUND or isinstance(current, (Choice, Unknown)) else Const(True)


@models(*within("builtins", "eval breakpoint"), "code.interact", "IPython.embed")
@models("pdb.set_trace", "ipdb.set_trace", "pudb.set_trace")
def _reflect(m: Machine, arguments: Arguments | None = None) -> Value:
    escape(m, m.frame.scope, m.frame.scope.module)
    return m.fresh()


@models(*within("builtins", "globals exec"))
def open_globals(m: Machine, arguments: Arguments | None = None) -> Value:
    """Scripts do this to let a file or the command line override their constants."""
    statement = m.frame.statement
    tests = (
        [node for node in ir.within(statement) if isinstance(node, ir.Compare)] if isinstance(statement, ir.If) else []
    )
    if arguments and any(
        operand.start == arguments.site.start and operand.end == arguments.site.end
        for test in tests
        for _, operand in test.comparisons
    ):
        return m.fresh()
    result, module = _reflect(m), m.frame.scope.module
    forget(m, module, constants_in(module))
    return result


@models("builtins.vars")
def _vars(m: Machine, arguments: Arguments) -> Value | None:
    owner = arguments.get("", 0)
    if owner is None:
        return _locals(m, arguments)
    if isinstance(owner, Results) and owner.is_row:
        return _names_of(m, arguments)
    return objects.as_data(m, objects.get_attribute(m, owner, "__dict__", arguments.site))


@models("builtins.dir")
def _names_of(m: Machine, arguments: Arguments) -> Value | None:
    """To look for a name among those of a library's object is to ask what `hasattr` asks."""
    owner = arguments.get("", 0)
    return m.fresh(origin=Origin.VERSION) if isinstance(owner, (Results, Profiler, External)) else None
