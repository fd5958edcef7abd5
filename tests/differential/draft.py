"""The parts that every generated program is put together from."""

import random
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass

Lines = list[str]

MARKER = "aten::tanh"
"""The operator that each batch runs once, so that a trace shows how many batches it holds."""


@dataclass(frozen=True)
class Wanted:
    """What the author of a program hopes to find afterwards."""

    outputs: tuple[str, ...]
    """Any of "traces", "tables" and "stacks"."""
    windows: int
    batches: int
    """In each window."""


@dataclass(frozen=True)
class Program:
    seed: int
    files: dict[str, str]
    """By relative path. `main.py` is the one to run."""
    fault: str | None
    wanted: Wanted
    traits: dict[str, str]
    """The choices that were made, to tell what disagreeing programs have in common."""
    ranks: int = 1
    second_fault: str | None = None
    with_one_fault: "Program | None" = None
    """The same program without its second fault."""


def lines(text: str) -> Lines:
    return textwrap.dedent(text).strip("\n").split("\n")


def indent(body: Lines) -> Lines:
    return [f"    {line}" if line else line for line in body]


def under(header: str, body: Lines) -> Lines:
    return [header, *indent(body or ["pass"])]


def guarded(condition: str | None, body: Lines) -> Lines:
    return under(f"if {condition}:", body) if condition and body else body


def keywords(arguments: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in arguments.items())


# How a module imports a name of torch.profiler, and what it then calls it.
IMPORT_STYLES = {
    "dotted": ("import torch", "torch.profiler.{0}"),
    "names": ("from torch.profiler import {0}", "{0}"),
    "renamed": ("from torch.profiler import {0} as torch_{0}", "torch_{0}"),
    "module": ("from torch import profiler", "profiler.{0}"),
    "module-alias": ("import torch.profiler as tp", "tp.{0}"),
}

# The other files of a program, and how main.py gets at a name in the last of them.
LAYOUTS = {
    "from-import": ("support.py", "from support import {0}", "{0}"),
    "import-module": ("support.py", "import support", "support.{0}"),
    "package": ("toolkit/tracing.py", "from toolkit.tracing import {0}", "{0}"),
    "re-export": ("toolkit/tracing.py", "from toolkit import {0}", "{0}"),
}


class Module:
    def __init__(self, import_style: str):
        self._import_line, self._reference = IMPORT_STYLES[import_style]
        self.imports = {"import torch"}
        self.definitions: list[Lines] = []

    def torch(self, name: str) -> str:
        """How this module spells a name of `torch.profiler`."""
        self.imports.add(self._import_line.format(name))
        return self._reference.format(name)

    def use(self, module: str, name: str) -> str:
        self.imports.add(f"from {module} import {name}")
        return name

    def define(self, definition: Lines | str) -> None:
        definition = lines(definition) if isinstance(definition, str) else definition
        if definition not in self.definitions:
            self.definitions.append(definition)

    def text(self) -> str:
        imports = sorted(self.imports, key=lambda line: (line.startswith("from"), line))
        return "\n\n\n".join("\n".join(part) for part in (imports, *self.definitions)) + "\n"


class Draft:
    """A program being written, with the random source behind its choices."""

    def __init__(self, seed: int):
        self.seed = seed
        self.random = random.Random(seed)
        self.traits: dict[str, str] = {}
        self.fault: str | None = None
        self.second_fault: str | None = None
        """Writing it takes no random choice, so that the rest of the program stays as it is."""
        self.main = Module(self.pick("imports", IMPORT_STYLES))
        self._support = Module(self.random.choice(list(IMPORT_STYLES)))
        self._layout = self.random.choice(list(LAYOUTS))
        self._exported: set[str] = set()

    def pick(self, trait: str, options) -> str:
        self.traits[trait] = self.random.choice(list(options))
        return self.traits[trait]

    def has(self, fault: str) -> bool:
        return fault in (self.fault, self.second_fault)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def home(self, user: Module) -> Module:
        """Where to define something that `user` needs. Only main.py imports from the other module."""
        return self._support if self.chance(0.4) else user

    def refer(self, user: Module, home: Module, name: str) -> str:
        if home is user:
            return name
        self.traits["second module"] = self._layout
        self._exported.add(name)
        _, import_line, reference = LAYOUTS[self._layout]
        user.imports.add(import_line.format(name))
        return reference.format(name)

    def finish(self, body: Lines, wanted: Wanted, ranks: int = 1) -> Program:
        entry = self.pick("entry", ["module", "main-guard", "function", "method"])
        if entry == "function":
            self.main.define(under("def main():", body))
            body = ["main()"]
        elif entry == "method":
            self.main.define(under("class Job:", under("def run(self):", body)))
            body = ["Job().run()"]
        self.main.define(body if entry == "module" else under('if __name__ == "__main__":', body))

        files = {"main.py": self.main.text()}
        if self._exported:
            path = LAYOUTS[self._layout][0]
            files[path] = self._support.text()
            if path.startswith("toolkit/"):
                exports = f"from .tracing import {', '.join(sorted(self._exported))}\n"
                files["toolkit/__init__.py"] = exports if self._layout == "re-export" else ""
        return Program(self.seed, files, self.fault, wanted, self.traits, ranks, self.second_fault)
