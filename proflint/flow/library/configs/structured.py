"""Structured configs: a dataclass or a dictionary of the program, as the nodes that a file would give."""

from proflint.flow.configs.nodes import Node, Opaque
from proflint.flow.domain.finder import reachable
from proflint.flow.domain.limits import DEEPEST_STRUCTURE
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    OTHER_KEYS,
    Class,
    Const,
    DictObject,
    External,
    Instance,
    ListObject,
    Unloaded,
    Value,
    has_unseen_base,
)
from proflint.flow.interpreter import containers, fields, modules, objects
from proflint.flow.interpreter.machine import Machine


def is_structured(value: Value) -> bool:
    cls = value.cls if isinstance(value, Instance) else value
    return isinstance(cls, Class) and cls.is_dataclass


def is_plain_data(m: Machine, value: Value) -> bool:
    """Whether it is a dictionary of nothing but literals."""
    holders = [part for part in reachable([value]) if isinstance(part, (DictObject, ListObject))]
    held = [entry for holder in holders for entry in containers.items_of(m, holder) or holder.cells.values.values()]
    is_plain = all(
        type(each) in (DictObject, ListObject) or (isinstance(each, Const) and not each.defaults) for each in held
    )
    return type(value) is DictObject and is_plain and not any(OTHER_KEYS in holder.cells.values for holder in holders)


def node_of(m: Machine, value: Value | None, site: Site, depth: int = 0) -> Node:
    """None stands for a field without a default."""
    value = modules.resolve(m, value) if isinstance(value, Unloaded) else value
    if value is None or (isinstance(value, External) and value.name == "omegaconf.MISSING"):
        return Node("???", site)
    if isinstance(value, Const) and isinstance(value.value, str | int | float | None):
        return Node(value.value, site)
    if depth < DEEPEST_STRUCTURE:
        if (items := containers.items_of(m, value)) is not None:
            return Node([node_of(m, item, site, depth + 1) for item in items], site)
        if isinstance(value, DictObject) and not (found := containers.entries_of(m, value))[1]:
            return Node({key: node_of(m, entry, site, depth + 1) for key, entry in found[0].items()}, site)
        if is_structured(value) and (entries := _fields(m, value, depth)) is not None:
            return Node(entries, site)
    return Node(Opaque("the program works it out"), site)


def _fields(m: Machine, value: Value, depth: int) -> dict[str, Node] | None:
    cls = value.cls if isinstance(value, Instance) else value
    assert isinstance(cls, Class)
    objects.load_bases(m, cls)
    if has_unseen_base(cls):
        return None
    entries = {}
    for field in fields.declared_by(cls):
        held = value.cells.values.get(field.name) if isinstance(value, Instance) else field.default(m)
        node = node_of(m, held, field.site, depth + 1)
        # Whatever is merged into a missing field starts from the defaults of the field's class.
        inner = field.annotated_class(m) if node.value == "???" else None
        entries[field.name] = node_of(m, inner, field.site, depth + 1) if inner and inner.is_dataclass else node
    return entries
