"""The Python API. Import it from `proflint`."""

import os
from collections.abc import Iterable
from pathlib import Path

from proflint.coverage import ProfilerCoverage
from proflint.finding import Finding
from proflint.linting import LintResult, lint_files
from proflint.source.config import ConfigFinder
from proflint.source.document import Document, SourceError
from proflint.source.walk import find_files


class InternalError(RuntimeError):
    """A bug in proflint cut the analysis of some files short. `findings` has what was found all the same."""

    def __init__(self, message: str, findings: Iterable[Finding] = ()) -> None:
        super().__init__(message)
        self.findings = list(findings)


def lint_paths(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    torch_version: str | None = None,
    isolated: bool = False,
) -> list[Finding]:
    """Checks files and folders as `proflint check` does; the keywords are its flags.

    Raises `FileNotFoundError` for a missing path, `ConfigError` for a wrong setting, and `InternalError`.
    """
    return _lint(paths, _configs(select, ignore, torch_version, isolated)).findings


def find_profilers(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], *, isolated: bool = False
) -> list[ProfilerCoverage]:
    """Each profiler and how far it was checked, as `proflint check --show-profilers` lists them.

    Raises what `lint_paths` raises.
    """
    return _lint(paths, _configs(None, (), None, isolated)).profilers


def _lint(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]], configs: ConfigFinder) -> LintResult:
    named = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    return _complete(lint_files(find_files(named, configs), configs.for_file, folders=named))


def lint_source(
    source: str | bytes,
    path: str | os.PathLike[str] = "<source>",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    torch_version: str | None = None,
    isolated: bool = False,
) -> list[Finding]:
    """Checks `source` as if it were saved at `path`, which decides its imports, its configuration and its kind.

    Raises `ConfigError` for a wrong setting, and `InternalError`.
    """
    configs = _configs(select, ignore, torch_version, isolated)
    file = Path(os.path.abspath(path))
    overlay: Document | SourceError
    try:
        overlay = Document.from_text(source, file) if isinstance(source, str) else Document.from_bytes(source, file)
    except SourceError as error:
        overlay = error
    return _complete(lint_files([file], configs.for_file, {file: overlay})).findings


def _configs(
    select: Iterable[str] | None, ignore: Iterable[str], torch_version: str | None, isolated: bool
) -> ConfigFinder:
    return ConfigFinder(
        isolated=isolated,
        select=[select] if isinstance(select, str) else select,
        ignore=[ignore] if isinstance(ignore, str) else ignore,
        torch_version=torch_version,
    )


def _complete(result: LintResult) -> LintResult:
    if result.crashes:
        raise InternalError("; ".join(f"{path}: {crash}" for path, crash in result.crashes.items()), result.findings)
    return result
