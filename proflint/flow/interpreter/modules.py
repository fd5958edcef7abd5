"""Imports. A module of the project is parsed and run only when something in it is in the slice, or is needed."""

import builtins
from pathlib import Path

from proflint.flow.domain.conditions import Doubt, Gap, Origin, Taint
from proflint.flow.domain.values import UNBOUND, Const, External, Scope, Unknown, Unloaded, Value
from proflint.flow.interpreter import control, objects, statements
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Frame, Machine
from proflint.flow.references.index import Symbol
from proflint.syntax.mentions import Imported

BUILTINS = frozenset(vars(builtins)) | {"exit", "quit"}


def imported(m: Machine, binding: Imported) -> Value:
    file = m.known.index.find(str(m.frame.scope.document.file), binding.module, binding.level)
    path = (binding.member,) if binding.member else ()
    if file is not None:
        if not path or file not in m.modules:
            return Unloaded(file, path, is_a_copy=bool(path) and m.frame.function is None)
        module = m.modules[file]
        return global_value(m, module, path[0]) if module and path[0] in module.as_imported else Unloaded(file, path)
    return Unknown() if binding.level else m.library.named(".".join([binding.module, *path]))


def run_as(m: Machine, scope: Scope, name: str) -> None:
    m.modules[str(scope.document.file)] = scope
    m.store.write(scope.cells, "__name__", Const(name))
    m.store.write(scope.cells, "__file__", Const(str(scope.document.file)))
    m.seen.executed[scope.code] = None
    with m.using(frame=Frame(scope, context=m.context_within(scope.code))):
        statements.run_block(m, scope.code.body.statements)
        for (file, variable), doubt in m.open_globals.items():
            if file == str(scope.document.file) and variable in scope.cells.values:
                _open(m, scope, variable, doubt)
    rebound = scope.code.outlined.outline.declared_global & scope.cells.values.keys()
    scope.as_imported = {str(variable): scope.cells.values[variable] for variable in rebound}


def _open(m: Machine, module: Scope, name: str, doubt: Doubt) -> None:
    """Makes a global unknown, and with it all that it holds. A pass over a caller may see the change itself."""
    why: Taint = frozenset({Origin.UNSEEN, Origin.CALLER, doubt})
    escape(m, module.cells.values[name], why=why)
    m.store.write(module.cells, name, Unknown(why))


def _load(m: Machine, file: str) -> Scope | None:
    if file not in m.modules:
        m.modules[file] = None
        if code := m.known.index.parsed(file):
            # An import runs once, whatever guards and loops happen to surround its first use.
            outside = m.using(assumed={}, path=[], loops=[], departures=[], is_trial=False, is_importing=True)
            with outside, m.store.permanently():
                scope = Scope(m.store.allocate(), code, m.known.index.document(file), None)
                m.import_effects[scope] = control.capture(m, lambda: run_as(m, scope, Path(file).stem))[0]
    return m.modules[file]


def symbol_of(m: Machine, value: Unloaded) -> Symbol:
    return m.known.index.resolve(value.file, value.path)


def resolve(m: Machine, value: Unloaded) -> Value:
    """What the name stands for, parsing whatever that takes."""
    current: Value = value
    visited = set()
    while isinstance(current, Unloaded):
        file, path = symbol = symbol_of(m, current)
        if file is None:
            return m.library.named(".".join(path))
        if not path:
            return Unloaded(file)
        scope = None if symbol in visited else _load(m, file)
        visited.add(symbol)
        if scope and current.is_a_copy and current.path[0] == path[0] and path[0] in scope.as_imported:
            current = scope.as_imported[path[0]]
        else:
            current = UNBOUND if scope is None else global_value(m, scope, path[0])
        if current is UNBOUND:
            return Unknown()
        for attribute in path[1:]:
            current = objects.get_attribute(m, current, attribute, m.site(0, 0))
    return current


def resolve_if_needed(m: Machine, value: Value) -> Value:
    """Resolves a name that is in the slice, or whose module is loaded already or has been asked for."""
    if not isinstance(value, Unloaded) or not value.path:
        return value
    file, path = symbol_of(m, value)
    if file is None or not path:
        return resolve(m, value) if file is None else value
    if file in m.modules or (file, path[0]) in m.known.slice.globals or Gap(file, ()) in m.demanded:
        return resolve(m, value)
    m.pass_over(Gap(file, ()))
    return value


def module_of(m: Machine, value: Unloaded) -> Scope | None:
    """Loads the module that a name stands for, if it stands for one."""
    file, path = symbol_of(m, value)
    return None if file is None or path else _load(m, file)


def may_export(m: Machine, module: Value, name: str) -> bool:
    """Whether a star import of `module` may bind `name`."""
    return not isinstance(module, Unloaded) or m.known.index.may_export(Symbol(module.file, (name,)))


def global_value(m: Machine, module: Scope, name: str) -> Value:
    """A module's variable, or what a star import may have brought in under that name."""
    if name in module.cells.values:
        value = m.narrow(module.cells.values[name])
        return m.fresh() if name in module.volatile_names and isinstance(value, Const) else value
    for source in reversed(module.star_imports):
        if isinstance(source, External) and m.library.knows(f"{source.name}.{name}"):
            return m.library.named(f"{source.name}.{name}")
        if isinstance(source, Unloaded) and name not in BUILTINS and may_export(m, source, name):
            return Unloaded(source.file, (name,))
    return UNBOUND
