"""The `__init__` that `dataclass` or `NamedTuple` writes from a class's annotations."""

from collections.abc import Iterator

from msgspec.structs import replace

from proflint.flow.domain.values import UNBOUND, Arguments, Class, Instance, Unknown, has_unseen_base, inherits
from proflint.flow.interpreter import calls, objects
from proflint.flow.interpreter.escapes import escape, put
from proflint.flow.interpreter.machine import Machine
from proflint.syntax import ir

_SHIFTS_POSITIONS = frozenset({"KW_ONLY", "init=", "kw_only="})


def generating_class(cls: Class, is_inherited: bool = False) -> Class | None:
    """The class whose generated `__init__` a call runs. One that `super()` reaches lies past those written by hand."""
    for each in cls.visible_lineage():
        if "__init__" not in each.code.body.bound and each.is_dataclass:
            return each
        if "__init__" in each.code.body.bound and not is_inherited:
            break
    return None


def is_named_tuple(cls: Class) -> bool:
    return inherits(cls, "typing.NamedTuple")


def fill(m: Machine, instance: Instance, cls: Class, arguments: Arguments) -> None:
    declared = dict(_declarations(cls))
    if has_unseen_base(cls) or is_named_tuple(cls):
        escape(m, *arguments.values())
    if arguments.positional and any(_SHIFTS_POSITIONS & marks for marks in declared.values()):
        escape(m, *arguments.positional)
        arguments = replace(arguments, positional=[], more_positional=True)
    for position, name in enumerate(declared):
        default = objects.class_attribute(cls, name)
        if type(getattr(default, "value", None)) is int:
            default = objects.as_default(default, f"{cls.code.name}.{name}")
        put(m, instance, name, arguments.get_or(name, position, Unknown() if default is UNBOUND else default))
    if objects.defines(instance, "__post_init__"):
        passed_on = [instance.cells.values[name] for name, marks in declared.items() if "InitVar" in marks]
        calls.call_method(m, instance, "__post_init__", Arguments(arguments.site, passed_on))


def _declarations(cls: Class) -> Iterator[tuple[str, set[str]]]:
    """Each field's name, with the names and the keywords in its declaration."""
    for each in reversed(cls.visible_lineage()):
        for statement in each.code.body.statements if each.is_dataclass else ():
            if isinstance(statement, ir.Assign) and statement.annotation:
                nodes = ir.within(statement)
                marks = {f"{n.keyword}=" if isinstance(n, ir.Argument) else ir.last_name(n) for n in nodes}
                if isinstance(target := statement.targets[0], ir.Name) and "ClassVar" not in marks:
                    yield target.id, marks
