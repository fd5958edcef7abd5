"""Runs statements."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from proflint.flow.domain.conditions import SETTINGS, negate, taint_of
from proflint.flow.domain.hints import is_profiling_name
from proflint.flow.domain.limits import MOST_CONSTRAINTS, MOST_OBJECTS_UNROLLED
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Choice,
    Class,
    Const,
    DictObject,
    External,
    Function,
    Instance,
    Items,
    ListObject,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    is_scalar,
    length_of,
)
from proflint.flow.interpreter import (
    budgets,
    calls,
    containers,
    control,
    expressions,
    implicit,
    loops,
    managers,
    modules,
    objects,
    uses,
)
from proflint.flow.interpreter.escapes import constants_in, escape, forget, put
from proflint.flow.interpreter.machine import Machine, Remainder
from proflint.flow.timeline.tracked import Plan
from proflint.source.memory import remembered
from proflint.source.project import LIBRARIES
from proflint.syntax import ir

_EXPECTING_FAILURE = ("raises", "assertRaises", "assertRaisesRegex", "assert_raises")


def run_block(m: Machine, block: list[ir.Stmt], first: int = 0) -> None:
    frame = m.frame
    outer, depth = frame.statement, len(frame.remainders)
    try:
        for position in range(first, len(block)):
            frame.statement = statement = block[position]
            if frame.on_yield is not None:
                frame.remainders[depth:] = [Remainder(partial(run_block, m, block, position + 1), is_cleanup=False)]
            if m.probe:
                m.probe.look(m, statement, has_run=False)
            _RUNNERS[type(statement)](m, statement)
            if m.probe:
                m.probe.look(m, statement, has_run=True)
    finally:
        frame.statement = outer
        del frame.remainders[depth:]


def run_body(m: Machine, block: list[ir.Stmt]) -> Value | None:
    """Of a function. A `return` at its very end needs no jump."""
    last = block[-1] if block and m.frame.on_yield is None and m.probe is None else None
    if type(last) is not ir.Leave or last.kind != "return":
        run_block(m, block)
        return None
    run_block(m, block[:-1])
    m.frame.statement = last
    return _returned(m, last)


def run_with_cleanup(m: Machine, body: control.Action, cleanup: control.Action, survives_raising: bool = True) -> None:
    remainders = m.frame.remainders

    def guarded() -> None:
        remainders.append(Remainder(cleanup, is_cleanup=True))
        try:
            body()
        finally:
            remainders.pop()

    control.protected(m, guarded, cleanup, survives_raising)


def names_in(targets: Iterable[ir.Expr]) -> Iterator[str]:
    for target in targets:
        if isinstance(target, ir.Name):
            yield target.id
        elif isinstance(target, (ir.Starred, ir.Display)):
            yield from names_in(target.items if isinstance(target, ir.Display) else [target.value])


def bind(m: Machine, name: str, value: Value) -> None:
    owner = m.frame.scope.owner_of(name)
    if owner is not m.frame.scope:
        budgets.assigned(m, {name})
    put(m, owner, name, objects.named_as(m, name, value))


def assign(m: Machine, target: ir.Expr, value: Value) -> None:
    match target:
        case ir.Name():
            bind(m, target.id, value)
        case ir.Attribute():
            budgets.assigned(m, {target.name})
            objects.set_attribute(
                m,
                objects.as_data(m, expressions.reference(m, target.owner)),
                target.name,
                objects.named_as(m, target.name, value),
            )
        case ir.Subscript():
            owner, index = expressions.evaluate(m, target.owner), expressions.evaluate(m, target.index)
            if not (isinstance(owner, External) and m.library.assign(m, owner, index, value)):
                control.for_each_alternative(m, owner, lambda each: containers.set_item(m, each, index, value))
        case ir.Starred():
            assign(m, target.value, m.fresh(value))
        case ir.Display() if isinstance(value, Choice):
            control.for_each_alternative(m, value, lambda each: assign(m, target, each))
        case ir.Display():
            items = containers.items_of(m, value)
            if items is None or len(items) != len(target.items) or any(isinstance(t, ir.Starred) for t in target.items):
                escape(m, *([] if is_scalar(value) else [value]))
                items = tuple(m.fresh(value) for _ in target.items)
            for part, item in zip(target.items, items, strict=True):
                assign(m, part, item)


def _header(m: Machine, statement: ir.Stmt) -> Site:
    return m.site(statement.start, statement.header_end)


def _evaluate(m: Machine, statement: ir.Evaluate) -> None:
    expr = statement.value
    if isinstance(expr, ir.Call):
        expressions.call(m, expr, is_statement=True)
    else:
        uses.bare_expression(m, expressions.evaluate(m, expr), m.site(expr.start, expr.end))


def _assert(m: Machine, statement: ir.Assert) -> None:
    """Only what it says of the settings is remembered. Anything else would count as a guard on all that follows."""
    guard, message = expressions.test(m, statement.test), statement.message
    if message:
        control.branch(m, negate(guard), lambda: expressions.evaluate(m, message))
    if not isinstance(guard, bool) and taint_of(guard) <= SETTINGS and len(m.assumed) < MOST_CONSTRAINTS:
        m.assume(guard)


def _assign(m: Machine, statement: ir.Assign) -> None:
    if statement.value is not None:
        value = expressions.evaluate(m, statement.value)
        for target in statement.targets:
            assign(m, target, value)


def _delete(m: Machine, statement: ir.Delete) -> None:
    for target in statement.targets:
        if isinstance(target, ir.Subscript):
            owner, index = expressions.evaluate(m, target.owner), expressions.evaluate(m, target.index)
            control.for_each_alternative(m, owner, partial(containers.delete_item, m, index=index))
        elif isinstance(target, ir.Attribute):
            owner = objects.as_data(m, expressions.reference(m, target.owner))
            if owner.is_loaded:
                containers.delete_item(m, owner, Const(target.name))
            else:
                objects.set_attribute(m, owner, target.name, m.fresh())
        else:
            assign(m, target, m.fresh())


def _augmented_assign(m: Machine, statement: ir.AugmentedAssign) -> None:
    current, operand = expressions.evaluate(m, statement.target), expressions.evaluate(m, statement.value)
    result = expressions.operate(m, statement.operator, current, operand, statement.value)
    if isinstance(current, (ListObject, DictObject)) and isinstance(result, type(current)):
        for key, value in result.cells.values.items():
            put(m, current, key, value)
    else:
        assign(m, statement.target, result)


def _if(m: Machine, statement: ir.If) -> None:
    guard = expressions.test(m, statement.test)
    if isinstance(guard, bool) and m.tracks_objects:
        uses.ruled_out(m, statement, not guard)
    otherwise = (lambda: run_block(m, statement.otherwise)) if statement.otherwise else None
    control.branch(m, guard, lambda: run_block(m, statement.body), otherwise)


def _for(m: Machine, statement: ir.For) -> None:
    site = m.site(statement.start, statement.header_end - 1)

    def iteration(element: Value) -> None:
        assign(m, statement.target, element)
        run_block(m, statement.body)

    def over(iterable: Value) -> None:
        if isinstance(iterable, Items) and _is_worth_unrolling(iterable):
            context = m.frame.context
            try:
                for position, item in enumerate(iterable.items):
                    m.frame.context = m.context_within(statement, position)
                    control.landing(m, "continue", partial(iteration, item))
            finally:
                m.frame.context = context
            return
        series = containers.iterate(m, iterable, site)
        loops.over(m, series, site, iteration)

    def whole() -> None:
        for source in _iterated_lists(m, statement.iterable) if m.tracks_objects else ():
            # The trial takes an item that the list has, since a method of an unknown one could do anything.
            items = (containers.items_of(m, source) or ()) if ir.dotted(statement.iterable) else ()
            item = items[0] if items and _is_worth_unrolling(Items(items)) else m.fresh()
            if _changes_length(m, source, partial(iteration, item)):
                escape(m, source)
        iterable = containers.contents(m, expressions.evaluate(m, statement.iterable))
        if isinstance(iterable, Choice) and any(_is_worth_unrolling(part) for part in iterable.parts()):
            control.for_each_alternative(m, iterable, over)
        else:
            over(iterable)
        _run_else(m, statement.otherwise, outer_targets)

    outer_targets = m.frame.targets
    budgets.note(m, statement)
    control.landing(m, "break", whole)


def _iterated_lists(m: Machine, source: ir.Expr) -> list[ListObject]:
    """The lists of known length that a loop goes over, also through `enumerate` or the like."""
    if isinstance(source, ir.Call) and source.name in ("enumerate", "zip", "tqdm", "iter"):
        return [each for argument in source.arguments for each in _iterated_lists(m, argument.value)]
    values = (
        alternatives(control.explore(m, partial(expressions.evaluate, m, source)).value or NONE)
        if ir.dotted(source)
        else ()
    )
    return [value for value in values if isinstance(value, ListObject) and not isinstance(length_of(value), Unknown)]


def _changes_length(m: Machine, source: ListObject, iteration: control.Action) -> bool:
    with m.using(is_trial=True, departures=[]):
        changes = control.explore(m, partial(control.landing, m, "continue", iteration)).changes
    return (source.cells, "length") in changes


def _run_else(m: Machine, block: list[ir.Stmt], targets: dict[str, Any]) -> None:
    """A `break` in a loop's `else` belongs to the loop around it."""
    m.frame.targets = targets
    run_block(m, block)


def _is_worth_unrolling(value: Value) -> bool:
    """A short list of callbacks or profilers: each needs following by itself."""
    if isinstance(value, Choice):
        return any(map(_is_worth_unrolling, value.parts()))
    if not isinstance(value, Items) or len(value.items) > MOST_OBJECTS_UNROLLED:
        return False
    pairs = (item.items for item in value.items if isinstance(item, Items))
    has_an_object = any(not is_scalar(item) and not isinstance(item, (Items, ListObject)) for item in value.items)
    return has_an_object or any(isinstance(part, Plan) for pair in pairs for part in pair)


def _while(m: Machine, statement: ir.While) -> None:
    site = m.site(statement.start, statement.header_end - 1)

    def iteration(index: Value) -> None:
        control.branch(m, negate(expressions.test(m, statement.test)), lambda: control.jump(m, "finish", site))
        run_block(m, statement.body)

    def whole() -> None:
        control.landing(m, "finish", lambda: loops.repeat(m, None, "plain", site, iteration))
        _run_else(m, statement.otherwise, outer_targets)

    outer_targets = m.frame.targets
    budgets.note(m, statement)
    control.landing(m, "break", whole)


def _with(m: Machine, statement: ir.With, position: int = 0) -> None:
    if position == len(statement.items):
        run_block(m, statement.body)
        return
    item = statement.items[position]
    site = m.site(item.manager.start, item.manager.end)
    manager = expressions.evaluate(m, item.manager)
    uses.maybe_absent(m, manager, site, none_fails=True)
    if statement.is_async:
        manager = managers.as_synchronous(m, manager)
    entered = managers.enter(m, manager, site)
    expects_failure = isinstance(item.manager, ir.Call) and item.manager.name in _EXPECTING_FAILURE
    is_abandoned = isinstance(manager, managers.GeneratorManager) and manager.is_bare and _raises(statement)

    def body() -> None:
        if item.target is not None:
            assign(m, item.target, entered)
        with m.using(expects_failure=m.expects_failure or expects_failure):
            if expects_failure or (not is_abandoned and _may_swallow(manager, item.manager, statement)):
                control.attempt(m, lambda: _with(m, statement, position + 1), control.nothing, statement.suppressed)
            else:
                _with(m, statement, position + 1)

    managers.run_within(m, manager, site, body, survives_raising=not is_abandoned)


def _may_swallow(manager: Value, written: ir.Expr, block: ir.With) -> bool:
    """Whether the program may go on after an exception in the block."""
    if isinstance(written, ir.Call) and written.name == "suppress":
        return True
    is_own = any(isinstance(option, (Unknown, Instance, managers.GeneratorManager)) for option in alternatives(manager))
    return is_own and _raises(block)


@remembered
def _raises(block: ir.With) -> bool:
    return any(isinstance(node, ir.Leave) and node.kind == "raise" for node in ir.within(*block.body))


def _try(m: Machine, statement: ir.Try) -> None:
    frame = m.frame

    def body() -> None:
        caught, frame.caught = frame.caught, frame.caught | _forgiven(statement)
        try:
            run_block(m, statement.body)
        finally:
            frame.caught = caught
        run_block(m, statement.otherwise)

    def recovery(handlers: list[list[ir.Stmt]]) -> None:
        is_first = m.fresh_condition() if len(handlers) > 1 else True
        control.branch(m, is_first, lambda: run_block(m, handlers[0]), lambda: recovery(handlers[1:]))

    def fall_back() -> None:
        with m.using(is_hedged=m.is_hedged or bool(_forgiven(statement) & {"AttributeError", "TypeError"})):
            recovery(statement.handlers)

    def attempt() -> None:
        if not statement.handlers or (_imports_the_profiler(statement) and m.probe is None):
            body()  # Profiling is on, so the import works.
        else:
            control.attempt(m, body, fall_back, statement.caught)

    if statement.cleanup:
        run_with_cleanup(m, attempt, lambda: run_block(m, statement.cleanup))
    else:
        attempt()


def _imports_the_profiler(statement: ir.Try) -> bool:
    """Whether it only imports, and from the libraries that profiling cannot do without."""
    imports = [each for line in statement.body if isinstance(line, ir.Import) for each in line.imports]
    is_needed = (
        each.module.partition(".")[0] in LIBRARIES or is_profiling_name(f"{each.module}.{each.member}")
        for each in imports
    )
    return all(isinstance(line, (ir.Import, ir.Assign)) for line in statement.body) and any(is_needed)


def _forgiven(statement: ir.Try) -> frozenset[str]:
    """A broad `except` around a few lines is aimed at them; around a whole program it is not."""
    is_aimed = statement.caught & {"Exception", "BaseException"} and len(statement.body) <= 2
    is_simple = all(isinstance(node, (ir.Assign, ir.AugmentedAssign, ir.Leave)) for node in statement.body)
    return statement.caught | {"AttributeError"} if is_aimed and is_simple else statement.caught


def _returned(m: Machine, statement: ir.Leave) -> Value:
    value = NONE if statement.value is None else expressions.evaluate(m, statement.value)
    uses.kept(m, value, "returned")
    return value


def _leave(m: Machine, statement: ir.Leave) -> None:
    if statement.kind != "raise":
        control.jump(m, statement.kind, _header(m, statement), _returned(m, statement))
        return
    if statement.value:
        escape(m, expressions.evaluate(m, statement.value))  # Whoever catches it can get at what it holds.
    control.abort(m, "raise", _header(m, statement))


def _import(m: Machine, statement: ir.Import) -> None:
    for binding in statement.imports:
        value = modules.imported(m, binding)
        if isinstance(value, External) and not m.frame.caught:
            m.library.check_import(m, binding, _header(m, statement))
        if binding.name != "*":
            bind(m, binding.name, value)
        elif isinstance(value, (External, Unloaded)):
            module = m.frame.scope.module
            module.star_imports.append(value)
            forget(m, module, [name for name in constants_in(module) if modules.may_export(m, value, name)])


def make_function(m: Machine, code: ir.Code) -> Function:
    defaults = {}
    for parameter in code.parameters:
        if parameter.default is not None:
            default = expressions.evaluate(m, parameter.default)
            is_number = isinstance(default, Const) and type(default.value) is int and not default.defaults
            site = m.site(parameter.default.start, parameter.default.end)
            defaults[parameter.name] = objects.as_default(m, default, parameter.name, site) if is_number else default
    scope = m.frame.scope
    while scope.code.kind == "class" and scope.parent:
        scope = scope.parent
    return Function(code, scope, defaults, owner=m.frame.defining)


def _decorated(m: Machine, statement: ir.Define | ir.DefineClass, value: Function | Class) -> None:
    m.definitions[statement.code] = value
    result: Value = value
    for expr in reversed(statement.decorators):
        if isinstance(expr, ir.Attribute) and expr.name in ("setter", "deleter"):
            return
        decorator, site = expressions.reference(m, expr), m.site(expr.start, expr.end)
        uses.decorator(m, decorator, site)
        result = calls.decorate(m, decorator, result, Arguments(site))
        if isinstance(result, Function) and result.code is statement.code:
            m.definitions[statement.code] = result
    bind(m, statement.code.name, result)


def _define_class(m: Machine, statement: ir.DefineClass) -> None:
    # `Base[T]` behaves as `Base`.
    written = [base.owner if isinstance(base, ir.Subscript) else base for base in statement.bases]
    bases = [objects.as_data(m, expressions.reference(m, base)) for base in written]
    cls = objects.define_class(m, statement.code, bases)
    cls.may_share_instances = implicit.may_share_instances(statement)
    _decorated(m, statement, cls)


_RUNNERS: dict[type, Callable[[Machine, Any], None]] = {
    ir.Stmt: lambda m, statement: None,
    ir.Evaluate: _evaluate,
    ir.Assert: _assert,
    ir.Assign: _assign,
    ir.Delete: _delete,
    ir.AugmentedAssign: _augmented_assign,
    ir.If: _if,
    ir.For: _for,
    ir.While: _while,
    ir.With: _with,
    ir.Try: _try,
    ir.Leave: _leave,
    ir.Import: _import,
    ir.Define: lambda m, statement: _decorated(m, statement, make_function(m, statement.code)),
    ir.DefineClass: _define_class,
}
