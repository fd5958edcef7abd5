"""Code that Python runs where the source shows no call. It is not followed, so the object that it gets escapes."""

from proflint.flow.domain.hints import is_sharing_name
from proflint.flow.domain.values import UNBOUND, Class, Function, Instance, Unknown, Value, alternatives
from proflint.flow.interpreter import objects
from proflint.flow.interpreter.escapes import escape
from proflint.flow.interpreter.machine import Machine
from proflint.syntax import ir

_AT_ANY_TIME = ("__del__", "__setattr__", "__getattribute__")
_TRUTH = ("__bool__", "__len__")
_COMPARISONS = ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__contains__")


def is_opaque_member(member: Value) -> bool:
    """Whether looking this up on an instance may hand the instance to code that is not followed."""
    if isinstance(member, Unknown):
        return member.is_wrapper
    return isinstance(member, Instance) and (objects.defines(member, "__get__") or objects.defines(member, "__set__"))


def may_share_instances(statement: ir.DefineClass) -> bool:
    """Whether calling the class may give an object that others hold already."""
    if statement.metaclass is not None and ir.last_name(statement.metaclass) != "ABCMeta":
        return True
    names = (
        decorator.name if isinstance(decorator, ir.Call) else ir.last_name(decorator)
        for decorator in statement.decorators
    )
    return "__new__" in statement.code.body.bound or any(map(is_sharing_name, names))


def on_creation(m: Machine, instance: Instance, cls: Class) -> None:
    if any(ancestor.may_share_instances for ancestor in cls.visible_lineage()):
        escape(m, instance)
    else:
        _expose_to(m, instance, _AT_ANY_TIME)


def on_truth_test(m: Machine, value: Value) -> None:
    _expose_to(m, value, _TRUTH)


def on_comparison(m: Machine, *operands: Value) -> None:
    for operand in operands:
        _expose_to(m, operand, _COMPARISONS)


def _expose_to(m: Machine, value: Value, methods: tuple[str, ...]) -> None:
    for option in alternatives(value):
        cls = option.cls if isinstance(option, Instance) else None
        if cls is not None and any(_may_act(objects.class_attribute(cls, name)) for name in methods):
            escape(m, option)


def _may_act(method: Value) -> bool:
    """One that only returns a flag or a length does nothing to a profiler."""
    if not isinstance(method, Function):
        return method is not UNBOUND
    return any(call[-1] not in ("len", "bool", "isinstance") for call in method.code.mentions.calls)
