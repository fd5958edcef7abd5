import os
import subprocess
import sys
from pathlib import Path

import pytest

from scripts.is_installed import CHECKOUT, is_installed


@pytest.mark.parametrize(
    ("requirement", "expected"),
    [("pytest>=1", True), ("pytest<1", False), ("no-such-package", False), ("absent; python_version < '3'", True)],
)
def test_pip_is_needed_only_for_what_is_missing(write, requirement, expected):
    pyproject = write("pyproject.toml", f'[project]\ndependencies = []\noptional-dependencies.test = ["{requirement}"]')
    assert is_installed(pyproject) == expected


@pytest.mark.slow
@pytest.mark.skipif(Path(sys.prefix).resolve() != (CHECKOUT / ".venv").resolve(), reason="the script runs in .venv")
def test_the_quick_tier_needs_no_index_and_imports_no_torch():
    # Without an index pip cannot even build the project, so a needless install would fail.
    environment = {**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": "", "PYTHONPROFILEIMPORTTIME": "1"}
    command = [CHECKOUT / "scripts" / "test", "--quick", "--collect-only", "--quiet", "--capture=no"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    assert "test_fixtures.py" in done.stdout and "test_installation.py" not in done.stdout
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"proflint", "torch", "pip"} == {"proflint"}
