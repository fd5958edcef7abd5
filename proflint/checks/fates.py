"""Follows a value through the syntax tree, to tell whether the program shows it, or only tests or drops it."""

from collections.abc import Iterator
from typing import Literal

from proflint.flow.domain.site import Site
from proflint.flow.timeline.events import Sum
from proflint.syntax import ir

Fate = Literal["used", "tested", "averaged", "dropped", "returned"]
"""`tested` is for truth or against zero. `returned` is to a library that called the function, or to unseen code."""

_SUMMARIES = ("len", "bool", "any", "int", "float")


def fates_of(site: Site) -> set[Fate]:
    """What becomes of the value of the innermost call or attribute at a place."""
    around = [
        node
        for node in ir.within(*filter(None, [site.statement]))
        if isinstance(node, ir.Call | ir.Attribute) and node.start <= site.start and site.end <= node.end
    ]
    node = min(around, key=lambda node: node.end - node.start, default=None)
    return set(_Walk(site).fates(node, site.statement)) if node and site.statement else {"used"}


def fates_of_sum(total: Sum) -> set[Fate]:
    loop = total.site.statement
    if not total.variable or loop is None:
        return fates_of(total.site)
    return set(_Walk(total.site).of_variable(total.variable, loop))


class _Walk:
    """Within one function, and on into its caller."""

    def __init__(self, site: Site) -> None:
        self._caller, self._definition = site.caller, site.definition
        self._source = site.statement
        self._followed: set[str] = set()

    def fates(self, node: ir.Part, statement: ir.Stmt) -> Iterator[Fate]:
        parent = next(part for part in ir.within(statement) if node in ir.parts_of(part))
        match parent:
            case ir.Evaluate():
                yield "dropped"
            case ir.If() | ir.While() | ir.Assert() | ir.Unary(operator="not"):
                yield "tested"
            case ir.Conditional() if node is parent.test:
                yield "tested"
            case ir.Clause() if node in parent.filters:
                yield "tested"
            case ir.Compare(comparisons=[(_, right)]) if _is_nothing(parent.left) or _is_nothing(right):
                yield "tested"
            case ir.Logical() if node is parent.left:
                yield "tested"
                yield from self.fates(parent, statement)
            case ir.Binary(operator="/") if node is parent.left and self._counts_rows(parent.right):
                yield "averaged"
            case ir.Logical() | ir.Conditional() | ir.Binary() | ir.Argument() | ir.FormattedText():
                yield from self.fates(parent, statement)
            case ir.Call() if parent.name in _SUMMARIES:
                yield from self.fates(parent, statement)
            case ir.Assign(targets=[ir.Name(id=name)]) | ir.AugmentedAssign(target=ir.Name(id=name)):
                yield from self.of_variable(name, statement)
            case ir.Leave(kind="return"):
                yield from self._in_the_caller()
            case _:
                yield "used"

    def _counts_rows(self, divisor: ir.Expr) -> bool:
        """Whether it is a length, the rows' own `count`, or a variable that the summing loop counts up."""
        loop = ir.within(self._source) if isinstance(self._source, ir.For) else ()
        counters = {ir.dotted(node.target) for node in loop if isinstance(node, ir.AugmentedAssign)} - {""}
        return any(ir.last_name(node) in ("len", "count") or ir.dotted(node) in counters for node in ir.within(divisor))

    def of_variable(self, name: str, source: ir.Stmt) -> Iterator[Fate]:
        """Of its reads outside the statement that gives it its value. A global may be read from elsewhere too."""
        if name in self._followed:
            return
        self._followed.add(name)
        *_, outermost = ir.enclosing(source)
        own = set(ir.within(source))
        reads = [
            (node, statement)
            for statement in ir.within(*outermost.siblings)
            if isinstance(statement, ir.Stmt) and statement not in own
            for node in ir.within(*_read_by(statement))
            if isinstance(node, ir.Name) and node.id == name
        ]
        if not reads:
            user = self._definition
            is_local = user.kind == "function" and name not in user.mentions.assigned_outside
            yield "dropped" if is_local and {name, "locals"}.isdisjoint(user.mentions.names) else "used"
        for node, statement in reads:
            yield from self.fates(node, statement)

    def _in_the_caller(self) -> set[Fate]:
        call = self._caller
        nodes = ir.within(call.statement) if call and call.statement else ()
        is_written = call and any(
            isinstance(node, ir.Call) and (node.start, node.end) == (call.start, call.end) for node in nodes
        )
        return fates_of(call) if call and is_written else {"returned"}


def _read_by(statement: ir.Stmt) -> list[ir.Part]:
    """Its own expressions, without those that it assigns."""
    targets = [*getattr(statement, "targets", ()), getattr(statement, "target", None)]
    return [
        part
        for part in ir.parts_of(statement)
        if not isinstance(part, ir.Stmt) and not (isinstance(part, ir.Name) and part in targets)
    ]


def _is_nothing(node: ir.Expr) -> bool:
    return (isinstance(node, ir.Constant) and not node.value) or (isinstance(node, ir.Display) and not node.items)
