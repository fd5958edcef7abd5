"""What libcst is given of a module, since it takes its time over each node.

Bodies and annotations of functions are left out. So are the statements that hold nothing but names, which the outline
has read already: imports, and functions with neither decorators nor defaults. `nonlocal`, which no module can have,
holds their place.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Literal

from msgspec import Struct

from proflint.source.imports import imports_in
from proflint.syntax import ir
from proflint.syntax.bare_code import bare_code
from proflint.syntax.outline import Definition, Outline

_BETWEEN_SPACES = re.compile(r'(?:[^ "]+|"[^"]*"?| (?=[^ ])(?<=[^ ] ))+')
"""In bare code, a stretch with no two spaces in a row outside strings."""
_ONLY_NAMES = re.compile(r" *\([\w ,*/]*\) *:")
_DOTTED, _ALIAS = r"\w+(?:\.\w+)*", r"(?: +as +\w+)?"
_MEMBERS = rf"\w+{_ALIAS}(?: *, *\w+{_ALIAS})*"
_IMPORT = re.compile(
    rf"\n(import +{_DOTTED}{_ALIAS}"
    rf"|from +(?:\.*{_DOTTED}|\.+) +import(?: +{_MEMBERS}| *\( *{_MEMBERS} *(?:, *)?\)))(?= *\n)"
)


class _Plain(Struct):
    """A statement that holds nothing but names."""

    start: int
    end: int
    function: Definition | None = None
    parameters: list[str] = []


class Skeleton:
    def __init__(self, outline: Outline, parse_body: Callable[[ir.Code], ir.Body]) -> None:
        self._outline, self.parse_body = outline, parse_body
        self._left_out: dict[str, list[_Plain]] = {}
        """By the name in its placeholder, each run of such statements."""
        functions = {each: list(each.annotations()) for each in outline.definitions if each.kind == "function"}
        self.source = _blanked(outline.text, list(chain.from_iterable(functions.values())))
        """The module's text without annotations, in which positions are looked up."""
        cuts = [*self._imports(), *(self._cut(each, spans) for each, spans in functions.items())]
        self.text = _compact("".join(self._pieces(sorted(cuts, key=lambda each: each.start))))

    def _imports(self) -> Iterator[_Plain]:
        spans = (each.span(1) for each in _IMPORT.finditer(self._outline.code))
        return (_Plain(start, end) for start, end in spans if self.source[start:end].isascii())

    def _cut(self, function: Definition, annotations: list[tuple[int, int]]) -> _Plain | Definition:
        edges = [function.name_start + len(function.name), *chain.from_iterable(annotations), function.header_end]
        header = "".join([self._outline.code[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)])
        is_ascii = self.source[function.start : function.header_end].isascii()  # An odd space is for libcst to refuse.
        if function.is_decorated or not is_ascii or not _ONLY_NAMES.fullmatch(header):
            return function
        return _Plain(function.start, function.end, function, header.replace(" ", "")[1:-2].split(","))

    def _pieces(self, cuts: list[_Plain | Definition]) -> Iterator[str]:
        position, run = 0, list[_Plain]()
        for each in cuts:
            if isinstance(each, Definition):
                yield from (self.source[position : each.header_end], " ...")
                run = []
            elif run and self._are_neighbours(run[-1], each):
                run.append(each)
            else:
                name = f"_{len(self._left_out)}"
                run = self._left_out[name] = [each]
                yield from (self.source[position : each.start], f"nonlocal {name}")
            position = each.end
        yield self.source[position:]

    def _are_neighbours(self, first: _Plain, second: _Plain) -> bool:
        """Whether one follows the other in the same block."""
        code = self._outline.code
        columns = {each.start - code.rfind("\n", 0, each.start) for each in (first, second)}
        return len(columns) == 1 and code[first.end : second.start].isspace()

    def statements(self, placeholder: str, parent: ir.Code) -> Iterator[ir.Import | ir.Define]:
        """Raises `ValueError` if the module does have a `nonlocal`."""
        if placeholder not in self._left_out:
            raise ValueError(placeholder)
        for each in self._left_out.pop(placeholder):
            yield self._define(each.function, each.parameters, parent) if each.function else self._import(each)

    def _import(self, line: _Plain) -> ir.Import:
        imports = []
        for module, level, member, alias in imports_in(self._outline.code[line.start : line.end].encode()):
            package = module.partition(".")[0]
            is_bare = member is None and alias == module
            imports.append(ir.Imported(package, package) if is_bare else ir.Imported(alias, module, level, member))
        return ir.Import(imports, start=line.start, end=line.end, header_end=line.end)

    def _define(self, function: Definition, parameters: list[str], parent: ir.Code) -> ir.Define:
        code = ir.Code("function", function.name, parent, function.name_start, list(_parameters(parameters)))
        code.definition, code.mentions, code.parse_body = function, function.mentions, partial(self.parse_body, code)
        code.is_async = self._outline.code.startswith("async", function.start)
        code.statement = ir.Define(code, [], start=function.start, end=function.end, header_end=function.header_end)
        return code.statement


def _parameters(written: list[str]) -> Iterator[ir.Parameter]:
    kind: Literal["positional", "keyword"] = "positional"
    for each in written:
        if name := each.lstrip("*/"):
            yield ir.Parameter(name, "**" if each[:2] == "**" else "*" if each[0] == "*" else kind, None)
        kind = "keyword" if each.startswith("*") else kind


def _blanked(text: str, spans: list[tuple[int, int]]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], " " * (end - start)]
        position = end
    return "".join([*pieces, text[position:]])


def _compact(text: str) -> str:
    """Without comments, empty lines and line breaks in brackets, for which libcst builds a third of its nodes."""
    lines, start = [], 0
    for line in bare_code(text).split("\n"):
        if tokens := list(_BETWEEN_SPACES.finditer(line)):
            indent = text[start : start + tokens[0].start()]
            lines.append(indent + " ".join([text[start + each.start() : start + each.end()] for each in tokens]))
        start += len(line) + 1
    return "\n".join([*lines, ""])
