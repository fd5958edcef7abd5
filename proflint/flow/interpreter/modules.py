"""Imports. A module of the project is parsed and run only when something in it is needed."""

import builtins
from collections.abc import Callable
from pathlib import Path

from proflint import syntax
from proflint.flow.domain.values import UNBOUND, Const, External, Scope, Unknown, Unloaded, Value
from proflint.flow.interpreter import control, objects, statements
from proflint.flow.interpreter.machine import Frame, Machine
from proflint.syntax import ir

BUILTINS = frozenset(vars(builtins)) | {"exit", "quit"}
_LARGEST_MODULE_OF_CONSTANTS = 30_000


def imported(m: Machine, binding: ir.Imported) -> Value:
    file = m.project.find(str(m.frame.scope.document.file), binding.module, binding.level)
    path = (binding.member,) if binding.member else ()
    if file is not None:
        return Unloaded(Path(file), path)
    return Unknown() if binding.level else m.library.named(".".join([binding.module, *path]))


def run_as(m: Machine, scope: Scope, name: str) -> None:
    m.modules[scope.document.file] = scope
    m.store.write(scope.cells, "__name__", Const(name))
    m.store.write(scope.cells, "__file__", Const(str(scope.document.file)))
    m.seen.documents[scope.code] = scope.document
    with m.using(frame=Frame(scope, context=m.context_within(scope.code))):
        statements.run_block(m, scope.code.body)


def _load(m: Machine, file: Path) -> Scope | None:
    if file not in m.modules:
        m.modules[file] = None
        document = m.project.document(file)
        try:
            code = document and syntax.parse(document)
        except syntax.ParseError:
            return None
        if document and code:
            # An import runs once, whatever guards and loops happen to surround its first use.
            scope = Scope(m.store.allocate(), code, document, None)
            outside = m.using(fact_cells=m.store.allocate(), path=[], loops=[], departures=[], is_trial=False)
            with outside, m.store.permanently():
                m.import_effects[scope] = control.capture(m, lambda: run_as(m, scope, file.stem))[0]
    return m.modules[file]


def is_hot(m: Machine, value: Unloaded) -> bool:
    """Whether using this name may build a profiler, or reach one."""
    file = str(value.file)
    for position, name in enumerate(value.path, 1):
        submodule = m.project.submodule(file, name)
        if (submodule is None or position == len(value.path)) and name in m.project.screen.hot_names(file):
            return True
        if submodule is None:
            return False
        file = submodule
    return False


def resolve(m: Machine, value: Unloaded) -> Value:
    """What the name stands for, parsing whatever that takes."""
    return _follow(m, value, lambda file: True)


def resolve_if_cheap(m: Machine, value: Value) -> Value:
    """Resolves a name if it is hot, if its module is loaded already, or if this pass has an allowance left."""
    if not isinstance(value, Unloaded) or not value.path:
        return value
    if m.has_wandered and not m.is_near_the_entry:
        return value
    if is_hot(m, value):
        return resolve(m, value)

    def is_affordable(file: Path) -> bool:
        if file in m.modules:
            return True
        document = m.project.document(file) if m.mode.import_allowance else None
        if document is None or len(document.text) > min(m.mode.import_allowance, _LARGEST_MODULE_OF_CONSTANTS):
            m.seen.passed_over_import = True
            return False
        m.mode.import_allowance -= len(document.text)
        return True

    return _follow(m, value, is_affordable)


def _follow(m: Machine, value: Unloaded, may_load: Callable[[Path], bool]) -> Value:
    current: Value = value
    visited = set()
    while isinstance(current, Unloaded) and current.path:
        if (current.file, current.path) in visited:
            return Unknown()
        visited.add((current.file, current.path))
        name, rest = current.path[0], current.path[1:]
        submodule = m.project.submodule(str(current.file), name)
        found: Value = UNBOUND
        if submodule is None or _rebinds(m, current.file, name):
            if not may_load(current.file):
                return current
            scope = _load(m, current.file)
            found = UNBOUND if scope is None else global_value(m, scope, name)
        if found is UNBOUND or (isinstance(found, Unloaded) and found.file == current.file and submodule):
            found = Unloaded(Path(submodule)) if submodule else Unknown()
        if isinstance(found, Unloaded):
            current = Unloaded(found.file, found.path + rest)
        else:
            current = found
            for attribute in rest:
                current = objects.get_attribute(m, current, attribute, m.site(0, 0))
    return current


def _rebinds(m: Machine, package: Path, name: str) -> bool:
    """Whether a package may hide its submodule `name`, as `from .train import train` does."""
    source = m.project.read(str(package)) or b""
    return source.count(name.encode("utf-8", "replace")) > 1


def maybe_exported(m: Machine, module: External | Unloaded, names: list[str]) -> list[str]:
    """Those of `names` that a star import of `module` may bind."""
    if isinstance(module, External) or not names:
        return names
    source = m.project.read(str(module.file)) or b""
    return [name for name in names if name.encode("utf-8", "replace") in source]


def global_value(m: Machine, module: Scope, name: str) -> Value:
    """A module's variable, or what a star import may have brought in under that name."""
    if name in module.cells.values:
        value = m.narrow(module.cells.values[name])
        return m.fresh() if name in module.volatile_names and isinstance(value, Const) else value
    for source in reversed(module.star_imports):
        if isinstance(source, External) and m.library.knows(f"{source.name}.{name}"):
            return m.library.named(f"{source.name}.{name}")
        if isinstance(source, Unloaded) and name not in BUILTINS:
            candidate = Unloaded(source.file, (name,))
            if is_hot(m, candidate) or maybe_exported(m, source, [name]):
                return candidate
    return UNBOUND
