"""A place in the program, and how the program got there."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from proflint.finding import Location
from proflint.source.document import Document
from proflint.syntax import ir
from proflint.syntax.facts import Definition, outline_of


class Site(Struct, eq=False):
    document: Document
    start: int
    end: int
    statement: ir.Stmt | None = None
    caller: Site | None = None

    @property
    def location(self) -> Location:
        return self.document.locate(self.start, self.end)

    @property
    def text(self) -> str:
        return self.document.text[self.start : self.end]

    @property
    def definition(self) -> Definition:
        """The innermost function, class or module of the outline that holds it."""
        definitions = outline_of(self.document).definitions
        return next(
            (definition for definition in reversed(definitions) if definition.start <= self.start < definition.end),
            definitions[0],
        )

    def narrowed(self, start: int, end: int) -> Site:
        return Site(self.document, start, end, self.statement, self.caller)

    def call_stack(self) -> Iterator[Site]:
        """This site, then each call that led to it."""
        site: Site | None = self
        while site is not None:
            yield site
            site = site.caller
