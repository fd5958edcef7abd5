"""The names in a stretch of code, found without parsing it. Each set may hold a few that a parser would leave out."""

import re
import sys
from collections.abc import Iterable
from functools import cached_property
from typing import Literal

from proflint.source.memory import remembered
from proflint.syntax.bare_code import places_of

Chain = tuple[str, ...]
"""`a.b.c` as its three names. The first is empty if the chain hangs on a call or the like."""

_NAME = r"[^\W\d]\w*"
_CHAIN = re.compile(rf"(\.?(?<!\w){_NAME}(?:\.{_NAME})*)([(=]?)")
_ENDING_A_CHAIN = str.maketrans(dict.fromkeys("\n!\"#$%&')*+,-/:;<>?@[\\]^`{|}~", ";"))
_IMPORT = re.compile(r"\b(?:from +[\w.]+ *)?\bimport\b[^\n;]*")
_SUPER = re.compile(r"\bsuper *\([^()]*\)")
_ASSIGNED = re.compile(rf"\. *({_NAME}) *(?:[-+*/%&|^@]|//|\*\*|>>|<<)?=(?!=)")
_BY_KEYWORD = re.compile(r"\b(?:for +(.*?) in\b|as +([^:\n]*)|del +(.*))")
_CHAINED = re.compile(rf"(?<![\w.])({_NAME}) *=(?!=)")
_ENDS_A_TARGET = re.compile(rf"(\. *)?({_NAME}) *(?=[,:)\]]|$)")


class Mentions:
    def __init__(self, code: str) -> None:
        """`code` has one statement to a line, and no comments or text in strings."""
        self.code = code

    @property
    def has_imports(self) -> bool:
        return "import" in self.code

    @cached_property
    def _without_imports(self) -> str:
        if not self.has_imports:
            return self.code
        return "\n".join([_IMPORT.sub("", each) if "import" in each else each for each in self.code.split("\n")])

    @cached_property
    def _read_and_called(self) -> tuple[list[Chain], list[Chain]]:
        """`split` is far faster than `re`, which therefore sees each word only once."""
        code = self._without_imports
        code = _SUPER.sub("self", code) if "super" in code else code
        code = " ".join(code.replace("==", ";").translate(_ENDING_A_CHAIN).split())
        for spaced, plain in ((" .", "."), (". ", "."), (" (", "("), (" =", "="), ("(", "( "), ("=", "= "), (";", " ")):
            code = code.replace(spaced, plain)
        found = _CHAIN.findall(" ".join(set(code.split())))
        read = {chain for chain, after in found if after != "=" or "." in chain}
        return sorted(map(_names_in, read)), sorted(map(_names_in, {chain for chain, after in found if after == "("}))

    @property
    def chains(self) -> list[Chain]:
        return self._read_and_called[0]

    @property
    def calls(self) -> list[Chain]:
        return self._read_and_called[1]

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset([chain[0] for chain in self.chains])

    @cached_property
    def attributes(self) -> frozenset[str]:
        return frozenset([name for chain in self.chains for name in chain[1:]])

    def has_attribute(self, name: str) -> bool:
        """For a name or two, this costs less than `attributes`."""
        code = self.code
        return any(code[code.rfind("\n", 0, at) + 1 : at].rstrip().endswith(".") for at in places_of(name, code))

    @cached_property
    def assigned_attributes(self) -> frozenset[str]:
        lists = ",".join(part for part in _target_lists(self.code) if "." in part)
        return frozenset(name for dot, name in _ENDS_A_TARGET.findall(lists) if dot).union(_ASSIGNED.findall(self.code))

    @cached_property
    def assigned_outside(self) -> frozenset[str]:
        """The names that are declared `global` or `nonlocal`."""
        return self.declared("global") | self.declared("nonlocal")

    def declared(self, keyword: Literal["global", "nonlocal"]) -> frozenset[str]:
        lists = re.findall(rf"{keyword}(?<!\w{keyword}) +([^\n;]+)", self.code) if f"{keyword} " in self.code else ()
        return frozenset(re.findall(_NAME, " ".join(lists)))

    def bound_beside(self, names: set[str] | None = None) -> set[str]:
        """The variables that are assigned: all of them, or those of the statements that mention one of `names`."""
        lines = self._without_imports.split("\n")
        if names is not None:
            near = (each for each in lines if "=" in each or _has_a_binding_keyword(each))
            lines = [each for each in near if not names.isdisjoint(re.findall(_NAME, each))]
        lists = _target_lists("\n".join(lines))
        heads = (each.partition("(")[0] for each in lines)
        chained = _CHAINED.findall("\n".join([each for each in heads if "=" in each]))
        return {name for dot, name in _ENDS_A_TARGET.findall(",".join(lists)) if not dot}.union(chained)


mentions_in = remembered(16384)(Mentions)
"""Kept by the code, since an edit leaves most definitions as they were."""


def owners_of(attribute: str, chains: Iterable[Chain]) -> list[Chain]:
    """What stands before each use of it."""
    return [each[:at] for each in chains if attribute in each for at in range(1, len(each)) if each[at] == attribute]


@remembered(16384)
def _names_in(chain: str) -> Chain:
    """Shared, since most chains stand in many functions."""
    return tuple(map(sys.intern, chain.split(".")))


def _has_a_binding_keyword(line: str) -> bool:
    return "for " in line or "as " in line or "del " in line


def _target_lists(code: str) -> list[str]:
    lines = [each.strip() for each in code.split("\n")]
    parts = (each.partition("=") for each in lines if "=" in each)
    heads = [head for head, _, rest in parts if rest[:1] != "=" and head.count("(") == head.count(")")]
    binding = "\n".join(filter(_has_a_binding_keyword, lines))
    return [*heads, *(part for parts in _BY_KEYWORD.findall(binding) for part in parts)]
