"""What all parsers of flags share: a parser lists its `Option`s and its `Dialect`, and `read` does the rest.

Without a launch there are no words. A number is then known only as a default, and any other value is the user's choice.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

from msgspec import Struct, field

from proflint.flow.domain.conditions import NO_TAINT, Origin, Taint
from proflint.flow.domain.hints import is_rank_name
from proflint.flow.domain.launch import Word
from proflint.flow.domain.settings import Given, Setting, settings_among
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Const,
    External,
    Unknown,
    Value,
    defaults_of,
    gaps,
    is_none,
    taint,
    with_gaps,
)
from proflint.flow.interpreter import calls, containers, objects
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.arguments import launched
from proflint.flow.library.arguments.command_line import CommandLine, Words, refused

Parse = Callable[[str], object]
"""Raises `ValueError` for a text that the real parser refuses."""

_NEGATIVE_NUMBER = re.compile(r"-\d*\.?\d+")
_PARSES: dict[str, Parse] = {f"builtins.{kind.__name__}": kind for kind in (int, float, str, bool)}


class Option(Value):
    name: str
    """The variable that it sets."""
    site: Site
    flags: tuple[str, ...] = ()
    """Those that take a value. An option with neither flags nor switches is positional."""
    switches: dict[str, Value] = field(default_factory=dict)
    """The flags that take none, each with what it stores."""
    default: Value | None = field(default_factory=lambda: NONE)
    """None if the option is required."""
    type: Parse | Value = str
    """A function of the program is called with the text."""
    count: int | Literal["optional", "many", "rest"] = 1
    constant: Value = field(default_factory=lambda: NONE)
    """What a flag stores if its optional value is left out."""
    variable: str = ""
    """The environment variable that outranks its default."""
    is_modelled: bool = True
    """If not, its words are still told apart from the others, but its value is unknown."""
    runs_code: bool = False
    """Whether giving it runs code of the program that may set other options, as one that loads a file does."""
    taint: Taint = NO_TAINT
    """What sets it apart from a free choice of the user's."""
    is_scalar = True

    @property
    def spellings(self) -> tuple[str, ...]:
        return (*self.flags, *self.switches)

    @property
    def parse(self) -> Parse | Value:
        return _PARSES.get(self.type.name, self.type) if isinstance(self.type, External) else self.type

    @property
    def label(self) -> str:
        return next((flag for flag in self.spellings if flag.startswith("--")), (*self.spellings, self.name)[0])


class Dialect(Struct, frozen=True):
    abbreviates: bool = False
    """Whether the beginning of a long flag will do."""
    mixes_separators: bool = False
    """Whether `--max_steps` and `--max-steps` are one flag."""
    takes_any_value: bool = False
    """Whether a word that begins with a dash can be the value of the flag before it."""
    keeps_the_rest: bool = False
    """Whether words that no option takes are left over, and not refused."""


class Reading(Struct):
    values: dict[str, Value] = field(default_factory=dict)
    given: set[str] = field(default_factory=set)
    """The names that the words set, or may set."""
    rest: list[Word] = field(default_factory=list)


def read(m: Machine, dialect: Dialect, options: Sequence[Option], words: Words) -> Reading:
    reader = _Reader(m, dialect, options, deque(words or ()))
    reader.run()
    for option in options:  # Of two options for one variable, the first gives the default.
        if option.name not in reader.result.values:
            reader.result.values[option.name] = default_of(m, option)
    return reader.result


def default_of(m: Machine, option: Option) -> Value:
    default, unknown = option.default, objects.unknown_setting(option.name)
    unknown.taint |= option.taint | gaps(default or NONE) | taint(default or NONE) & {Origin.RANK, Origin.UNSEEN}
    unknown.is_a_path = isinstance(option.type, External) and option.type.name == "pathlib.Path"
    if default is None or not option.is_modelled or is_rank_name(option.name):
        return unknown  # A launcher gives each process its own rank.
    if m.launch:
        return _launched_default(m, option, default)
    if option.variable or option.count not in (1, "optional") or not (option.flags or not option.switches):
        return unknown
    if settings_among(defaults_of(default)) and option.parse in (str, int, float):
        return default  # It comes from a file, and is a default already.
    if isinstance(default, Const) and type(default.value) is int:
        return objects.as_default(m, default, option.label, option.site)
    unknown.recipe = "default", (default,)
    return unknown


def _launched_default(m: Machine, option: Option, default: Value) -> Value:
    assert m.launch is not None
    if option.variable and not is_none(found := launched.variable(m, option.variable, NONE, option.site)):
        return _typed(m, option, found) if isinstance(found, Const) and not option.switches else Unknown(gaps(found))
    if not isinstance(default, Const):
        return default
    if any(isinstance(setting, Given) and setting.spellings for setting in default.defaults):
        return (
            _typed(m, option, default) if isinstance(default.value, str) else default
        )  # A file or a variable sets it.
    spelled = f"no {option.label}" if not default.value and type(default.value) is not int else None
    setting = Setting.spelled(spelled or f"{option.label}={default.value}", option.name, option.site)
    is_default = bool(option.variable) and not m.launch.launch.environment.is_whole
    result = m.launch.give(default.value, setting, option.spellings, is_default)
    return _typed(m, option, result) if isinstance(result, Const) and isinstance(result.value, str) else result


def _typed(m: Machine, option: Option, text: Const) -> Value:
    if not isinstance(kind := option.parse, Value):
        return launched.converted(kind, text) or objects.unknown_setting(option.name)
    if m.launch is None:
        return objects.unknown_setting(option.name)
    result = calls.call(m, kind, Arguments(option.site, [text]))
    return Const(result.value, text.defaults) if isinstance(result, Const) else result


class _Reader(Struct):
    m: Machine
    dialect: Dialect
    options: Sequence[Option]
    pending: deque[Word]
    result: Reading = field(default_factory=Reading)
    has_flags: bool = True
    """Whether `--` is yet to come."""

    def run(self) -> None:
        positionals = deque(option for option in self.options if not option.spellings)
        while self.pending:
            word = self.pending[0]
            if word.known == "--" and self.has_flags:
                self.pending.popleft()
                self.has_flags = False
            elif self._is_flag(word):
                self._flag(self.pending.popleft())
            elif word.is_several or (word.doubts and not word.text and not self._is_required(positionals)):
                self._lose_all(self.pending.popleft(), "")
            elif positionals:
                option = positionals.popleft()
                self._store(option, self._take(option), word)
            else:
                self._leave(self.pending.popleft())
        self.result.values |= {
            option.name: CommandLine([]) for option in positionals if option.count == "rest" and self._knows(option)
        }

    def _knows(self, option: Option) -> bool:
        return self.m.launch is not None and option.name not in self.result.values

    def _is_required(self, positionals: deque[Option]) -> bool:
        return bool(positionals) and positionals[0].default is None

    def _is_flag(self, word: Word) -> bool:
        name = word.text.partition("=")[0]
        is_dashed = word.text.startswith("-") and word.known != "-" and " " not in name
        return self.has_flags and is_dashed and not _NEGATIVE_NUMBER.fullmatch(word.known or "")

    def _spelled(self, flag: str) -> str:
        return flag.replace("_", "-") if self.dialect.mixes_separators else flag

    def _matching(self, name: str) -> list[tuple[Option, str]]:
        name = self._spelled(name)
        known = [(option, flag) for option in self.options for flag in option.spellings]
        if exact := [(option, flag) for option, flag in known if self._spelled(flag) == name]:
            return exact[-1:]
        may_be_short = self.dialect.abbreviates and name.startswith("--")
        return [(option, flag) for option, flag in known if may_be_short and self._spelled(flag).startswith(name)]

    def _flag(self, word: Word) -> None:
        name, has_value, _ = word.text.partition("=")
        if word.doubts and not has_value:
            return self._lose_all(word, "")
        found, attached = self._matching(name), word.after(len(name) + 1) if has_value else None
        if not found and not name.startswith("--") and (found := self._matching(name[:2])):
            attached = word.after(2)
            if name[:2] in found[0][0].switches:  # Several switches in one word, as in `-vq`.
                self.pending.appendleft(Word(f"-{attached.text}", word.site, word.doubts))
                attached = None
        if len(found) != 1:
            return self._lose_all(word, f"`{name}` may be one of several options") if found else self._leave(word)
        option, flag = found[0]
        if option.runs_code:
            self._lose_all(word, f"the code behind `{flag}` may set any option")
            self.result.rest.pop()
        if flag not in option.switches:
            return self._store(option, [attached] if attached else self._take(option), word)
        if attached:
            return self._lose_all(word, f"`{flag}` takes no value")
        return self._set(option, option.switches[flag], flag, word)

    def _take(self, option: Option) -> list[Word]:
        most = {"optional": 1, "many": len(self.pending), "rest": len(self.pending)}.get(str(option.count))
        taken: list[Word] = []
        while self.pending and len(taken) < (int(option.count) if most is None else most):
            word, is_needed = self.pending[0], most is None or option.count == "rest"
            if option.count != "rest" and (word.is_several or word.known == "--"):
                break
            takes_dashes = option.count == "rest" or (is_needed and self.dialect.takes_any_value)
            if self._is_flag(word) and not takes_dashes:
                break
            if word.doubts and not word.text and not is_needed and taken:
                break  # It may as well be the next flag.
            taken.append(self.pending.popleft())
        return taken

    def _store(self, option: Option, words: list[Word], flag: Word) -> None:
        self.result.given.add(option.name)
        if option.count == "optional" and not words:
            self._set(option, option.constant, flag.text, flag)
        elif isinstance(option.count, int) and len(words) < option.count:
            self._lose_all(self.pending[0] if self.pending else flag, f"`{option.label}` lacks its value")
        elif option.count in (1, "optional"):
            self.result.values[option.name] = self._value(option, words[0])
        elif option.parse is str and option.is_modelled:
            self.result.values[option.name] = CommandLine(words)
        else:
            items = [self._value(option, word) for word in words if not word.is_several]
            is_known = option.is_modelled and len(items) == len(words)
            self.result.values[option.name] = containers.new_list(self.m, items if is_known else None)

    def _value(self, option: Option, word: Word) -> Value:
        if word.doubts:
            return refused(self.m, word, "").as_unknown()
        text = self._marked(option, word.text, f"{option.label}={word.text}", word)
        if not option.is_modelled or not isinstance(text, Const):
            return objects.unknown_setting(option.name)
        if not isinstance(option.parse, Value) and launched.converted(option.parse, text) is None:
            return refused(self.m, word, f"`{word.text}` is no value for `{option.label}`").as_unknown()
        return _typed(self.m, option, text)

    def _set(self, option: Option, value: Value, flag: str, word: Word) -> None:
        self.result.given.add(option.name)
        if not option.is_modelled:
            value = objects.unknown_setting(option.name)
        self.result.values[option.name] = (
            self._marked(option, value.value, flag, word) if isinstance(value, Const) else value
        )

    def _marked(self, option: Option, value: object, spelled: str, word: Word) -> Value:
        """Without a launch, the word is in the source."""
        setting = Setting.spelled(spelled, option.name, word.site)
        if self.m.launch:
            return self.m.launch.give(value, setting, option.spellings, word.is_default)
        return Const(value, frozenset({setting}))

    def _leave(self, word: Word) -> None:
        if self.dialect.keeps_the_rest:
            self.result.rest.append(word)
        else:
            self._lose_all(
                word,
                f"`{word.text.partition('=')[0]}` is not among the program's arguments, as far as proflint can see",
            )

    def _lose_all(self, word: Word, reason: str) -> None:
        """A word that cannot be read may set any option. A later word may still set one again."""
        unread = refused(self.m, word, reason)
        self.result.values = {option.name: with_gaps(unread.as_unknown(), option.taint) for option in self.options}
        self.result.given.update(self.result.values)
        self.result.rest.append(Word("", word.site, unread.doubts, is_several=True))


def only_knows(arguments: Arguments, keywords: Iterable[str]) -> bool:
    """Whether a call has no keyword beyond those that its model lists."""
    return not arguments.more_keywords and not arguments.more_positional and arguments.keywords.keys() <= set(keywords)
