"""The abstract values. They compare by identity; what can change lives in their `Cells`."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import ClassVar, Literal, TypeGuard

from msgspec import Struct, field
from msgspec.structs import replace

from proflint.flow.domain.conditions import (
    NO_DEFAULTS,
    NO_TAINT,
    Condition,
    Defaults,
    Gap,
    Origin,
    Taint,
    Terms,
    leaves,
    only_gaps,
    union,
)
from proflint.flow.domain.hints import is_version_name
from proflint.flow.domain.settings import by_the_files, settings_among
from proflint.flow.domain.site import Site
from proflint.model.count import ANY, Count
from proflint.source.document import Document
from proflint.syntax import ir

_VERSION: Taint = frozenset({Origin.VERSION})


class Value(Struct, eq=False):
    is_scalar: ClassVar[bool] = False
    """Whether it holds no object, so that forgetting it loses nothing."""
    is_profiler: ClassVar[bool] = False
    is_followed = False
    """Whether a function that is handed it must be run."""
    is_loaded: ClassVar[bool] = False
    """Whether it is a mapping from a configuration file."""

    def parts(self) -> Iterator[Value]:
        """The values that whoever holds this one can get at."""
        return iter(())

    def as_text(self) -> Value:
        """What stands for it in a string."""
        return self

    def depends_on(self) -> Taint:
        return NO_TAINT


class Scalar(Value):
    is_scalar = True


class Cells:
    """Variables, attributes or entries. They are written through the `Store`, so that branches can be undone."""

    __slots__ = ("born", "ever_held", "exposed", "gaps", "is_unreliable", "values")

    def __init__(self, born: int) -> None:
        self.born = born
        self.values: dict[Hashable, Value] = {}
        self.ever_held: dict[Value, set[Hashable]] = {}
        """Each object with the keys that it has had, on any path."""
        self.gaps = NO_TAINT
        """The functions that could reach these cells, and were not run."""
        self.exposed = False
        """Whether unseen code can reach these cells."""
        self.is_unreliable = False
        """Whether the numbers and flags in them cannot be relied on."""


class Unknown(Scalar):
    taint: Taint = NO_TAINT
    is_settings: bool = False
    """A configuration object, whose attributes stay the same from one reading to the next."""
    is_new: bool = False
    """An object that was built just now, and so is no other object."""
    is_wrapper: bool = False
    """What unseen code made of a function. In a class it may be a method still, which is handed `self`."""
    is_module: bool = False
    """One of torch's layers."""
    is_number: bool = False
    """Such as a time, and so no tensor."""
    is_a_path: bool = False
    """One of pathlib's, unless it is None."""
    is_a_batch: bool = False
    """An element of a loader, or of some other data of unknown length."""
    prefix: str = ""
    """How it begins, if it is text."""
    recipe: tuple[Hashable, tuple[Value, ...]] | None = None
    """The operation and the operands that gave it, from which the path of a file can be worked out."""

    def depends_on(self) -> Taint:
        return self.taint


class Const(Scalar):
    value: object
    defaults: Defaults = NO_DEFAULTS


NONE = Const(None)
UNBOUND = Scalar()


class Linear(Scalar):
    """An integer that follows the indexes of loops: `constant + sum(factor * index)`, modulo `modulus` if set."""

    constant: int
    terms: Terms
    defaults: Defaults = NO_DEFAULTS
    modulus: int | None = None

    def depends_on(self) -> Taint:
        return frozenset(loop for loop, _ in self.terms)


class Bounded(Scalar):
    """An integer of which only the range is known."""

    count: Count
    defaults: Defaults = NO_DEFAULTS
    taint: Taint = NO_TAINT

    def depends_on(self) -> Taint:
        return self.taint


class Truth(Scalar):
    condition: Condition

    def depends_on(self) -> Taint:
        return self.condition.taint


class Choice(Value):
    condition: Condition
    then: Value
    otherwise: Value
    options: list[Value] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.options = alternatives(self.then) + alternatives(self.otherwise)

    def parts(self) -> Iterator[Value]:
        return iter((self.then, self.otherwise))

    def depends_on(self) -> Taint:
        return union(self.condition.taint, union(self.then.depends_on(), self.otherwise.depends_on()))


class Items(Value):
    """A tuple, or what a list holds at some moment."""

    items: tuple[Value, ...]
    taint: Taint = NO_TAINT

    def __post_init__(self) -> None:
        self.taint = taint(*self.items)

    def parts(self) -> Iterator[Value]:
        return iter(self.items)

    def depends_on(self) -> Taint:
        return self.taint


DRAWN = "drawn"


class Series(Scalar):
    """Something to iterate, of which the length matters more than the elements."""

    count: Count
    defaults: Defaults = NO_DEFAULTS
    element: Callable[[Value], Value] | None = None
    """From an index to the element, where more is known than that it exists."""
    is_loader: bool = False
    measure_again: Callable[[], Series] | None = None
    """For a view of something that may still grow."""
    taint: Taint = NO_TAINT
    """Only gaps, as for `Bounded`."""
    is_a_batch: bool = False
    owner: Value | None = None
    """A library object that is told what a loop over all its elements has done."""
    iterators: tuple[Cells, ...] = ()
    """The iterators that it draws from, which give each element only once. `DRAWN` is set in those that are in use."""

    def depends_on(self) -> Taint:
        return self.taint


class Container(Value):
    cells: Cells

    def parts(self) -> Iterator[Value]:
        return iter(self.cells.ever_held)


class ListObject(Container):
    """Has the cells `items` and `length`."""

    loop_depth: int
    typical: dict[Hashable, Value | None] = field(default_factory=dict)
    """By the place that appends it, an item that stands for all that are appended there, if there is one."""

    def depends_on(self) -> Taint:
        return union(self.cells.gaps, gaps(self.cells.values.get("length", NONE)))


class DictObject(Container):
    """Has a cell for each constant key, and the cell `OTHER_KEYS` once there may be more."""

    def depends_on(self) -> Taint:
        return union(self.cells.gaps, gaps(self.cells.values.get(OTHER_KEYS, NONE)))


OTHER_KEYS = object()


class External(Scalar):
    """A name in a library, such as `torch.profiler.profile`."""

    name: str
    is_passive_base: bool = False
    """Whether it is a class that never calls a method of a subclass of its own accord."""

    def depends_on(self) -> Taint:
        return _VERSION if is_version_name(self.name) else NO_TAINT


class ProfilerClass(External):
    """One of the libraries' profiler classes. Whatever is handed it may build a profiler, and so must be run."""

    is_scalar = False
    is_followed = True


class Unloaded(Value):
    """A module of the project, or a name in it, that has not been worth parsing so far."""

    file: str
    path: tuple[str, ...] = ()
    is_a_copy: bool = False
    """Whether `from module import name` has taken the name's value, which the module may rebind later."""

    def depends_on(self) -> Taint:
        gap = frozenset({Gap(self.file, self.path)})
        return gap | _VERSION if any(map(is_version_name, self.path)) else gap


class Scope(Container):
    """The variables of a module, a class body or one call."""

    code: ir.Code
    document: Document
    parent: Scope | None
    readers: dict[str, dict[Value, None]] = field(default_factory=dict)
    """By variable, the functions in the hands of unseen code that read it."""
    open_names: set[str] = field(default_factory=set)
    """Variables that code which does not parse may read."""
    volatile_names: set[str] = field(default_factory=set)
    """Variables that such a function may assign."""
    as_imported: dict[str, Value] = field(default_factory=dict)
    """What the globals that its functions rebind held once the module was imported."""
    star_imports: list[Value] = field(default_factory=list)

    @property
    def module(self) -> Scope:
        return self if self.parent is None else self.parent.module

    def owner_of(self, name: str) -> Scope:
        """The scope that `name` refers to from here."""
        scope = self
        while scope.parent is not None and name not in scope.code.body.bound:
            scope = scope.module if name in scope.code.body.declared_global else scope.parent
        return scope

    def parts(self) -> Iterator[Value]:
        return iter(self.cells.values.values())


Flavour = Literal["function", "staticmethod", "classmethod", "property", "contextmanager", "cached"]


class Function(Value):
    code: ir.Code
    scope: Scope
    defaults: dict[str, Value]
    flavours: frozenset[Flavour] = frozenset()
    owner: Class | None = None
    is_exposed: bool = False
    _owners: list[Cells] | None = None
    """Where each of its free variables lives."""

    def parts(self) -> Iterator[Value]:
        if self.scope.parent is None:
            return chain(self.defaults.values(), filter(None, map(self.scope.cells.values.get, self.code.free_names)))
        return chain(self.defaults.values(), self.free_variables().values())

    def free_variables(self) -> dict[str, Value]:
        if self._owners is None:
            self._owners = [self.scope.owner_of(name).cells for name in self.code.free_names]
        found = zip(self.code.free_names, self._owners, strict=True)
        return {name: cells.values[name] for name, cells in found if name in cells.values}


class Class(Container):
    code: ir.Code
    document: Document
    bases: list[Value]
    lineage: list[Value] = field(default_factory=list)
    """Itself and every base, in the order in which attributes are looked up."""
    is_dataclass: bool = False
    may_share_instances: bool = False
    is_exposed: bool = False

    @property
    def method_names(self) -> set[str]:
        return {
            code.name for cls in self.visible_lineage() for code in cls.code.body.children if code.kind == "function"
        }

    def visible_lineage(self) -> list[Class]:
        return [ancestor for ancestor in self.lineage if isinstance(ancestor, Class)]

    def parts(self) -> Iterator[Value]:
        return chain(self.cells.ever_held, self.bases)


class Instance(Container):
    """An object of a visible class or, without one, a namespace."""

    cls: Class | None
    loops: Taint = NO_TAINT
    """The loops that were running when it was built."""

    def parts(self) -> Iterator[Value]:
        return chain(self.cells.ever_held, [self.cls] if self.cls else ())


BASE = object()
"""The cell in which an instance of the user's subclass keeps the library object that it is."""


def inherits(cls: Class | None, name: str) -> bool:
    return cls is not None and any(isinstance(base, External) and base.name == name for base in cls.lineage)


class Super(Value):
    instance: Value
    after: Class

    def parts(self) -> Iterator[Value]:
        yield self.instance


class Arguments(Struct, eq=False):
    """The arguments of one call."""

    site: Site
    positional: list[Value] = field(default_factory=list)
    keywords: dict[str, Value] = field(default_factory=dict)
    more_positional: bool = False
    """Whether a `*args` may add arguments that cannot be seen."""
    more_keywords: bool = False
    written: dict[int | str, ir.Argument] = field(default_factory=dict)
    """By position or keyword, the arguments that are spelled out at the site."""
    is_statement: bool = False
    """Whether the call's result is dropped at once."""
    callee: str = ""
    """The full name of a library function."""
    gaps: Taint = NO_TAINT
    """Why there are arguments that cannot be seen."""

    def get(self, keyword: str, position: int | None = None) -> Value | None:
        if position is not None and position < len(self.positional):
            return self.positional[position]
        return self.keywords.get(keyword)

    def get_or(self, keyword: str, position: int | None, default: Value) -> Value:
        """Like `get`, but the default applies only if no unseen argument may override it."""
        unseen = self.more_keywords or (self.more_positional and position is not None)
        return self.get(keyword, position) or (Unknown(self.gaps) if unseen else default)

    def site_of(self, keyword: str, position: int | None = None) -> Site:
        """The argument itself where the code or a file spells it out, and otherwise the whole call."""
        written = self.written.get(keyword) or (None if position is None else self.written.get(position))
        if written:
            return self.site.narrowed(written.start, written.end)
        given = self.keywords.get(keyword)
        for setting in settings_among(defaults_of(*given.items) if isinstance(given, Items) else defaults_of(given)):
            if setting.key == keyword and setting.site.statement is None:
                return replace(setting.site, caller=self.site if self.site.statement else self.site.caller)
        return self.site

    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]

    def split_receiver(self) -> tuple[Value, Arguments]:
        """The inverse of `after`, for one value."""
        written = {key - 1 if isinstance(key, int) else key: each for key, each in self.written.items()}
        return self.positional[0], replace(self, positional=self.positional[1:], written=written)

    def after(self, *leading: Value) -> Arguments:
        written = {key + len(leading) if isinstance(key, int) else key: each for key, each in self.written.items()}
        return Arguments(
            self.site,
            [*leading, *self.positional],
            self.keywords,
            self.more_positional,
            self.more_keywords,
            written,
            self.is_statement,
            self.callee,
            self.gaps,
        )


class Partial(Value):
    """A `functools.partial`, or a method bound to its object."""

    callee: Value
    positional: tuple[Value, ...]
    keywords: dict[str, Value] = field(default_factory=dict)
    more_keywords: bool = False

    def parts(self) -> Iterator[Value]:
        return iter((self.callee, *self.positional, *self.keywords.values()))


class Method(Value):
    """An attribute of a value that is not the user's own, which is likely to be called next."""

    receiver: Value
    name: str

    def parts(self) -> Iterator[Value]:
        yield self.receiver

    def depends_on(self) -> Taint:
        return self.receiver.depends_on()


def alternatives(value: Value) -> list[Value]:
    return value.options if type(value) is Choice else [value]


def identity(value: Value) -> Hashable:
    """Equal for two values only if they are surely the same."""
    if type(value) is Unknown:
        return value
    if type(value) is Const:
        return type(value.value), value.value, value.defaults
    if type(value) is Linear:
        return value.constant, value.terms, value.modulus
    if type(value) is Method:
        return identity(value.receiver), value.name
    return value.name if isinstance(value, External) else value


def taint(*values: Value) -> Taint:
    found = NO_TAINT
    for value in values:
        more = value.taint if type(value) is Unknown else value.depends_on()
        if not more <= found:
            found = more if found <= more else found | more
    return found


def gaps(*values: Value) -> Taint:
    found = NO_TAINT
    for value in values:
        more = value.taint if type(value) is Unknown else value.as_text().depends_on()
        if more and (more := only_gaps(more)):
            found = union(found, more) if found else more
    return found


def with_gaps(value: Value, more: Taint) -> Value:
    """Notes on a value that is not fully known what would tell more."""
    if more and (isinstance(value, Unknown) or (isinstance(value, (Series, Bounded)) and value.count.exact is None)):
        value.taint |= more
    elif more and isinstance(value, ListObject):
        with_gaps(value.cells.values["length"], more)
    return value


def is_scalar(value: Value) -> bool:
    return value.is_scalar


def is_code(value: Value) -> TypeGuard[Function | Class]:
    return type(value) is Function or type(value) is Class


def is_settings(value: Value | None) -> TypeGuard[Unknown]:
    return isinstance(value, Unknown) and value.is_settings


def is_none(value: Value | None) -> bool:
    return type(value) is Const and value.value is None


def integer(value: Value | None) -> int | None:
    if type(value) is Const and isinstance(value.value, int):
        return int(value.value)
    return None


def text(value: Value | None) -> str | None:
    return value.value if type(value) is Const and isinstance(value.value, str) else None


def default_of_option(value: Value) -> Value | None:
    """For a command-line option, what it is if it is left out."""
    return value.recipe[1][0] if isinstance(value, Unknown) and value.recipe and value.recipe[0] == "default" else None


def prefix_of(value: Value | None) -> str:
    value = value and value.as_text()
    return value.prefix if isinstance(value, Unknown) else text(value) or ""


def defaults_of(*values: Value | None) -> Defaults:
    found = NO_DEFAULTS
    for value in values:
        if isinstance(value, (Const, Linear, Bounded, Series)):
            found |= value.defaults
        elif isinstance(value, Choice):
            found |= defaults_of(value.then, value.otherwise)
            if by_the_files(value.condition) is not None:
                found = found.union(*(settings_among(leaf.defaults) for leaf in leaves(value.condition)))
    return found


def as_count(value: Value | None) -> Count:
    """The range of an integer, with anything negative taken as zero."""
    if isinstance(value, Bounded):
        return value.count
    if isinstance(value, Choice):
        if (holds := by_the_files(value.condition)) is not None:
            return as_count(value.then if holds else value.otherwise)
        return as_count(value.then).hull(as_count(value.otherwise))
    number = integer(value)
    return ANY if number is None else Count.exactly(max(number, 0))


def from_count(count: Count, defaults: frozenset[str] = NO_DEFAULTS) -> Value:
    if count.exact is not None:
        return Const(count.exact, defaults)
    return Unknown() if count == ANY else Bounded(count, defaults)


def is_passive_base(base: Value) -> bool:
    return isinstance(base, External) and base.is_passive_base


def has_unseen_base(cls: Class) -> bool:
    return not all(map(is_passive_base, [base for base in cls.lineage if type(base) is not Class]))


def length_of(sequence: ListObject) -> Value:
    return Unknown(sequence.cells.gaps) if sequence.cells.is_unreliable else sequence.cells.values["length"]
