"""The one place to ask who uses a name.

The caller says which kinds of `Link` it wants. A surer link costs less to find, so a caller asks for no more than it
needs. What only a test does with a name is left out.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from proflint.flow.configs.files import ConfigFiles
from proflint.flow.references import attributes
from proflint.flow.references.index import Index
from proflint.flow.references.module_globals import ModuleGlobals
from proflint.flow.references.strings import Strings
from proflint.syntax.facts import Definition


class Link(Enum):
    """How a user gets at a name.

    The first five lead to a global, and the others to an attribute. Within each group the surest comes first.
    """

    IMPORT = auto()  # In its own file, or by an import that resolves.
    STRING = auto()  # By a dotted name in a string, such as `"tracing.make"`.
    MODULE = auto()  # On an object that may be its module.
    COMPUTED = auto()  # On its module, by a name that is computed.
    WHOLE = auto()  # By using its module as a value. The reference has the name of the module.
    SELF = auto()  # On `self`, in the class, its bases or its subclasses.
    NEARBY = auto()  # On some object, in a file that knows the class.
    BORROWED = auto()  # On `self`, in a mixin, a proxy or a function that is patched in.
    ANYWHERE = auto()  # On some object, in any file.


class Reference(NamedTuple):
    """One definition that may use a name."""

    user: Definition
    name: str
    """What the user calls it, which an import may have changed."""
    link: Link


_Finder = Callable[[Definition, str], Iterable[tuple[Definition, str]]]


class References:
    """Finds the users of globals and attributes, and works each answer out once."""

    def __init__(self, index: Index, configs: ConfigFiles) -> None:
        self.index, self._configs = index, configs
        self.strings = Strings(index, configs)
        self._globals = ModuleGlobals(index)
        self._finders: dict[Link, _Finder] = {
            Link.IMPORT: self._globals.by_import,
            Link.STRING: self.strings.users,
            Link.MODULE: self._globals.through_a_module,
            Link.COMPUTED: lambda module, name: self._globals.by_a_computed_name(module),
            Link.WHOLE: lambda module, name: self._globals.as_a_value(module),
            Link.SELF: lambda cls, name: attributes.on_self(index, cls, name),
            Link.NEARBY: lambda cls, name: attributes.nearby(index, cls, name, self._users_of),
            Link.BORROWED: lambda cls, name: attributes.borrowed(index, cls, name, self._users_of),
            Link.ANYWHERE: lambda cls, name: attributes.anywhere(index, cls, name),
        }
        self._found = cache(self._find)

    def among(self, files: Iterable[str]) -> References:
        """Returns a lookup that searches only these files, and the file that defines the name asked about."""
        return References(self.index.among(files), self._configs)

    def to(self, home: Definition, name: str, *links: Link) -> Iterator[Reference]:
        """Yields the users of a module's global or a class's attribute. A link is searched only when it is reached."""
        for link in links:
            yield from self._found(home, name, link)

    def to_definition(self, definition: Definition, *links: Link) -> Iterator[Reference]:
        """Yields the users of a function or a class or, for a method, those of its class."""
        top = definition.owner or definition
        return self.to(top.outline.module, top.name, *links)

    def may_be_called_unseen(self, function: Definition) -> bool:
        """Whether a library may get at a function, by a dotted name or because it is handed the module."""
        module = function.outline.module
        is_named = any(self.to_definition(function, Link.STRING)) or any(
            self.strings.yaml_naming(module, function.name)
        )
        return is_named or self._globals.is_a_value(module) or any(self.to_definition(function, Link.MODULE))

    def _find(self, home: Definition, name: str, link: Link) -> list[Reference]:
        users = dict.fromkeys(self._finders[link](home, name))
        return [Reference(user, alias, link) for user, alias in users if not self.index.tests(user.file, home.file)]

    def _users_of(self, cls: Definition) -> list[Definition]:
        return [reference.user for reference in self.to_definition(cls, Link.IMPORT)]
