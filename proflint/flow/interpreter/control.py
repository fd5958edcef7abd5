"""Branches, jumps and cleanups. Both sides of an undecided guard run once and are joined: paths are never listed."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec import Struct

from proflint.flow.domain.conditions import (
    Assumed,
    Atom,
    Condition,
    Guard,
    Jumped,
    NothingRaised,
    Origin,
    both,
    common,
    has_gap,
    opposite,
    taint_of,
    union,
    varies,
)
from proflint.flow.domain.limits import MOST_ALTERNATIVES, MOST_CONSTRAINTS
from proflint.flow.domain.settings import settings_among
from proflint.flow.domain.site import Site
from proflint.flow.domain.store import Changes, read
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Choice,
    Const,
    Unknown,
    Value,
    default_of_option,
    identity,
    is_none,
    is_scalar,
    is_settings,
    taint,
)
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Departure, Machine, PathEnds, Target
from proflint.flow.timeline.events import EXITED, RAISED, Attempt, Jump, Label, Landing, Maybe, Node, Protected, Work

Action = Callable[[], Value | None]


class Outcome(Struct):
    """What came of running some code. `value` is None if it never reaches its end."""

    nodes: list[Node]
    value: Value | None
    changes: Changes
    assumed: Assumed


def capture(m: Machine, action: Action) -> tuple[list[Node], Value | None]:
    outer, m.output = m.output, []
    try:
        return m.output, action() or NONE
    except PathEnds:
        return m.output, None
    finally:
        m.output = outer


def explore(m: Machine, action: Action, condition: Condition | None = None) -> Outcome:
    """Runs `action` on the assumption that `condition` holds, and undoes it."""
    mark, depth, before = m.store.mark(), len(m.path), m.assumed
    if condition is not None:
        m.assume(condition)
        m.path.append(condition)
    nodes, value = capture(m, action)
    del m.path[depth:]
    assumed, m.assumed = m.assumed, before
    return Outcome(nodes, value, m.store.undo(mark), assumed)


def branch(m: Machine, guard: Guard, then: Action, otherwise: Action | None = None) -> Value:
    guard = m.decide(guard)
    if isinstance(guard, bool):
        action = then if guard else otherwise
        return (action and action()) or NONE
    first = explore(m, then, guard)
    if otherwise or first.value is None:
        second = explore(m, otherwise or nothing, opposite(guard))
    else:
        second = Outcome([], NONE, {}, m.assumed)
    if _is_only_work(first.nodes) and _is_only_work(second.nodes):
        m.emit(*first.nodes, *second.nodes)
    else:
        _emit_if_of_interest(m, Maybe(guard, first.nodes, second.nodes))
    if first.value and second.value:
        value = choose(m, guard, first.value, second.value)
        if first.changes or second.changes:
            m.store.apply(_merged(m, guard, first.changes, second.changes))
        if len(first.assumed) > len(m.assumed) + 1 < len(second.assumed):
            m.assumed = common(first.assumed, second.assumed)
        return value
    ending, going_on = (second, first) if first.value else (first, second)
    if ending.nodes and isinstance(last := ending.nodes[-1], Jump):
        # What follows a loop's exit test is not guarded by it: it runs in every iteration there is.
        leaves_own_loop = last.kind == "return" and "continue" in m.frame.targets
        is_exit_test = leaves_own_loop or last.kind in ("break", "finish", "raise", "exit")
        is_assertion_in_handler = last.kind == "raise" and m.handling is not None  # Every call of it gets past.
        if is_assertion_in_handler or (is_exit_test if varies(guard) else len(m.assumed) > MOST_CONSTRAINTS):
            going_on.assumed = m.assumed
    return _rejoin(m, [(True, going_on)])


def nothing() -> None:
    pass


def maybe(m: Machine, action: Action) -> None:
    branch(m, m.fresh_condition(), action)


def at_some_point(m: Machine, action: Action, *origins: Origin) -> list[Node]:
    """Runs what happens at some passing of this place, and gives its nodes. Its changes may or may not be made yet."""
    outcome = explore(m, action)
    m.store.apply(_merged(m, Atom(object(), frozenset((*m.loops, *origins))), outcome.changes, {}))
    return outcome.nodes


def for_each_alternative(m: Machine, value: Value, action: Callable[[Value], Value | None]) -> Value:
    if not isinstance(value, Choice):
        return action(value) or NONE
    then, otherwise = value.then, value.otherwise
    return branch(
        m,
        value.condition,
        lambda: for_each_alternative(m, then, action),
        lambda: for_each_alternative(m, otherwise, action),
    )


def without(value: Value, unwanted: Callable[[Value], bool]) -> Value:
    """The same choice with some alternatives left out, unless that leaves none."""
    if not isinstance(value, Choice) or not any(map(unwanted, value.options)):
        return value
    then, otherwise = without(value.then, unwanted), without(value.otherwise, unwanted)
    if unwanted(then) or unwanted(otherwise):
        return otherwise if unwanted(then) else then
    return Choice(value.condition, then, otherwise)


def choose(m: Machine, guard: Guard, then: Value, otherwise: Value) -> Value:
    if isinstance(guard, bool):
        return then if guard else otherwise
    if then is otherwise or (type(then) is type(otherwise) and identity(then) == identity(otherwise)):
        return then
    setting, option = (then, otherwise) if type(then) is Const else (otherwise, then)
    if type(setting) is Const and is_none(default_of_option(option)) and settings_among(setting.defaults):
        return setting  # It is a default already: that an option can override it adds nothing.
    if (
        then is UNBOUND
        and isinstance(otherwise, Choice)
        and (otherwise.then is UNBOUND or otherwise.otherwise is UNBOUND)
    ):
        return otherwise  # It was maybe unset already, as after each arm of a long `elif` chain.
    is_fixed = not varies(guard) and Origin.RANK not in guard.taint
    if is_fixed and all(is_settings(side) and not default_of_option(side) for side in (then, otherwise)):
        return m.derived(("either", guard.key), then, otherwise, is_settings=True)  # Either way it is one setting.
    if _is_opaque(then) and _is_opaque(otherwise):
        return Unknown(union(taint(then, otherwise), guard.taint))  # To keep them apart would tell nothing.
    choice = Choice(guard, then, otherwise)
    options = choice.options
    if len(options) <= MOST_ALTERNATIVES:
        return choice
    objects = list(dict.fromkeys(option for option in options if not is_scalar(option)))
    unknown = Unknown(taint(choice))
    if len(objects) >= MOST_ALTERNATIVES:
        escape(m, *objects)
        return unknown
    return one_of([*objects, unknown], unknown)


def _is_opaque(value: Value) -> bool:
    if type(value) is not Unknown or value.is_settings or value.is_wrapper or value.is_module or value.prefix:
        return False
    return Origin.UNSEEN in value.taint or has_gap(value.taint)


def one_of(options: Sequence[Value], because: Unknown) -> Value:
    """A choice between `options` that nothing else is correlated with."""
    result = options[-1]
    for option in reversed(options[:-1]):
        result = Choice(Atom(object(), because.taint), option, result)
    return result


def _is_only_work(nodes: list[Node]) -> bool:
    return not nodes or (len(nodes) == 1 and type(nodes[0]) is Work and not nodes[0].work & WorkKind.FEEDING)


def _emit_if_of_interest(m: Machine, node: Node) -> None:
    if node.profilers or node.jumps or node.has_loop or node.work & WorkKind.FEEDING:
        m.emit(node)
    else:
        m.work(node.work)


def _rejoin(m: Machine, outcomes: Sequence[tuple[Guard, Outcome]]) -> Value:
    """Goes on from all of `outcomes` at once. Each guard holds for its outcome, if those before it do not."""
    arrived = [(guard, each.value, each.changes, each.assumed) for guard, each in outcomes if each.value is not None]
    if not arrived:
        raise PathEnds
    _, value, changes, assumed = arrived.pop()
    for guard, earlier_value, earlier_changes, earlier_assumed in reversed(arrived):
        if isinstance(guard, bool):
            guard = m.fresh_condition()
        value = choose(m, guard, earlier_value, value)
        changes = _merged(m, guard, earlier_changes, changes)
        assumed = common(earlier_assumed, assumed)
    m.store.apply(changes)
    m.assumed = assumed
    return value


def _merged(m: Machine, guard: Condition, then: Changes, otherwise: Changes) -> Changes:
    merged = {**then, **otherwise}
    for address in merged:
        before = read(address)
        merged[address] = choose(m, guard, then.get(address, before), otherwise.get(address, before))
    return merged


def landing(m: Machine, name: str, body: Action) -> Value:
    """Runs `body`, in which `jump(name)` goes to its end."""
    frame, first_departure = m.frame, len(m.departures)
    target = Target(Label(name == "yield"), m.store.mark(), len(m.path))
    outer_targets, frame.targets = frame.targets, {**frame.targets, name: target}
    nodes, value = capture(m, body)
    frame.targets = outer_targets
    departures = m.departures[first_departure:]
    arrivals = departures and [departure for departure in departures if departure.target is target]
    if not arrivals:
        m.store.keep(target.mark)
        m.emit(*nodes)
        if value is None:
            raise PathEnds
        return value
    m.departures[first_departure:] = [departure for departure in departures if departure.target is not target]
    outcomes = [(arrival.guard, Outcome([], arrival.value, arrival.changes, arrival.assumed)) for arrival in arrivals]
    outcomes.append((True, Outcome([], value, m.store.undo(target.mark), m.assumed)))
    if nodes and isinstance(nodes[-1], Jump) and nodes[-1].label is target.label:
        nodes.pop()
    if any(target.label in node.jumps for node in nodes):
        _emit_if_of_interest(m, Landing(target.label, nodes))
    else:
        m.emit(*nodes)
    return _rejoin(m, outcomes)


JumpKind = Literal["return", "break", "continue", "yield", "finish"]


def jump(m: Machine, kind: JumpKind, site: Site, value: Value = NONE) -> None:
    target = m.frame.targets.get(kind)
    if target is None:  # Python refuses this at compile time; a notebook cell just ends.
        return
    guard: Guard = True
    for condition in m.path[target.path_length :]:
        guard = both(guard, condition)
    if not isinstance(guard, bool) and any(loop in taint_of(guard) for loop in m.loops):
        guard = Atom(Jumped(guard), taint_of(guard))
    changes = m.store.changes_at_jump(target.mark, m.frame.scope.cells)
    m.departures.append(Departure(target, guard, changes, m.assumed, value, suspends=kind == "yield"))
    m.emit(Jump(kind, target.label, site))
    raise PathEnds


def abort(m: Machine, kind: Literal["raise", "exit"], site: Site) -> None:
    m.emit(Jump(kind, RAISED if kind == "raise" else EXITED, site))
    raise PathEnds


def protected(m: Machine, body: Action, cleanup: Action, survives_raising: bool = True) -> None:
    """Runs `body`, then `cleanup` however the body is left, except by a `yield`."""
    first_departure = len(m.departures)
    outcome = explore(m, body)
    departures = m.departures[first_departure:]
    leaving = [departure for departure in departures if not departure.suspends]
    if outcome.value is None and departures and not leaving:
        m.emit(*outcome.nodes)
        raise PathEnds
    ways_out = [(departure.guard, Outcome([], NONE, departure.changes, departure.assumed)) for departure in leaving]
    if outcome.value is not None or not leaving:
        ways_out.append((True, Outcome([], NONE, outcome.changes, outcome.assumed)))
    _rejoin(m, ways_out)
    tidied = explore(m, cleanup)
    for each in leaving:
        each.changes.update(tidied.changes)
        each.assumed = each.assumed | tidied.assumed
    m.store.apply(outcome.changes)
    m.store.apply(tidied.changes)
    m.assumed = outcome.assumed | tidied.assumed
    may_be_left = outcome.value is None or m.is_in_a_try or any(node.jumps for node in outcome.nodes)
    if may_be_left and any(node.profilers or node.jumps for node in tidied.nodes):
        m.emit(Protected(outcome.nodes, tidied.nodes, survives_raising))
    else:
        m.emit(*outcome.nodes, *(tidied.nodes if outcome.value is not None else ()))
    if outcome.value is None or tidied.value is None:
        raise PathEnds


def attempt(m: Machine, body: Action, recovery: Action, caught: frozenset[str] = frozenset()) -> None:
    """Runs `body`, and `recovery` from any point of it."""
    succeeded = Atom(NothingRaised(), frozenset(m.loops))
    with m.using(is_in_a_try=True, caught=m.caught | caught):
        done = explore(m, body, succeeded)

    def recover() -> Value | None:
        m.assume(succeeded, False)
        m.store.apply(_merged(m, m.fresh_condition(), done.changes, {}))
        return recovery()

    recovered = explore(m, recover)
    for outcome in (done, recovered):
        outcome.assumed = {key: constraint for key, constraint in outcome.assumed.items() if key is not succeeded.key}
    _emit_if_of_interest(m, Attempt(done.nodes, recovered.nodes))
    _rejoin(m, [(succeeded, done), (True, recovered)])
