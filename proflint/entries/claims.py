"""Tests what a fix takes for granted, such as that `prof` is a profiler where a call is to be inserted.

The pass that found the problem saw one caller and one choice of settings, but the edit affects them all. So the code
around the claim is run again, with unknown arguments and with constants in guards taken as unknown.
"""

from proflint import syntax
from proflint.entries.classes import construct
from proflint.flow.domain.values import Class, Function, Value
from proflint.flow.interpreter import calls, control, modules
from proflint.flow.interpreter.machine import Knowledge, Machine
from proflint.flow.interpreter.probing import Probe
from proflint.flow.references.index import Index
from proflint.flow.timeline.claims import Claim
from proflint.syntax import ir
from proflint.syntax.facts import Definition
from proflint.syntax.mentions import owners_of


def holds(known: Knowledge, claim: Claim) -> bool:
    """Whether the claimed expression gives a profiler, or a part of its API, on every path and for every caller."""
    document = claim.document
    module = syntax.parse(document)
    around = (
        candidate
        for candidate in module.outlined.outline.definitions
        if candidate.start <= claim.offset < candidate.end
    )
    *_, definition = around
    m = Machine(known, set(), document, module)
    m.ignores_switches, probe = True, Probe(claim)
    m.probe = probe
    name = document.file.stem if definition.kind == "function" else "__main__"
    control.capture(m, lambda: modules.run_as(m, m.frame.scope, name))
    if definition.kind == "function":
        control.capture(m, lambda: _call_with_unknown_arguments(m, definition))
    return probe.holds and not _may_be_rebound(m, claim.expression, definition)


def _call_with_unknown_arguments(m: Machine, definition: Definition) -> None:
    """Calls a function, or a method of a newly built object, as any caller might."""
    defined = {code.definition: value for code, value in m.definitions.items()}
    function, cls = defined.get(definition), definition.owner and defined.get(definition.owner)
    receiver: Value | None = None
    if isinstance(cls, Class) and definition.receiver and not definition.is_called_on_the_class:
        receiver = construct(m, cls)
    if isinstance(function, Function):
        calls.as_entry_point(m, function, receiver)


def _may_be_rebound(m: Machine, expression: ir.Expr, definition: Definition) -> bool:
    """Whether code that the pass has not run may assign one of the names in the expression."""
    index, ran = m.known.index, {code.outlined for code in m.seen.executed}
    first, *attributes = ir.dotted(expression).split(".")
    subclasses = index.descendants(definition.owner)[1:] if definition.owner else []
    helpers = {code.name for code in m.seen.executed if code.kind == "function" and code.outlined is not definition}
    if subclasses and (first == definition.receiver or any(_overrides(cls, definition, helpers) for cls in subclasses)):
        return True
    if any(_is_patched(index, definition.file, name) for name in m.known.slice.routes.get(definition, ())):
        return True
    others = [user for user in definition.outline.mentioning(first) if user is not definition]
    if any(first in user.mentions.assigned_outside for user in others):
        return True
    # A helper may be patched from outside, as an attribute of its module or its class.
    attributes = [*([] if first in definition.outline.imports else attributes), *sorted(helpers - {"__init__"})]
    return any(
        name in user.mentions.assigned_attributes and user not in ran
        for name in attributes
        for outline in filter(None, map(index.outline, index.search.with_word(name)))
        for user in outline.mentioning(name)
    )


def _is_patched(index: Index, file: str, name: str) -> bool:
    """Whether other code, even a test, may put a stand-in in the place of a constructor, here or in its library."""
    importers = index.graph.holders(file)
    outlines = filter(
        None, map(index.outline, index.search.with_word(name, {*importers, *index.search.suspects} - {file}))
    )
    for user in (user for outline in outlines for user in outline.spelling(name)):
        assigned = owners_of(name, user.mentions.chains) if name in user.mentions.assigned_attributes else []
        named = [tuple(parts[:-1]) for text in user.mentions.strings if (parts := text.split("."))[-1] == name]
        if any(user.file in importers or owner[-1:] == ("profiler",) for owner in (*assigned, *named)):
            return True
    return False


def _overrides(subclass: Definition, method: Definition, helpers: set[str]) -> bool:
    """Whether a subclass may replace a helper that has run, or an attribute that the method reads."""
    members = [subclass, *subclass.children]
    assigned = {name for member in members for name in member.mentions.assigned_attributes} | {*subclass.mentions.bound}
    replaced = assigned.union(child.name for child in subclass.children)
    return not replaced.isdisjoint(helpers - {"__init__"} | method.mentions.attributes - {method.name})
