"""The code that may get at a global without importing it or its module: `api.tracing.prof`, or `module.prof`.

To find it takes a search of the whole project, so only footprints ask, where a missed user would be a false alarm.
"""

import os
import re
from collections.abc import Iterator
from functools import cache, cached_property

from proflint.flow.domain.hints import serves_tests_of
from proflint.flow.footprint.dotted_names import names_in_yaml
from proflint.flow.footprint.index import Index, Symbol
from proflint.source.search import module_name
from proflint.syntax.mentions import owners_of
from proflint.syntax.outline import Definition, Outline

_IMPORTING_BY_NAME = ("import_module(", "__import__(", "sys.modules[")
_QUOTES = "\"'"


class IndirectUsers:
    def __init__(self, index: Index) -> None:
        self._index = index
        self.of = cache(self._of)
        self._holders = cache(self._find_holders)
        self._is_a_value = cache(self._used_as_a_value)

    def _of(self, file: str, name: str) -> list[tuple[Definition, str]]:
        """Each with what it calls the global. None of them is among `Index.users`."""
        search = self._index.search
        near = search.with_word(name)
        if len(near) > len(self._index.graph.holders(file)) and not self._is_a_value(file):  # Whichever is fewer.
            aliases = {alias for each in self._holders(file) for alias in self._aliases(each, file)}
            through_a_module = search.with_text([f"{each}.{name}" for each in aliases], near)
            near = [*through_a_module, *search.with_word(name, self._importing_main)]
        outlines = (self._index.outline(each) for each in near if not serves_tests_of(each, file))
        found = dict.fromkeys(each for outline in filter(None, outlines) for each in self._in(outline, file, name))
        return [each for each in found if each not in self._index.users(file, name)]

    def may_call(self, function: Definition) -> bool:
        """A library may, too, if it is handed the module or a dotted name."""
        search, module = self._index.search, module_name(function.file)
        dotted = [f"{each}{sign}{function.name}" for each in (module, "__main__") for sign in ".:"]
        near = search.with_text([each + quote for each in dotted for quote in _QUOTES], search.with_word(function.name))
        spelled = [(file, self._texts(file)) for file in near]
        spelled += [(file, names_in_yaml(data)) for file, data in search.yaml.having(function.name.encode())]
        texts = (text for file, texts in spelled if not serves_tests_of(file, function.file) for text in texts)
        is_named = any(each.endswith(tuple(dotted)) for each in texts)
        return is_named or self._is_a_value(function.file) or bool(self.of(function.file, function.name))

    def _texts(self, file: str) -> set[str]:
        """Its string literals. A search of the bytes only tells which files are worth asking."""
        outline = self._index.outline(file)
        return outline.module.texts if outline else set()

    def _in(self, outline: Outline, file: str, name: str) -> Iterator[tuple[Definition, str]]:
        for user in outline.mentioning(name):
            owners = (each for each in owners_of(name, user.mentions.chains) if each != (user.receiver,))
            if any(self._may_be(outline, (*each, name), file) for each in owners):
                yield user, name
        for alias in (each.alias for bindings in outline.imports.values() for each in bindings if each.member == name):
            if self._may_be(outline, (alias,), file):
                yield from ((each, alias) for each in outline.mentioning(alias))

    def _may_be(self, outline: Outline, chain: tuple[str, ...], file: str) -> bool:
        """Whether a dotted name that ends in the name of a global of `file` may stand for that global."""
        symbols = self._symbols(outline, chain)
        if any(each.file == file and len(each.path) == 1 for each in symbols):
            return True
        if outline.file in self._importing_main and _may_be_in_main(outline, chain, symbols):
            return True  # Any file may be the script.
        is_another = (each.file is None or (len(each.path) == 1 and self._index.may_export(each)) for each in symbols)
        is_known = bool(symbols) and all(is_another)
        return not is_known and self._is_a_value(file)

    def _symbols(self, outline: Outline, chain: tuple[str, ...]) -> list[Symbol]:
        symbols = self._index.imported(outline.file, chain)
        return [self._index.resolve(each.file, each.path) if each.file else each for each in symbols]

    def _find_holders(self, file: str) -> list[Outline]:
        """The files that may bind the module or hand it on, unlike those that only take names from it."""
        index, alone = self._index, re.compile(re.escape(os.fsencode(module_name(file))) + rb"(?![\w.]| import\b)")
        files = (each for each in sorted(index.graph.holders(file)) if alone.search(index.search.files[each].code))
        return list(filter(None, (index.outline(each) for each in files if not serves_tests_of(each, file))))

    def _aliases(self, outline: Outline, file: str) -> Iterator[str]:
        """The names under which others can get the module from this file."""
        yield module_name(file)
        yield from (each for each in outline.imports if Symbol(file, ()) in self._index.imported(outline.file, (each,)))

    def _used_as_a_value(self, file: str) -> bool:
        """Whether the module is assigned, handed on or imported by a string, so that any object may be it."""
        for outline in self._holders(file):
            aliases = set(self._aliases(outline, file))
            users = (each for alias in aliases for each in outline.mentioning(alias))
            chains = {chain for each in users for chain in each.mentions.chains if chain[-1] in aliases}
            if any(Symbol(file, ()) in self._symbols(outline, each) for each in chains):
                return True
        return self._is_imported_by_a_string(file)

    def _is_imported_by_a_string(self, file: str) -> bool:
        """One that stands in such a call, spells the end of its path, or may be in its package's table of imports."""
        search, name = self._index.search, module_name(file)
        parts = file.removesuffix(".py").removesuffix(f"{os.sep}__init__").split(os.sep)
        table = os.sep.join([*parts[:-1], "__init__.py"])
        for other in search.with_word(name, self._importing_by_name) if name.isidentifier() else ():
            starts = [f"{parts[-2]}.", "}.", *(f"{quote}." for quote in _QUOTES)]
            starts += [call + quote for call in ([""] if other == table else _IMPORTING_BY_NAME) for quote in _QUOTES]
            signs = [start + name + quote for start in starts for quote in _QUOTES]
            is_near = search.with_text(signs, [other]) and not serves_tests_of(other, file)
            if is_near and any(each.rpartition(".")[2] == name for each in self._texts(other)):
                return True
        return False

    @cached_property
    def _importing_main(self) -> list[str]:
        signs = ["import __main__", "from __main__", *(f"modules[{quote}__main__" for quote in _QUOTES)]
        return self._index.search.with_text(signs, self._index.search.with_text(["__main__"]))

    @cached_property
    def _importing_by_name(self) -> list[str]:
        return self._index.search.with_text(_IMPORTING_BY_NAME)


def _may_be_in_main(outline: Outline, chain: tuple[str, ...], symbols: list[Symbol]) -> bool:
    if symbols:
        return any(each.path[:1] == ("__main__",) for each in symbols)
    return len(chain) == 2 and outline.mentions.has_attribute("modules")
