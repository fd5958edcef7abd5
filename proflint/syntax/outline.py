"""A file's classes and functions, found by indentation. It costs a fortieth of a parse, and says what is worth one."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from typing import Literal

from proflint.source.document import Document
from proflint.source.imports import Import, imports_in
from proflint.source.tokens import STRING
from proflint.syntax.mentions import Mentions

_PROSE = re.compile(rf"#[^\n]*|\\\r?\n|{STRING}", re.DOTALL)
_FIELD = re.compile(r"(\{[^{}]*\})")
_NOT_CODE = str.maketrans("\"'#\\\n\r", "      ")
_ONE_BRACKET = str.maketrans("[{]}", "(())")
_LINE = re.compile(r"^(?: *\f)*( *)(\S.*)", re.MULTILINE)
_HEADER = re.compile(r"(?:async +)?(def|class) +(\w+)")
_IN_A_HEADER = re.compile(r"[()\[\]{},:=]|->")
_ENDED_BY = {":": {(1, ","), (1, "="), (0, ")"), (0, "]")}, "->": {(0, ":")}, "": set()}
"""By the sign that begins an annotation, each that may follow it, with the depth of brackets there."""
_COMPUTED_NAME = re.compile(r'getattr *\((?![\w. ]+, *" *" *[,)])')
_BY_NAME = re.compile(r"""(?:getattr|attrgetter)\([^"'\n]*["']([\w.]+)["']""")


@dataclass(eq=False)
class Definition:
    """A module, a class, or a function that no other function holds. Positions are offsets into the text."""

    outline: Outline = field(repr=False)
    kind: Literal["module", "class", "function"]
    name: str
    parent: Definition | None = field(default=None, repr=False)
    start: int = 0
    name_start: int = 0
    header_end: int = 0
    end: int = 0
    children: list[Definition] = field(default_factory=list, repr=False)

    @property
    def file(self) -> str:
        return self.outline.file

    @property
    def owner(self) -> Definition | None:
        """The class that it stands in."""
        return self.parent if self.parent and self.parent.kind == "class" else None

    @property
    def is_decorated(self) -> bool:
        return self.outline.code.startswith("@", self.start)

    @property
    def header(self) -> str:
        return self.outline.code[self.name_start + len(self.name) : self.header_end]

    @cached_property
    def receiver(self) -> str | None:
        """What a method calls its object."""
        is_static = "staticmethod" in self.outline.code[self.start : self.name_start]
        return next(iter(self.parameters), None) if self.owner and self.kind == "function" and not is_static else None

    @property
    def is_called_on_the_class(self) -> bool:
        return self.name == "__init_subclass__" or "classmethod" in self.outline.code[self.start : self.name_start]

    @cached_property
    def parameters(self) -> list[str]:
        """Those that can be given by position."""
        inside = self.header.partition("(")[2].translate(_ONE_BRACKET)
        while (shorter := re.sub(r"\([^()]*\)", "", inside)) != inside:
            inside = shorter
        return re.findall(r"(?:^|,) *(\w+)", re.split(r"\)|(?:^|,) *\*", inside)[0])

    def annotations(self) -> Iterator[tuple[int, int]]:
        """Where a function's header has them, each with its `:` or `->`."""
        if "lambda" in self.header:
            return
        depth, start, ends = 0, 0, _ENDED_BY[""]
        for mark in _IN_A_HEADER.finditer(self.outline.code, self.name_start, self.header_end):
            sign = mark[0]
            depth -= sign in ")]}"
            if (depth, sign) in ends:
                yield start, mark.start()
                ends = _ENDED_BY[""]
            elif not ends and (depth, sign) in ((1, ":"), (0, "->")):
                start, ends = mark.start(), _ENDED_BY[sign]
            depth += sign in "([{"

    @cached_property
    def bases(self) -> list[tuple[str, ...]]:
        return Mentions(self.header).chains if self.kind == "class" else []

    @cached_property
    def mentions(self) -> Mentions:
        """Of its own code: its decorators, its defaults, and its body without the definitions in `children`."""
        code = self.outline.code
        edges = [self.header_end, *(edge for child in self.children for edge in (child.start, child.end)), self.end]
        body = [code[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]
        by_name = (
            _BY_NAME.findall(self.outline.text, self.start, self.end) if any("attr" in each for each in body) else []
        )
        decorators = code[self.start : self.name_start].rpartition("\n")[0]
        defaults = re.findall(r"=([^,]*)", self.header) if self.kind == "function" else []
        return Mentions("\n".join([decorators, *defaults, *(f"().{name}" for name in by_name), *body]))

    @cached_property
    def computes_names(self) -> bool:
        return bool(_COMPUTED_NAME.search(self.outline.code, self.start, self.end))

    @cached_property
    def texts(self) -> set[str]:
        """Its string literals, as they are written."""
        return {each.strip("\"'") for each in _PROSE.findall(self.outline.text, self.start, self.end) if each[0] != "#"}

    @cached_property
    def last_statement(self) -> str:
        """Of those that no other holds."""
        lines = [each for each in self.outline.code[self.header_end : self.end].split("\n") if each.strip()] or [""]
        return lines[-1].strip() if _indent(lines[-1]) == _indent(lines[0]) else ""

    def calls_with_a_result(self, name: str) -> Iterator[tuple[int, int, tuple[str, ...]]]:
        """Where its own code calls a dotted name that ends so, other than as a statement, and that name."""
        code = self.outline.code
        for call in re.compile(rf"{re.escape(name)}(?= *\()").finditer(code, self.header_end, self.end):
            line = code[code.rfind("\n", 0, call.start()) + 1 : call.end()]
            dotted = re.split(r"[^\w.]", line)[-1]
            start, path = call.end() - len(dotted), tuple(dotted.split("."))
            is_own = not any(each.start <= start < each.end for each in self.children)
            if path[0] and path[-1] == name and line.strip() != dotted and is_own:
                yield start, call.end(), path

    def named(self, name: str) -> list[Definition]:
        return self._by_name.get(name, [])

    @cached_property
    def _by_name(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for child in self.children:
            found.setdefault(child.name, []).append(child)
        return found


class Outline:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = re.sub(r"\r(?!\n)", "\n", text)
        """With no line that ends in a lone carriage return."""
        code = _PROSE.sub(_blank, self.text).replace("\r", " ").replace("\t", " ")
        self.code = "\n".join(_statement_lines(code if code.isascii() else re.sub(r"[^\w\x00-\x7f]", " ", code)))
        """As long as the text, with comments and strings blanked out and each statement on one line."""
        self.module = Definition(self, "module", "<module>", end=len(text))
        self.definitions = [self.module, *self._definitions(self.module, -1)]
        self._mentioning: dict[str, list[Definition]] = {}

    def _definitions(self, parent: Definition, indent: int) -> Iterator[Definition]:
        """Those that are indented more than `indent`, from the parent's header on."""
        code, position, decorated = self.code, parent.header_end, None
        while (line := _LINE.search(code, position)) and (len(line[1]) > indent):
            start, position = line.start(2), line.end()
            if header := _HEADER.match(line[2]):
                kind: Literal["class", "function"] = "class" if header[1] == "class" else "function"
                first, name_start = start if decorated is None else decorated, start + header.start(2)
                child = Definition(self, kind, header[2], parent, first, name_start, start + _colon(line[2].rstrip()))
                parent.children.append(child)
                yield child
                after = _next_line_within(len(line[1])).search(code, position)
                position = after.start() if after else len(code)
                child.end = start + len(code[start:position].rstrip())
                if kind == "class":
                    yield from self._definitions(child, len(line[1]))
            decorated = None if line[2][0] != "@" else start if decorated is None else decorated

    @cached_property
    def imports(self) -> dict[str, list[Import]]:
        """By the name that each binds, in any scope."""
        found: dict[str, list[Import]] = {}
        for each in dict.fromkeys(imports_in(self.code.encode())):
            if each.member is None and each.alias == each.module:  # `import a.b` binds `a`.
                package = each.module.partition(".")[0]
                each = each._replace(module=package, alias=package)
            if each not in found.setdefault(each.alias, []):
                found[each.alias].append(each)
        return found

    @cached_property
    def variables(self) -> set[str]:
        """The globals that are bound by anything but an import."""
        declared = Mentions(self.code).declared("global")
        return self.module.mentions.bound_beside().union(declared, (each.name for each in self.module.children))

    def mentioning(self, name: str) -> list[Definition]:
        """The definitions whose own code has this variable or attribute."""
        if name not in self._mentioning:
            near = [each for each in self.definitions if self.text.find(name, each.start, each.end) >= 0]
            self._mentioning[name] = [d for d in near if name in d.mentions.names or name in d.mentions.attributes]
        return self._mentioning[name]


def outline_of(document: Document) -> Outline:
    return outline_by_text(str(document.file), document.text)


outline_by_text = lru_cache(maxsize=4096)(Outline)


def _blank(prose: re.Match[str]) -> str:
    """A string keeps its quotes and, as an f-string, the code in its braces."""
    text = prose[0]
    if text[0] in "#\\" or len(text) < 2:
        return " " * len(text)
    if "{" not in text or not {"f", "t"} & set(prose.string[max(prose.start() - 2, 0) : prose.start()].lower()):
        return f'"{" " * (len(text) - 2)}"'
    pieces = enumerate(_FIELD.split(text[1:-1]))
    kept = (each.translate(_NOT_CODE) if i % 2 and not _depth(each) else " " * len(each) for i, each in pieces)
    return f'"{"".join(kept)}"'


def _depth(code: str) -> int:
    brackets = code.translate(_ONE_BRACKET)
    return brackets.count("(") - brackets.count(")")


def _statement_lines(code: str) -> Iterator[str]:
    """Joins the lines within brackets."""
    parts: list[str] = []
    depth = 0
    for line, brackets in zip(code.split("\n"), code.translate(_ONE_BRACKET).split("\n"), strict=True):
        depth += brackets.count("(") - brackets.count(")")
        parts.append(line)
        if depth <= 0:
            yield " ".join(parts)
            parts, depth = [], 0
    if parts:
        yield " ".join(parts)


@cache
def _next_line_within(indent: int) -> re.Pattern[str]:
    return re.compile(rf"\n(?: *\f)* {{0,{indent}}}\S")


def _indent(line: str) -> int:
    return len(line[: len(line) - len(line.lstrip())].rpartition("\f")[2])


def _colon(header: str) -> int:
    """Where the header ends."""
    colons = (each.end() for each in re.finditer(":", header) if not _depth(header[: each.end()]))
    return len(header) if header.endswith(":") else next(colons, len(header))
