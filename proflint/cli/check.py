"""`proflint check`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from proflint.cli import COMMANDS, Failure, options
from proflint.linting import LintResult, is_failure, lint_files
from proflint.report import render
from proflint.report.profilers import coverage_line, render_profilers
from proflint.report.terminal import echo, plural, printable, wants_colour
from proflint.source.cache import Cache
from proflint.source.config import ConfigError, ConfigFinder
from proflint.source.data_files import is_data_path
from proflint.source.decoding import LARGEST_FILE, SourceError, read_bytes, require_size
from proflint.source.document import Document
from proflint.source.spelling import nearest
from proflint.source.walk import find_files

if TYPE_CHECKING:
    from proflint.finding import Finding, Severity


@click.command("check", short_help="Check files and folders (the default command).")
@click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path(readable=False, allow_dash=True))
@options.format_option
@options.select_option
@options.ignore_option
@options.fail_on_option
@click.option("--fix", is_flag=True, help="Make the safe fixes, and report what is left.")
@click.option("--diff", is_flag=True, help="Print the fixes as a patch, and change nothing.")
@click.option("--unsafe-fixes", is_flag=True, help="With --fix or --diff, include fixes that may change behaviour.")
@click.option("--show-profilers", is_flag=True, help="List each profiler and what could not be checked.")
@click.option("--torch-version", metavar="X.Y", help="The torch release that the code runs on.")
@options.isolated_option
@click.option("--force-exclude", is_flag=True, help="Apply `exclude` to paths named on the command line too.")
@click.option("-n", "--no-cache", is_flag=True, help="Do not read or write the cache.  [env: PROFLINT_NO_CACHE]")
@click.option("--cache-dir", metavar="FOLDER", help="Where to keep the cache.  [env: PROFLINT_CACHE_DIR]")
@click.option("--stdin-filename", metavar="PATH", help="Treat standard input as this file.")
def command(
    paths: tuple[str, ...],
    format: str,
    select: tuple[str, ...],
    ignore: tuple[str, ...],
    fail_on: Severity | None,
    fix: bool,
    diff: bool,
    unsafe_fixes: bool,
    show_profilers: bool,
    torch_version: str | None,
    isolated: bool,
    force_exclude: bool,
    no_cache: bool,
    cache_dir: str | None,
    stdin_filename: str | None,
) -> None:
    """Check Python files, notebooks, config files and launch scripts for misuse of the PyTorch profiler.

    PATH is a file, a folder, or - for standard input. The default is the working folder.

    Exits 0 when clean, 1 with findings, and 2 for a usage or internal error.
    """
    if diff and format not in ("text", "concise"):
        raise Failure(f"--diff prints a patch, so it cannot be combined with --format {format}")
    if show_profilers and (fix or diff or format in ("github", "sarif")):
        raise Failure("--show-profilers prints text, concise or json, and cannot be combined with --fix or --diff")
    try:
        configs = options.config_finder(select, ignore, fail_on, isolated, torch_version)
        job = _Job(paths, stdin_filename, configs, force_exclude, Cache.from_settings(no_cache, cache_dir))
        result = job.lint({})
    except ConfigError as error:
        raise Failure(str(error)) from error
    except FileNotFoundError as error:
        raise Failure(_with_command_hint(str(error), paths)) from error

    fixes, written = 0, True
    if show_profilers:
        echo(render_profilers(result.profilers, format, wants_colour()))
        result.findings = []
    elif diff:
        from proflint.cli.fix_modes import print_diff

        print_diff(result, job.lint, job.read, unsafe_fixes)
    else:
        if fix:
            from proflint.cli.fix_modes import write_fixes

            result, fixes, written = write_fixes(result, job.lint, job.read, unsafe_fixes, job.piped)
        # When standard output carries the fixed code, the report moves aside.
        _report(result, format, job.count(result), fixes, err=fix and job.piped is not None)
    for path, crash in sorted(result.crashes.items()):
        echo(printable(f"Error: {path}: {crash}"), err=True)
    sys.exit(2 if result.crashes or not written else int(is_failure(result.findings, configs.for_file)))


def _with_command_hint(message: str, paths: Sequence[str]) -> str:
    """A misspelt subcommand arrives here as a path."""
    missing = paths and not os.path.lexists(paths[0]) and "did you mean" not in message
    meant = nearest(paths[0], COMMANDS, cutoff=0.7) if missing else None
    return f"{message}; did you mean the command '{meant}'?" if meant else message


class _Job:
    """The files of one run, which may be linted several times as fixes are made."""

    def __init__(
        self, paths: Sequence[str], stdin_name: str | None, configs: ConfigFinder, force_exclude: bool, cache: Cache
    ):
        self._configs, self._cache = configs, cache
        self._overlays: dict[Path, Document | SourceError] = {}
        self._piped_bytes = b""
        self.piped: Path | None = None
        """The file that standard input stands for."""
        self._paths: Sequence[str] = ()
        if "-" not in paths and stdin_name is None:
            self._paths = paths or ["."]
            self.files = find_files(self._paths, configs, force_exclude)
            if force_exclude:  # A hook names every changed file, templates included, so these count as only found.
                self._paths = [each for each in self._paths if not is_data_path(each) or os.path.isdir(each)]
            return
        if set(paths) - {"-"}:
            raise Failure("standard input cannot be checked together with other paths")
        self.piped = Path(os.path.abspath(stdin_name or "<stdin>"))
        self._read_stdin(self.piped)
        self.files = [] if force_exclude and configs.excludes(str(self.piped)) else [str(self.piped)]

    def _read_stdin(self, file: Path) -> None:
        if sys.stdin is None:
            raise Failure("standard input is closed")
        self._piped_bytes = sys.stdin.buffer.read(LARGEST_FILE + 1)
        try:
            require_size(len(self._piped_bytes), LARGEST_FILE, "standard input")
        except SourceError as error:
            raise Failure(error.message) from error
        try:
            self._overlays[file] = Document.from_bytes(self._piped_bytes, file)
        except SourceError as error:
            self._overlays[file] = error

    def lint(self, replaced: Mapping[Path, Document]) -> LintResult:
        return lint_files(self.files, self._configs.for_file, {**self._overlays, **replaced}, self._paths, self._cache)

    def count(self, result: LintResult) -> int:
        """A configuration file counts only if it was read."""
        read = sum(map(is_data_path, result.documents.keys() | {finding.path for finding in result.findings}))
        return read + sum(not is_data_path(file) for file in self.files)

    def read(self, file: Path) -> bytes:
        return self._piped_bytes if file == self.piped else read_bytes(file)


def _report(result: LintResult, format: str, files: int, fixes: int, err: bool) -> None:
    if report := render(result.findings, format, colour=wants_colour() and not err, documents=result.documents):
        echo(report + "\n" if format == "text" else report, err=err)
    if format in ("text", "concise"):
        echo(_summary(result, files, fixes), err=err or format == "concise")
    if format == "text" and files:
        echo(coverage_line(result.profilers), err=err)


def _summary(result: LintResult, files: int, fixes: int) -> str:
    findings = result.findings
    counts = "no findings"
    if findings:
        errors = sum(finding.severity == "error" for finding in findings)
        kinds = {"error": errors, "warning": len(findings) - errors}
        by_kind = ", ".join(plural(count, kind) for kind, count in kinds.items() if count)
        counts = f"{plural(len(findings), 'finding')} ({by_kind})"
    if fixes:
        counts = f"{fixes} fixed, {counts} left"
    if result.crashes:
        counts += f", but the analysis of {plural(len(result.crashes), 'file')} failed"
    return f"Checked {plural(files, 'file')}: {counts}.{_fix_hint(findings)}"


def _fix_hint(findings: Sequence[Finding]) -> str:
    offered = [finding.fix.safe for finding in findings if finding.fix]
    safe, risky = offered.count(True), offered.count(False)
    if safe and risky:
        return f" {safe} can be fixed with --fix, and {risky} more with --fix --unsafe-fixes."
    if offered:
        return f" {len(offered)} can be fixed with {'--fix' if safe else '--fix --unsafe-fixes'}."
    return ""
