"""Entry points for the classes that no visible code puts to use."""

import re
from collections.abc import Callable, Iterator
from functools import partial

from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    Arguments,
    Class,
    Function,
    Instance,
    ListObject,
    Series,
    Unknown,
    Value,
    is_scalar,
)
from proflint.flow.entries.hot_code import HotCode
from proflint.flow.interpreter import calls, control, loops, objects
from proflint.flow.interpreter.escapes import escape, profilers_in
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.frameworks import driver, hooks_of, runs_for_each_batch
from proflint.flow.timeline.events import events_in
from proflint.model import hooks
from proflint.model.count import ANY
from proflint.model.hooks import Hooks
from proflint.syntax import ir

Program = Callable[[Machine], None]
_CONSTRUCTORS = ("__init__", "__post_init__")


def programs(
    cls: Class, hot: HotCode, executed: set[ir.Code], definitions: dict[ir.Code, Function | Class]
) -> Iterator[tuple[Program, frozenset[ir.Code]]]:
    """Each program to run, with the methods that it is there to cover. `executed` grows as they are run."""
    # Looked up by their code, since an unseen decorator hides a method from its class.
    defined = (definitions.get(code) for each in reversed(cls.visible_lineage()) for code in each.code.children)
    methods = {each.code.name: each for each in defined if isinstance(each, Function)}
    hot_methods = [each for each in methods.values() if hot.is_hot(each.scope.document, each.code)]
    framework = hooks_of(cls)
    if framework and hot_methods:
        listening = {methods[name].code for name in framework.names & methods.keys()}
        if not listening & executed:
            yield partial(_drive_hooks, cls, framework), frozenset(listening)
    called = set().union(*(each.code.attributes - {each.code.name} for each in methods.values()))
    holders: set[str] = set()
    covered = set()
    for method in sorted(hot_methods, key=lambda each: (each.code.name in _CONSTRUCTORS, each.code.name in called)):
        if method.code not in executed and method.code in cls.code.children:
            covered.add(method.code)
            yield partial(_call_one, cls, method, holders), frozenset({method.code})
    if holders and not framework:
        yield partial(_call_in_any_order, cls, _users_of(holders, methods, called), holders), frozenset(covered)


def _site(cls: Class) -> Site:
    return Site(cls.document, cls.code.name_start, cls.code.name_start + len(cls.code.name), cls.code.definition)


def _construct(m: Machine, cls: Class) -> Instance:
    constructor = objects.class_attribute(cls, "__init__")
    outside = Arguments(Site(cls.document, cls.code.name_start, cls.code.name_start))
    instance = calls.with_unknown_arguments(m, cls, constructor if isinstance(constructor, Function) else None, outside)
    assert isinstance(instance, Instance)
    return instance


def _drive_hooks(cls: Class, framework: Hooks, m: Machine) -> None:
    instance = _construct(m, cls)
    driver.expose_if_driven_from_outside(m, instance, framework)
    if "configure_callbacks" in cls.method_names or _is_stepped_from_beside(cls):
        escape(m, instance)
    stages = framework.stages
    heard: set[str] = set()
    for stage, script in stages.items():
        own = (set(hooks.hooks_in(script)) & cls.method_names) - heard
        drive = driver.Drive(m, framework, stage, _site(cls), [instance]).run
        if stage in ("fit", "init", "train"):
            drive()
        elif own:
            control.maybe(m, drive)
        heard |= own
    m.seen.extendable.append((cls, instance))


def _construct_and_age(m: Machine, cls: Class) -> Instance:
    """An instance on which any of its methods may have been called already."""
    instance = _construct(m, cls)
    later = [code for each in cls.visible_lineage() for code in each.code.children if code.name not in _CONSTRUCTORS]
    for name in set().union(*(code.assigned_attributes for code in later)):
        current = instance.cells.values.get(name)
        if current is None or is_scalar(current):
            m.store.write(instance.cells, name, Unknown())
    for value in instance.cells.values.values():
        if isinstance(value, ListObject) and not profilers_in(m, value):
            m.store.write(value.cells, "length", Unknown())
    return instance


def _call_method(m: Machine, instance: Instance, method: Function) -> None:
    receiver: Value | None = instance.cls if "classmethod" in method.flavours else instance
    escape(m, calls.as_entry_point(m, method, None if "staticmethod" in method.flavours else receiver))


def _call_one(cls: Class, method: Function, holders: set[str], m: Machine) -> None:
    """Judges the profilers that live and die in one method, and notes which attributes hold any others."""
    instance = _construct_and_age(m, cls)
    try:
        if runs_for_each_batch(cls, method.code.name):
            loops.repeat(m, Series(ANY), "batch", _site(cls), lambda index: _call_method(m, instance, method))
        elif method.code.name not in _CONSTRUCTORS:
            _call_method(m, instance, method)
    finally:
        held = profilers_in(m, *instance.cells.ever_held)
        m.seen.shared.update(held)
        if held:
            assigned = set().union(*(code.assigned_attributes for code in m.seen.executed))
            holders.update(name for name in assigned if profilers_in(m, instance.cells.values.get(name, Unknown())))


def _users_of(holders: set[str], methods: dict[str, Function], called: set[str]) -> list[Function]:
    """The methods that can be called from outside, and that lead to one of the attributes."""
    names = set(holders)
    while more := {name for name, each in methods.items() if each.code.attributes & names} - names:
        names |= more
    is_open = {name: not name.startswith("_") or name.endswith("__") or name not in called for name in methods}
    return [each for name, each in methods.items() if name in names and is_open[name] and name not in _CONSTRUCTORS]


def _is_stepped_from_beside(cls: Class) -> bool:
    """Whether another class or function in the file has `pl_module.prof.step()` or the like."""
    names = "|".join(cls.code.assigned_attributes)
    return bool(names and re.search(rf"(?<!\bself)\.({names})\.(step|start|stop)\b", cls.document.text))


def _is_reached_into(cls: Class, attribute: str) -> bool:
    """Whether code beside the class uses an attribute of this name that is not its own."""
    outside = set(cls.code.module.functions_mentioning(attribute)) - set(cls.code.walk())
    return any(
        attribute in code.attributes
        and not (code.parent and code.parent.kind == "class" and attribute in code.parent.assigned_attributes)
        for code in outside
    )


def _call_in_any_order(cls: Class, methods: list[Function], holders: set[str], m: Machine) -> None:
    instance = _construct_and_age(m, cls)
    is_extended = objects.has_unseen_base(cls) or not methods or any(_is_reached_into(cls, name) for name in holders)

    def any_call(index: Value) -> None:
        for method in methods:
            control.maybe(m, partial(_call_method, m, instance, method))

    if is_extended:
        escape(m, instance)
    if len(methods) == 1:
        _call_method(m, instance, methods[0])
    else:
        loops.repeat(m, Series(ANY), "any-order", _site(cls), any_call)
    held = profilers_in(m, *instance.cells.ever_held)
    m.seen.shared.update(set(m.seen.profilers.values()) - set(held))
    if not all(name.startswith("_") for name in holders):
        # Whatever the class leaves undone, its users may do through a public attribute, before or between calls.
        started = {event.profiler for event in events_in(m.output) if event.kind == "start"}
        m.seen.shared.update(set(held) - (started if len(methods) == 1 else set()))
    m.seen.extendable.append((cls, instance))
