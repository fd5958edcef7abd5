"""Profilers that code outside a timeline can reach: through a global, a class attribute or a subclass."""

import re
from dataclasses import dataclass
from pathlib import Path

from proflint.flow.domain.values import Class, Function, Scope, Value
from proflint.flow.interpreter.escapes import profilers_in
from proflint.flow.interpreter.machine import Machine
from proflint.flow.timeline.events import Timeline
from proflint.flow.timeline.tracked import Profiler
from proflint.source.project import Project
from proflint.syntax import ir


@dataclass(frozen=True)
class Exposure:
    """Any file that imports `file` and matches `pattern` may drive these profilers."""

    profilers: list[Profiler]
    file: Path
    pattern: str
    in_view: frozenset[Path]
    """The modules that the timeline has taken into account."""

    def is_used(self, project: Project) -> bool:
        """This searches the project, so it is asked only when a finding hangs on it."""
        pattern = re.compile(self.pattern.encode("utf-8", "replace"))
        pending, visited = [self.file], {self.file}
        while pending:
            for other, data in project.importers(pending.pop()):
                if other not in visited and pattern.search(data):
                    if other not in self.in_view:
                        return True
                    visited.add(other)
                    pending.append(other)
        return False


def exposures(m: Machine, timeline: Timeline) -> list[Exposure]:
    """Also adds to `timeline.shared` what a function in view, which never ran here, can reach."""
    in_view = frozenset(m.modules)
    found = []
    for holder, name, value in m.seen.published:
        profilers = [] if isinstance(value, Function | Class) else profilers_in(m, value)
        if profilers:
            names, may_run_unseen = _routes(m, holder, name)
            if may_run_unseen:
                timeline.shared.update(profilers)
            found.append(Exposure(profilers, holder.document.file, rf"\b({'|'.join(names)})\b", in_view))
    for cls, instance in m.seen.extendable:
        attributes = "|".join(
            re.escape(name) for name in instance.cells.values if isinstance(name, str) and name[0] != "_"
        )
        pattern = rf"class\s+\w+\s*\([^)]*\b{re.escape(cls.code.name)}\b|\.({attributes or '$^'})\.(step|start|stop)\b"
        found.append(Exposure(profilers_in(m, *instance.cells.ever_held), cls.document.file, pattern, in_view))
    return found


def published_values(m: Machine) -> list[Value]:
    return [value for _, _, value in m.seen.published if not isinstance(value, Function | Class | Scope)]


def _routes(m: Machine, holder: Scope | Class, name: str) -> tuple[set[str], bool]:
    """The names that lead to a global, and whether unseen code may call one of the functions among them.

    A plain function that nothing in view calls or mentions is dead, unless a file out of view imports it.
    """
    modules = [scope.code for scope in m.modules.values() if scope is not None]
    names, pending = {name}, [name]
    may_run_unseen = False
    while pending:
        route = pending.pop()
        for code in (code for module in modules for code in module.functions_mentioning(route)):
            is_shadowed = route in code.bound and route not in code.attributes
            if is_shadowed or (
                route not in code.names
                and not isinstance(holder, Class)
                and code.module is holder.code
                and route == name
            ):
                continue
            if code not in m.seen.executed:
                is_plain = (
                    code.parent is code.module
                    and isinstance(code.definition, ir.Define)
                    and not code.definition.decorators
                )
                may_run_unseen |= not is_plain or any(code.name in each.names | each.attributes for each in modules)
            if code.name.isidentifier() and code.name not in names and code.parent is code.module:
                names.add(code.name)
                pending.append(code.name)
    return names, may_run_unseen
