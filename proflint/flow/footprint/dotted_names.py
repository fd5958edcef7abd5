"""Strings such as `"torch.profiler.profile"` and `_target_: tracing.make`, which are ways to reach what they name."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import chain

from proflint.flow.domain.hints import is_instantiating_name, serves_tests_of, words
from proflint.flow.footprint.constructors import Vocabulary
from proflint.flow.footprint.index import Index, Symbol
from proflint.flow.footprint.slice import Route, Slice
from proflint.source.data_files import YAML_SUFFIXES, is_data_path
from proflint.source.search import module_name
from proflint.syntax.outline import Definition

_DOTTED = re.compile(r"[^\W\d]\w*(?:\.\w+)*[.:]\w+")
_IN_YAML = re.compile(rb"""^[^#\n]*?:[ \t]+["']?([\w.]+[.:]\w+)["']?[ \t]*(?:[,}#]|\r?$)""", re.MULTILINE)
_MODULE_PATHS = [re.compile(each + rb"([\w.\x80-\xff]+)[.:]\w") for each in (b'"', b"'", b": +")]
"""What stands before the last name. `re` is far faster with one literal at the start than with a choice of three."""
_LIBRARIES = ("torch", "lightning", "pytorch_lightning")
_QUOTED_LIBRARIES = [re.compile(rf"""{each}(?<=["']{each})\.[\w.]*rofile""".encode()) for each in _LIBRARIES]
_BARE_NAME = re.compile(rb"class_path: *\W?PyTorchProfiler")
_IMPORTING = words("import_module get_class get_method get_object locate resolve_name")
_LOADING = words("load safe_load full_load LightningCLI")
_STARTING = {"hydra": words("main compose"), "LightningCLI": words("LightningCLI")}
"""By a word in the file, the calls that take a whole program's settings from files that it need not name."""


class DottedNames:
    def __init__(self, index: Index, slice: Slice, vocabulary: Vocabulary) -> None:
        self._index, self._slice, self._vocabulary = index, slice, vocabulary
        self._last_names = {name.rpartition(".")[2] for name in vocabulary.constructors}
        self._loading = cache(self._loading_in)
        self.declaring: dict[str, None] = {}
        """The YAML files that name a way to a profiler."""

    def symbol(self, text: str, near: str) -> Symbol | None:
        """What a string stands for in a program that the file `near` is a part of."""
        if not _DOTTED.fullmatch(text):
            return None
        first, *rest = re.split("[.:]", text)
        if first == "__main__" and is_data_path(near):
            return None
        file = near if first == "__main__" else self._index.project.find_from(os.path.dirname(near), first)
        return self._index.resolve(file, tuple(rest)) if file else Symbol(None, (first, *rest))

    def leads(self, text: str | None, near: str) -> bool:
        """Whether it names one of the constructors, or something in the slice."""
        if not text or "." not in text:
            return False
        names = re.split("[.:]", text)[1:]
        is_likely = not (self._last_names.isdisjoint(names) and self._slice.global_names.isdisjoint(names))
        symbol = self.symbol(text, near) if is_likely else None
        if symbol is None or symbol.file is None:
            return symbol is not None and self._keyword_needed(symbol) == ""
        return (symbol.file, *symbol.path[:1]) in self._slice.globals

    def keyword_needed(self, text: str | None, near: str) -> str | None:
        """For a library's class that profiles only with some keyword, as a Trainer does, that keyword."""
        symbol = self.symbol(text, near) if text and text.rpartition(".")[2] in self._last_names else None
        return self._keyword_needed(symbol) if symbol and symbol.file is None else None

    def _keyword_needed(self, symbol: Symbol) -> str | None:
        return self._vocabulary.constructors.get(self._vocabulary.canonical(".".join(symbol.path)))

    def to_libraries(self, suspects: Iterable[str]) -> Iterator[Route]:
        """The routes by strings that name a constructor, in YAML and in these Python files."""
        search = self._index.search
        for file, data in search.yaml.having(b"rofile"):
            needed = (self.keyword_needed(each, file) for each in names_in_yaml(data))
            if _BARE_NAME.search(data) or any(each == "" or (each and f"{each}:".encode() in data) for each in needed):
                yield from self._loaders(file, "")
        for file in search.with_text([quote + each + "." for each in _LIBRARIES for quote in "\"'"], suspects):
            if any(each.search(search.files[file].code) for each in _QUOTED_LIBRARIES):
                yield from self._in_python(file, "")

    def users(self, definition: Definition) -> Iterator[Route]:
        """The routes by strings that name a function of the slice, or its class."""
        top, search = definition.owner or definition, self._index.search
        if top.kind == "module" or (top.file, top.name) not in self._slice.globals:
            return
        for file, data in search.yaml.having(top.name.encode()):
            if any(
                top.name in each and self.leads(each, top.file if "__main__" in each else file)
                for each in names_in_yaml(data)
            ):
                yield from self._loaders(file, top.name)
        if top.kind == "function" or definition is top or definition.name == "__init__":
            quoted = [f"{before}{top.name}{quote}" for before in ".:" for quote in "\"'"]
            for file in search.with_text(quoted, search.with_word(top.name, self._importing_by_name)):
                if not serves_tests_of(file, top.file):
                    yield from self._in_python(file, top.name)

    def _in_python(self, file: str, name: str) -> Iterator[Route]:
        """The functions that spell such a string or, if a constant holds it, that may import what it names."""
        outline = self._index.outline(file)
        importing = [each for each in outline.definitions if _may_import(each)] if outline else []
        if outline and importing and any(self.leads(each, file) for each in outline.module.texts):
            functions = (each for each in outline.definitions if each.kind == "function")
            spelling = [each for each in functions if any(self.leads(text, file) for text in each.texts)]
            yield from ((each, name or "profile") for each in spelling or importing)

    def _loaders(self, yaml: str, name: str) -> Iterator[Route]:
        """The functions that may load a file which declares a profiler."""
        self.declaring[yaml] = None
        search, found = self._index.search, list(self._starting)
        naming = search.with_text([os.path.basename(yaml)], self._naming_yaml)
        if naming := [each for each in naming if not serves_tests_of(each, yaml)]:
            found += [*self._instantiating, *(each for file in naming for each in self._loading(file))]
        return ((each, name or "profile") for each in found if not serves_tests_of(each.file, yaml))

    def _loading_in(self, file: str) -> list[Definition]:
        outline = self._index.outline(file)
        return [*self._calling([file], _LOADING, ""), *filter(_may_import, outline.definitions if outline else ())]

    @cached_property
    def _importing_by_name(self) -> list[str]:
        return self._index.search.with_text([*_IMPORTING, "nstantiate"])

    @cached_property
    def _naming_yaml(self) -> list[str]:
        return self._index.search.with_text(YAML_SUFFIXES)

    @cached_property
    def _starting(self) -> list[Definition]:
        files = self._index.search.with_word
        return [each for word, calls in _STARTING.items() for each in self._calling(files(word), calls, word)]

    @cached_property
    def _instantiating(self) -> list[Definition]:
        return list(self._calling(self._index.search.with_word("hydra"), words("instantiate"), "hydra"))

    def _calling(self, files: Iterable[str], names: frozenset[str], package: str) -> Iterator[Definition]:
        for outline in filter(None, map(self._index.outline, files)):
            for each in dict.fromkeys(each for name in sorted(names) for each in outline.mentioning(name)):
                calls = (call for call in each.mentions.calls if call[-1] in names)
                symbols = (symbol for call in calls for symbol in self._index.imported(outline.file, call))
                if any(symbol.file is None and (not package or package in symbol.path) for symbol in symbols):
                    yield each

    def may_be_named(self, files: Collection[str], code: Iterable[str]) -> set[str]:
        """Of files that nothing imports, those in which YAML or a string in these Python files may name something."""
        search = self._index.search
        own = (search.files[each].code for each in code if each in search.files)
        texts = chain(own, (data for _, data in search.yaml.having(b""))) if files else ()
        spelled = {each for text in texts for pattern in _MODULE_PATHS for each in pattern.findall(text)}
        modules = set(b".".join(spelled).decode("utf-8", "replace").split("."))
        return {each for each in files if module_name(each) in modules}

    def readers(self, files: Iterable[str]) -> set[str]:
        """The Python files that may load one of these configuration files."""
        suffixes = {os.path.splitext(each)[1] for each in files}
        return set(self._index.search.with_text([*suffixes, *_STARTING]) if suffixes else ())


def names_in_yaml(yaml: bytes) -> set[str]:
    lines = yaml.replace(b",", b",\n").replace(b"{", b"{\n") if b"{" in yaml else yaml
    return {each.decode() for each in _IN_YAML.findall(lines)}


def _may_import(definition: Definition) -> bool:
    return any(call[-1] in _IMPORTING or is_instantiating_name(call[-1]) for call in definition.mentions.calls)
