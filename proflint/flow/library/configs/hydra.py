"""Hydra's ways into a program: `@hydra.main`, and `compose` after `initialize`. No plug-in is ever imported."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from proflint.flow.configs import defaults_list
from proflint.flow.configs.defaults_list import Layer, Sources
from proflint.flow.configs.nodes import Node, Opaque
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Arguments,
    Const,
    Function,
    Items,
    Partial,
    Unknown,
    Value,
    gaps,
    is_none,
    text,
)
from proflint.flow.interpreter import calls
from proflint.flow.interpreter.machine import Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.library.arguments import reading
from proflint.flow.library.arguments.command_line import Words, words_in
from proflint.flow.library.arguments.reading import Dialect, Option
from proflint.flow.library.configs import building, streams
from proflint.flow.library.configs.config_store import ConfigStore
from proflint.flow.library.configs.omegaconf import listed
from proflint.flow.library.configs.overrides import Overrides
from proflint.flow.library.configs.sections import Section
from proflint.flow.library.configs.unknowns import because
from proflint.flow.library.python.contexts import NullContext
from proflint.syntax import ir

_FOLDER = "hydra's config folder"


def _folder(path: Value, script: str) -> Value:
    """A relative one is beside the file that names it. The empty text stands for none."""
    written = streams.chosen(path)
    if written is None:
        return Const("") if is_none(path) else Unknown(gaps(path))
    return Const(os.path.normpath(os.path.join(os.path.dirname(script), written)))


def _composed(
    m: Machine, folder: Value, name: Value, words: Words, site: Site, has_more_folders: bool = False
) -> Value:
    top, primary, files = text(folder), streams.chosen(name), m.known.configs.under(m.launch)
    if top is None or primary is None:
        unknown = because(site, "Hydra's configuration is chosen when the program runs")
        unknown.taint |= gaps(folder, name)
        return unknown
    file, store = Sources(files, top).file_of(primary), ConfigStore(m)
    own = ((files.peek(file) if file else None) or Node(None, site)).entries.get("hydra", Node(None, site))
    has_more_folders |= "searchpath" in own.entries
    sources = Sources(files, top, store.find, lambda: has_more_folders or store.is_in_use())
    overrides = Overrides(m, sources, store, words or ())
    layers = defaults_list.compose(sources, primary, site, overrides.choices)
    files.compositions.setdefault((top, primary), set()).add(m.home)
    files.loaded.update(str(layer.node.site.document.file) for layer in layers)
    m.seen.changes_folder |= any(map(_has_a_folder_for_each_process, layers))
    result = merged(m, [*layers, *_swept(layers, overrides)], site)
    overrides.apply(result, has_more_folders)
    return result


def _has_a_folder_for_each_process(layer: Layer) -> bool:
    """Whether the folder that Hydra runs a job in comes from the environment, which holds the rank."""
    own = layer.node if layer.package == ("hydra",) else layer.node.entries.get("hydra")
    run = own and own.entries.get("run")
    return "env:" in ((run and run.text_of("dir")) or "")


def _swept(layers: list[Layer], overrides: Overrides) -> Iterator[Layer]:
    """What a sweep that the files themselves ask for may set."""
    owns = [node.entries["hydra"] for package, node in layers if not package and "hydra" in node.entries]
    if overrides.is_multirun or any(own.text_of("mode") == "MULTIRUN" for own in owns):
        sweepers = (own.entries["sweeper"] for own in owns if "sweeper" in own.entries)
        for key, node in (
            each for sweeper in sweepers for each in sweeper.entries.get("params", sweeper).entries.items()
        ):
            name = key.lstrip("+~")
            path = () if overrides.is_group(name) else tuple(name.split("."))
            yield Layer(path, Node(Opaque("a sweep gives it several values"), node.site))


def merged(m: Machine, layers: list[Layer], site: Site) -> Section:
    result = building.new_section(m, site)
    for package, node in layers:
        building.merge_into(m, result, building.from_node(m, node, True, package))
    m.store.write(result.cells, "hydra", UNBOUND)  # Hydra keeps its own settings to itself.
    return result


class _Main(Modelled):
    path: Value
    name: Value
    site: Site

    def call(self, m: Machine, arguments: Arguments) -> Value | None:
        given, statement = arguments.get("", 0), m.frame.statement
        function = given
        if isinstance(given, Unknown) and isinstance(statement, ir.Define):
            function = m.definitions.get(statement.code)
        if not isinstance(function, Function) or not function.code.parameters:
            return None
        if m.launch:
            return _Task(self, function)
        settings, first = self.settings(m), function.code.parameters[0]
        if first.kind != "positional":
            return Partial(function, (settings,))
        configured = replace(function, defaults=function.defaults | {first.name: settings})
        m.definitions[function.code] = configured  # For its run as an entry point, if unseen code has wrapped it.
        return configured if function is given else given

    def settings(self, m: Machine) -> Value:
        site, script = self.site, str(self.site.document.file)
        flags = [Option(name, site, (f"--config-{name}", f"-c{name[0]}")) for name in ("path", "name", "dir")]
        flags.append(Option("mode", site, switches=dict.fromkeys(("--multirun", "-m", "--run", "-r"), NONE)))
        words = words_in(m, None, site)
        line = reading.read(m, Dialect(abbreviates=True, keeps_the_rest=True), flags, words)
        path, name = (line.values[key] if key in line.given else getattr(self, key) for key in ("path", "name"))
        modes = [word for word in words or () if word.known in ("--multirun", "-m")]
        return _composed(m, _folder(path, script), name, [*modes, *line.rest], site, "dir" in line.given)


class _Task(Modelled):
    """What `@hydra.main` gives. Under a launch, the configuration is composed only when it is called."""

    main: _Main
    function: Function

    def parts(self) -> Iterator[Value]:
        yield self.function

    def call(self, m: Machine, arguments: Arguments) -> Value:
        given = next(iter(arguments.values()), None) or self.main.settings(m)
        return calls.call(m, self.function, Arguments(arguments.site, [given]))


@listed(["hydra.main"], "config_path config_name version_base")
def _main(m: Machine, arguments: Arguments) -> Value:
    # Without a `version_base`, Hydra looks beside the script.
    path = arguments.get_or("config_path", 0, NONE if "version_base" in arguments.keywords else Const("."))
    return _Main(path, arguments.get_or("config_name", 1, NONE), arguments.site)


@listed(["hydra.initialize", "hydra.initialize_config_dir"], "config_path config_dir job_name version_base")
def _initialize(m: Machine, arguments: Arguments) -> Value:
    path = arguments.get("config_path", 0) or arguments.get("config_dir") or Unknown()
    m.store.write(m.setting_cells, _FOLDER, _folder(path, str(m.frame.scope.document.file)))
    return NullContext()


@listed(["hydra.initialize_config_module"], "config_module job_name version_base")
def _initialize_elsewhere(m: Machine, arguments: Arguments) -> Value:
    m.store.write(m.setting_cells, _FOLDER, Unknown())
    return NullContext()


@listed(["hydra.compose"], "config_name overrides return_hydra_config")
def _compose(m: Machine, arguments: Arguments) -> Value:
    given = arguments.get_or("overrides", 1, NONE)
    words = words_in(m, Items(()) if is_none(given) else given, arguments.site)
    folder = m.setting_cells.values.get(_FOLDER, Unknown())
    return _composed(m, folder, arguments.get_or("config_name", 0, NONE), words, arguments.site)
