"""What `proflint check` does with `--fix` and `--diff`."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import click

from proflint.fixing import Fixed, fix_all
from proflint.linting import LintResult
from proflint.report.edits import FixError
from proflint.report.files import replace_file, unified_diff
from proflint.report.terminal import echo, plural, printable, wants_colour
from proflint.source.document import Document

_Lint = Callable[[Mapping[Path, Document]], LintResult]
_Read = Callable[[Path], bytes]
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def write_fixes(
    result: LintResult, lint: _Lint, read: _Read, unsafe: bool, piped: Path | None
) -> tuple[LintResult, int, bool]:
    """Gives what is left to report, how many fixes were made, and whether every file could be written."""
    fixed = fix_all(result, lint, read, unsafe)
    unwritten = []
    if piped:
        _write_exactly(fixed.changes[piped].new if piped in fixed.changes else read(piped))
    else:
        for file, change in fixed.changes.items():
            try:
                with _uninterrupted():
                    replace_file(file, change.old, change.new)
            except FixError as error:
                fixed.refusals[change.document.path] = str(error)
                unwritten.append(file)
    _print_refusals(fixed)
    fixes = sum(change.fixes for file, change in fixed.changes.items() if file not in unwritten)
    return lint({}) if unwritten else fixed.result, fixes, not unwritten


def print_diff(result: LintResult, lint: _Lint, read: _Read, unsafe: bool) -> None:
    fixed = fix_all(result, lint, read, unsafe)
    changes = [fixed.changes[file] for file in sorted(fixed.changes)]
    patch = b"".join(unified_diff(change.document.path, change.old, change.new) for change in changes)
    if sys.stdout.isatty():
        for line in patch.decode("utf-8", "surrogateescape").split("\n")[:-1]:
            shown = printable(line.removesuffix("\r").expandtabs(4))
            echo(click.style(shown, fg=_DIFF_COLOURS.get(line[:1])) if wants_colour() else shown)
    else:
        _write_exactly(patch)
    _print_refusals(fixed)
    fixes = plural(sum(change.fixes for change in changes), "finding")
    echo(f"Would fix {fixes} in {plural(len(changes), 'file')}, and leave {len(fixed.result.findings)}.", err=True)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds back the signals that end a process, which would leave a temporary file behind."""
    received: list[int] = []
    endings = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP", "SIGINT")]
    handlers = {ending: signal.signal(ending, lambda number, _: received.append(number)) for ending in endings}
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
        for number in received:
            signal.raise_signal(number)


def _write_exactly(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()


def _print_refusals(fixed: Fixed) -> None:
    for path, reason in sorted(fixed.refusals.items()):
        echo(printable(f"{path}: a fix was not made: {reason}"), err=True)
