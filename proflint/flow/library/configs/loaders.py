"""What reads YAML, JSON and TOML into plain dictionaries, and the wrappers that give those attributes."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from proflint.flow.configs.nodes import Format
from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.values import Arguments, External, Items, Unknown, Value, gaps
from proflint.flow.domain.work import WorkKind
from proflint.flow.interpreter import calls, containers
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.configs import building, streams
from proflint.flow.library.configs.sections import Section
from proflint.flow.library.registry import MODELS, models, within

_FILE_METHODS: dict[str, Format] = {"parse_json_file": "json", "parse_yaml_file": "yaml"}
_CUSTOMISING = {"cls", "object_hook", "object_pairs_hook", "parse_int", "_dict"}


def _load(format: Format, m: Machine, arguments: Arguments) -> Value | None:
    source, loader = next(iter(arguments.values()), None), arguments.get("Loader", 1)
    is_standard = loader is None or (isinstance(loader, External) and "Base" not in loader.name)
    if source is None or not is_standard or arguments.more_keywords or _CUSTOMISING & arguments.keywords.keys():
        return None
    takes_a_path = arguments.callee == "toml.load" and streams.spelled(source)
    path = source if takes_a_path else streams.source_of(source)
    m.work(WorkKind.LIGHT if format == "json" else WorkKind.CALL)
    loaded = building.from_node(m, streams.read_file(m, path, format, arguments.site), is_dotted=False)
    if isinstance(loaded, Section):
        return loaded
    return m.fresh(loaded, Unknown(gaps(source)), origin=Origin.UNSEEN)


_LOADERS: dict[Format, list[str]] = {
    "yaml": within("yaml", "load safe_load full_load unsafe_load"),
    "json": within("json", "load loads"),
    "toml": [name for module in ("tomllib", "tomli", "toml") for name in within(module, "load loads")],
}
MODELS.update({name: partial(_load, format) for format, names in _LOADERS.items() for name in names})


class _DataclassParser(Modelled):
    """The `HfArgumentParser` of Transformers, which fills each of its classes from one flat file."""

    classes: tuple[Value, ...]

    def parts(self) -> Iterator[Value]:
        return iter(self.classes)

    def call_method(self, m: Machine, name: str, arguments: Arguments) -> Value | None:
        path = next(iter(arguments.values()), None)
        if name not in _FILE_METHODS or path is None:
            return None
        node = streams.read_file(m, path, _FILE_METHODS[name], arguments.site)
        settings = building.from_node(m, node, is_dotted=False)
        entries, is_open = containers.entries_of(m, settings)
        given = Arguments(arguments.site, keywords=entries, more_keywords=is_open, gaps=gaps(settings, path))
        is_known = [isinstance(each, External) and each.name in MODELS for each in self.classes]
        pairs = zip(self.classes, is_known, strict=True)
        return Items(tuple(calls.call(m, cls, replace(given)) if known else Unknown() for cls, known in pairs))


@models("transformers.HfArgumentParser")
def _dataclass_parser(m: Machine, arguments: Arguments) -> Value | None:
    given = next(iter(arguments.values()), Unknown())
    classes = (given,) if isinstance(given, External) else containers.items_of(m, given)
    return _DataclassParser(classes) if classes else None


@models("easydict.EasyDict", "addict.Dict", "box.Box", *within("munch", "munchify Munch.fromDict"))
@models(*within("ml_collections", "ConfigDict config_dict.ConfigDict"))
def _with_attributes(m: Machine, arguments: Arguments) -> Value | None:
    source = arguments.get("", 0)
    is_plain = isinstance(source, Section) and len(arguments.values()) == 1
    return building.resolved_copy(m, source, is_dotted=True) if source and is_plain else None
