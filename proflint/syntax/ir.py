"""The tree that the flow analysis runs: Python without its spelling. Positions are offsets into the text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import Literal

from proflint.syntax.mentions import Mentions
from proflint.syntax.outline import Definition


@dataclass(slots=True, eq=False)
class Expr:
    """An expression. A bare `Expr` is one whose value cannot be known."""

    start: int
    end: int


@dataclass(slots=True, eq=False)
class Name(Expr):
    id: str


@dataclass(slots=True, eq=False)
class Constant(Expr):
    value: object


@dataclass(slots=True, eq=False)
class FormattedText(Expr):
    parts: list[Expr]
    has_format_spec: bool


@dataclass(slots=True, eq=False)
class Attribute(Expr):
    owner: Expr
    name: str
    name_start: int


@dataclass(slots=True, eq=False)
class Argument:
    start: int
    end: int
    keyword: str | None
    stars: int
    value: Expr


@dataclass(slots=True, eq=False)
class Call(Expr):
    callee: Expr
    arguments: list[Argument]
    name: str = field(init=False)

    def __post_init__(self) -> None:
        self.name = last_name(self.callee)


@dataclass(slots=True, eq=False)
class Subscript(Expr):
    owner: Expr
    index: Expr


@dataclass(slots=True, eq=False)
class Slice(Expr):
    bounds: list[Expr | None]


@dataclass(slots=True, eq=False)
class Unary(Expr):
    operator: str
    operand: Expr


@dataclass(slots=True, eq=False)
class Binary(Expr):
    operator: str
    left: Expr
    right: Expr


@dataclass(slots=True, eq=False)
class Logical(Expr):
    operator: Literal["and", "or"]
    left: Expr
    right: Expr


@dataclass(slots=True, eq=False)
class Compare(Expr):
    left: Expr
    comparisons: list[tuple[str, Expr]]


@dataclass(slots=True, eq=False)
class Conditional(Expr):
    test: Expr
    then: Expr
    otherwise: Expr


@dataclass(slots=True, eq=False)
class Starred(Expr):
    value: Expr


@dataclass(slots=True, eq=False)
class Display(Expr):
    kind: Literal["list", "tuple", "set"]
    items: list[Expr]


@dataclass(slots=True, eq=False)
class DictDisplay(Expr):
    entries: list[tuple[Expr | None, Expr]]
    """A key of None stands for `**value`."""


@dataclass(slots=True, eq=False)
class Clause:
    target: Expr
    iterable: Expr
    filters: list[Expr]


@dataclass(slots=True, eq=False)
class Comprehension(Expr):
    kind: Literal["list", "generator", "set", "dict"]
    element: Expr
    clauses: list[Clause]


@dataclass(slots=True, eq=False)
class Lambda(Expr):
    code: Code


@dataclass(slots=True, eq=False)
class Walrus(Expr):
    target: Expr
    value: Expr


@dataclass(slots=True, eq=False)
class Yield(Expr):
    value: Expr | None


@dataclass(slots=True, eq=False)
class Stmt:
    """A statement. A bare `Stmt` does nothing."""

    start: int = field(default=0, kw_only=True)
    end: int = field(default=0, kw_only=True)
    header_end: int = field(default=0, kw_only=True)
    parent: Stmt | None = field(default=None, kw_only=True, repr=False)
    siblings: list[Stmt] = field(default_factory=list, kw_only=True, repr=False)
    """The block that holds this statement."""


@dataclass(slots=True, eq=False)
class Evaluate(Stmt):
    value: Expr


@dataclass(slots=True, eq=False)
class Assert(Stmt):
    test: Expr
    message: Expr | None


@dataclass(slots=True, eq=False)
class Assign(Stmt):
    targets: list[Expr]
    value: Expr | None
    annotation: Expr | None = None


@dataclass(slots=True, eq=False)
class Delete(Stmt):
    targets: list[Expr]


@dataclass(slots=True, eq=False)
class AugmentedAssign(Stmt):
    target: Expr
    operator: str
    value: Expr


@dataclass(slots=True, eq=False)
class If(Stmt):
    test: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


@dataclass(slots=True, eq=False)
class For(Stmt):
    target: Expr
    iterable: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


@dataclass(slots=True, eq=False)
class While(Stmt):
    test: Expr
    body: list[Stmt]
    otherwise: list[Stmt]


@dataclass(slots=True, eq=False)
class WithItem:
    manager: Expr
    target: Expr | None
    end: int
    """Where the manager ends, after any brackets around it."""


@dataclass(slots=True, eq=False)
class With(Stmt):
    items: list[WithItem]
    body: list[Stmt]
    is_async: bool


@dataclass(slots=True, eq=False)
class Try(Stmt):
    body: list[Stmt]
    handlers: list[list[Stmt]]
    caught: frozenset[str]
    """The last part of each caught exception's name; a bare `except` counts as `BaseException`."""
    otherwise: list[Stmt]
    cleanup: list[Stmt]


@dataclass(slots=True, eq=False)
class Leave(Stmt):
    kind: Literal["return", "raise", "break", "continue"]
    value: Expr | None = None


@dataclass(slots=True, eq=False)
class Imported:
    name: str
    """The name that is bound, or `*`."""
    module: str
    level: int = 0
    member: str | None = None


@dataclass(slots=True, eq=False)
class Import(Stmt):
    imports: list[Imported]


@dataclass(slots=True, eq=False)
class Define(Stmt):
    code: Code
    decorators: list[Expr]


@dataclass(slots=True, eq=False)
class DefineClass(Stmt):
    code: Code
    decorators: list[Expr]
    bases: list[Expr]
    metaclass: Expr | None


@dataclass(slots=True, eq=False)
class Parameter:
    name: str
    kind: Literal["positional", "keyword", "*", "**"]
    default: Expr | None


@dataclass(eq=False)
class Body:
    """The statements of a module, class, function or lambda, and what only parsing them can tell."""

    statements: list[Stmt] = field(default_factory=list)
    children: list[Code] = field(default_factory=list)
    is_generator: bool = False
    yields_from: bool = False
    has_finally: bool = False
    bound: set[str] = field(default_factory=set)
    declared_global: set[str] = field(default_factory=set)
    declared_nonlocal: set[str] = field(default_factory=set)
    calls: list[Call] = field(default_factory=list)


@dataclass(eq=False)
class Code:
    """A module, class, function or lambda. The body of an outlined function is parsed when it is first read."""

    kind: Literal["module", "class", "function"]
    name: str
    parent: Code | None = field(default=None, repr=False)
    name_start: int = 0
    parameters: list[Parameter] = field(default_factory=list)
    mentions: Mentions = field(default=Mentions(""), repr=False)
    """Of its body, nested code included."""
    statement: Stmt | None = field(default=None, repr=False)
    definition: Definition | None = field(default=None, repr=False)
    """Its entry in the outline, unless a function holds it."""
    parse_body: Callable[[], Body] = field(default=Body, repr=False)
    is_async: bool = False

    @cached_property
    def body(self) -> Body:
        return self.parse_body()

    @cached_property
    def free_names(self) -> list[str]:
        """For a function that may not be parsed yet, this can hold some of its locals too."""
        own = {each.name for each in self.parameters} if self.definition else self.body.bound
        return sorted(self.mentions.names - own)

    @property
    def outlined(self) -> Definition:
        """The definition that it is, or stands in."""
        if self.definition is None:
            assert self.parent is not None
            return self.parent.outlined
        return self.definition

    def walk(self) -> list[Code]:
        """This parses every body."""
        return [self, *(code for child in self.body.children for code in child.walk())]


def last_name(expr: Part) -> str:
    """`c` for `a.b.c` and for `c`, and the empty string for anything else."""
    if isinstance(expr, Attribute):
        return expr.name
    return expr.id if isinstance(expr, Name) else ""


Part = Expr | Stmt | Argument | Clause | WithItem
_PARTS = (Expr, Stmt, Argument, Clause, WithItem)


@cache
def _holding_parts(kind: type) -> list[str]:
    return [each.name for each in fields(kind) if not each.kw_only and each.type not in ("int", "str", "bool")]


def parts_of(node: Part) -> list[Part]:
    """The nodes directly below one. A definition's body is not among them."""
    kind: type = type(node)
    parts, values = [], [getattr(node, name) for name in _holding_parts(kind)]
    for each in values:
        if type(each) in (list, tuple):
            values += each
        elif isinstance(each, _PARTS):
            parts.append(each)
    return parts


def within(*nodes: Part) -> Iterator[Part]:
    """These nodes and all below them."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        pending += parts_of(node)


def dotted(expr: Part) -> str:
    """`a.b.c`, or the empty string for anything but a chain of names."""
    if isinstance(expr, Attribute):
        return (owner := dotted(expr.owner)) and f"{owner}.{expr.name}"
    return expr.id if isinstance(expr, Name) else ""


def enclosing(*statements: Stmt | None) -> Iterator[Stmt]:
    """Each of them, and then the statements around it in its function."""
    for statement in statements:
        while statement is not None:
            yield statement
            statement = statement.parent
