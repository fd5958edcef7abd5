"""Finds the globals that a pass has read, and that code which it did not run may change.

A plug-in registers itself in another module's list, or a file of local settings overrides a number. Nothing leads from
the profiler to such code, so it is looked for once a pass has a verdict. The pass is then made again with those globals
unknown. Any use of a global counts as a change, unless it is known only to read it.
"""

from collections.abc import Iterator

from proflint.flow.domain.conditions import Doubt
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    Class,
    Const,
    Container,
    DictObject,
    External,
    Function,
    Instance,
    ListObject,
    Scope,
    Unknown,
    Unloaded,
    Value,
)
from proflint.flow.footprint.trees import Tree, literal
from proflint.flow.interpreter.machine import Knowledge, Observations
from proflint.flow.references.lookup import Link
from proflint.flow.references.module_globals import imports_by_a_string
from proflint.syntax import ir
from proflint.syntax.facts import Definition

OpenGlobals = dict[tuple[str, str], Doubt]
"""By file and name, each with the place that may change it."""

_READING_METHODS = words("get items keys values copy index count")
_READING_BUILTINS = words(
    "all any bool dict dir enumerate format frozenset getattr hasattr isinstance iter len list max min print repr "
    "reversed set sorted str sum tuple type zip"
)
_ASSIGNING_BY_NAME = words("setattr delattr vars __dict__")
_HANDING_ON = (ir.Argument, ir.Assign, ir.AugmentedAssign, ir.Walrus, ir.Leave, ir.Yield, ir.Display, ir.DictDisplay)


def changed_elsewhere(known: Knowledge, home: str, seen: Observations) -> OpenGlobals:
    """Returns the globals that the pass of the file `home` has relied on, and that other code may change."""
    read = {name for code in seen.executed for name in (*code.mentions.names, *code.mentions.attributes)}
    changes, found = _Changes(known, home, seen), {}
    for scope in seen.loaded:
        for name in sorted(read.intersection(map(str, scope.cells.values))):
            if _is_relied_on(scope.cells.values[name], seen) and (doubt := next(changes.of(scope, name), None)):
                found[str(scope.document.file), name] = doubt
    return found


def _is_relied_on(value: Value, seen: Observations) -> bool:
    if isinstance(value, Function):
        return value.code in seen.executed
    return not isinstance(value, (Class, External, Unknown, Unloaded))


class _Changes:
    """Finds the places that may change a global without one pass having seen it."""

    def __init__(self, known: Knowledge, home: str, seen: Observations) -> None:
        self._known, self._home = known, home
        self._ran = {code.outlined for code in seen.executed}
        self._passed_over = {function for summary in seen.summaries for function in summary.definitions}

    def of(self, scope: Scope, name: str) -> Iterator[Doubt]:
        module, value = scope.code.outlined, scope.cells.values[name]
        for user in module.outline.spelling("global") if isinstance(value, Const) else ():
            if name in user.mentions.declared_global and user not in self._ran and self._may_run(user, module):
                yield _doubt(Site(scope.document, user.name_start, user.name_start + len(user.name)), name)
        for user, alias, link in self._known.references.to(module, name, Link.IMPORT, Link.WHOLE):
            if self._is_worth_parsing(user, link, name, value) and (tree := self._known.footprints.tree(user)):
                reads = [*tree.names.get(alias, ()), *(read for read, _ in tree.attributes.get(alias, ()))]
                reads = [read for read in reads if not isinstance(read, ir.Name) or tree.is_global(read)]
                for read in reads:
                    changes = _may_rebind(tree, read, name) if link is Link.WHOLE else _may_change(tree, read, value)
                    if changes and self._may_run(user, module):
                        yield _doubt(tree.site(read), name)

    def _is_worth_parsing(self, user: Definition, link: Link, name: str, value: Value) -> bool:
        has_run = user in self._ran or (user.kind == "class" and user.outline.module in self._ran)
        if link is Link.IMPORT:
            return not has_run and (isinstance(value, Container) or name in user.mentions.assigned_attributes)
        # The pass has followed the module, but not into a call that it passed over, nor through a computed name.
        return (
            not has_run
            or any(name in function.mentions.assigned_attributes for function in self._passed_over)
            or any(_assigns_by_name(function) for function in self._ran | self._passed_over)
        )

    def _may_run(self, user: Definition, module: Definition) -> bool:
        """Whether the program may get to a definition. A call in the global's own file would have been seen."""
        index, home = self._known.index, self._home
        if user.file != module.file or user in self._passed_over:
            is_in_the_program = index.are_together(user.file, home) or imports_by_a_string(user.outline, home)
            return is_in_the_program and not index.tests(user.file, home)
        callers = (reference.user for reference in self._known.references.to_definition(user, Link.IMPORT))
        return any(caller.file not in (module.file, home) and self._may_run(caller, module) for caller in callers)


def _doubt(site: Site, name: str) -> Doubt:
    return Doubt(site.location, f"`{name}` may be changed here, in code that was not followed")


def _assigns_by_name(function: Definition) -> bool:
    return not _ASSIGNING_BY_NAME.isdisjoint(function.mentions.names | function.mentions.attributes)


def _may_rebind(tree: Tree, module: ir.Expr, name: str) -> bool:
    """Whether a use of a module may give one of its globals another value, other than as `module.name = ...` does."""
    parent = tree.parents.get(module)
    if isinstance(parent, ir.Attribute):
        return parent.name == "__dict__"
    if isinstance(parent, ir.Argument) and isinstance(call := tree.parents[parent], ir.Call):
        following = call.arguments[call.arguments.index(parent) + 1 :]
        if call.name in _ASSIGNING_BY_NAME and following and literal(following[0].value) not in (None, name):
            return False
    return _is_handed_on(tree, module)


def _may_change(tree: Tree, read: ir.Expr, value: Value) -> bool:
    """Whether a use of a global may assign it on its module, or change a part of it."""
    node, part = read, value
    while isinstance(parent := tree.parents.get(node), (ir.Attribute, ir.Subscript)) and parent.owner is node:
        if isinstance(call := tree.parents.get(parent), ir.Call) and call.callee is parent:
            return _is_plain_data(part) and call.name not in _READING_METHODS
        node, part = parent, _part_of(part, parent)
    is_assigned = _is_a_target(tree, node) and not isinstance(node, ir.Name)
    return is_assigned or (_is_plain_data(part) and _is_handed_on(tree, node))


def _part_of(holder: Value, access: ir.Attribute | ir.Subscript) -> Value:
    """Returns what an attribute or an entry holds. The holder stands in for a part that may be any of its objects."""
    if not isinstance(holder, Container):
        return Unknown()
    key = access.name if isinstance(access, ir.Attribute) else literal(access.index)
    if key in holder.cells.values:
        return holder.cells.values[key]
    return holder if any(map(_is_plain_data, reachable(holder.parts()))) else Unknown()


def _is_plain_data(value: Value) -> bool:
    """Whether a value can be changed in place. What is done to a profiler's owner is left to its footprint."""
    if isinstance(value, Instance):
        return not any(part.is_profiler for part in reachable([value]))
    return isinstance(value, (ListObject, DictObject))


def _is_a_target(tree: Tree, node: ir.Part) -> bool:
    while isinstance(parent := tree.parents.get(node), (ir.Display, ir.Starred)):
        node = parent
    return node is getattr(parent, "target", None) or node in getattr(parent, "targets", ())


def _is_handed_on(tree: Tree, node: ir.Part) -> bool:
    """Whether other code gets the object itself, and not only its elements, its text or its truth."""
    while isinstance(parent := tree.parents.get(node), (ir.Logical, ir.Conditional)):
        node = parent
    if isinstance(parent, ir.Argument) and isinstance(call := tree.parents[parent], ir.Call):
        return not parent.stars and ir.dotted(call.callee) not in _READING_BUILTINS
    return isinstance(parent, _HANDING_ON) and (isinstance(parent, ir.AugmentedAssign) or not _is_a_target(tree, node))
