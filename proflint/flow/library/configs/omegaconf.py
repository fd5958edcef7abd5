"""OmegaConf. No resolver is ever called."""

from proflint.flow.configs.files import parse
from proflint.flow.configs.nodes import Node, Opaque
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import NONE, Arguments, DictObject, Unknown, Value, text
from proflint.flow.interpreter import containers, control
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.configs import building, streams
from proflint.flow.library.configs.sections import Section
from proflint.flow.library.python.contexts import NullContext
from proflint.flow.library.registry import models, within
from proflint.source.decoding import SourceError
from proflint.source.document import Document


def _methods(names: str) -> list[str]:
    return within("omegaconf.OmegaConf", names)


@models(*_methods("load"))
def _load(m: Machine, arguments: Arguments) -> Value | None:
    source = arguments.get("file_", 0) or Unknown()
    path = streams.source_of(source) if streams.is_stream(source) else source
    return building.from_node(m, streams.read_file(m, path, "omegaconf", arguments.site), is_dotted=True)


@models(*_methods("create"), "omegaconf.DictConfig")
def _create(m: Machine, arguments: Arguments) -> Value | None:
    source = next(iter(arguments.values()), None)
    if source is None:
        return building.new_section(m, arguments.site)
    return building.copy_of(m, source, arguments.site, is_dotted=True) if isinstance(source, DictObject) else None


@models(*_methods("merge unsafe_merge"))
def _merge(m: Machine, arguments: Arguments) -> Value | None:
    if arguments.more_positional or not any(isinstance(each, DictObject) for each in arguments.positional):
        return None
    first, *others = arguments.positional
    is_known = isinstance(first, DictObject)
    result = building.copy_of(m, first, arguments.site, True) if isinstance(first, DictObject) else None
    merged = result or building.new_section(m, arguments.site)
    for source in others if is_known else arguments.positional:
        control.for_each_alternative(m, source, lambda each: building.merge_into(m, merged, each))
    return merged


def assignment(name: str, written: str, site: Site) -> Node:
    """What `name=written` on a command line sets."""
    try:
        value = parse(Document.from_script(written, site.document.file), "omegaconf").value
    except SourceError as error:
        value = Opaque(error.message)
    is_flat = not isinstance(value, (dict, list))
    return building.nested(name, Node(value if is_flat else Opaque(f"`{name}` is set by an override"), site))


@models(*_methods("from_cli from_dotlist"))
def _from_command_line(m: Machine, arguments: Arguments) -> Value:
    """What the source does not spell out is left to the user, so that the file's values stay defaults."""
    result = building.new_section(m, arguments.site)
    for item in containers.items_of(m, next(iter(arguments.values()), None)) or ():
        if (written := text(item)) is None:
            return Unknown(is_settings=True)
        name, _, value = written.partition("=")
        building.merge_into(m, result, building.from_node(m, assignment(name, value, arguments.site), True))
    return result


@models(*_methods("to_container to_object"))
def _to_container(m: Machine, arguments: Arguments) -> Value | None:
    source = arguments.get("cfg", 0)
    return building.resolved_copy(m, source, is_dotted=False) if isinstance(source, Section) else None


@models(*_methods("select"))
def _select(m: Machine, arguments: Arguments) -> Value | None:
    section, name = arguments.get("cfg", 0), text(arguments.get("key", 1))
    if not isinstance(section, Section) or name is None:
        return None
    return section.or_else(m, section.select(m, name), name, arguments.get("default") or NONE, arguments.site)


@models(*_methods("update"))
def _update(m: Machine, arguments: Arguments) -> Value | None:
    section, name = arguments.get("cfg", 0), text(arguments.get("key", 1))
    if not isinstance(section, Section):
        return None
    change = arguments.get_or("value", 2, NONE)
    is_merged = not isinstance(change, DictObject) or "merge" not in arguments.keywords
    change = change if is_merged else Unknown()
    for key in reversed((name or "").split(".")):
        change = containers.new_dict(m, {key: change})
    building.merge_into(m, section, change if name and "[" not in name else Unknown())
    return NONE


@models(*_methods("resolve"))
def _resolve(m: Machine, arguments: Arguments) -> Value | None:
    section = arguments.get("cfg", 0)
    if not isinstance(section, Section):
        return None
    building.merge_into(m, section, building.resolved_copy(m, section, is_dotted=True))
    return NONE


@models(*_methods("to_yaml set_struct set_readonly is_missing is_config is_dict is_list missing_keys save"))
def _inspect(m: Machine, arguments: Arguments) -> Value | None:
    """These leave every value as it is."""
    if arguments.callee.endswith("save"):
        streams.note_written(m, arguments.get("f", 1) or NONE)
    return m.fresh() if isinstance(next(iter(arguments.values()), None), Section) else None


@models(*within("omegaconf", "open_dict read_write"))
def _unlock(m: Machine, arguments: Arguments) -> Value | None:
    section = arguments.get("config", 0)
    return NullContext(section) if isinstance(section, Section) else None
