"""Builds what a mapping names by a dotted string: Hydra's `_target_`, LightningCLI's `class_path`, and their kin."""

from __future__ import annotations

from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from proflint.flow.domain.hints import is_instantiating_name
from proflint.flow.domain.limits import DEEPEST_CONFIG, MOST_SETTINGS_READ
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    Arguments,
    Choice,
    Const,
    DictObject,
    External,
    Items,
    ListObject,
    Partial,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    defaults_of,
    gaps,
    is_none,
    text,
)
from proflint.flow.interpreter import calls, containers, control, modules
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.configs import building
from proflint.flow.library.configs.sections import Section
from proflint.flow.library.registry import models, within
from proflint.syntax.facts import Definition


class Convention(Struct, frozen=True):
    key: str
    """The one that holds the dotted name."""
    arguments: str = ""
    """The key of the mapping that holds the arguments, unless they stand beside the name."""
    is_recursive: bool = True


HYDRA = Convention("_target_")
CLASS_PATH = Convention("class_path", "init_args")
_CONVENTIONS = (HYDRA, Convention("_component_"), CLASS_PATH, Convention("target", "params", is_recursive=False))
_HYDRA_KEYS = ("_partial_", "_recursive_", "_convert_", "_args_")


def named(m: Machine, name: Value) -> Value:
    symbol = m.known.names.symbol(text(name) or "", m.home)
    if symbol is None:
        return Unknown(gaps(name))
    if symbol.file is None:
        return m.library.named(".".join(symbol.path))
    return modules.resolve_if_needed(m, Unloaded(symbol.file, symbol.path))


class Builder:
    def __init__(self, m: Machine, convention: Convention, site: Site) -> None:
        self._m, self._convention, self._site = m, convention, site
        self._within: list[Value] = []

    def build(self, value: Value, given: Arguments | None = None) -> Value:
        """`given` is the program's own call, for the outermost mapping."""
        m = self._m
        if not isinstance(value, (DictObject, ListObject, Choice)):
            return value
        if value in self._within or len(self._within) > DEEPEST_CONFIG or m.seen.settings_read > MOST_SETTINGS_READ:
            escape(m, value)
            return Unknown()
        self._within.append(value)
        try:
            if isinstance(value, Choice):
                return control.for_each_alternative(m, value, lambda each: self.build(each, given))
            if isinstance(value, DictObject):
                return self._mapping(value, given)
            items = containers.items_of(m, value)
            return containers.new_list(m, [self.build(item) for item in items]) if items else value
        finally:
            self._within.pop()

    def _mapping(self, mapping: DictObject, given: Arguments | None) -> Value:
        m, key = self._m, self._convention.key
        entries, is_open = containers.entries_of(m, mapping)
        site = self._site_of(mapping, entries.get(key))
        if key not in entries:
            if is_open and self._convention is HYDRA:
                escape(m, mapping)
                return Unknown(gaps(mapping), is_settings=True)
            result = building.new_section(m, site, is_dotted=not self._convention.arguments)
            for name, each in entries.items():
                result.write(m, name, self.build(each))
            if is_open:
                result.open_to(m, Unknown(gaps(mapping)))
            return result
        m.known.configs.built.add((site.document.file, site.start))
        target = entries.pop(key)
        arguments = Arguments(given.site if given else site, more_keywords=is_open, gaps=gaps(mapping))
        options = {name: entries.pop(name) for name in _HYDRA_KEYS if name in entries and self._convention is HYDRA}
        recursive, deferred = options.get("_recursive_", Const(True)), options.get("_partial_", NONE)
        listed = containers.items_of(m, options.get("_args_", Items(())))
        if not isinstance(recursive, Const) or not isinstance(deferred, Const) or listed is None:
            return calls.unseen(m, mapping, given or arguments)
        as_they_are = {}
        if self._convention.arguments:
            as_they_are = self._group(entries, "dict_kwargs", arguments)
            entries = self._group(entries, self._convention.arguments, arguments)
        inner = self.build if recursive.value and self._convention.is_recursive else lambda each: each
        arguments.positional = list(given.positional) if given and given.positional else list(map(inner, listed))
        arguments.keywords = {name: inner(each) for name, each in entries.items()} | as_they_are
        if given:
            arguments.more_positional = given.more_positional
            arguments.more_keywords |= given.more_keywords
            arguments.is_statement = given.is_statement
        return control.for_each_alternative(
            m, target, lambda each: self._call(each, replace(arguments), bool(deferred.value), given is not None)
        )

    def _group(self, entries: dict[str, Value], key: str, arguments: Arguments) -> dict[str, Value]:
        if key not in entries or is_none(entries[key]):
            return {}
        found, is_open = containers.entries_of(self._m, entries[key])
        arguments.more_keywords |= is_open
        arguments.gaps |= gaps(entries[key])
        return found

    def _site_of(self, mapping: DictObject, target: Value | None) -> Site:
        """The line with the dotted name, reached from the program's call."""
        sites = [site for default in defaults_of(target) if (site := getattr(default, "site", None))]
        site = sites[0] if sites else mapping.site if isinstance(mapping, Section) else self._site
        is_in_code = self._site.statement is not None
        return self._site if site.statement else replace(site, caller=self._site if is_in_code else None)

    def _call(self, target: Value, arguments: Arguments, is_partial: bool, is_outermost: bool) -> Value:
        m = self._m
        callee = named(m, target) if target.is_scalar and isinstance(target, (Const, Unknown)) else target
        if is_partial:
            return Partial(callee, tuple(arguments.positional), arguments.keywords, arguments.more_keywords)
        with m.using(frame=replace(m.frame, context=m.context_within(arguments.site.document, arguments.site.start))):
            return call_by_name(m, callee, arguments, is_outermost)


def call_by_name(m: Machine, callee: Value, arguments: Arguments, is_in_code: bool = False) -> Value:
    """`is_in_code` says that the site is a call whose result is what the callee gives."""
    before = set(m.seen.profilers.values())
    try:
        return calls.call(m, callee, arguments)
    finally:
        arguments.callee = ""  # No fix can add a keyword to this call.
        for profiler in m.seen.profilers.values():
            if profiler not in before and not (is_in_code and profiler.site is arguments.site):
                profiler.built_in = None  # Its footprint knows nothing of a call by name.


def _instantiate(m: Machine, convention: Convention, arguments: Arguments, config: Value) -> Value:
    """`arguments` are those after the mapping."""
    if is_none(config):
        return NONE
    if isinstance(config, Unknown) and (name := m.setting_cells.values.get((config, convention.key))):
        # All that is known of these settings is the name that the program has put in.
        known = control.for_each_alternative(m, m.narrow(name), lambda each: each if text(each) else Unknown())
        config = containers.new_dict(m, {convention.key: known}, has_other_keys=True)
    if not isinstance(config, (DictObject, ListObject)):
        if m.known.names.declaring:
            m.need(config)
        return calls.unseen(m, config, arguments, "instantiate")
    if isinstance(config, DictObject) and (arguments.keywords or arguments.more_keywords):
        changes: Value = containers.new_dict(m, arguments.keywords, arguments.more_keywords)
        changes = containers.new_dict(m, {convention.arguments: changes}) if convention.arguments else changes
        name = containers.entries_of(m, config)[0].get(convention.key)
        config = building.merge_into(m, building.copy_of(m, config, arguments.site, is_dotted=True), changes)
        if name and arguments.more_keywords:
            config.write(m, convention.key, name)
    if m.known.names.declaring and isinstance(config, Section):
        m.seen.needs |= config.pending(m)
    return Builder(m, convention, arguments.site).build(config, arguments)


def _split(arguments: Arguments) -> tuple[Value | None, Arguments]:
    if arguments.positional:
        return arguments.split_receiver()
    keywords = dict(arguments.keywords)
    return keywords.pop("config", None), replace(arguments, keywords=keywords)


@models("hydra.utils.instantiate", "hydra.utils.call")
def _hydra_instantiate(m: Machine, arguments: Arguments) -> Value | None:
    config, others = _split(arguments)
    return config and control.for_each_alternative(m, config, partial(_instantiate, m, HYDRA, others))


def call_instantiator(m: Machine, function: Definition, arguments: Arguments) -> Value | None:
    """A project's own `instantiate`, which spells the key that it looks for, is taken to do what Hydra's does."""
    if not is_instantiating_name(function.name) or function.receiver or not arguments.positional:
        return None
    config, others = _split(arguments)
    texts = {
        string
        for called in m.known.footprints.summary((function,), ()).definitions
        for string in called.mentions.strings
    }
    for convention in (each for each in _CONVENTIONS if each.key in texts):
        if config and any(_names_a_profiler(m, option, convention.key) for option in alternatives(config)):
            return control.for_each_alternative(m, config, partial(_instantiate, m, convention, others))
    return None


def _names_a_profiler(m: Machine, config: Value, key: str) -> bool:
    holder = config.cells.values if isinstance(config, DictObject) else {}
    name = holder.get(key) or m.setting_cells.values.get((config, key), NONE)
    return any(m.known.names.leads(text(option), m.home) for option in alternatives(name))


@models(*within("hydra.utils", "get_class get_method get_object"), "pydoc.locate", "pkgutil.resolve_name")
def _locate(m: Machine, arguments: Arguments) -> Value | None:
    name = next(iter(arguments.values()), NONE)
    return _found(m, named(m, name)) if text(name) else None


@models("importlib.import_module")
def _import_module(m: Machine, arguments: Arguments) -> Value | None:
    name = text(arguments.get("name", 0))
    symbol = m.known.names.symbol(f"{name}._", m.home) if name else None
    if symbol is None or symbol.path[-1:] != ("_",):
        return None
    if symbol.file is None:
        return m.library.named(".".join(symbol.path[:-1]))
    return _found(m, Unloaded(symbol.file, symbol.path[:-1]))


def _found(m: Machine, value: Value) -> Value:
    m.seen.calls_by_name |= not isinstance(value, External)
    return value


def split_name(m: Machine, name: Const, method: str, arguments: Arguments) -> Value | None:
    """`rsplit` and its kin, on a dotted name of a way to a profiler."""
    given = [argument.value for argument in arguments.values() if isinstance(argument, Const)]
    if method not in ("split", "rsplit", "partition", "rpartition") or given not in (["."], [":"], [".", 1], [":", 1]):
        return None
    if not m.known.names.leads(text(name), m.home) or (len(given) == 2 and "partition" in method):
        return None
    return Items(tuple(Const(each) for each in getattr(name.value, method)(*given)))
