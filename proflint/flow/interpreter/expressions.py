"""Evaluates expressions."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from proflint.flow.domain.conditions import Guard, Origin, both, either, negate
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Arguments,
    Choice,
    Const,
    External,
    Items,
    Method,
    Scope,
    Series,
    Unknown,
    Unloaded,
    Value,
    gaps,
    is_scalar,
)
from proflint.flow.domain.work import STARTING_A_TASK, WorkKind
from proflint.flow.interpreter import (
    arithmetic,
    calls,
    containers,
    control,
    implicit,
    loops,
    modules,
    objects,
    statements,
    uses,
)
from proflint.flow.interpreter.escapes import escape, forget, reflect
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.references.index import IMPLIED_LIBRARIES
from proflint.flow.timeline.events import Maybe, events_in, events_of_older_profilers
from proflint.model.count import ONE, Count
from proflint.source.masking import MOVES_FILES
from proflint.syntax import ir


def evaluate(m: Machine, expr: ir.Expr) -> Value:
    return _EVALUATORS[type(expr)](m, expr)


def test(m: Machine, expr: ir.Expr) -> Guard:
    """The truth of an expression. This keeps `a and b` as one condition, where its value would be a choice."""
    if type(expr) is ir.Constant:
        return bool(expr.value)
    if type(expr) is ir.Unary and expr.operator == "not":
        return negate(test(m, expr.operand))
    if type(expr) is not ir.Logical:
        return m.decide(_truth(m, evaluate(m, expr)))
    left = test(m, expr.left)
    is_and = expr.operator == "and"
    right: Guard = is_and

    def test_right() -> None:
        nonlocal right
        right = test(m, expr.right)

    control.branch(m, left if is_and else negate(left), test_right)
    return both(left, right) if is_and else either(left, right)


def _truth(m: Machine, value: Value) -> Guard:
    if not value.is_scalar:
        implicit.on_truth_test(m, value)
    return arithmetic.truth(m, value)


def _constant(m: Machine, expr: ir.Constant) -> Value:
    return NONE if expr.value is None and not m.ignores_switches else Const(expr.value)


def _variable(m: Machine, expr: ir.Name) -> Value:
    name, scope = expr.id, m.frame.scope
    if scope.document.unseen:
        _hand_over(m, expr)
    value = scope.cells.values.get(name)
    if value is None:
        value = (scope := scope.owner_of(name)).cells.values.get(name)
    if value is not None and type(value) is not Const and type(value) is not Choice:
        return value
    if value is None and scope.code.kind == "class" and scope.parent:
        scope = scope.parent.owner_of(name)
    value = modules.global_value(m, scope, name)
    if type(value) is Choice and UNBOUND in value.options:
        uses.maybe_absent(m, value, m.site(expr.start, expr.end), none_fails=False)
        value = control.without(value, lambda each: each is UNBOUND)
    if value is not UNBOUND:
        return value
    if scope.parent is None and name in modules.BUILTINS:
        return m.library.named(f"builtins.{name}")
    if name in IMPLIED_LIBRARIES and scope.parent is None:
        return m.library.named(name)
    if m.handling is not None and name in scope.code.body.bound:
        control.abort(m, "raise", m.site(expr.start, expr.end))  # The program assigns it only later.
    m.seen.changes_folder |= name == MOVES_FILES
    return m.derived(("variable", name), scope, origin=Origin.UNSEEN)


def _hand_over(m: Machine, expr: ir.Name) -> None:
    """The stand-in for unseen code may use or assign the names in that code, now or from a function that it defines."""
    for unseen in m.frame.scope.document.unseen:
        for name in sorted(unseen.names) if unseen.start <= expr.start < unseen.end else ():
            scope = m.frame.scope.owner_of(name)
            scope.open_names.add(name)
            if name in scope.cells.values and not isinstance(value := scope.cells.values[name], (External, Unloaded)):
                escape(m, *reflect(m, value))
                forget(m, scope, [name])


def _name(m: Machine, expr: ir.Name) -> Value:
    value = _variable(m, expr)
    return modules.resolve_if_needed(m, value) if type(value) is Unloaded else value


def reference(m: Machine, expr: ir.Expr) -> Value:
    """Like `evaluate`, for something that is about to be called, subclassed or looked into."""
    if type(expr) is ir.Name:
        return _variable(m, expr)
    if type(expr) is not ir.Attribute:
        return evaluate(m, expr)
    owner = _owner(m, expr)
    return Method(owner, expr.name) if type(owner) is Unknown else _member(m, owner, expr)


def _attribute(m: Machine, expr: ir.Attribute) -> Value:
    owner = _owner(m, expr)
    if type(owner) is Unknown:
        return objects.unknown_attribute(m, owner, expr.name)
    return objects.as_data(m, _member(m, owner, expr))


def _owner(m: Machine, expr: ir.Attribute) -> Value:
    if type(expr.owner) is ir.Attribute:
        return _attribute(m, expr.owner)
    return objects.as_data(m, reference(m, expr.owner))


def _member(m: Machine, owner: Value, expr: ir.Attribute) -> Value:
    if type(owner) is Choice:
        uses.maybe_absent(m, owner, m.site(expr.start, expr.end), none_fails=True)
    return objects.get_attribute(m, owner, expr.name, m.site(expr.name_start, expr.end))


def call(m: Machine, expr: ir.Call, is_statement: bool = False) -> Value:
    m.seen.reached_calls.add(expr)
    callee = reference(m, expr.callee)
    arguments = Arguments(m.site(expr.start, expr.end), is_statement=is_statement)
    starts_tasks = expr.name in STARTING_A_TASK or (len(expr.arguments) > 1 and _is_gather(callee))
    for written in expr.arguments:
        value = _as_task(m, written.value) if starts_tasks else evaluate(m, written.value)
        if written.stars == 2:
            entries, has_others = containers.entries_of(m, value)
            arguments.keywords.update(entries)
            arguments.more_keywords |= has_others
            arguments.gaps |= gaps(value)
        elif written.keyword:
            arguments.keywords[written.keyword] = value
            arguments.written[written.keyword] = written
        elif not written.stars and not arguments.more_positional:
            arguments.written[len(arguments.positional)] = written
            arguments.positional.append(value)
        elif arguments.more_positional or (items := containers.items_of(m, value)) is None:
            escape(m, value)
            arguments.more_positional = True
            arguments.gaps |= gaps(value)
        else:
            arguments.positional.extend(items)
    return calls.call(m, callee, arguments)


def _is_gather(callee: Value) -> bool:
    return isinstance(callee, External) and callee.name == "asyncio.gather"


def _as_task(m: Machine, coroutine: ir.Expr) -> Value:
    """It is run where it is called. In truth it runs later, in turns with the code that follows, and need never end."""
    outcome = control.explore(m, lambda: evaluate(m, coroutine))
    escape(m, *dict.fromkeys(event.profiler for event in events_of_older_profilers(outcome.nodes)))
    m.store.apply(outcome.changes)
    m.emit(*(outcome.nodes if outcome.value else [Maybe(m.fresh_condition(), outcome.nodes, [])]))
    return outcome.value or m.fresh()


def _subscript(m: Machine, expr: ir.Subscript) -> Value:
    owner, site = evaluate(m, expr.owner), m.site(expr.start, expr.end)
    if isinstance(expr.index, ir.Slice):
        bounds = [NONE if bound is None else evaluate(m, bound) for bound in expr.index.bounds]
        return containers.get_slice(m, owner, bounds, site)
    index = evaluate(m, expr.index)
    if isinstance(owner, External):
        return m.library.subscript(m, owner, index)
    return containers.get_item(m, owner, index, site)


def _unary(m: Machine, expr: ir.Unary) -> Value:
    if expr.operator == "not":
        return arithmetic.from_truth(test(m, expr))
    operand = evaluate(m, expr.operand)
    if expr.operator == "await" or (expr.operator == "+" and is_scalar(operand)):
        m.work(WorkKind.LIGHT)
        return operand
    if expr.operator == "-":
        return arithmetic.binary(m, "-", Const(0), operand)
    escape(m, operand)
    m.work(WorkKind.LIGHT)
    return m.derived(expr.operator, operand)


def operate(m: Machine, symbol: str, left: Value, right: Value, expr: ir.Expr) -> Value:
    combined = containers.combine(m, symbol, left, right, m.site(expr.start, expr.end))
    return combined or arithmetic.binary(m, symbol, left, right)


def _binary(m: Machine, expr: ir.Binary) -> Value:
    return operate(m, expr.operator, evaluate(m, expr.left), evaluate(m, expr.right), expr)


def _logical(m: Machine, expr: ir.Logical) -> Value:
    left = evaluate(m, expr.left)
    guard = _truth(m, left)
    goes_on = guard if expr.operator == "and" else negate(guard)
    result = control.branch(m, goes_on, lambda: evaluate(m, expr.right), lambda: m.narrow(left))
    if expr.operator == "and":
        uses.joined_by_and(m, left, result, expr)
    return result


def _compare(m: Machine, expr: ir.Compare) -> Value:
    left = evaluate(m, expr.left)
    holds: Guard = True
    for symbol, operand in expr.comparisons:
        right = containers.contents(m, evaluate(m, operand)) if symbol.endswith("in") else evaluate(m, operand)
        if isinstance(expr.left, ir.Name) and expr.left.id == "__name__" and isinstance(left, Const):
            with m.using(ignores_switches=False):
                return arithmetic.from_truth(arithmetic.compare(m, symbol, left, right))
        if not symbol.startswith("is") and not (left.is_scalar and right.is_scalar):
            implicit.on_comparison(m, left, right)
        holds = both(holds, arithmetic.compare(m, symbol, left, right))
        left = right
    return arithmetic.from_truth(holds)


def _conditional(m: Machine, expr: ir.Conditional) -> Value:
    return control.branch(m, test(m, expr.test), lambda: evaluate(m, expr.then), lambda: evaluate(m, expr.otherwise))


def _display(m: Machine, expr: ir.Display) -> Value:
    items: list[Value] = []
    is_known = expr.kind != "set" or (m.launch is not None and all(type(item) is ir.Constant for item in expr.items))
    for item in expr.items:
        value = evaluate(m, item.value if isinstance(item, ir.Starred) else item)
        spread = containers.items_of(m, value) if isinstance(item, ir.Starred) else (value,)
        is_known &= spread is not None
        items.extend((value,) if spread is None else spread)
    if not is_known:
        escape(m, *(item for item in items if not is_scalar(item)))
        return Unknown()
    return containers.new_list(m, items) if expr.kind == "list" else Items(tuple(items))


def _dict_display(m: Machine, expr: ir.DictDisplay) -> Value:
    result = containers.new_dict(m, {})
    for key, entry in expr.entries:
        if key is None:
            containers.update(m, result, *containers.entries_of(m, evaluate(m, entry)))
        else:
            containers.set_item(m, result, evaluate(m, key), evaluate(m, entry))
    return result


def _comprehension(m: Machine, expr: ir.Comprehension) -> Value:
    outer = m.frame.scope
    code = ir.Code("function", "<comprehension>", outer.code)
    code.body.bound.update(statements.names_in(clause.target for clause in expr.clauses))
    total = Series(ONE)
    counted = 0
    typical: list[Value] = []
    gathered: list[Value | None] = [None]

    def run(depth: int) -> Value | None:
        nonlocal total, counted
        if depth == len(expr.clauses):
            element = evaluate(m, expr.element)
            if isinstance(element, Modelled) and element.stands_for_many and expr.kind in ("list", "generator"):
                typical[:] = [element]
            else:
                escape(m, *([] if is_scalar(element) else [element]))
            return element
        clause = expr.clauses[depth]
        site = m.site(clause.iterable.start, clause.iterable.end)
        series = containers.iterate(m, evaluate(m, clause.iterable), site)
        if depth == counted:
            keeps_all = not clause.filters and expr.kind in ("list", "generator") and depth == 0
            count = series.count if keeps_all else Count(0, series.count.high if depth == 0 else None)
            total, counted = (
                Series(total.count * count, total.defaults | series.defaults, taint=series.taint),
                counted + 1,
            )

        def body(element: Value) -> None:
            statements.assign(m, clause.target, element)
            wanted: Guard = True
            for condition in clause.filters:
                wanted = both(wanted, test(m, condition))
            made = control.branch(m, wanted, lambda: run(depth + 1))
            if isinstance(series.owner, Modelled) and depth == len(expr.clauses) - 1:
                gathered[0] = series.owner.gathered(m, made, expr.kind)

        loops.over(m, series, site, body)
        return None

    with m.using(frame=replace(m.frame, scope=Scope(m.store.allocate(), code, outer.document, outer))):
        # A generator that is kept for later does what it does to a profiler at a time that is not known.
        touched = events_in(control.explore(m, lambda: run(0)).nodes) if _is_kept_generator(m, expr) else ()
        if touched:
            escape(m, *dict.fromkeys(event.profiler for event in touched))
        else:
            run(0)
    if gathered[0]:
        return gathered[0]
    if expr.kind == "dict":
        return containers.new_dict(m, {}, has_other_keys=True)
    if typical:
        return replace(total, element=lambda _: typical[0])
    if expr.kind == "generator":
        return containers.as_iterator(m, total)
    return containers.list_of(m, total) if expr.kind == "list" else total


def _is_kept_generator(m: Machine, expr: ir.Comprehension) -> bool:
    statement = m.frame.statement
    return expr.kind == "generator" and isinstance(statement, (ir.Assign, ir.Leave)) and statement.value is expr


def _formatted_text(m: Machine, expr: ir.FormattedText) -> Value:
    parts = [evaluate(m, part) for part in expr.parts]
    uses.printed(m, parts, m.site(expr.start, expr.end))
    joined = arithmetic.join_texts(m, parts)
    return m.derived("formatted", joined) if expr.has_format_spec else joined


def _walrus(m: Machine, expr: ir.Walrus) -> Value:
    value = evaluate(m, expr.value)
    statements.assign(m, expr.target, value)
    return value


def _yield(m: Machine, expr: ir.Yield) -> Value:
    value = NONE if expr.value is None else evaluate(m, expr.value)
    if m.frame.on_yield is not None:
        m.frame.on_yield(value, m.site(expr.start, expr.end))
    else:
        # The generator is an entry point: its unseen consumer gets the value, and does the work.
        calls.hand_to_users(m, value)
        m.seen.outlives_the_entry = True
        m.work(WorkKind.CALL)
    return m.fresh()


_EVALUATORS: dict[type, Callable[[Machine, Any], Value]] = {
    ir.Expr: lambda m, expr: m.fresh(),
    ir.Slice: lambda m, expr: m.fresh(),
    ir.Starred: lambda m, expr: m.fresh(evaluate(m, expr.value)),
    ir.Constant: _constant,
    ir.Name: _name,
    ir.Attribute: _attribute,
    ir.Call: call,
    ir.Subscript: _subscript,
    ir.Unary: _unary,
    ir.Binary: _binary,
    ir.Logical: _logical,
    ir.Compare: _compare,
    ir.Conditional: _conditional,
    ir.Display: _display,
    ir.DictDisplay: _dict_display,
    ir.Comprehension: _comprehension,
    ir.FormattedText: _formatted_text,
    ir.Lambda: lambda m, expr: statements.make_function(m, expr.code),
    ir.Walrus: _walrus,
    ir.Yield: _yield,
}
