"""Decides which calls the interpreter runs, and stands in for the others.

A call is run if its function is in the slice, has been demanded, or can get at a value that is followed, such as a
profiler. Any other call is *passed over*: its summary says what work it does and what it may assign, and its result is
unknown. Each such unknown carries a `Gap` that names the function, so that a rule which lacks the value can demand it.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import chain, repeat

from msgspec import Struct

from proflint.flow.domain.conditions import Origin, Taint, only_unrun, union
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.hints import words
from proflint.flow.domain.limits import MOST_CALLS
from proflint.flow.domain.values import (
    BASE,
    UNBOUND,
    Arguments,
    Class,
    Const,
    Container,
    Function,
    Instance,
    Method,
    Partial,
    Series,
    Truth,
    Unknown,
    Unloaded,
    Value,
    gaps,
    has_unseen_base,
    is_scalar,
    is_settings,
    text,
)
from proflint.flow.domain.work import WAITING
from proflint.flow.footprint.summaries import Summary, gap_of
from proflint.flow.interpreter import budgets, calls, fields, modules, objects
from proflint.flow.interpreter.escapes import GROWING_METHODS, escape, holds_a_profiler, profilers_in
from proflint.flow.interpreter.machine import Machine
from proflint.flow.timeline.events import SkippedCall, Wait
from proflint.flow.timeline.tracked import Profiler
from proflint.source.memory import remembered
from proflint.syntax.facts import Definition

_ASSIGNING_BY_NAME = words("setattr __setattr__ vars")


class Call(Struct):
    """A call of a function outside the slice."""

    summary: Summary
    arguments: Arguments
    function: Function | None
    """The function's value, or None if its module is not loaded."""
    receiver: Instance | None
    within_reach: list[Value]
    """The values that the call can get at."""


def is_followed(m: Machine, *values: Value) -> bool:
    """Whether a value leads to a profiler, to code in the slice, or to a library object that a call may change."""
    for value in values:
        if type(value) is Unloaded:
            file, path = modules.symbol_of(m, value)
            if (file, *path[:1]) in m.known.slice.globals:
                return True
        elif type(value) is Const and m.known.names.leads(text(value), m.home):
            return True
    return m.followed_finder.finds_any(values)


def answer(m: Machine, function: Function, definition: Definition, arguments: Arguments) -> Value | None:
    """Passes a call over and returns its result, or returns None if the function must be run."""
    first = arguments.positional[0] if arguments.positional else None
    # A function that is handed another may be a decorator, whose wrapper will call what it is given.
    if definition in m.known.slice or gap_of(definition) in m.demanded or type(first) is Function:
        return None
    receiver = first if definition.receiver and type(first) is Instance and first.cls else None
    summary = m.known.footprints.summary(
        (definition,), _definitions_of(receiver.cls) if receiver and receiver.cls else ()
    )
    call = Call(summary, arguments, function, receiver, _within_reach(m, summary, function, arguments))
    return None if _must_run(m, call, function) else _pass_over(m, call)


@remembered
def _definitions_of(cls: Class) -> tuple[Definition, ...]:
    return tuple(ancestor.code.definition for ancestor in cls.visible_lineage() if ancestor.code.definition)


def _within_reach(m: Machine, summary: Summary, function: Function | None, arguments: Arguments) -> list[Value]:
    """Returns the values that a call can get at: its arguments, its defaults and the globals that it reads.

    Of an object that the function does not use as a whole, only the attributes that it names count.
    """
    definition, values = summary.definitions[0], []
    names = chain(definition.parameters, repeat(""))
    for name, value in chain(zip(names, arguments.positional, strict=False), arguments.keywords.items()):
        if type(value) is not Instance or name not in definition.parameters:
            values.append(value)
        elif name == definition.receiver and value.cls:
            values += [value] if summary.hands_self_on else _attribute_values(value, summary.own_attributes, True)
        else:
            used = {dotted[1:2] for dotted in definition.mentions.chains if dotted[0] == name}
            values += [value] if () in used else _attribute_values(value, {attribute for (attribute,) in used}, False)
    if function:
        variables = function.scope.module.cells.values
        for name in sorted(filter(variables.__contains__, summary.names)):
            kind = type(value := variables[name])
            if kind is not Function and kind is not Unloaded and (kind is not Class or holds_a_profiler(m, value)):
                values.append(value)
        values += function.defaults.values()
    return values


def _attribute_values(instance: Instance, names: set[str], has_methods: bool) -> Iterator[Value]:
    """Yields what these attributes of an object give. `has_methods` says that a summary covers its own methods."""
    for name in sorted(names):
        if name in instance.cells.values:
            yield instance.cells.values[name]
            continue
        member = objects.class_attribute(instance.cls, name) if instance.cls else UNBOUND
        is_method = isinstance(member, Function)
        # In a subclass of the profiler, the name may be torch's own method, through `super()`.
        if is_method and has_methods and not isinstance(instance.cells.values.get(BASE), Profiler):
            continue
        if (
            is_method
            or name == "__dict__"
            or (instance.cls and (has_unseen_base(instance.cls) or BASE in instance.cells.values))
        ):
            yield Method(instance, name)
        else:
            yield member


def _must_run(m: Machine, call: Call, function: Function) -> bool:
    """Whether a summary cannot stand in for a call, since the call may affect something that is followed."""
    summary, cls = call.summary, call.receiver and call.receiver.cls
    if cls and "__init__" in summary.own_attributes and fields.generating_class(cls, is_inherited=True):
        return True  # It may call an `__init__` that has no source to sum up.
    if (cls and _may_register(m, summary, call.arguments)) or _calls_a_holder(m, summary, function):
        return True
    return (m.tracks_objects and (summary.may_not_return or "globals" in summary.calls)) or _may_use(
        m, summary, call.within_reach
    )


def _calls_a_holder(m: Machine, summary: Summary, function: Function) -> bool:
    """Whether it calls a function of another module, which keeps a profiler in a global there."""
    if not m.tracks_objects or summary.calls.isdisjoint(m.known.slice.global_names):
        return False
    variables, file = function.scope.module.cells.values, summary.definitions[0].file
    for first, *rest in (
        call for definition in summary.definitions if definition.file == file for call in definition.mentions.calls
    ):
        if isinstance(imported := variables.get(first), Unloaded):
            other, path = modules.symbol_of(m, Unloaded(imported.file, (*imported.path, *rest)))
            module = m.modules.get(other) if other and path else None
            if module and holds_a_profiler(m, module.cells.values.get(path[0], UNBOUND)):
                return True
    return False


def _may_register(m: Machine, summary: Summary, arguments: Arguments) -> bool:
    """Whether it may put a hook in a list of its object."""
    if GROWING_METHODS.isdisjoint(summary.calls) or not has_a_hook(m, arguments.values()[1:]):
        return False
    method = summary.definitions[0]
    return any(dotted[0] == method.receiver and dotted[-1] in GROWING_METHODS for dotted in method.mentions.calls)


def has_a_hook(m: Machine, values: Iterable[Value]) -> bool:
    """Whether a value is an object that builds a profiler, now or once it is called, or a method of such an object."""
    owners = (value.positional[0] if isinstance(value, Partial) and value.positional else value for value in values)
    classes = (owner.cls for owner in owners if isinstance(owner, Instance) and owner.cls)
    return any(m.known.slice.holds(cls.code) for cls in classes)


def _may_use(m: Machine, summary: Summary, values: list[Value]) -> bool:
    """Whether a call goes into the slice, or may do something with a followed value among these."""
    if not m.known.slice.routes.keys().isdisjoint(summary.definitions):
        return True
    return is_followed(m, *values) and any(
        is_followed(m, value) and not _is_idle(m, summary, value) for value in values
    )


def _is_idle(m: Machine, summary: Summary, value: Value) -> bool:
    """Whether a value is an object with no profiler yet, and the call uses no method that would give it one."""
    known = m.known.slice
    beside_objects = reachable([value], lambda part: not isinstance(part, (Instance, Class)))
    is_direct = any(
        part.is_followed
        or (isinstance(part, (Function, Class)) and known.holds(part.code))
        or (isinstance(part, Instance) and BASE in part.cells.values)
        for part in beside_objects
    )
    if is_direct or isinstance(value, Unloaded) or holds_a_profiler(m, value):
        return False
    classes = [part for part in m.followed_finder.leading([value]) if isinstance(part, Class)]
    methods = {code.name for cls in classes for code in cls.code.body.children if code.definition in known.routes}
    is_implicit = summary.has_with and not methods.isdisjoint(("__enter__", "__aenter__"))
    is_called = "__call__" in methods or "forward" in methods
    return summary.calls.isdisjoint(methods - {"__init__"}) and not (is_implicit or is_called or summary.computes_names)


def is_affordable(m: Machine, function: Function, arguments: Arguments) -> bool:
    """Counts a call against the limit on effort, and returns whether it may still be run.

    It is charged to the profilers that it is handed, or else to the outermost call that led to it.
    """
    outermost, counts = arguments.site, m.seen.calls
    while outermost.caller:
        outermost = outermost.caller
    accounts: list[Hashable] = [*profilers_in(m, *arguments.values())] or [(outermost.document, outermost.start)]
    for account in accounts:
        counts[account] += 1
    if min(map(counts.__getitem__, accounts)) <= MOST_CALLS:
        return True
    m.seen.too_costly.update(account for account in accounts if isinstance(account, Profiler))
    return False


def call_unloaded(m: Machine, callee: Unloaded, arguments: Arguments) -> Value:
    """Calls a name from a module that has not been loaded. The module is loaded only if the call must be run."""
    resolved = modules.resolve_if_needed(m, callee)
    if isinstance(resolved, Unloaded):
        definitions = m.known.index.definitions(callee.file, callee.path)
        functions = [definition for definition in definitions if definition.kind == "function"]
        if len(functions) == 1 and (result := m.library.call_helper(m, functions[0], arguments)):
            return result
        values = arguments.values()
        summaries = [m.known.footprints.summary((function,), ()) for function in functions]
        # An object that keeps what it is handed may use it from any of its methods.
        classes = [
            m.known.index.ancestors(definition)
            for definition in definitions
            if definition.kind == "class" and is_followed(m, *values)
        ]
        summaries += [
            m.known.footprints.summary(methods, tuple(lineage))
            for lineage in classes
            if (methods := tuple(method for cls in lineage for method in cls.children if method.kind == "function"))
        ]
        is_used = any(_may_use(m, summary, values) for summary in summaries) if summaries else is_followed(m, *values)
        if is_used or (m.tracks_objects and functions and any(summary.may_not_return for summary in summaries)):
            resolved = modules.resolve(m, callee)
        elif len(functions) == 1:
            within_reach = _within_reach(m, summaries[0], None, arguments)
            return _pass_over(m, Call(summaries[0], arguments, None, None, within_reach))
    if isinstance(resolved, Unloaded):
        return calls.unseen(m, callee, arguments, callee.path[-1] if callee.path else "")
    return calls.call(m, resolved, arguments)


def _pass_over(m: Machine, call: Call) -> Value:
    """Applies a call's summary in place of running it, and returns an unknown that carries the function's gap."""
    summary, arguments, values = call.summary, call.arguments, call.within_reach
    gap = gap_of(summary.definitions[0])
    why: Taint = frozenset({gap})
    m.pass_over(gap)
    m.work(summary.work)
    if m.budgets:
        budgets.assigned(m, summary.assigned_attributes | summary.assigned_globals)
    if not WAITING.isdisjoint(summary.calls):
        m.record(Wait(tuple(m.loops)))
    sees_a_loader = "DataLoader" in summary.calls or any(value.is_loader for value in values if type(value) is Series)
    m.seen.summaries.append(summary)
    if not m.is_trial:
        m.seen.skipped.append(
            SkippedCall(
                gap,
                summary.definitions[0],
                arguments.site,
                summary.work,
                summary.has_loop,
                summary.hands_off,
                summary.calls,
                summary.definitions,
                _may_refuse_settings(summary, values),
                summary.may_raise or summary.may_not_return,
                m.loops,
                sees_a_loader,
                m.tracks_objects,
                m.seen.open_profilers > 0,
                summary.has_loop and summary.may_raise and bool(m.caught),
            )
        )
    escape(m, *values, why=why)
    # Asking for the function alone would only show, a pass later, that its arguments are needed too.
    why = union(why, only_unrun(gaps(*arguments.values())))
    forget_assigned(m, call, why)
    return calls.unseen_result(m, Unknown(why), arguments, summary.definitions[0].name)


def _may_refuse_settings(summary: Summary, values: list[Value]) -> bool:
    """Whether a call may change the settings, or end the program because of a setting or a test of one."""
    has_settings = any(map(is_settings, values))
    if not (summary.may_raise or summary.may_not_return):
        return has_settings and bool(summary.assigned_attributes)
    return has_settings or any(
        type(value) is Truth or (type(value) is Unknown and Origin.UNSEEN not in value.taint) for value in values
    )


def _constants_of_its_class(holder: Instance | Class) -> dict[Hashable, Value]:
    lineage = holder.cls.visible_lineage() if isinstance(holder, Instance) and holder.cls else []
    return {name: value for cls in lineage for name, value in cls.cells.values.items() if type(value) is Const}


def forget_assigned(m: Machine, call: Call, why: Taint) -> None:
    """Makes unknown the attributes and globals that a call which is passed over may assign."""
    summary, receiver, function = call.summary, call.receiver, call.function

    def forget(holder: Container, names: Iterable[str]) -> None:
        for name in sorted(names):
            unknown, earlier = objects.unknown_named(name), only_unrun(gaps(holder.cells.values.get(name, UNBOUND)))
            unknown.taint = (unknown.taint - {Origin.UNSEEN}).union(why, earlier, m.loops)
            m.store.write(holder.cells, name, unknown)

    assigns_any = not _ASSIGNING_BY_NAME.isdisjoint(summary.calls) or "__dict__" in summary.own_attributes
    given = [*call.arguments.values(), *call.within_reach]
    if (function or not all(map(is_scalar, given))) and (assigns_any or summary.assigned_attributes):
        if receiver:
            forget(receiver, summary.assigned_attributes & summary.own_attributes)
        variables = function.scope.module.cells.values if function else {}
        classes = [variables[name] for name in variables.keys() & summary.names if type(variables[name]) is Class]
        for holder in [*classes, *reachable(given)]:
            if isinstance(holder, (Instance, Class)) and (holder is not receiver or assigns_any):
                is_open = assigns_any and isinstance(holder, Instance)
                held = _constants_of_its_class(holder) | holder.cells.values
                names = held if is_open else held.keys() & summary.assigned_attributes
                forget(holder, [name for name in names if isinstance(name, str) and held[name].is_scalar])
    if function and summary.assigned_globals:
        forget(function.scope.module, summary.assigned_globals)
