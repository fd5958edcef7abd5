"""What becomes of a value that reaches code which cannot be seen."""

from collections.abc import Iterable, Iterator

from proflint.flow.domain.values import (
    OTHER_KEYS,
    Arguments,
    Class,
    Const,
    Container,
    DictObject,
    Function,
    Instance,
    ListObject,
    Method,
    Scope,
    Unknown,
    Value,
    alternatives,
    identity,
    integer,
    is_scalar,
)
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.timeline.tracked import Profiler

GROWING_METHODS = frozenset({"append", "extend", "insert"})


def reachable(values: Iterable[Value]) -> Iterator[Value]:
    pending = [value for value in values if not is_scalar(value)]
    visited = set(pending)
    while pending:
        value = pending.pop()
        yield value
        for part in value.parts():
            if part not in visited and not is_scalar(part):
                visited.add(part)
                pending.append(part)


def profilers_in(m: Machine, *values: Value) -> list[Profiler]:
    return [value for value in reachable(values) if isinstance(value, Profiler)] if m.tracks_objects else []


def escape(m: Machine, *values: Value) -> None:
    """From here on, anything may happen to the profilers that `values` lead to."""
    for value in values:
        if isinstance(value.as_text(), Const | Unknown):
            m.seen.texts_used.add(identity(value.as_text()))
        elif isinstance(value, ListObject):
            m.store.write(value.cells, "length", Unknown())
        elif isinstance(value, DictObject):
            m.store.write(value.cells, OTHER_KEYS, Unknown())
        elif isinstance(value, Class):
            value.cells.is_unreliable = True  # It may be filled in from a file, or be given an `__init__`.
    reached = [] if all(map(is_scalar, values)) else list(reachable(values))
    # A list that is only held by what escapes is seldom changed, unless it waits to be filled.
    may_fill_lists = any(map(_fills_lists, reached)) or any(isinstance(each, DictObject) for each in values)
    for value in reached:
        if isinstance(value, ListObject) and (may_fill_lists or integer(value.cells.values.get("length")) == 0):
            m.store.write(value.cells, "length", Unknown())
        if isinstance(value, Profiler):
            statement = m.frame.statement
            if value.counter and m.handling is None:
                value.counter.exposed = True
            m.event(
                "escape", value, Arguments(m.site(statement.start, statement.header_end) if statement else value.site)
            )
        elif isinstance(value, Function):
            _expose_variables(value)
        elif isinstance(value, Modelled):
            value.expose()
        elif isinstance(value, Instance | DictObject | ListObject):
            value.cells.exposed = True


def _fills_lists(value: Value) -> bool:
    if isinstance(value, Method):
        return value.name in GROWING_METHODS
    return isinstance(value, Function) and not GROWING_METHODS.isdisjoint(value.code.attributes)


def constants_in(scope: Scope) -> list[str]:
    return [
        name
        for name, value in scope.cells.values.items()
        if isinstance(name, str)
        and not name.startswith("__")
        and all(isinstance(each, Const) for each in alternatives(value))
    ]


def forget(m: Machine, scope: Scope, names: Iterable[str]) -> None:
    """For when unseen code may have assigned these variables."""
    for name in names:
        m.store.write(scope.cells, name, Unknown())


def _expose_variables(function: Function) -> None:
    for name in function.code.names - function.code.bound:
        scope = function.scope.owner_of(name)
        scope.exposed_names.add(name)
        if name in function.code.assigned_outside:
            scope.volatile_names.add(name)


def put(m: Machine, holder: Container, key: object, value: Value) -> None:
    """Stores `value`, which escapes if unseen code can read it there."""
    m.store.write(holder.cells, key, value)
    is_global = isinstance(holder, Class) or (isinstance(holder, Scope) and holder.code.kind != "function")
    if is_global and isinstance(holder, Class | Scope) and isinstance(key, str) and not is_scalar(value):
        m.seen.published[holder, key, value] = None
    is_exposed = key in holder.exposed_names if isinstance(holder, Scope) else holder.cells.exposed
    if is_exposed and not is_scalar(value):
        escape(m, value)
