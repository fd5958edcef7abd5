import json
import os
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.differential import fork_server
from tests.differential.runner import ENVIRONMENT

PRELUDE = """\
import os, sys, torch
from torch.profiler import profile, record_function, schedule, tensorboard_trace_handler
model = torch.nn.Linear(4, 4)
def work(): model(torch.ones(4)).sum().backward()
"""


@dataclass
class Watched:
    code: int
    stdout: str
    stderr: str
    findings: list[dict]
    lines: list[str]

    @property
    def found(self):
        """Each finding's severity and rule, and the code on its line."""
        return [(f"{each['severity']}[{each['rule']}]", self.lines[each["line"] - 1].strip()) for each in self.findings]


class Workplace:
    """A folder with a `train.py`, and ways to run commands there."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, program, prelude=PRELUDE):
        (self.folder / "train.py").write_text(prelude + textwrap.dedent(program), encoding="utf-8")

    def start(self, *words, options=("--format", "json", "--output", "findings.out"), env=(), **popen):
        return subprocess.Popen(
            [sys.executable, "-m", "proflint", "run", *options, "--", *(words or (sys.executable, "train.py"))],
            cwd=self.folder,
            env={**os.environ, "OMP_NUM_THREADS": "1", **dict(env)},
            encoding="utf-8",
            **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **popen},
        )

    def finish(self, process, stdin=None):
        try:
            stdout, stderr = process.communicate(stdin, timeout=300)
        finally:
            process.kill()
        output, program = self.folder / "findings.out", self.folder / "train.py"
        findings = json.loads(output.read_text(encoding="utf-8") or "[]") if output.exists() else []
        lines = program.read_text(encoding="utf-8").splitlines() if program.exists() else []
        assert "a bug in proflint" not in stderr
        return Watched(process.returncode, stdout, stderr, findings, lines)

    def run(self, *words, stdin=None, **options):
        return self.finish(self.start(*words, **options), stdin)

    def watch(self, program, **options):
        self.write(program)
        return self.run(**options)


@pytest.fixture
def here(tmp_path):
    return Workplace(tmp_path)


@pytest.fixture(scope="session")
def watch_many(tmp_path_factory):
    """By program, its findings. Forking them all from one process imports torch once."""

    def watch(programs, *modules, with_prelude=False):
        root = tmp_path_factory.mktemp("programs")
        for name, text in programs.items():
            (root / name).mkdir()
            (root / name / "main.py").write_text(PRELUDE * with_prelude + textwrap.dedent(text))
        server = [sys.executable, fork_server.__file__, "120", *modules]
        finished = subprocess.run(
            [sys.executable, "-m", "proflint", "run", "--format", "json", "--", *server],
            input="".join(f"{root / name}\n" for name in programs),
            cwd=root,
            env=ENVIRONMENT,
            capture_output=True,
            text=True,
        )
        assert finished.returncode == 1, finished.stderr
        statuses = dict(zip(programs, finished.stdout.split(), strict=True))
        findings = {name: [] for name in programs}
        for each in json.loads(finished.stderr[finished.stderr.index("[\n") :]):
            findings[Path(each["path"]).parts[0]].append(each)
        # Silence on a program that died at its first line would prove nothing.
        assert {name for name in programs if statuses[name] != "0" and not findings[name]} == set()
        shutil.rmtree(root)
        return findings

    return watch
