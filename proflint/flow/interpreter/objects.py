"""Classes, their instances, and attributes of every kind of value."""

import re
from functools import cache

from msgspec.structs import replace

from proflint.flow.domain.conditions import NO_TAINT, Atom, Origin, Taint, Unchanged, has_gap, union
from proflint.flow.domain.hints import is_rank_name, is_settings_name, is_version_name
from proflint.flow.domain.settings import Setting
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    BASE,
    OTHER_KEYS,
    UNBOUND,
    Arguments,
    Choice,
    Class,
    Const,
    DictObject,
    External,
    Function,
    Instance,
    ListObject,
    Method,
    Partial,
    Scope,
    Super,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    has_unseen_base,
    integer,
    is_none,
    is_passive_base,
    is_scalar,
    taint,
    text,
)
from proflint.flow.interpreter import calls, containers, fields, implicit, managers, modules, slicing, statements, uses
from proflint.flow.interpreter.control import choose, for_each_alternative, without
from proflint.flow.interpreter.escapes import escape, holds_a_profiler, put, reflect
from proflint.flow.interpreter.machine import Frame, Machine
from proflint.flow.interpreter.models import Modelled
from proflint.flow.timeline.tracked import Profiler
from proflint.model import signatures
from proflint.source.memory import remembered
from proflint.syntax import ir

_REFERENCES = frozenset({Method, Unloaded})
_OF_THE_WHOLE = frozenset({Origin.UNSEEN, Origin.COMPARISON, Origin.MEMBERSHIP})
"""A setting is the user's choice, however the object that holds it was put together."""
_MANGLED_NAME = re.compile(r"_[^_]\w*?(__\w+)")


def unknown_named(name: str, *sources: Value) -> Unknown:
    """An unknown value, with what its name suggests. A name only ever serves to tell guards and paths apart."""
    return Unknown(union(taint(*sources), _suggested_by(name)), is_settings_name(name))


@cache
def _suggested_by(name: str) -> Taint:
    origins = [Origin.RANK] if is_rank_name(name) else [] if is_settings_name(name) else [Origin.UNSEEN]
    return frozenset(origins + [Origin.VERSION] * is_version_name(name))


def unknown_setting(name: str) -> Unknown:
    return Unknown(frozenset({Origin.RANK}) if is_rank_name(name) else NO_TAINT, is_settings=True)


@cache
def _names_a_setting(name: str) -> bool:
    return is_rank_name(name) or is_settings_name(name)


def _is_setting(owner: Value, name: str) -> bool:
    return _names_a_setting(name) or (isinstance(owner, Unknown) and owner.is_settings)


def named_as(m: Machine, name: str, value: Value) -> Value:
    """What unseen code gives is taken for settings once the program keeps it under such a name, whatever its class."""
    if type(value) is not Unknown or value.is_settings or value.is_module or not is_settings_name(name):
        return value
    settings = m.derived("settings", value, is_settings=True)
    settings.taint, settings.recipe = value.taint - {Origin.UNSEEN}, value.recipe
    return settings


def unknown_attribute(m: Machine, owner: Value, name: str) -> Value:
    if _is_setting(owner, name):
        given = m.derived((".", name), owner, origin=Origin.RANK if is_rank_name(name) else None, is_settings=True)
        if isinstance(owner, Unknown) and owner.is_settings:
            given.taint -= _OF_THE_WHOLE
        assigned = m.setting_cells.values.get((owner, name))
        return _or_else(m.narrow(assigned), given) if assigned else given
    result = m.fresh(owner, origin=Origin.VERSION if is_version_name(name) else None)
    if Origin.UNSEEN not in result.taint and not has_gap(result.taint):
        result.taint |= {Origin.UNSEEN}
    return result


def _or_else(value: Value, fallback: Value) -> Value:
    if isinstance(value, Choice):
        return Choice(value.condition, _or_else(value.then, fallback), _or_else(value.otherwise, fallback))
    return fallback if value is UNBOUND else value


def assign_setting(m: Machine, owner: Unknown, name: str, value: Value) -> None:
    """A flag is remembered, or the dotted name of a way to a profiler. Of anything else, only that it has changed."""
    is_flag = isinstance(value, Const) and (isinstance(value.value, bool) or m.known.names.leads(text(value), m.home))
    containers.change_loose_settings(m, name)
    m.change_unseen_state()
    if is_flag:
        m.store.write(m.setting_cells, (owner, name), value)
    elif _is_setting(owner, name) or (owner, name) in m.setting_cells.values:
        m.store.write(m.setting_cells, (owner, name), Unknown(m.fresh(owner, value, unknown_setting(name)).taint, True))


def define_class(m: Machine, code: ir.Code, bases: list[Value]) -> Class:
    outer = m.frame.scope
    scope = Scope(m.store.allocate(), code, outer.document, outer)
    cls = Class(scope.cells, code, outer.document, bases)
    with m.using(frame=Frame(scope, caller=m.frame.caller, context=m.frame.context, defining=cls)):
        statements.run_block(m, code.body.statements)
    cls.lineage = _lineage(cls)
    cls.is_dataclass = fields.is_named_tuple(cls) and not any(isinstance(base, Class) for base in bases)
    return cls


def _lineage(cls: Class) -> list[Value]:
    """Depth first, keeping the last of each repeat: Python's order for all but contrived hierarchies."""
    chain = [
        cls,
        *(ancestor for base in cls.bases for ancestor in (base.lineage if isinstance(base, Class) else [base])),
    ]
    return list(reversed(dict.fromkeys(reversed(chain))))


def load_bases(m: Machine, cls: Class) -> None:
    """Parses the modules of the project that the bases come from, which waits until the class is used."""
    if any(isinstance(base, Unloaded) for base in cls.lineage):
        cls.bases = [modules.resolve(m, base) if isinstance(base, Unloaded) else base for base in cls.bases]
        cls.bases = [
            base if isinstance(base, (Class, External)) and base is not cls else Unknown() for base in cls.bases
        ]
        cls.lineage = [cls]
        for base in cls.bases:
            if isinstance(base, Class):
                load_bases(m, base)
        cls.lineage = _lineage(cls)


def class_attribute(cls: Class, name: str, after: Class | None = None) -> Value:
    lineage = cls.lineage[cls.lineage.index(after) + 1 :] if after in cls.lineage else cls.lineage
    for ancestor in lineage:
        if isinstance(ancestor, Class):
            if name in ancestor.cells.values:
                return ancestor.cells.values[name]
        elif not is_passive_base(ancestor):
            break  # An unseen base may define it first.
    return UNBOUND


def defines(instance: Instance, name: str) -> bool:
    return instance.cls is not None and class_attribute(instance.cls, name) is not UNBOUND


def instantiate(m: Machine, cls: Class, arguments: Arguments) -> Value:
    load_bases(m, cls)
    instance = Instance(m.store.allocate(), cls, frozenset(m.loops))
    implicit.on_creation(m, instance, cls)
    if generating := fields.generating_class(cls):
        fields.fill(m, instance, generating, arguments)
    else:
        calls.call_method(m, instance, "__init__", replace(arguments, is_statement=False))
    return instance


def as_default(m: Machine, value: Value, name: str, site: Site) -> Value:
    """Marks a number as one that the user can override under `name`. A launch leaves it as it is."""
    number = integer(value)
    if m.launch and isinstance(value, Const):
        return m.launch.give(value.value, Setting.spelled(f"{name}={value.value}", name, site))
    return Const(number, frozenset({f"{name}={number}"})) if number is not None else value


def get_attribute(m: Machine, owner: Value, name: str, site: Site) -> Value:
    """The attribute's value. A `Method` stands for one that is not known but may be called."""
    if type(owner) is Instance:
        return _instance_attribute(m, owner, name, site)
    match owner:
        case Choice():
            # Reading from None raises, so that alternative goes no further.
            present = without(owner, is_none)
            # Code that holds either kind of profiler has its own way of telling them apart.
            kinds = {option.api if isinstance(option, Profiler) else None for option in alternatives(present)}
            if len(kinds - {None}) > 1:
                m.need(present)
            with m.using(
                is_hedged=m.is_hedged
                or (len(kinds) > 1 and name not in signatures.PROFILE_METHODS)
                or len(kinds - {None}) > 1
            ):
                return for_each_alternative(m, present, lambda each: get_attribute(m, each, name, site))
        case External():
            return m.library.attribute(m, owner, name, site)
        case Unloaded():
            return Unloaded(owner.file, (*owner.path, name), owner.is_a_copy)
        case Super(instance=Instance(cls=Class() as cls) | (Class() as cls)):
            return _bound(m, class_attribute(cls, name, owner.after), owner.instance, name, site)
        case Class():
            return _bound(m, _class_value(m, owner, name), owner, name, site)
        case Modelled():
            return owner.attribute(m, name, site) or Method(owner, name)
    return Method(owner, name)


def _class_value(m: Machine, cls: Class, name: str) -> Value:
    value = m.narrow(class_attribute(cls, name))
    is_unreliable = isinstance(value, Const) and any(ancestor.cells.is_unreliable for ancestor in cls.visible_lineage())
    return m.derived((".", name), cls, origin=Origin.UNSEEN) if is_unreliable else value


def _instance_attribute(m: Machine, instance: Instance, name: str, site: Site) -> Value:
    own = m.narrow(instance.cells.values.get(name, UNBOUND))
    options = alternatives(own)
    if name == "__class__" and instance.cls:
        return instance.cls
    if name == "__dict__" and instance.cls is None:
        m.store.write(instance.cells, OTHER_KEYS, Unknown())
        return DictObject(instance.cells)
    if name == "__dict__":
        instance.cells.is_unreliable = True
        escape(m, *reflect(m, instance))
    if own is UNBOUND and (private := _MANGLED_NAME.fullmatch(name)) and private[1] in instance.cells.values:
        return _instance_attribute(m, instance, private[1], site)
    if UNBOUND in options:
        shared = _class_value(m, instance.cls, name) if instance.cls else UNBOUND
        if own is UNBOUND:
            if not is_scalar(shared) or shared is UNBOUND or implicit.is_opaque_member(shared):
                return _bound(m, shared, instance, name, site)
            own = shared
        else:
            if shared is UNBOUND and instance.cls and not has_unseen_base(instance.cls):
                uses.maybe_absent(m, own, site, none_fails=False)
            if isinstance(shared, Function) and "property" not in shared.flavours:
                shared = _bound(m, shared, instance, name, site)
            own = without(own, lambda each: each is UNBOUND) if shared is UNBOUND else _or_else(own, shared)
    if _may_have_changed(instance, name, own) or (m.launch and fields.may_be_overridden(m, instance, own)):
        return _forget_scalars(m, own, instance.cells.gaps)
    if (
        instance.cells.exposed
        and not instance.cells.gaps
        and type(own) is Const
        and type(own.value) is int
        and not own.defaults
    ):
        return Const(own.value, frozenset({Unchanged(f"{name}={own.value}")}))
    return own


def _may_have_changed(instance: Instance, name: str, value: Value) -> bool:
    if instance.cells.is_unreliable:
        return True
    if not instance.cells.exposed:
        return False
    assigned = _assigned_later(instance.cls) if instance.cls else None
    if assigned is None:
        # Unseen code is handed plain data in order to read it, or to fill it in from a file or the command line.
        return not (isinstance(value, Const) and value.defaults) and not isinstance(value, Unknown)
    return name in assigned


@remembered
def _assigned_later(cls: Class) -> frozenset[str] | None:
    """The attributes that its methods assign once an object is built, or None if it has no such methods."""
    methods = [code for ancestor in cls.visible_lineage() for code in ancestor.code.body.children]
    methods = [code for code in methods if code.name not in ("__init__", "__post_init__")]
    return frozenset[str]().union(*(method.mentions.assigned_attributes for method in methods)) if methods else None


def _forget_scalars(m: Machine, value: Value, why: Taint) -> Value:
    if isinstance(value, Choice):
        either = Atom(object(), value.condition.taint & {Origin.HANDLER} | frozenset(m.loops))
        return choose(m, either, *(_forget_scalars(m, part, why) for part in value.parts()))
    if not is_scalar(value):
        return value
    return m.fresh(value if isinstance(value, Unknown) else Unknown(why), origin=Origin.UNSEEN)


def _bound(m: Machine, member: Value, receiver: Value, name: str, site: Site) -> Value:
    if isinstance(member, Choice):
        present = without(member, lambda each: each is UNBOUND)
        return for_each_alternative(m, present, lambda each: _bound(m, each, receiver, name, site))
    if member is UNBOUND:
        base = receiver.cells.values.get(BASE) if isinstance(receiver, Instance) else None
        if isinstance(base, Modelled):
            return get_attribute(m, base, name, site)
        if isinstance(receiver, Instance) and name != "__getattr__" and defines(receiver, "__getattr__"):
            return calls.call_method(m, receiver, "__getattr__", Arguments(site, [Const(name)]))
        return Method(receiver, name)
    if implicit.is_opaque_member(member):
        if holds_a_profiler(m, receiver):
            m.need(member)
        return Method(receiver, name)
    if isinstance(member, managers.Wrapped) and isinstance(receiver, Instance):
        return Partial(member, (receiver,))
    if not isinstance(member, Function):
        return member
    if "classmethod" in member.flavours:
        return Partial(member, (receiver.cls if isinstance(receiver, Instance) and receiver.cls else receiver,))
    if "staticmethod" in member.flavours or isinstance(receiver, Class):
        return member
    if "property" in member.flavours:
        return calls.call(m, member, Arguments(site, [receiver]))
    return Partial(member, (receiver,))


def as_data(m: Machine, value: Value) -> Value:
    """An attribute that is read and not called."""
    if type(value) is Choice and not _REFERENCES.isdisjoint(map(type, value.options)):
        return choose(m, value.condition, as_data(m, value.then), as_data(m, value.otherwise))
    if type(value) is not Method:
        return modules.resolve_if_needed(m, value) if type(value) is Unloaded else value
    receiver = value.receiver
    if isinstance(receiver, ListObject) or (isinstance(receiver, Modelled) and receiver.has_method(value.name)):
        return value
    if isinstance(receiver, Instance) and receiver.cls and class_attribute(receiver.cls, value.name) is not UNBOUND:
        escape(m, receiver)
    if isinstance(receiver, Instance) and receiver.cls is None:
        return unknown_attribute(m, m.derived("namespace", receiver, is_settings=True), value.name)
    return unknown_attribute(m, receiver, value.name)


def set_attribute(m: Machine, owner: Value, name: str, value: Value) -> None:
    if isinstance(owner, Choice):
        for_each_alternative(m, without(owner, is_none), lambda each: set_attribute(m, each, name, value))
    elif name == "__class__":
        escape(m, *reflect(m, owner))  # It has other methods from here on.
    elif isinstance(owner, (Instance, Class)):
        cls = owner.cls if isinstance(owner, Instance) else None
        member = class_attribute(cls, name) if cls else UNBOUND
        is_property = isinstance(member, Function) and "property" in member.flavours
        if is_property or implicit.is_opaque_member(member) or name == "__dict__" or _is_private_twice(cls, name):
            escape(m, owner, value)  # Setters are not followed.
        else:
            uses.kept(m, value, "stored")
            put(m, owner, name, value)
    elif isinstance(owner, Unloaded) and (module := modules.module_of(m, owner)):
        put(m, module, name, value)
    elif isinstance(owner, External) and m.library.assign(m, owner, Const(name), value):
        escape(m, value)
    elif not (isinstance(owner, Modelled) and owner.assign(m, name, value)):
        if isinstance(owner, Unknown) and not value.is_scalar and slicing.is_followed(m, value):
            m.need(owner)  # Its class would tell what becomes of the attribute.
        escape(m, value, *([] if isinstance(owner, Function) else [owner]))
        if isinstance(owner, Unknown):
            assign_setting(m, owner, name, value)


def _is_private_twice(cls: Class | None, name: str) -> bool:
    """Python gives each class its own `__name`, where the analysis has one for all."""
    if cls is None or not name.startswith("__") or name.endswith("__"):
        return False
    return sum(name in ancestor.code.mentions.assigned_attributes for ancestor in cls.visible_lineage()) > 1
