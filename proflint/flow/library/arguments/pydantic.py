"""pydantic's models, and pydantic-settings, which fills one from the environment.

A class with a validator, or with a setting that is not listed here, is unseen code.
"""

import os

from proflint.flow.domain.conditions import Origin
from proflint.flow.domain.hints import words
from proflint.flow.domain.values import (
    NONE,
    UNBOUND,
    Arguments,
    Class,
    Const,
    DictObject,
    Instance,
    Unknown,
    Value,
    inherits,
    is_none,
    text,
)
from proflint.flow.interpreter import calls, containers, fields, objects
from proflint.flow.interpreter.escapes import escape, put
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.arguments import reading, type_hints
from proflint.flow.library.arguments.reading import Option, only_knows
from proflint.flow.library.registry import models
from proflint.syntax import ir

_SETTINGS = "pydantic_settings.BaseSettings"
BASES = ("pydantic.BaseModel", _SETTINGS)
_HOOKS = words("model_post_init settings_customise_sources")
_PLAIN_DECORATORS = words("property staticmethod classmethod cached_property")
_CONFIG_KEYS = words("env_prefix env_nested_delimiter case_sensitive env_file env_file_encoding extra frozen title")
_CONFIG_KEYS |= words("arbitrary_types_allowed validate_assignment validate_default protected_namespaces strict")
_FIELD_KEYWORDS = words(
    "default default_factory description title examples ge gt le lt multiple_of frozen exclude repr"
)


@models("pydantic.Field")
def _field(m: Machine, arguments: Arguments) -> Value:
    default = arguments.get("default", 0)
    if not only_knows(arguments, _FIELD_KEYWORDS) or (isinstance(default, Const) and default.value is ...):
        return Unknown(is_settings=True)
    return fields.Factory(factory) if (factory := arguments.get("default_factory")) else default or Unknown()


@models("pydantic.ConfigDict", "pydantic_settings.SettingsConfigDict")
def _config(m: Machine, arguments: Arguments) -> Value:
    return containers.new_dict(m, arguments.keywords, arguments.more_keywords)


def _config_of(m: Machine, cls: Class) -> dict[str, Value] | None:
    """None if the class can change a value in a way that is not modelled."""
    config: dict[str, Value] = {}
    for base in reversed(cls.visible_lineage()):
        methods = (code.statement for code in base.code.body.children if isinstance(code.statement, ir.Define))
        decorators = {ir.last_name(decorator) for method in methods for decorator in method.decorators}
        header = base.document.text[base.code.name_start : base.code.span[0]]  # It may hold settings as keywords.
        if decorators - _PLAIN_DECORATORS or _HOOKS & base.code.body.bound or "=" in header:
            return None
        given = base.cells.values.get("model_config") or base.cells.values.get("Config")
        if given is not None and not isinstance(given, (DictObject, Class)):
            return None
        config |= {str(key): value for key, value in given.cells.values.items()} if given else {}
    return (
        config if config.keys() <= _CONFIG_KEYS and all(isinstance(each, Const) for each in config.values()) else None
    )


@models(*(f"{base}.__init__" for base in BASES))
def _initialise(m: Machine, arguments: Arguments) -> Value | None:
    instance = arguments.get("", 0)
    cls = instance.cls if isinstance(instance, Instance) else None
    if not isinstance(instance, Instance) or cls is None:
        return None
    if (config := _config_of(m, cls)) is None or any(name.startswith("_") for name in arguments.keywords):
        instance.cells.is_unreliable = True
        instance.cells.gaps |= {Origin.COMPARISON}  # A validator may let only one of two flags be on.
        return None
    environment = _Source(m, config, text(config.get("env_prefix")) or "") if inherits(cls, _SETTINGS) else None
    for field in fields.parameters_of(m, cls):
        value = arguments.get_or(field.name, None, UNBOUND)
        if value is UNBOUND:
            value = environment.value(field, field.default(m)) if environment else field.marked_default(m)
        put(m, instance, field.name, _validated(m, field, value, arguments))
    return NONE


def _validated(m: Machine, field: fields.Field, value: Value, arguments: Arguments) -> Value:
    """A mapping becomes the model that the field is declared as."""
    inner = field.annotated_class(m) if isinstance(value, DictObject) else None
    if inner:
        entries, is_open = containers.entries_of(m, value)
        return calls.call(m, inner, Arguments(arguments.site, keywords=entries, more_keywords=is_open))
    is_converted = text(value) is not None and type_hints.plain_type(field.annotation) not in ("str", "Literal")
    is_checked = isinstance(field.annotation, ir.Subscript) and ir.last_name(field.annotation.owner) == "Annotated"
    if is_converted or (is_checked and value.is_scalar):
        return objects.unknown_setting(field.name)
    return value


class _Source:
    """The environment variables of one class, or of a model within it."""

    def __init__(self, m: Machine, config: dict[str, Value], prefix: str) -> None:
        self._m, self._config, self._prefix = m, config, prefix

    def value(self, field: fields.Field, default: Value | None) -> Value:
        m, name = self._m, self._prefix + field.name
        kind, variable = type_hints.parser_for(m, field.annotation), self._spelled(name)
        if self._has_a_file() or (isinstance(default, Unknown) and default.is_settings):  # It may have an alias.
            escape(m, default or NONE)
            return objects.unknown_setting(field.name)
        if isinstance(default, Instance) and default.cls:
            return self._inner(default, default.cls, name, field)
        option = Option(field.name, field.site, (variable,), default=default, type=kind or Unknown())
        option.variable = variable if m.launch else ""
        return reading.default_of(m, option)

    def _inner(self, default: Instance, cls: Class, name: str, field: fields.Field) -> Value:
        """A variable for the whole model holds JSON. One for a part of it makes a new model from the class."""
        m, delimiter = self._m, text(self._config.get("env_nested_delimiter"))
        variables = [variable.lower() for variable in m.launch.launch.environment.variables] if m.launch else []
        if name.lower() in variables:
            return objects.unknown_setting(field.name)
        is_new = bool(delimiter) and any(variable.startswith(f"{name}{delimiter}".lower()) for variable in variables)
        source = _Source(m, self._config, f"{name}{delimiter or '.'}")
        values = {
            part.name: source.value(part, part.default(m) if is_new else default.cells.values.get(part.name))
            for part in fields.parameters_of(m, cls)
        }
        return calls.call(m, cls, Arguments(field.site, keywords=values))

    def _spelled(self, name: str) -> str:
        """Unless the class asks for it, the letter case of a variable does not matter."""
        if getattr(self._config.get("case_sensitive"), "value", False):
            return name
        variables = self._m.launch.launch.environment.variables if self._m.launch else ()
        return next((variable for variable in variables if variable.lower() == name.lower()), name.upper())

    def _has_a_file(self) -> bool:
        m, file = self._m, self._config.get("env_file", NONE)
        return not is_none(file) and bool(
            m.known.configs.under(m.launch).candidates(os.fspath(text(file) or ""), [m.home])
        )
