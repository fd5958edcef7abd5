"""The `sitecustomize` of every watched process. It waits for the program to import torch, then adds the probe."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # Importing typing would slow every process down.
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

# `warnings` passes over the frames of a file with these two words in its path, so torch's warnings
# still point at the user's line, and not at the probe's wrapper.
PROBE_FOLDER = "proflint_probe.importlib_bootstrap"
STARTED_FILE = "started"
WATCHED_MODULES = (
    *("torch.autograd.profiler", "torch.profiler.profiler", "torch.optim.optimizer"),
    *("lightning.pytorch.profilers.pytorch", "pytorch_lightning.profilers.pytorch"),
)


class TorchFinder:
    """Lets the other finders load the watched modules, and hands each to the probe."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._probe: ModuleType | None = None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name not in WATCHED_MODULES:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self._follow(spec)
                return spec
        return None

    def _follow(self, spec: ModuleSpec) -> None:
        loader = spec.loader
        if loader is None:
            return
        execute = loader.exec_module

        def execute_and_watch(module: ModuleType) -> None:
            delattr(loader, "exec_module")
            execute(module)
            try:  # noqa: SIM105
                self._load_probe().watch(module)
            except (OSError, ImportError):
                pass  # The process has outlived `proflint run`, which removed the folder.

        loader.exec_module = execute_and_watch  # type: ignore[method-assign]

    def _load_probe(self) -> ModuleType:
        if self._probe is None:
            from importlib.util import module_from_spec, spec_from_file_location

            spec = spec_from_file_location("proflint_probe", os.path.join(self._folder, PROBE_FOLDER, "__init__.py"))
            assert spec is not None and spec.loader is not None
            probe = sys.modules[spec.name] = module_from_spec(spec)
            spec.loader.exec_module(probe)
            self._probe = probe
        return self._probe


def start() -> None:
    folder = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.meta_path.insert(0, TorchFinder(folder))
    try:  # noqa: SIM105
        os.close(os.open(os.path.join(folder, STARTED_FILE), os.O_CREAT | os.O_WRONLY))
    except OSError:
        pass
    # Now for the `sitecustomize` that this one hides. If there is none, `site` expects the ImportError.
    del sys.modules[__name__]
    __import__("sitecustomize")


if __name__ == "sitecustomize":
    start()
