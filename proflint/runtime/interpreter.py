"""The Python that runs the example programs, which may belong to another environment than proflint."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

Device = Literal["cpu", "cuda"]

# Generous, because importing torch from a cold network file system can take minutes.
TIME_LIMIT_S = 300.0

_MARK = "proflint-probe "
_PROBE = f"""
import importlib.metadata, importlib.util, json, platform, sys
import torch
modules = [name for name in sys.argv[1:] if importlib.util.find_spec(name)]
versions = {{"Python": platform.python_version(), "CUDA": torch.version.cuda, "ROCm": torch.version.hip}}
versions.update((each.name, each.version) for name in modules for each in importlib.metadata.distributions(name=name))
print("\\n{_MARK}" + json.dumps({{
    "torch": str(torch.__version__),
    "gpu": torch.cuda.get_device_name(0) if torch.cuda.is_available() else None,
    "modules": modules,
    "versions": {{name: version for name, version in versions.items() if version}},
}}))
"""
# These would change how a program fails, or make a framework wait for the other ranks of a cluster job.
_DROPPED = re.compile(
    r"PYTHON(WARNINGS|OPTIMIZE|INSPECT)|FORCE_COLOR|(LOCAL_|NODE_|GROUP_)?(RANK|WORLD_SIZE)"
    r"|(SLURM|TORCHELASTIC|OMPI|PMI|MASTER)_.*"
)


class InterpreterError(Exception):
    """The interpreter cannot run the programs in the way that was asked for."""


@dataclass(frozen=True, slots=True)
class Interpreter:
    executable: str
    torch: str
    device: Device
    gpu: str | None = None
    """The name of the GPU in use."""
    modules: frozenset[str] = frozenset()
    """Those of the modules asked about that are installed."""
    versions: Mapping[str, str] = field(default_factory=dict)
    """Those of Python, of the CUDA or ROCm that torch was built for, and of the modules."""

    @property
    def environment(self) -> dict[str, str]:
        return _environment(hide_gpus=self.device == "cpu")


def find_interpreter(python: str, device: str = "auto", modules: Collection[str] = ()) -> Interpreter:
    """Asks `python` for its torch version, its GPU and which of `modules` it has. `device` is auto, cpu or cuda."""
    found = shutil.which(os.path.expanduser(python))
    if found is None:
        raise InterpreterError(f"no Python interpreter at {python}")
    # Symlinks are kept: resolving one would leave its virtual environment.
    executable = os.path.abspath(found)
    answer = json.loads(_probe(executable, sorted(modules), _environment(hide_gpus=device == "cpu")))
    gpu = None if device == "cpu" else answer["gpu"]
    if device == "cuda" and gpu is None:
        raise InterpreterError(
            f"--device cuda needs a GPU, and torch {answer['torch']} in {executable} finds none; use --device cpu"
        )
    taken: Device = "cpu" if gpu is None else "cuda"
    return Interpreter(executable, answer["torch"], taken, gpu, frozenset(answer["modules"]), answer["versions"])


def _probe(executable: str, modules: Collection[str], environment: dict[str, str]) -> str:
    try:
        with tempfile.TemporaryDirectory(prefix="proflint-") as empty:
            result = subprocess.run(
                [executable, "-c", _PROBE, *modules],
                cwd=empty,
                env=environment,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=TIME_LIMIT_S,
            )
    except subprocess.TimeoutExpired:
        raise InterpreterError(f"{executable} did not import torch within {TIME_LIMIT_S:g} s") from None
    except OSError as error:
        raise InterpreterError(f"cannot run {executable}: {error.strerror}") from None
    for line in result.stdout.splitlines():
        if line.startswith(_MARK):
            return line.removeprefix(_MARK)
    cause = result.stderr.strip().rpartition("\n")[2] or f"exit status {result.returncode}"
    raise InterpreterError(
        f"{executable} cannot import torch ({cause}); name a Python that can with --python, "
        "or install proflint with its verify extra: pip install '.[verify]' in a clone"
    )


def _environment(*, hide_gpus: bool) -> dict[str, str]:
    environment = {name: value for name, value in os.environ.items() if not _DROPPED.fullmatch(name)}
    # Unbuffered, so that what a program printed survives its segfault.
    environment |= {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", "PYTHON_COLORS": "0", "OMP_NUM_THREADS": "1"}
    # One GPU at most: with two, Transformers runs the model on threads that the profiler does not record.
    cuda = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    # ROCm goes by its own variable first, and CUDA ignores that one.
    hip = os.environ.get("HIP_VISIBLE_DEVICES", cuda)
    for name, visible in (("CUDA_VISIBLE_DEVICES", cuda), ("HIP_VISIBLE_DEVICES", hip)):
        environment[name] = "-1" if hide_gpus else visible.partition(",")[0]
    return environment
