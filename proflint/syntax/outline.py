"""A file's classes and functions, found by indentation. It costs a fortieth of a parse, and says what is worth one."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterator, Set
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Literal

from proflint.source.document import Document
from proflint.source.imports import Import, imports_in
from proflint.source.memory import remembered
from proflint.syntax.bare_code import bare_code, open_brackets, places_of, strings_in
from proflint.syntax.mentions import Mentions, mentions_in

_HEADER = re.compile(r"( *)(@.*(?:\n *(?:@.*)?)*\n *)?((?:async +)?(def|class) +(\w+).*)")
"""The indentation, any decorators, and the line with its keyword and name."""
_NEXT_HEADER = re.compile(rf"\n(?= *[@acd]){_HEADER.pattern}")
_ONE_BRACKET = str.maketrans("[{]}", "(())")
_IN_A_HEADER = re.compile(r"[()\[\]{},:=]|->")
_ENDED_BY = {":": {(1, ","), (1, "="), (0, ")"), (0, "]")}, "->": {(0, ":")}, "": set()}
"""By the sign that begins an annotation, each that may follow it, with the depth of brackets there."""
_DEFAULT = re.compile(r"=([^,]*)")
_COMPUTED_NAME = re.compile(r'getattr *\((?![\w. ]+, *" *" *[,)])')
_REFLECTING = re.compile(r'(?:getattr *\((?![\w. ]+, *" *" *[,)])|vars *\()[ (]*(\w+)|__dict__')
"""With the first name in the call, if it is one."""
_BY_STRING = ("getattr", "attrgetter", "operator")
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

    @cached_property
    def children(self) -> list[Definition]:
        code, position, found = self.outline.code, self.header_end, list[Definition]()
        while self.kind != "function" and (header := _header_after(position, code, self.end)):
            kind: Literal["class", "function"] = "class" if header[4] == "class" else "function"
            after = _next_line_within(len(header[1])).search(code, header.end())
            position = after.start() if after else len(code)
            start, header_end = header.end(1), header.start(3) + _colon(header[3].rstrip())
            end = start + len(code[start:position].rstrip())
            found.append(Definition(self.outline, kind, header[5], self, start, header.start(5), header_end, end))
        return found

    def with_inner(self) -> Iterator[Definition]:
        """Itself and all that it holds, in the order of the text."""
        yield self
        for child in self.children:
            yield from [child] if child.kind == "function" else child.with_inner()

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
        header = self.header
        if "lambda" in header or (header.count(":") < 2 and "->" not in header):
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
        if self.kind == "function":
            body = code[self.header_end : self.end]
        else:
            edges = [self.header_end, *(edge for each in self.children for edge in (each.start, each.end)), self.end]
            body = "\n".join([code[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)])
        by_name = _BY_NAME.findall(self.outline.text, self.start, self.end) if "attr" in body else []
        decorators = code[self.start : self.name_start].rpartition("\n")[0]
        defaults = _DEFAULT.findall(self.header) if self.kind == "function" else []
        return mentions_in("\n".join([decorators, *defaults, *[f"().{name}" for name in by_name], body]))

    @cached_property
    def computes_names(self) -> bool:
        return bool(_COMPUTED_NAME.search(self.outline.code, self.start, self.end))

    def may_read(self, attribute: str) -> bool:
        """Whether a method may read this attribute of its own object, by its name or by a computed one."""
        text = self.outline.text
        if text.find(attribute, self.start, self.end) >= 0:
            spelled = self.mentions.attributes
            if attribute in spelled or (not self.mentions.names.isdisjoint(_BY_STRING) and self._quotes(attribute)):
                return True
        return self._reflects_on_its_object

    def _quotes(self, name: str) -> bool:
        return any(name in each.split(".") for each in self.texts)

    @cached_property
    def _reflects_on_its_object(self) -> bool:
        code = self.outline.code[self.start : self.end]
        uses = _REFLECTING.findall(code) if "getattr" in code or "vars" in code or "__dict__" in code else ()
        return any(owner in ("", "super", self.receiver) for owner in uses)

    @cached_property
    def texts(self) -> set[str]:
        """Its string literals, as they are written."""
        return strings_in(self.outline.text[self.start : self.end])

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

    def named_any(self, names: Set[str]) -> list[Definition]:
        return [each for name in sorted(self._by_name.keys() & names) for each in self._by_name[name]]

    @cached_property
    def _by_name(self) -> dict[str, list[Definition]]:
        found: dict[str, list[Definition]] = {}
        for child in self.children:
            found.setdefault(child.name, []).append(child)
        return found


class Outline:
    def __init__(self, file: str, text: str) -> None:
        self.file = file
        self.text = re.sub(r"\r(?!\n)", "\n", text) if "\r" in text else text
        """With no line that ends in a lone carriage return."""
        code = bare_code(self.text)
        self.code = code if code.isascii() else re.sub(r"[^\w\x00-\x7f]", " ", code)
        """Also without odd spaces, which only the parser should mind."""
        self.mentions = Mentions(self.code)
        """Of the whole file."""
        self.module = Definition(self, "module", "<module>", end=len(text))
        self._spelling: dict[str, list[Definition]] = {}

    @cached_property
    def definitions(self) -> list[Definition]:
        return list(self.module.with_inner())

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
        declared = self.mentions.declared("global")
        return self.module.mentions.bound_beside().union(declared, (each.name for each in self.module.children))

    def mentioning(self, name: str) -> list[Definition]:
        """The definitions whose own code has this variable or attribute."""
        near = (each for each in self.spelling(name) if name in each.mentions.code)
        return [each for each in near if name in each.mentions.names or name in each.mentions.attributes]

    def spelling(self, name: str) -> list[Definition]:
        """The definitions with this word anywhere in their text, outer ones first."""
        if name not in self._spelling:
            places = list(places_of(name, self.text))
            self._spelling[name] = [self.module, *_holding(places, self.module)] if places else []
        return self._spelling[name]


def _holding(places: list[int], outer: Definition) -> Iterator[Definition]:
    for each in outer.children:
        if bisect_left(places, each.start) < bisect_left(places, each.end):
            yield each
            yield from _holding(places, each) if each.kind == "class" else ()


def outline_of(document: Document) -> Outline:
    return outline_by_text(str(document.file), document.text)


outline_by_text = remembered(4096)(Outline)


def _header_after(position: int, code: str, end: int) -> re.Match[str] | None:
    """`re` finds a line end much faster than the start of a line."""
    return (None if position else _HEADER.match(code, 0, end)) or _NEXT_HEADER.search(code, position, end)


@cache
def _next_line_within(indent: int) -> re.Pattern[str]:
    """The spaces are spelled out, since `re` would try each shorter count on every line that is indented more."""
    return re.compile(rf"\n(?!{' ' * (indent + 1)}) *\S")


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _colon(header: str) -> int:
    """Where the header ends."""
    if header.endswith(":"):
        return len(header)
    colons = (each.end() for each in re.finditer(":", header) if not open_brackets(header[: each.end()]))
    return next(colons, len(header))
