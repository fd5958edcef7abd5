"""`proflint verify`: runs each rule's examples under real torch."""

from __future__ import annotations

import json
import platform
import re
import sys
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proflint import __version__
from proflint.catalog import Rule, load_rule, rule_names
from proflint.cli import Failure
from proflint.report.terminal import echo, paint, printable, terminal_width, wants_colour
from proflint.source.spelling import require_rule

if TYPE_CHECKING:
    from proflint.runtime.interpreter import Interpreter
    from proflint.runtime.verify import Verdict

_STYLES = {"confirmed": "strong", "failed": "error", "skipped": "warning"}
_NARROWEST_COLUMN = 20


@click.command("verify")
@click.argument("names", metavar="[RULE]...", nargs=-1)
@click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), default="auto", show_default=True)
@click.option("--python", metavar="PATH", help="The interpreter that has torch.  [default: the one running proflint]")
@click.option(
    "--format", "output_format", type=click.Choice(["text", "json", "markdown"]), default="text", show_default=True
)
@click.option(
    "--keep",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Keep each run's traces and output in DIR/RULE/bad and DIR/RULE/good.",
)
def command(names: tuple[str, ...], device: str, python: str | None, output_format: str, keep: Path | None) -> None:
    """Confirm the rules against real traces.

    Runs each rule's bad.py and good.py and reads what they leave behind. Exits 1 if a rule fails.
    """
    from proflint.runtime.interpreter import InterpreterError, find_interpreter
    from proflint.runtime.proof import required_modules

    rules = _chosen(names)
    for rule in rules:
        # An earlier run's traces would pass for this one's, and are not ours to delete.
        if keep and (keep / rule.name).exists():
            raise Failure(f"{keep / rule.name} already exists; remove it, or give --keep another folder")
    modules = {module for rule in rules for module in required_modules(rule)}
    try:
        interpreter = find_interpreter(python or sys.executable, device, modules)
    except InterpreterError as error:
        raise Failure(str(error)) from None
    why = " (torch finds no GPU)" if device == "auto" and interpreter.gpu is None else ""
    echo(f"Verifying with {_setting(interpreter)}{why}", err=True)

    verdicts = _run(rules, interpreter, keep)
    if output_format == "json":
        setting = {"torch": interpreter.torch, "device": interpreter.device, "gpu": interpreter.gpu}
        echo(json.dumps([asdict(verdict) | setting for verdict in verdicts], indent=2))
    elif output_format == "markdown":
        echo("\n".join(_markdown(verdicts, interpreter)))
    else:
        echo("\n".join(_report(verdicts, interpreter)))
    sys.exit(1 if any(verdict.status == "failed" for verdict in verdicts) else 0)


def _chosen(names: Sequence[str]) -> list[Rule]:
    from proflint.runtime.proof import needs_proof

    if not names:
        return list(filter(needs_proof, map(load_rule, rule_names())))
    try:
        wanted = dict.fromkeys(map(require_rule, names))
    except ValueError as error:
        raise Failure(str(error)) from error
    return list(map(load_rule, wanted))


def _run(rules: Sequence[Rule], interpreter: Interpreter, keep: Path | None) -> list[Verdict]:
    from proflint.runtime.verify import verify_rules

    verdicts = []
    with ExitStack() as stack:
        folder = keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="proflint-")))
        for verdict in stack.enter_context(closing(verify_rules(rules, interpreter, folder))):
            verdicts.append(verdict)
            echo(f"[{len(verdicts)}/{len(rules)}] {verdict.rule}: {verdict.status}", err=True)
            # A cluster's time limit may end the job before the report.
            for reason in verdict.reasons:
                echo(f"    {printable(reason)}", err=True)
    names = [rule.name for rule in rules]
    return sorted(verdicts, key=lambda verdict: names.index(verdict.rule))


def _report(verdicts: Sequence[Verdict], interpreter: Interpreter) -> Iterator[str]:
    yield from _table(verdicts)
    yield ""
    for verdict in verdicts:
        yield from (f"{verdict.rule} {verdict.status}: {printable(reason)}" for reason in verdict.reasons)
    yield _summary(verdicts, interpreter)


def _markdown(verdicts: Sequence[Verdict], interpreter: Interpreter) -> Iterator[str]:
    versions = [f"{name} {version}" for name, version in interpreter.versions.items()]
    yield _summary(verdicts, interpreter)
    yield f"proflint {__version__} on {platform.system()} {platform.machine()}; {printable(', '.join(versions))}."
    yield ""
    yield "| Rule | `bad.py` must show | `bad.py` showed | `good.py` showed | Verdict |"
    yield "|---|---|---|---|---|"
    for verdict in verdicts:
        cells = [
            verdict.expected,
            verdict.observed,
            verdict.observed_good,
            "; ".join([verdict.status, *verdict.reasons]),
        ]
        escaped = (re.sub(r"[\\|_*<\[`]", r"\\\g<0>", printable(cell)) for cell in cells)
        yield f"| `{verdict.rule}` | {' | '.join(escaped)} |"


def _summary(verdicts: Sequence[Verdict], interpreter: Interpreter) -> str:
    counts = (f"{sum(verdict.status == status for verdict in verdicts)} {status}" for status in _STYLES)
    return f"{', '.join(counts)}, with {_setting(interpreter)}."


def _table(verdicts: Sequence[Verdict]) -> Iterator[str]:
    rows = [("rule", "expected", "observed", "verdict")]
    rows += [
        (verdict.rule, printable(verdict.expected), printable(verdict.observed), verdict.status) for verdict in verdicts
    ]
    first = max(len(row[0]) for row in rows)
    room = (terminal_width() - first - len("confirmed") - 6) // 2
    width = min(max(room, _NARROWEST_COLUMN), max(len(cell) for row in rows for cell in row[1:3]))
    for rule, expected, observed, status in rows:
        styled = paint(status, _STYLES.get(status, "strong"), wants_colour())
        lines = zip_longest(
            [rule], textwrap.wrap(expected, width), textwrap.wrap(observed, width), [styled], fillvalue=""
        )
        yield from (f"{a:{first}}  {b:{width}}  {c:{width}}  {d}".rstrip() for a, b, c, d in lines)


def _setting(interpreter: Interpreter) -> str:
    return printable(
        f"torch {interpreter.torch} on {interpreter.device}{f' ({interpreter.gpu})' if interpreter.gpu else ''}"
    )
