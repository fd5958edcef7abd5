"""Makes sections from the nodes of files and from the program's own dictionaries, and merges them."""

import json

from msgspec.structs import replace

from proflint.flow.configs.nodes import Node, Opaque
from proflint.flow.domain.launch import setting_at
from proflint.flow.domain.limits import DEEPEST_CONFIG, LARGEST_NUMBER, MOST_ITEMS_KEPT
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import OTHER_KEYS, Const, DictObject, ListObject, Unknown, Value, gaps, text
from proflint.flow.interpreter import containers
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.configs.sections import Interpolation, Section, forget, interpolation
from proflint.flow.library.configs.unknowns import Mandatory, because, mandatory

_Path = tuple[str, ...]
_Built = dict[int, Value]
"""By the identity of a node's list or dictionary, what has been made of it. PyYAML shares it among aliases."""


def new_section(m: Machine, site: Site, is_dotted: bool = True) -> Section:
    return Section(m.store.allocate(), site, is_dotted=is_dotted)


def _child(m: Machine, parent: Section, key: str, site: Site) -> Section:
    return Section(m.store.allocate(), site, (*parent.path, key), parent, parent.is_dotted)


def from_node(m: Machine, node: Node, is_dotted: bool, package: _Path = ()) -> Value:
    """A whole file, as a section with the file's content under `package`."""
    for key in reversed(package):
        node = Node({key: node}, node.site)
    if isinstance(node.value, Opaque):
        return because(node.site, node.value.reason)
    if isinstance(node.value, list) or (node.value is not None and not isinstance(node.value, dict)):
        return Unknown()  # Data, not settings.
    return _filled(m, new_section(m, node.site, is_dotted), node, {})


def _filled(m: Machine, section: Section, node: Node, built: _Built) -> Section:
    for key, entry in node.entries.items():
        section.write(m, key, _entry(m, section, key, entry, built))
    return section


def _entry(m: Machine, parent: Section, key: str, node: Node, built: _Built, whole: Const | None = None) -> Value:
    if parent.is_dotted or not isinstance(node.value, (dict, list)):
        return _new_entry(m, parent, key, node, built, whole)
    if id(node.value) not in built:
        built[id(node.value)] = _new_entry(m, parent, key, node, built, whole)
    return built[id(node.value)]


def _new_entry(m: Machine, parent: Section, key: str, node: Node, built: _Built, whole: Const | None) -> Value:
    """`whole` is the length of the list that holds it."""
    value, site, path = node.value, node.site, (*parent.path, key)
    if isinstance(value, dict):
        return _filled(m, _child(m, parent, key, site), node, built)
    if isinstance(value, list):
        if not 0 < len(value) <= MOST_ITEMS_KEPT:
            return containers.new_list(m, None)
        # The list counts as a level for a relative reference, and as one setting in a message.
        holder, length = _child(m, parent, key, site), setting_at(m.launch, site, path, len(value), _written(node))
        if not isinstance(length, Const):
            return containers.new_list(m, None)
        items = [_entry(m, holder, str(position), each, built, length) for position, each in enumerate(value)]
        for position, each in enumerate(items):
            holder.write(m, str(position), each)
        parent.is_followed |= holder.is_followed
        return containers.new_list(m, items, length)
    name = ".".join(path)
    if isinstance(value, Opaque):
        return because(site, f"`{name}` is not known: {value.reason}")
    if isinstance(value, str) and (special := _special(value, site, name, parent.is_dotted)):
        return special
    if isinstance(value, int) and abs(value) > LARGEST_NUMBER:
        return Unknown()
    return Const(value, whole.defaults) if whole else setting_at(m.launch, site, path, value, _written(node))


def _special(written: str, site: Site, name: str, is_interpolated: bool) -> Value | None:
    if written == "???":
        return mandatory(site, name)
    if "${" in written and is_interpolated:
        return interpolation(written, site, name)
    return because(site, f"`{name}` is a template") if "${" in written or "{{" in written else None


def _written(node: Node) -> str:
    if isinstance(node.value, list):
        return f"[{', '.join(map(_written, node.value[:4]))}{', ...' * (len(node.value) > 4)}]"
    if isinstance(node.value, (dict, Opaque)) or (isinstance(node.value, int) and abs(node.value) > LARGEST_NUMBER):
        return "..."
    return json.dumps(node.value, ensure_ascii=False).strip('"')


def _raw_entries(m: Machine, source: DictObject) -> tuple[dict[str, Value], bool]:
    if not isinstance(source, Section):
        return containers.entries_of(m, source)
    return {key: value for key in source.names() if (value := source.raw(m, key))}, source.is_open(m)


def _copied(m: Machine, parent: Section, key: str, value: Value) -> Value:
    if isinstance(value, (DictObject, ListObject)) and len(parent.path) > 2 * DEEPEST_CONFIG:
        escape(m, value)  # It holds itself.
        return Unknown()
    if isinstance(value, DictObject):
        return merge_into(m, _child(m, parent, key, value.site if isinstance(value, Section) else parent.site), value)
    if isinstance(value, ListObject) and (items := containers.items_of(m, value)):
        holder = _child(m, parent, key, parent.site)
        for position, each in enumerate(items):
            holder.write(m, str(position), _copied(m, holder, str(position), each))
        return containers.new_list(m, list(holder.cells.values.values()), value.cells.values["length"])
    written = text(value) if parent.is_dotted else None
    return (written and _special(written, parent.site, ".".join((*parent.path, key)), True)) or value


def merge_into(m: Machine, target: Section, source: Value) -> Section:
    """As `OmegaConf.merge` does. `target` takes copies, and shares nothing with `source`."""
    entries, is_open = _raw_entries(m, source) if isinstance(source, DictObject) else ({}, True)
    unknown = None
    if is_open:
        others = source.cells.values.get(OTHER_KEYS, source) if isinstance(source, DictObject) else source
        unknown = Unknown(m.fresh(others).taint.difference(m.loops) | gaps(source), is_settings=True)
        escape(m, *([] if isinstance(source, DictObject) else [source]))
        for key in target.names():
            if key not in entries:
                forget(m, target.cells.values[key], unknown)
                target.write(m, key, replace(unknown))
    for key, value in entries.items():
        present = target.raw(m, key)
        if isinstance(value, Mandatory) and present is not None:
            continue
        if isinstance(value, DictObject) and (base := _base_for(m, target, key, present, value)):
            target.write(m, key, merge_into(m, base, value))
        else:
            target.write(m, key, _copied(m, target, key, value))
    if unknown:
        target.open_to(m, unknown)
    return target


def _base_for(m: Machine, target: Section, key: str, present: Value | None, source: DictObject) -> Section | None:
    """What a mapping is merged into, if it does not simply replace what is there."""
    site = source.site if isinstance(source, Section) else target.site
    if isinstance(present, Section) and present.parent is target:
        return present
    if isinstance(present, Interpolation):
        present = target.read(m, key)
    if present is None:
        present = target.cells.values.get(OTHER_KEYS)
    if present is None or isinstance(present, (Const, Mandatory, ListObject)):
        return None
    return merge_into(m, _child(m, target, key, site), present)


def copy_of(m: Machine, source: DictObject, site: Site, is_dotted: bool) -> Section:
    """A deep copy. That of a section keeps its place, so that its references still lead somewhere."""
    if isinstance(source, Section):
        return merge_into(m, Section(m.store.allocate(), source.site, source.path, source.parent, is_dotted), source)
    return merge_into(m, new_section(m, site, is_dotted), source)


def resolved_copy(m: Machine, value: Value, is_dotted: bool, depth: int = 0) -> Value:
    """With each reference replaced by what it leads to."""
    if isinstance(value, Section) and depth <= DEEPEST_CONFIG:
        copy = Section(m.store.allocate(), value.site, value.path, None, is_dotted)
        for key in value.names():
            entry = resolved_copy(m, value.read(m, key) or Unknown(), is_dotted, depth + 1)
            copy.write(m, key, entry)
        if value.is_open(m):
            copy.open_to(m, Unknown(gaps(value)))
        return copy
    if isinstance(value, ListObject) and (items := containers.items_of(m, value)):
        copies = [resolved_copy(m, item, is_dotted, depth + 1) if item.is_loaded else item for item in items]
        return containers.new_list(m, copies, value.cells.values["length"])
    return Unknown(value.taint if isinstance(value, Unknown) else gaps(value)) if _is_lazy(value) else value


def _is_lazy(value: Value) -> bool:
    return isinstance(value, (Interpolation, Section))


def nested(name: str, node: Node) -> Node:
    """The mapping that sets just this dotted name."""
    for key in reversed(name.split(".")):
        node = Node({key: node}, node.site)
    return node
