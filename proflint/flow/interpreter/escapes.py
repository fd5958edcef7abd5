"""What becomes of a value that reaches code which cannot be seen."""

from collections.abc import Iterable

from proflint.flow.domain.conditions import NO_TAINT, Taint
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.values import (
    DRAWN,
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
    Series,
    Unknown,
    Value,
    alternatives,
    identity,
    integer,
    is_code,
)
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.interpreter.reach import ANY_MEMBER, Members, possible_through
from proflint.flow.timeline.events import Event, EventKind
from proflint.flow.timeline.tracked import Profiler

GROWING_METHODS = frozenset({"append", "extend", "insert", "add"})


def profilers_in(m: Machine, *values: Value) -> list[Profiler]:
    return (
        [part for part in m.profiler_finder.leading(values) if isinstance(part, Profiler)] if m.tracks_objects else []
    )


def holds_a_profiler(m: Machine, *values: Value) -> bool:
    return m.tracks_objects and m.profiler_finder.finds_any(values)


def draw_from(m: Machine, series: Series) -> None:
    for cells in series.iterators:
        m.store.write(cells, DRAWN, Const(True))


def escape(m: Machine, *values: Value, members: Members = ANY_MEMBER, why: Taint = NO_TAINT) -> None:
    """From here on, unseen code holds `values`, and uses these members. `why` has its gaps, if it is only not run."""
    objects = []
    for value in values:
        spelled = value if type(value) is Unknown else value.as_text()
        if spelled.is_scalar and isinstance(spelled, (Unknown, Const)):
            m.seen.texts_handed_on.setdefault(identity(spelled), set()).update(m.loops)
        elif type(value) is Series:
            draw_from(m, value)
        elif type(value) is ListObject:
            m.store.write(value.cells, "length", Unknown(why))
        elif type(value) is DictObject:  # Not settings, which are handed over to be read.
            m.store.write(value.cells, OTHER_KEYS, Unknown(why))
        elif type(value) is Class:
            value.cells.is_unreliable = True  # It may be filled in from a file, or be given an `__init__`.
        if not value.is_scalar:
            objects.append(value)
    if not objects:
        return
    reached = reachable(objects, lambda each: not (is_code(each) and each.is_exposed))
    if lists := [part for part in reached if type(part) is ListObject and not part.cells.is_unreliable]:
        # A list that is only held by what escapes is seldom changed, unless it waits to be filled.
        may_fill = any(isinstance(each, DictObject) for each in objects) or any(map(_fills_lists, reached))
        for each in lists:
            each.cells.is_unreliable = may_fill or integer(each.cells.values.get("length")) == 0
    for value in reached:
        if is_code(value):
            if not value.is_exposed:
                _expose_variables(value)
        elif isinstance(value, (Instance, DictObject, ListObject)):
            value.cells.exposed = True
            value.cells.gaps |= why
        elif isinstance(value, Modelled):
            value.expose()
    if holds_a_profiler(m, *objects):
        statement = m.frame.statement
        for profiler, possible in possible_through(m, values, members).items():
            place = Arguments(m.site(statement.start, statement.header_end) if statement else profiler.site)
            if "step" in possible and profiler.counter and m.handling is None:
                profiler.counter.exposed = True
            kind: EventKind = "escape" if possible else "inspect"
            m.emit(Event(kind, profiler, place, "stored", m.constraints, possible=possible, thread=m.thread))


def reflect(m: Machine, value: Value) -> list[Value]:
    """A value and its profilers, for code that gets at them by a computed name, which no footprint sees."""
    profilers = profilers_in(m, value)
    for profiler in profilers:
        profiler.built_in = None
    return [value, *profilers]


def _fills_lists(value: Value) -> bool:
    if isinstance(value, Method):
        return value.name in GROWING_METHODS
    return is_code(value) and not GROWING_METHODS.isdisjoint(value.code.mentions.attributes)


def constants_in(scope: Scope) -> list[str]:
    return [
        name
        for name, value in scope.cells.values.items()
        if isinstance(name, str)
        and not name.startswith("__")
        and all(isinstance(option, Const) for option in alternatives(value))
    ]


def forget(m: Machine, scope: Scope, names: Iterable[str]) -> None:
    """For when unseen code may have assigned these variables."""
    for name in names:
        m.store.write(scope.cells, name, Unknown())


def _expose_variables(function: Function | Class) -> None:
    function.is_exposed = True
    if isinstance(function, Class):
        return
    for name in function.code.free_names:
        function.scope.owner_of(name).readers.setdefault(name, {})[function] = None
    for name in function.code.mentions.assigned_outside:
        function.scope.owner_of(name).volatile_names.add(name)


def put(m: Machine, holder: Container, key: object, value: Value) -> None:
    """Stores `value`, which escapes if unseen code can read it there."""
    m.store.write(holder.cells, key, value)
    if value.is_scalar:
        return
    if isinstance(holder, (Class, Scope)) and holder.code.kind != "function" and isinstance(key, str):
        m.seen.published[holder, key, value] = None
    if isinstance(holder, Scope) and key in holder.open_names:
        escape(m, *reflect(m, value))
    elif isinstance(holder, Scope):
        readers = holder.readers.get(key, ()) if isinstance(key, str) else ()
        if readers:
            escape(m, *(readers if holds_a_profiler(m, value) else [value]))
    elif holder.cells.exposed:
        escape(
            m, holder if isinstance(holder, Instance) and holds_a_profiler(m, value) else value, why=holder.cells.gaps
        )
