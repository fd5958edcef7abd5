"""Which calls are run, and what stands in for the others.

A call is run if its function is in the slice, can get at something that is followed, or has been asked for. Any other
is answered by its summary. What that leaves unknown carries a `Gap`, so that another run can fill it in if need be.
"""

from collections.abc import Hashable, Iterable, Iterator

from proflint.flow.domain.conditions import Gap, Origin
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.hints import words
from proflint.flow.domain.limits import MOST_CALLS
from proflint.flow.domain.values import (
    BASE,
    UNBOUND,
    Arguments,
    Class,
    Container,
    Function,
    Instance,
    Method,
    Partial,
    Series,
    Unknown,
    Unloaded,
    Value,
    gaps,
    has_unseen_base,
    text,
)
from proflint.flow.domain.work import WAITING
from proflint.flow.footprint.summaries import Summary, gap_of
from proflint.flow.interpreter import budgets, calls, fields, modules, objects
from proflint.flow.interpreter.escapes import GROWING_METHODS, escape, holds_a_profiler, profilers_in
from proflint.flow.interpreter.machine import Machine, NotRun
from proflint.flow.timeline.events import Wait
from proflint.flow.timeline.tracked import Profiler
from proflint.syntax.outline import Definition

_ASSIGNING_BY_NAME = words("setattr __setattr__ vars")


def is_followed(m: Machine, *values: Value) -> bool:
    """Whether they lead to a profiler, to code in the slice, or to a library object that a call may change."""
    for value in values:
        if isinstance(value, Unloaded):
            file, path = modules.symbol_of(m, value)
            if (file, *path[:1]) in m.known.slice.globals:
                return True
        elif (spelled := text(value)) and m.known.names.leads(spelled, m.home):
            return True
    return m.followed_finder.finds_any(values)


def _receiver(definition: Definition, arguments: Arguments) -> Instance | None:
    first = arguments.positional[0] if definition.receiver and arguments.positional else None
    return first if isinstance(first, Instance) and first.cls else None


def _summary(m: Machine, definition: Definition, receiver: Instance | None) -> Summary:
    lineage = receiver.cls.visible_lineage() if receiver and receiver.cls else []
    classes = tuple(each.code.definition for each in lineage if each.code.definition)
    return m.known.footprints.summary((definition,), classes)


def _within_reach(m: Machine, summary: Summary, function: Function | None, arguments: Arguments) -> list[Value]:
    """The values that a call can get at. Of an object that it does not hand on, only the attributes it names."""
    definition, values = summary.definitions[0], list[Value]()
    names = [*definition.parameters, *[""] * len(arguments.positional)]
    for name, value in [*zip(names, arguments.positional, strict=False), *arguments.keywords.items()]:
        if not isinstance(value, Instance) or name not in definition.parameters:
            values.append(value)
        elif name == definition.receiver and value.cls:
            values += [value] if summary.hands_self_on else _held(value, summary.own_attributes, True)
        else:
            used = {chain[1:2] for chain in definition.mentions.chains if chain[0] == name}
            values += [value] if () in used else _held(value, {each for (each,) in used}, False)
    if function:
        variables = function.scope.module.cells.values
        named = (variables[name] for name in sorted(summary.names & variables.keys()))
        values += [
            each
            for each in named
            if not isinstance(each, (Function, Unloaded, Class))
            or (isinstance(each, Class) and holds_a_profiler(m, each))
        ]
        values += function.defaults.values()
    return values


def _held(instance: Instance, names: set[str], has_methods: bool) -> Iterator[Value]:
    """`has_methods` says that a summary covers the object's own methods."""
    for name in sorted(names):
        member = objects.class_attribute(instance.cls, name) if instance.cls else UNBOUND
        is_method = isinstance(member, Function)
        if name in instance.cells.values:
            yield instance.cells.values[name]
        elif is_method and has_methods:
            continue
        elif (
            is_method
            or name == "__dict__"
            or (instance.cls and (has_unseen_base(instance.cls) or BASE in instance.cells.values))
        ):
            yield Method(instance, name)
        else:
            yield member


def must_run(m: Machine, function: Function, definition: Definition, arguments: Arguments) -> bool:
    if definition in m.known.slice or gap_of(definition) in m.demanded:
        return True
    if any(isinstance(each, Function) for each in arguments.positional[:1]):
        return True  # A decorator, whose wrapper will call what it is given.
    receiver = _receiver(definition, arguments)
    summary = _summary(m, definition, receiver)
    if (
        receiver
        and receiver.cls
        and "__init__" in summary.own_attributes
        and fields.generating_class(receiver.cls, is_inherited=True)
    ):
        return True  # It may call an `__init__` that has no source to sum up.
    if (receiver and _may_register(m, definition, arguments)) or _calls_a_holder(m, summary, function):
        return True
    values = _within_reach(m, summary, function, arguments)
    return (m.tracks_objects and summary.may_not_return) or _may_use(m, summary, values)


def _calls_a_holder(m: Machine, summary: Summary, function: Function) -> bool:
    """Whether it calls a function of another module, which keeps a profiler in a global there."""
    if not m.tracks_objects or summary.calls.isdisjoint(m.known.slice.global_names):
        return False
    variables, file = function.scope.module.cells.values, summary.definitions[0].file
    for first, *rest in (chain for each in summary.definitions if each.file == file for chain in each.mentions.calls):
        if isinstance(imported := variables.get(first), Unloaded):
            other, path = modules.symbol_of(m, Unloaded(imported.file, (*imported.path, *rest)))
            module = m.modules.get(other) if other and path else None
            if module and holds_a_profiler(m, module.cells.values.get(path[0], UNBOUND)):
                return True
    return False


def _may_register(m: Machine, method: Definition, arguments: Arguments) -> bool:
    """Whether it may put a hook in a list of its object."""
    grows = any(each[0] == method.receiver and each[-1] in GROWING_METHODS for each in method.mentions.calls)
    return grows and has_a_hook(m, arguments.values()[1:])


def has_a_hook(m: Machine, values: Iterable[Value]) -> bool:
    """Whether one of them is an object that builds a profiler, now or once it is called, or is a method of one."""
    owners = (each.positional[0] if isinstance(each, Partial) and each.positional else each for each in values)
    classes = (each.cls for each in owners if isinstance(each, Instance) and each.cls)
    return any(m.known.slice.holds(each.code) for each in classes)


def _may_use(m: Machine, summary: Summary, values: list[Value]) -> bool:
    if any(each in m.known.slice.routes for each in summary.definitions):
        return True
    return any(is_followed(m, each) and not _lies_idle(m, summary, each) for each in values)


def _lies_idle(m: Machine, summary: Summary, value: Value) -> bool:
    """An object with no profiler yet matters only to code that calls a method by which it would get one."""
    known = m.known.slice
    beside_objects = reachable([value], lambda each: not isinstance(each, (Instance, Class)))
    is_direct = any(
        each.is_followed
        or (isinstance(each, (Function, Class)) and known.holds(each.code))
        or (isinstance(each, Instance) and BASE in each.cells.values)
        for each in beside_objects
    )
    if is_direct or isinstance(value, Unloaded) or holds_a_profiler(m, value):
        return False
    classes = [each for each in m.followed_finder.leading([value]) if isinstance(each, Class)]
    methods = {code.name for cls in classes for code in cls.code.body.children if code.definition in known.routes}
    is_implicit = "with" in summary.names and not methods.isdisjoint(("__enter__", "__aenter__"))
    is_called = "__call__" in methods or "forward" in methods
    return summary.calls.isdisjoint(methods - {"__init__"}) and not (is_implicit or is_called or summary.computes_names)


def is_affordable(m: Machine, function: Function, arguments: Arguments) -> bool:
    """Charges a call to the profilers that it is handed, or else to the outermost call that led to it."""
    outermost = list(arguments.site.call_stack())[-1]
    accounts: list[Hashable] = [*profilers_in(m, *arguments.values())] or [(outermost.document, outermost.start)]
    m.seen.calls.update(accounts)
    if any(m.seen.calls[each] <= MOST_CALLS for each in accounts):
        return True
    m.seen.too_costly.update(each for each in accounts if isinstance(each, Profiler))
    return False


def call_unloaded(m: Machine, callee: Unloaded, arguments: Arguments) -> Value:
    resolved = modules.resolve_if_needed(m, callee)
    if isinstance(resolved, Unloaded):
        definitions = m.known.index.definitions(callee.file, callee.path)
        functions = [each for each in definitions if each.kind == "function"]
        if len(functions) == 1 and (result := m.library.call_helper(m, functions[0], arguments)):
            return result
        values = arguments.values()
        summaries = [_summary(m, each, None) for each in functions]
        # An object that keeps what it is handed may use it from any of its methods.
        classes = [
            m.known.index.ancestors(each) for each in definitions if each.kind == "class" and is_followed(m, *values)
        ]
        summaries += [
            m.known.footprints.summary(methods, tuple(lineage))
            for lineage in classes
            if (methods := tuple(each for cls in lineage for each in cls.children if each.kind == "function"))
        ]
        is_used = any(_may_use(m, each, values) for each in summaries) if summaries else is_followed(m, *values)
        if is_used or (m.tracks_objects and functions and any(each.may_not_return for each in summaries)):
            resolved = modules.resolve(m, callee)
        elif len(functions) == 1:
            return pass_over(m, functions[0], arguments, None)
    if isinstance(resolved, Unloaded):
        return calls.unseen(m, callee, arguments, callee.path[-1] if callee.path else "")
    return calls.call(m, resolved, arguments)


def pass_over(m: Machine, definition: Definition, arguments: Arguments, function: Function | None) -> Value:
    receiver, gap = _receiver(definition, arguments) if function else None, gap_of(definition)
    summary, why = _summary(m, definition, receiver), frozenset({gap})
    # Asking for the function alone would only show, a pass later, that its arguments are needed too.
    with_arguments = why.union(each for each in gaps(*arguments.values()) if isinstance(each, Gap))
    m.pass_over(gap)
    m.work(summary.work)
    budgets.assigned(m, summary.assigned_attributes | summary.assigned_globals)
    if not WAITING.isdisjoint(summary.calls):
        m.record(Wait(tuple(m.loops)))
    values = _within_reach(m, summary, function, arguments)
    sees_a_loader = "DataLoader" in summary.calls or any(isinstance(each, Series) and each.is_loader for each in values)
    m.seen.not_run.append(NotRun(gap, summary, m.loops, sees_a_loader, m.tracks_objects, m.seen.open_profilers > 0))
    escape(m, *values, why=why)
    m.seen.texts_used |= summary.texts

    def forget(holder: Container, names: Iterable[str]) -> None:
        for name in sorted(names):
            unknown = objects.unknown_named(name)
            unknown.taint = (unknown.taint - {Origin.UNSEEN} | with_arguments).union(m.loops)
            unknown.taint |= {each for each in gaps(holder.cells.values.get(name, UNBOUND)) if isinstance(each, Gap)}
            m.store.write(holder.cells, name, unknown)

    assigns_any = not _ASSIGNING_BY_NAME.isdisjoint(summary.calls) or "__dict__" in summary.own_attributes
    if receiver:
        forget(receiver, summary.assigned_attributes & summary.own_attributes)
    variables = function.scope.module.cells.values if function else {}
    classes = [each for name in summary.names if isinstance(each := variables.get(name), Class)]
    for holder in [*classes, *reachable([*arguments.values(), *values])]:
        if isinstance(holder, (Instance, Class)) and (holder is not receiver or assigns_any):
            held = holder.cells.values
            names = held if assigns_any and isinstance(holder, Instance) else summary.assigned_attributes & held.keys()
            forget(holder, [name for name in names if isinstance(name, str) and held[name].is_scalar])
    if function:
        forget(function.scope.module, summary.assigned_globals)
    return calls.unseen_result(m, Unknown(with_arguments), arguments, definition.name)
