"""Parses a shell script to a small tree, which `proflint.launches` runs to find the commands that start Python.

The tree is lowered from tree-sitter's, and positions are offsets into the text. A form that is not modelled becomes a
bare `Part`, whose value is unknown, or an `Effect`, which says what it may assign.
"""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import TypeGuard

from msgspec import Struct
from tree_sitter import Language, Node, Parser

from proflint.source.decoding import SourceError

_DEEPEST = 100
_LITERALS = {"word", "number", "regex", "extglob_pattern", "test_operator", "variable_name"}
_EXPANDING = {"simple_expansion", "expansion", "command_substitution", "arithmetic_expansion"}
_HOME = re.compile(r"(\w+=)?~(?=/|$)")
_OTHER_TILDE = re.compile(r"(\w+=)?~[-+\d]+(/|$)|\w+=.*:~")
_AFTER_A_DOLLAR = re.compile(r"[A-Za-z_]\w*|[\d@*#?$!{([-]")
_DEFAULTING = re.compile(r"\$\{(!?)(\w+)(?:\[[^]]*\])?:?=")
_ESCAPE, _ESCAPE_IN_QUOTES = re.compile(r"\\(.)", re.DOTALL), re.compile(r'\\([\n"$`\\])')


class Part(Struct):
    """A piece of a word. A bare `Part` is one whose text cannot be known."""

    start: int
    end: int
    is_quoted: bool


class Text(Part):
    text: str
    """The script's own text from `start` on."""


class Variable(Part):
    name: str
    index: Word | None = None
    operator: str = ""
    """What is done to the value, such as `:-` or `length`."""
    operand: Word | None = None


class Substitution(Part):
    body: list[Statement]


class Arithmetic(Part):
    operator: str
    operands: list[Word]


class Effectful(Part):
    """An expansion that may assign variables on the way to its value."""

    inner: Part
    arithmetic: str
    """As for `Effect`."""


class Word(Struct):
    start: int
    end: int
    parts: list[Part]


class Statement(Struct, kw_only=True):
    """A bare `Statement` does nothing, and may succeed or fail."""

    start: int = 0
    end: int = 0


class Effect(Statement):
    """A statement that is not followed, such as `((i++))` or `A[1]=x`."""

    arithmetic: str | None
    """Text that assigns, read as arithmetic, all that the statement may assign. None if that may be anything."""


class Assignment(Statement):
    name: str
    value: Word | list[Word]
    """The word that is assigned, or the words of an array."""
    appends: bool = False


class Command(Statement):
    words: list[Word]
    assignments: list[Assignment] = []
    """The assignments before the command or, for `export` and the like, among its arguments."""


class Redirected(Statement):
    body: Statement
    outputs: list[Word]
    """The files that are opened for writing."""
    inputs: list[Word]
    """The other files, and the texts of here-documents."""


class Chain(Statement):
    """Two statements that `&&` or `||` joins."""

    left: Statement
    operator: str
    right: Statement


class Not(Statement):
    inner: Statement


class Block(Statement):
    body: list[Statement]
    is_subshell: bool = False


class If(Statement):
    test: Block
    then: Block
    otherwise: Statement


class For(Statement):
    name: str
    words: list[Word]
    body: Block


class While(Statement):
    test: Statement
    body: Block


class Arm(Struct):
    patterns: list[Word]
    body: Block
    ending: str
    """`;&` runs the next arm too, and `;;&` goes on to test it."""


class Case(Statement):
    subject: Word
    arms: list[Arm]


class Function(Statement):
    name: str
    body: Statement


class Script(Struct):
    body: Block
    comments: list[tuple[int, int]]


@cache
def _parser() -> Parser:
    import tree_sitter_bash

    return Parser(Language(tree_sitter_bash.language()))


def parse(text: str) -> Script:
    """Returns the tree of a script. Raises `SourceError` if the script does not parse."""
    plain = text.replace("\r\n", "\n")
    # The grammar refuses a backslash that continues the last line.
    source = re.sub(r"[^\x00-\x7f]", "_", plain.rstrip().removesuffix("\\"))
    # It also takes an escaped space for one that parts words.
    source = _ESCAPE.sub(lambda found: "\\_" if found[1] in " \t" else found[0], source)
    root = _parser().parse(f"{source}\n".encode()).root_node
    comments, pending = [], [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if node.is_error or node.is_missing or depth > _DEEPEST:
            cause = "it is nested too deeply" if depth > _DEEPEST else "it does not parse here"
            place = next((child for child in node.children if not child.is_named), node)
            help = "mend it; if `bash -n` accepts it, check its command with `proflint run --dry-run`"
            raise SourceError(f"the script was not checked: {cause}", help, plain.count("\n", 0, place.start_byte) + 1)
        comments += [node] if node.type == "comment" else []
        if not (node.has_error and node.type in _EXPANDING and not node.children[-1].is_missing):
            pending += ((child, depth + 1) for child in reversed(node.children))
    lowerer = _Lowerer(plain, text)
    return Script(lowerer.block(root.children), [lowerer.span(node) for node in comments])


def comments_in(text: str) -> list[tuple[int, int]]:
    """Returns where the comments lie. A script that does not parse has no finding to ignore, and so gives none."""
    try:
        return parse(text).comments
    except SourceError:
        return []


def _between(node: Node, first: str, *last: str) -> list[Node]:
    """Returns the children after one of the type `first`, up to one of the types `last`."""
    types = [child.type for child in node.children]
    start = types.index(first) + 1
    return node.children[start : next((at for at in range(start, len(types)) if types[at] in last), None)]


def _is_bare(part: Part) -> TypeGuard[Text]:
    return isinstance(part, Text) and not part.is_quoted


def _at_the_end(statement: Statement, wrap: Callable[[Statement], Statement]) -> Statement:
    """The grammar gives a whole chain the redirection or the pipe that belongs to its last command."""
    if not isinstance(statement, Chain):
        return wrap(statement)
    statement.right = _at_the_end(statement.right, wrap)
    return statement


def _piped(first: Statement, others: Sequence[Statement]) -> Statement:
    # Of a chain that the grammar has put after a pipe, only the first command is in a subshell.
    later = [
        If(Block([Statement()]), Block([other]), Statement()) if isinstance(other, Chain) else Block([other], True)
        for other in others
    ]
    return _at_the_end(first, lambda last: Block([Block([last], is_subshell=True), *later, Statement()]))


class _Lowerer:
    def __init__(self, plain: str, original: str) -> None:
        self._text = plain
        self._dropped = [found.start() - at for at, found in enumerate(re.finditer("\r\n", original))]
        """The line ends in the plain text that have lost a carriage return."""
        self._stray = range(0)
        """The name after the last `$` that the grammar has taken for text, as it does in `$A/b/$C/$D`."""

    def _at(self, offset: int) -> int:
        return offset + bisect_left(self._dropped, offset)

    def span(self, node: Node) -> tuple[int, int]:
        return self._at(node.start_byte), self._at(node.end_byte)

    def _source(self, node: Node | None) -> str:
        return self._text[node.start_byte : node.end_byte] if node else ""

    def block(self, nodes: Sequence[Node], is_subshell: bool = False) -> Block:
        body: list[Statement] = []
        for node in (each for each in nodes if each.is_named and each.type != "comment"):
            is_in_background = (after := node.next_sibling) is not None and after.type == "&"
            body += [Block([self._statement(node)], True), Block([])] if is_in_background else [self._statement(node)]
        return Block(body, is_subshell)

    def _statement(self, node: Node) -> Statement:
        statement = self._lowered(node, [child for child in node.named_children if child.type != "comment"])
        statement.start, statement.end = self.span(node)
        return statement

    def _lowered(self, node: Node, named: list[Node]) -> Statement:
        field = node.child_by_field_name
        match node.type:
            case "variable_assignment":
                return self._assignment(node)
            case "command" | "declaration_command" | "unset_command":
                return self._command(node)
            case "redirected_statement":
                body = field("body")
                return self._redirected(self._statement(body) if body else Statement(), named[bool(body) :])
            case "file_redirect":  # As in `$(< file)`.
                return self._redirected(Statement(), [node])
            case "list":
                operator = next(child.type for child in node.children if not child.is_named)
                return Chain(self._statement(named[0]), operator, self._statement(named[-1]))
            case "negated_command":
                return Not(self._statement(named[0]))
            case "test_command" if named and node.children[0].type != "((":
                return Block([self._test(named[0], node.children[0].type)])
            case "pipeline":
                return _piped(self._statement(named[0]), [self._statement(child) for child in named[1:]])
            case "subshell" | "variable_assignments" | "compound_statement" if node.children[0].type != "((":
                return self.block(named, is_subshell=node.type == "subshell")
            case "if_statement":
                return self._if([node, *(child for child in named if child.type in ("elif_clause", "else_clause"))])
            case "for_statement" if node.children[0].type == "select":
                choice = self._effect(node, f"{self._source(field('variable'))}=")
                return While(choice, self.block(named[-1].children))
            case "for_statement":
                words = [self._word(child) for child in node.children_by_field_name("value")]
                rest = Word(*self.span(node), [Variable(*self.span(node), True, "@")])
                return For(self._source(field("variable")), words or [rest], self.block(named[-1].children))
            case "while_statement":
                test = self.block(node.children_by_field_name("condition"))
                return While(Not(test) if node.children[0].type == "until" else test, self.block(named[-1].children))
            case "c_style_for_statement":
                return While(
                    self._effect(node, ";".join(map(self._source, named[:-1]))), self.block(named[-1].children)
                )
            case "case_statement":
                return Case(self._word(named[0]), [self._arm(item) for item in named if item.type == "case_item"])
            case "function_definition" if body := field("body"):
                inner = self._redirected(self._statement(body), node.children_by_field_name("redirect"))
                inner.start, inner.end = self.span(body)
                return Function(self._source(field("name")), inner)
        is_understood = node.type == "test_command" or self._source(node).startswith("((")
        return self._effect(node, self._source(node) if is_understood else None)

    def _effect(self, node: Node, arithmetic: str | None) -> Effect:
        start, end = self.span(node)
        return Effect(arithmetic, start=start, end=end)

    def _arm(self, node: Node) -> Arm:
        patterns = [self._word(pattern) for pattern in node.children_by_field_name("value")]
        ending = next((child.type for child in node.children if child.type in (";&", ";;&")), ";;")
        return Arm(patterns, self.block(_between(node, ")")), ending)

    def _command(self, node: Node) -> Statement:
        command = Command([], [], start=self.span(node)[0], end=self.span(node)[1])
        effects: list[Statement] = []
        before: Node | None = None
        last: Word | None = None
        for child in (each for each in node.children if each.type != "comment" and "redirect" not in each.type):
            # The grammar cuts some words in two, as at a backslash that ends a line.
            is_joined = before and not self._text[before.end_byte : child.start_byte].replace("\\\n", "")
            if is_joined and child.type == "variable_assignment":
                return self._effect(node, None)
            if child.type == "variable_assignment":
                assignment = self._assignment(child)
                if isinstance(assignment, Effect):
                    effects.append(assignment)
                    name = re.split(r"\W", self._source(child))[0]
                    assignment = Assignment(name, Word(*self.span(child), [Part(*self.span(child), False)]))
                command.assignments.append(assignment)
                last = assignment.value if isinstance(assignment.value, Word) else None
            elif is_joined and last:
                last.parts += self._parts(child, False)
                last.end = self.span(child)[1]
            else:
                command.words.append(last := self._word(child))
            before = child
        redirected = self._redirected(command, [child for child in node.children if "redirect" in child.type])
        return Block([redirected, *effects]) if effects else redirected

    def _redirected(self, body: Statement, redirects: list[Node]) -> Statement:
        """The grammar takes the rest of a line for a part of its redirection: more arguments, a pipe or a chain."""
        documents = [node for node in redirects if node.type == "heredoc_redirect"]
        redirects = redirects + [child for node in documents for child in node.children if "redirect" in child.type]
        outputs: list[Word] = []
        inputs: list[Word] = []
        later: list[Word] = []
        for node in redirects:
            places = node.children_by_field_name("destination")
            is_closing = any(child.type in (">&-", "<&-") for child in node.children)
            later += map(self._word, places[not is_closing :] + node.children_by_field_name("argument"))
            is_output = any(">" in child.type for child in node.children if not child.is_named)
            (outputs if is_output else inputs).extend(map(self._word, places[: not is_closing]))
            inputs += map(self._word, node.named_children[-1:] if node.type == "herestring_redirect" else ())
            inputs += (self._document(child) for child in node.children if child.type == "heredoc_body")

        def wrap(last: Statement) -> Statement:
            inner = last.body if isinstance(last, Redirected) else last
            if isinstance(inner, Command):
                inner.words += later
            return Redirected(last, outputs, inputs)

        result = _at_the_end(body, wrap) if redirects else body
        for node in documents:
            for pipe in (child for child in node.children if child.type == "pipeline"):
                result = _piped(result, [self._statement(child) for child in pipe.named_children])
            if right := node.child_by_field_name("right"):
                result = Chain(result, self._source(node.child_by_field_name("operator")), self._statement(right))
        return result

    def _document(self, node: Node) -> Word:
        start, end = self.span(node)
        text = Text(start, end, True, self._source(node))
        expansions = (self._effectful(child, True) for child in node.children if child.type in _EXPANDING)
        # The grammar leaves arithmetic here as plain text.
        sums = ";".join(re.findall(r"\$\(\(.*\)\)|\$\[.*\]", text.text))
        return Word(start, end, [Effectful(start, end, True, text, sums) if sums else text, *expansions])

    def _assignment(self, node: Node) -> Assignment | Effect:
        name, value = node.children[0], node.child_by_field_name("value")
        is_array, appends = value and value.type == "array", node.children[1].type == "+="
        listed = [item for item in value.named_children if item.type != "comment"] if value and is_array else []
        if name.type == "subscript" or any(re.match(r"\[.*\]\+?=", self._source(item)) for item in listed):
            target = self._source(name.children[0] if name.children else name)
            return self._effect(node, f"{target}=;{self._arithmetic_in(node)}")
        start, end = self.span(node)
        if is_array:
            return Assignment(self._source(name), list(map(self._word, listed)), appends, start=start, end=end)
        word = self._word(value) if value else Word(start, end, [])
        if value and any(re.search(":~", part.text) for part in word.parts if _is_bare(part)):
            word.parts = [Part(start, end, True)]
        return Assignment(self._source(name), word, appends, start=start, end=end)

    def _if(self, clauses: list[Node]) -> Statement:
        if not clauses or clauses[0].type == "else_clause":
            return self.block(clauses[0].children if clauses else [])
        test = _between(clauses[0], clauses[0].children[0].type, "then")
        body = _between(clauses[0], "then", "elif_clause", "else_clause")
        return If(self.block(test), self.block(body), self._if(clauses[1:]))

    def _test(self, node: Node, bracket: str) -> Statement:
        operator = self._source(node.child_by_field_name("operator"))
        if node.type == "parenthesized_expression":
            return self._test(node.children[1], bracket)
        if node.type == "unary_expression" and operator == "!":
            return Not(self._test(node.children[-1], bracket))
        if node.type == "binary_expression" and operator in ("&&", "||"):
            return Chain(self._test(node.children[0], bracket), operator, self._test(node.children[-1], bracket))
        words = map(self._word, node.children if node.type.endswith("_expression") and operator else [node])
        start, end = self.span(node)
        # Within single brackets, words are split as those of any command are.
        name = Text(start, start, True, "[[" if bracket == "[[" else "test")
        return Command([Word(start, end, [name]), *words], start=start, end=end)

    def _word(self, node: Node) -> Word:
        first, *others = list(self._parts(node, False)) or [Part(*self.span(node), False)]
        if _is_bare(first) and _OTHER_TILDE.match(first.text):
            first = Part(first.start, first.end, True)
        if isinstance(first, Text) and not first.is_quoted and (home := _HOME.match(first.text)):
            at = first.start + home.end()
            others[:0] = [Variable(at - 1, at, True, "HOME"), Text(at, first.end, False, first.text[home.end() :])]
            first = Text(first.start, at - 1, False, home[0][:-1])
        return Word(*self.span(node), [first, *others])

    def _parts(self, node: Node, is_quoted: bool) -> Iterator[Part]:
        start, end = node.byte_range
        if node.type == "$" and self._text[end : end + 1] == '"':  # A text for translation.
            yield from self._texts(end, end, True, None)
        elif node.type == "$" and (name := _AFTER_A_DOLLAR.match(self._text, end)):
            self._stray, span = range(end, name.end()), (self._at(start), self._at(name.end()))
            yield Variable(*span, is_quoted, name[0]) if name[0] not in "{([" else Part(*span, is_quoted)
        elif start in self._stray:
            if node.type in ("concatenation", "command_name"):
                yield from (part for child in node.children for part in self._parts(child, is_quoted))
            elif node.type in _LITERALS:
                yield from self._texts(min(self._stray.stop, end), end, is_quoted, _ESCAPE)
        elif node.type == "ansi_c_string" and re.fullmatch(r"\$'([^\\]|\\[nt])*'", source := self._source(node)):
            yield Text(*self.span(node), True, source[2:-1].replace("\\n", "\n").replace("\\t", "\t"))
        elif node.type in _LITERALS or not node.is_named or node.type == "brace_expression":
            yield from self._texts(start, end, is_quoted, _ESCAPE)
        elif node.type == "raw_string" and not is_quoted:
            yield from self._texts(start + 1, end - 1, True, None)
        elif node.type in ("string", "concatenation", "command_name"):
            is_string = node.type == "string"
            start += is_string
            for child in (part for part in node.children if part.type in _EXPANDING or not is_string):
                # The grammar counts the spaces before an expansion in a string as a part of it.
                begins = child.end_byte - len(self._source(child).lstrip()) if is_string else child.start_byte
                yield from self._texts(start, begins, True, _ESCAPE_IN_QUOTES) if is_string else ()
                yield from self._parts(child, is_quoted or is_string)
                start = child.end_byte
            yield from self._texts(start, end - 1, True, _ESCAPE_IN_QUOTES) if is_string else ()
        else:
            yield self._effectful(node, is_quoted)

    def _effectful(self, node: Node, is_quoted: bool) -> Part:
        part = self._expansion(node, is_quoted)
        arithmetic = self._arithmetic_in(node, is_modelled=isinstance(part, Variable) and not part.index)
        return Effectful(part.start, part.end, is_quoted, part, arithmetic) if arithmetic else part

    def _arithmetic_in(self, node: Node, is_modelled: bool = False) -> str:
        """All that is evaluated as arithmetic within a node, and an assignment for each `${NAME:=word}` there."""
        if node.type in ("command_substitution", "process_substitution", "simple_expansion", "raw_string"):
            return ""
        source = self._source(node).lstrip()
        found = [self._arithmetic_in(child) for child in node.named_children]
        is_sliced = node.type == "expansion" and any(child.type == ":" for child in node.children)
        if node.type == "arithmetic_expansion" or node.has_error or is_sliced:
            found.append(source)
        elif node.type == "subscript":
            found.append(source.partition("[")[2].strip("@*]"))
        # The grammar leaves some operands as plain text.
        is_text = node.type in ("regex", "word") and "$" in source
        found += [source] * (is_text and bool(re.search(r"\$(\(\(|\[)", source)))
        defaults = _DEFAULTING.finditer(source) if is_text or node.type == "expansion" else ()
        found += (f"{'$' * len(default[1])}{default[2]}=" for default in defaults if default.start() or not is_modelled)
        return ";".join(filter(None, found))

    def _texts(self, start: int, end: int, is_quoted: bool, escape: re.Pattern[str] | None) -> Iterator[Text]:
        """Yields literal text in pieces. Each escape and line begins a new one, so that offsets stay exact."""
        pattern = re.compile(f"{escape.pattern if escape else '(?!)()'}|\n", re.DOTALL)
        for found in pattern.finditer(self._text, start, end):
            yield Text(self._at(start), self._at(found.start()), is_quoted, self._text[start : found.start()])
            if found[1] != "\n":
                yield Text(self._at(found.end()) - 1, self._at(found.end()), True, found[0][-1])
            start = found.end()
        yield Text(self._at(start), self._at(end), is_quoted, self._text[start:end])

    def _expansion(self, node: Node, is_quoted: bool) -> Part:
        start, end = self._at(node.end_byte - len(self._source(node).lstrip())), self._at(node.end_byte)
        if node.has_error:  # The grammar lacks some forms within `${...}`, which are then merely not known.
            return Part(start, end, is_quoted)
        if node.type == "simple_expansion" and re.fullmatch(r"\$([A-Za-z_]\w*|[\d@*#])", self._source(node).lstrip()):
            return Variable(start, end, is_quoted, self._source(node.children[1]))
        if node.type == "command_substitution":
            return Substitution(start, end, is_quoted, self.block(node.children).body)
        if node.type == "process_substitution":  # Its value is the name of a pipe, and not the output.
            return Substitution(start, end, True, [*self.block(node.children).body, Statement()])
        if node.type == "arithmetic_expansion" and node.named_child_count == 1:
            return Arithmetic(start, end, is_quoted, "+", [self._number(node.named_children[0])])
        inner = node.children[1:-1] if node.type == "expansion" else []
        is_length = len(inner) == 2 and inner[0].type == "#"
        name, *rest = inner[is_length:] or [node]
        if name.type not in ("variable_name", "special_variable_name", "subscript"):
            return Part(start, end, is_quoted)
        index = name.child_by_field_name("index")
        variable = Variable(start, end, is_quoted, self._source(name.children[0] if index else name))
        variable.index = index and self._word(index)
        variable.operator = "length" if is_length else self._source(rest[0]) if rest else ""
        variable.operand = Word(start, end, list(self._operand(rest, is_quoted)))
        return variable

    def _operand(self, nodes: list[Node], is_quoted: bool) -> Iterator[Part]:
        """Yields the parts that follow the operator, which is the first of the nodes."""
        for before, node in pairwise(nodes):
            yield from self._texts(before.end_byte, node.start_byte, is_quoted, None)
            yield from self._parts(node, is_quoted)

    def _number(self, node: Node) -> Word:
        start, end = self.span(node)
        if node.type == "parenthesized_expression":
            return self._number(node.children[1])
        if node.type in ("binary_expression", "unary_expression"):
            operator = self._source(node.child_by_field_name("operator"))
            operands = [self._number(child) for child in node.named_children]
            return Word(start, end, [Arithmetic(start, end, True, operator, operands)])
        is_a_name = node.type in ("variable_name", "word") and self._source(node).isidentifier()
        return Word(start, end, [Variable(start, end, True, self._source(node))]) if is_a_name else self._word(node)
