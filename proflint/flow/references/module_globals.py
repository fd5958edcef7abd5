"""Finds the code that may use a module's global: by an import, or on an object that may be the module.

The second way is rare and costly to search for. It matters mainly if the module is used as a value, since any object
with an attribute of the global's name may then be the module.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from pathlib import Path

from proflint.flow.references.index import Index, Symbol
from proflint.source.search import Query, module_name
from proflint.syntax.facts import Definition, Outline
from proflint.syntax.mentions import Chain, owners_of

_IMPORTING_BY_NAME = ("import_module", "__import__", "modules")
_REFLECTING = ("getattr", "vars", "__dict__")


class ModuleGlobals:
    """Finds the users of globals for `lookup.Link.IMPORT` and `lookup.Link.MODULE`."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self.by_import = cache(self._by_import)
        self.as_a_value = cache(self._as_a_value)
        self.is_a_value = cache(self._is_a_value)
        self._holders = cache(self._find_holders)

    def _by_import(self, module: Definition, name: str) -> list[tuple[Definition, str]]:
        """Returns the users in the global's own file and in those that import it. A class uses its bases."""
        index = self._index
        found = [(user, name) for user in module.outline.mentioning("globals") if name in user.mentions.strings]
        for outline, alias in index.spellings(module.file, name):
            found += [(user, alias) for user in outline.spelling(alias) if alias in user.mentions.names]
            found += [(cls, alias) for cls in outline.spelling(alias) if any(base[0] == alias for base in cls.bases)]
            for other in index.importers(outline, alias):
                has_attribute = other.file not in index.search.python or index.search.matching(
                    Query("other attribute", alias), [other.file]
                )
                for user in other.spelling(alias) if has_attribute else ():
                    owners = owners_of(alias, (*user.mentions.chains, *user.bases))
                    if any(Symbol(outline.file, ()) in self._symbols(other, owner) for owner in owners):
                        found.append((user, alias))
        return found

    def through_a_module(self, module: Definition, name: str) -> Iterator[tuple[Definition, str]]:
        """Yields the further users, such as `api.tracing.prof` or `module.prof`. It searches the whole project."""
        index, search = self._index, self._index.search
        near = search.with_word(name)
        # To narrow the search takes reading the module's holders, which pays only if they are fewer.
        if len(near) > len(index.graph.holders(module.file)) and not self.is_a_value(module):
            aliases = {alias for holder in self._holders(module) for alias in self._aliases(holder, module.file)}
            dotted = search.matching(Query("other attribute", name), near)
            near = sorted({file for alias in aliases for file in search.with_word(alias, dotted)})
            near += search.with_word(name, self._importing_main)
        for outline in filter(None, (index.outline(file) for file in near if not index.tests(file, module.file))):
            yield from (use for use in self._uses_in(outline, module, name) if use not in self.by_import(module, name))

    def by_a_computed_name(self, module: Definition) -> Iterator[tuple[Definition, str]]:
        """Yields those who may read any global, as `vars(tracing)[key]` does, each with its name for the module."""
        index = self._index
        files = index.search.with_text(_REFLECTING, sorted(index.graph.holders(module.file)))
        files = index.search.matching(Query("word", module_name(module.file)), files)
        for outline in filter(None, (index.outline(file) for file in files if not index.tests(file, module.file))):
            for alias in dict.fromkeys(self._aliases(outline, module.file)):
                # A module's `__getattr__` only passes on the names that others spell out.
                for user in (user for user in outline.mentioning(alias) if user.qualified_name != "__getattr__"):
                    opens_its_dict = any(chain[-2:] == (alias, "__dict__") for chain in user.mentions.chains)
                    if alias in user.mentions.reflected or opens_its_dict:
                        yield user, alias

    def _uses_in(self, outline: Outline, module: Definition, name: str) -> Iterator[tuple[Definition, str]]:
        for user in outline.mentioning(name):
            owners = (owner for owner in owners_of(name, user.mentions.chains) if owner != (user.receiver,))
            if any(self._may_be(outline, (*owner, name), module) for owner in owners):
                yield user, name
        for alias in (
            binding.name for bindings in outline.imports.values() for binding in bindings if binding.member == name
        ):
            if self._may_be(outline, (alias,), module):
                yield from ((user, alias) for user in outline.mentioning(alias))

    def _may_be(self, outline: Outline, chain: Chain, module: Definition) -> bool:
        """Whether a dotted name that ends in the name of one of the module's globals may stand for that global."""
        symbols = self._symbols(outline, chain)
        if any(symbol.file == module.file and len(symbol.path) == 1 for symbol in symbols):
            return True
        if _may_be_in_main(outline, chain, symbols):
            # Any file may be the script, unless the imports show that this one belongs to other programs.
            return self._index.are_together(outline.file, module.file) or not self._index.is_imported(outline.file)
        is_another = (
            symbol.file is None or (len(symbol.path) == 1 and self._index.may_export(symbol)) for symbol in symbols
        )
        return not (symbols and all(is_another)) and self.is_a_value(module)

    def _symbols(self, outline: Outline, chain: Chain) -> list[Symbol]:
        symbols = self._index.imported(outline.file, chain)
        return [self._index.resolve(symbol.file, symbol.path) if symbol.file else symbol for symbol in symbols]

    def _find_holders(self, module: Definition) -> list[Outline]:
        """Returns the files that may bind the module to a name, or hand it on."""
        index, search = self._index, self._index.search
        files = search.matching(Query("last name", module_name(module.file)), sorted(index.graph.holders(module.file)))
        return list(filter(None, (index.outline(file) for file in files if not index.tests(file, module.file))))

    def _aliases(self, outline: Outline, file: str) -> Iterator[str]:
        """Yields the names under which others can get the module `file` from this outline's file."""
        yield module_name(file)
        yield from (name for name in outline.imports if Symbol(file, ()) in self._index.imported(outline.file, (name,)))

    def _as_a_value(self, module: Definition) -> list[tuple[Definition, str]]:
        """Returns those who assign the module, hand it on or open its `__dict__`, each with its name for it."""
        found = []
        for outline in self._holders(module):
            for alias in dict.fromkeys(self._aliases(outline, module.file)):
                for user in outline.mentioning(alias):
                    chains = {*user.mentions.chains, *owners_of("__dict__", user.mentions.chains)}
                    meant = (self._symbols(outline, chain) for chain in chains if chain[-1] == alias)
                    if any(Symbol(module.file, ()) in symbols for symbols in meant):
                        found.append((user, alias))
        return found

    def _is_a_value(self, module: Definition) -> bool:
        """Whether the module is assigned, handed on or imported by a string, so that any object may be it."""
        if self.as_a_value(module):
            return True
        index, search, name = self._index, self._index.search, module_name(module.file)
        quoting = search.with_text([f'{name}"', f"{name}'"], search.with_word(name)) if name.isidentifier() else []
        files = search.with_text(["import_module", "__import__", "sys.modules"], quoting)
        outlines = (index.outline(file) for file in files if not index.tests(file, module.file))
        return any(imports_by_a_string(outline, module.file) for outline in outlines if outline)

    @cached_property
    def _importing_main(self) -> list[str]:
        """The files that may get at the running script, by `import __main__` or through `sys.modules`."""
        search = self._index.search
        by_string = search.with_text(["modules"], search.with_word("__main__"))
        return [*search.importing("__main__"), *search.importing("/__main__"), *by_string]


def imports_by_a_string(outline: Outline, file: str) -> bool:
    """Whether a file imports by name, and has a string that may be this module's."""
    importers = {user for word in _IMPORTING_BY_NAME for user in outline.mentioning(word)}
    name, package = module_name(file), Path(file.removesuffix("__init__.py")).parent
    is_its_package = outline.file == str(package / "__init__.py")
    for user in outline.spelling(name) if importers else ():
        for before, dot, last in (text.rpartition(".") for text in user.mentions.strings):
            is_bare = not dot and (
                is_its_package or name in user.mentions.imported_by_name or "modules" in user.mentions.attributes
            )
            if last == name and (is_bare or (dot and before.rpartition(".")[2] in ("", package.name))):
                return True
    return False


def _may_be_in_main(outline: Outline, chain: Chain, symbols: list[Symbol]) -> bool:
    if symbols:
        return any(symbol.path[:1] == ("__main__",) for symbol in symbols)
    return len(chain) == 2 and any("__main__" in user.mentions.strings for user in outline.mentioning("modules"))
