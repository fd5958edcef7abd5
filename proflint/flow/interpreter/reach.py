"""What code that is handed some objects can do to the profilers that they lead to.

A library does not know the user's attribute names. Handed the owner of a profiler, it can only call its methods,
so the footprint of each attribute on the way says what reaches the next object.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from proflint.flow.domain.values import (
    BASE,
    Choice,
    Class,
    DictObject,
    Function,
    Instance,
    Items,
    ListObject,
    Method,
    Partial,
    Value,
    alternatives,
    has_unseen_base,
    is_none,
)
from proflint.flow.footprint.footprints import EXIT, OFFERED, Footprint, Footprints, until_exit
from proflint.flow.interpreter.machine import Machine
from proflint.flow.timeline.events import ALL_POSSIBLE, NOTHING_POSSIBLE, Possible
from proflint.flow.timeline.tracked import Profiler
from proflint.source.memory import remembered

Members = frozenset[str]
"""The attributes that are used of a value, with `EXIT` and `OFFERED`."""
ANY_MEMBER: Members = frozenset({EXIT})
FOR_USERS: Members = frozenset({EXIT, OFFERED})

_EFFECTS: dict[str, Possible] = {
    **dict.fromkeys(("start", "__enter__", "prepare_trace", "start_trace"), frozenset({"start"})),
    **dict.fromkeys(("stop", "__exit__", "stop_trace"), frozenset({"stop"})),
    **dict.fromkeys((EXIT, "schedule", "current_action", "action_map", "_transit_action", "__dict__"), ALL_POSSIBLE),
    "step": frozenset({"step"}),
    OFFERED: frozenset({"offered"}),
}
DRIVING_METHODS = frozenset({"start", "__enter__", "step", "stop", "__exit__"})


@remembered
def members_in(footprint: Footprint) -> Members:
    return frozenset(operation.name for operation in until_exit(footprint))


@remembered
def effects_of(members: Members) -> Possible:
    return NOTHING_POSSIBLE.union(*(_EFFECTS.get(name, NOTHING_POSSIBLE) for name in members))


def is_box(value: Value) -> bool:
    return any(isinstance(option, (Items, ListObject, DictObject)) for option in alternatives(value))


def possible_through(m: Machine, values: Sequence[Value], members: Members) -> dict[Profiler, Possible]:
    """Each footprint is a search of the project, so the shortest ways go first, and only until nothing can be added."""
    footprints, leading = m.known.footprints, m.profiler_finder.leading(values)
    holding = m.holder_finder.leading(leading)
    nearness = {value: position for position, value in enumerate(leading)}
    unsettled = {each for each in leading if isinstance(each, Profiler)}
    found: dict[Profiler, Possible] = {}
    pending = [iter([(value, members) for value in values])]
    visited = set()
    while pending and unsettled:
        if (each := next(pending[-1], None)) is None:
            pending.pop()
            continue
        value, used = each
        if value in leading and each not in visited and used:
            visited.add(each)
            if isinstance(value, Profiler):
                found[value] = _within_footprint(m, value, found.get(value, NOTHING_POSSIBLE) | effects_of(used))
                if found[value] and found[value] >= _within_footprint(m, value, ALL_POSSIBLE):
                    unsettled.discard(value)
            pending.append(_onward(footprints, value, used, nearness, holding))
    return found


def footprint_of(m: Machine, profiler: Profiler) -> Footprint:
    """From the call that builds it. Empty without `built_in`."""
    code, site = profiler.built_in, profiler.site
    return m.known.footprints.of_call(code, site.start, site.end) if code else ()


def _within_footprint(m: Machine, profiler: Profiler, possible: Possible) -> Possible:
    """However it was lost, it gets nothing that the project nowhere does to it."""
    if profiler.built_in is None or m.seen.calls_by_name or not possible - {"offered"}:
        return possible
    members = members_in(footprint_of(m, profiler))
    return possible if OFFERED in members else possible & (effects_of(members) | {"offered"})


def may_be_read(m: Machine, profiler: Profiler) -> bool:
    """False if all that the project does to it is to drive it. Printing an autograd profiler reads it too."""
    if profiler.built_in is None or m.seen.calls_by_name or profiler.api != "profile" or not is_none(profiler.handler):
        return True
    return any(operation.name not in DRIVING_METHODS for operation in footprint_of(m, profiler))


def _onward(
    footprints: Footprints, value: Value, used: Members, leading: Mapping[Value, int], holding: Collection[Value]
) -> Iterator[tuple[Value, Members]]:
    cls = value.cls if isinstance(value, Instance) else value if isinstance(value, Class) else None
    match value:
        case Choice() | Items() | ListObject() | DictObject():
            yield from ((part, used) for part in value.parts())
        case Function():
            yield from ((default, ANY_MEMBER) for default in value.defaults.values())
            for name, held in value.free_variables().items():
                if held in leading:
                    members = members_in(footprints.of_variable(value.code, name, is_box(held)))
                    yield held, members and (ANY_MEMBER if isinstance(held, Class) else members)
        case Partial(callee=Function(owner=Class()) as method, positional=(Instance() as receiver, *others)):
            yield receiver, frozenset({method.code.name})
            yield from ((each, ANY_MEMBER) for each in (method, *others, *value.keywords.values()))
        case Method(receiver=Instance(cls=Class() as owner)) if value.name in owner.method_names:
            yield value.receiver, frozenset({value.name})
        case Instance() | Class() if cls and cls.code.definition and BASE not in value.cells.values:
            methods = None if used & FOR_USERS else used
            for held in sorted(value.cells.ever_held.keys() & leading.keys(), key=leading.__getitem__):
                if held not in holding:
                    yield held, ANY_MEMBER  # Only its code leads to one, by way of a global.
                    continue
                for key in sorted(value.cells.ever_held[held], key=str):
                    members = members_in(footprints.of_attribute(cls.code.definition, str(key), methods, is_box(held)))
                    # A base that cannot be seen may know the attribute. One that can be called is like a method.
                    is_offered = has_unseen_base(cls) or (OFFERED in used and not str(key).startswith("_"))
                    is_callable = any(isinstance(option, (Function, Partial, Method)) for option in alternatives(held))
                    yield held, ANY_MEMBER if is_callable else members | ({OFFERED} if is_offered else set())
            yield from ((each, used) for each in ([cls] if isinstance(value, Instance) else cls.bases))
        case _:
            yield from ((part, ANY_MEMBER) for part in value.parts())
