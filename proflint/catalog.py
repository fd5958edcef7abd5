"""The rules, as the folders under `rules/` describe them."""

import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

_PACKAGE = Path(__file__).parent
# A wheel carries the folder inside the package; a checkout has it at the top level.
RULES_FOLDER = _PACKAGE / "rules" if (_PACKAGE / "rules").is_dir() else _PACKAGE.parent / "rules"


@dataclass(frozen=True)
class Rule:
    name: str
    folder: Path
    summary: str
    family: str
    applies_to_runs: bool
    """Whether `proflint run` can report it."""
    declaration: dict[str, Any]
    """All of `rule.toml`, which also declares the symptom of `bad.py`."""

    @property
    def reads_source(self) -> bool:
        """Whether `proflint check` can report it."""
        return bool(self.declaration.get("source", True))

    @property
    def page(self) -> str:
        return (self.folder / "README.md").read_text(encoding="utf-8")


@cache
def rule_names() -> tuple[str, ...]:
    return tuple(sorted(path.parent.name for path in RULES_FOLDER.glob("*/rule.toml")))


def read_toml(file: Path) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    return tomllib.loads(file.read_text(encoding="utf-8"))


def load_rule(name: str, rules_folder: Path = RULES_FOLDER) -> Rule:
    folder = rules_folder / name
    declaration = read_toml(folder / "rule.toml")
    return Rule(name, folder, declaration["summary"], declaration["family"], declaration["runs"], declaration)
