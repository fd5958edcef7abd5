"""Reads the files in tests/fixtures/suites, each of which holds many short programs.

A line `# --- name` begins a program, and what comes before the first one is put in front of each. A program whose name
begins with `ok_` is correct.
"""

import re
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "fixtures" / "suites"


def _read(suite: Path) -> dict[str, str]:
    shared, *parts = re.split(r"^# --- (\w+)\n", suite.read_text(), flags=re.MULTILINE)
    assert len(set(parts[::2])) == len(parts[::2]), f"{suite.name} has a name twice"
    return {f"{suite.stem}/{name}": shared + text for name, text in zip(parts[::2], parts[1::2], strict=True)}


PROGRAMS = {name: text for suite in sorted(FOLDER.glob("*.py")) for name, text in _read(suite).items()}
CORRECT = [name for name in PROGRAMS if "/ok_" in name]


def marks_in(text: str) -> set[tuple[int, str, str]]:
    """The line, severity and rule of each comment such as `# error[missing-step]`."""
    mark = re.compile(r"# (error|warning)\[([a-z-]+)\]")
    return {(number, *each) for number, line in enumerate(text.splitlines(), 1) for each in mark.findall(line)}
