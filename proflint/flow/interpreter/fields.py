"""The fields that a class declares by annotations, and the `__init__` that `dataclass` or `NamedTuple` writes."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from proflint.flow.domain.settings import Given
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    UNBOUND,
    Arguments,
    Class,
    Const,
    Function,
    Instance,
    Scope,
    Unknown,
    Unloaded,
    Value,
    has_unseen_base,
    inherits,
)
from proflint.flow.interpreter import calls, expressions, modules, objects
from proflint.flow.interpreter.escapes import escape, put
from proflint.flow.interpreter.machine import Frame, Machine
from proflint.source.memory import remembered
from proflint.syntax import ir

_SHIFTS_POSITIONS = frozenset({"KW_ONLY", "init=", "kw_only="})


class Factory(Value):
    """A `default_factory`, which is called anew for each instance."""

    callee: Value

    def parts(self) -> Iterator[Value]:
        yield self.callee


class Field(Struct):
    """A field of a class, or a parameter of a function."""

    name: str
    owner: Class | Function
    site: Site
    annotation: ir.Expr | None
    marks: frozenset[str] = frozenset()
    """The names and the keywords in its declaration."""

    def default(self, m: Machine) -> Value | None:
        if isinstance(self.owner, Function):
            return self.owner.defaults.get(self.name)
        value = m.narrow(objects.class_attribute(self.owner, self.name))
        if isinstance(value, Factory):
            callee = modules.resolve(m, value.callee) if m.launch and type(value.callee) is Unloaded else value.callee
            return calls.call(m, callee, Arguments(self.site))
        return None if value is UNBOUND else value

    def marked_default(self, m: Machine) -> Value:
        """A number is one that the user can override."""
        value = self.default(m) or Unknown()
        is_marked = isinstance(value, Const) and not value.defaults and (type(value.value) is int or m.launch)
        return objects.as_default(m, value, f"{self.owner.code.name}.{self.name}", self.site) if is_marked else value

    def annotated_class(self, m: Machine) -> Class | None:
        """The class of the project that its annotation names."""
        scope: Scope | None = m.modules.get(str(self.site.document.file))
        if scope is None or self.annotation is None or not ir.dotted(self.annotation):
            return None
        with m.using(frame=Frame(scope)):
            found = expressions.evaluate(m, self.annotation)
        found = modules.resolve(m, found) if isinstance(found, Unloaded) else found
        return found if isinstance(found, Class) else None


def generating_class(cls: Class, is_inherited: bool = False) -> Class | None:
    """The class whose generated `__init__` a call runs. One that `super()` reaches lies past those written by hand."""
    for ancestor in cls.visible_lineage():
        if "__init__" not in ancestor.code.body.bound and ancestor.is_dataclass:
            return ancestor
        if "__init__" in ancestor.code.body.bound and not is_inherited:
            break
    return None


def is_named_tuple(cls: Class) -> bool:
    return inherits(cls, "typing.NamedTuple")


def fill(m: Machine, instance: Instance, cls: Class, arguments: Arguments) -> None:
    declared = declared_by(cls)
    if has_unseen_base(cls) or is_named_tuple(cls):
        escape(m, *arguments.values())
    if arguments.positional and any(_SHIFTS_POSITIONS & field.marks for field in declared):
        escape(m, *arguments.positional)
        arguments = replace(arguments, positional=[], more_positional=True)
    for position, field in enumerate(declared):
        given = arguments.get_or(field.name, position, UNBOUND)
        put(m, instance, field.name, field.marked_default(m) if given is UNBOUND else given)
    if objects.defines(instance, "__post_init__"):
        passed_on = [instance.cells.values[field.name] for field in declared if "InitVar" in field.marks]
        calls.call_method(m, instance, "__post_init__", Arguments(arguments.site, passed_on))


def may_be_overridden(m: Machine, holder: Instance, value: Value) -> bool:
    """Whether code that was not followed may have put a launch's arguments in place of a setting.

    A library is taken only to read an option that a parser has filled in. A helper of the project has to be run.
    """
    if not (holder.cells.exposed and isinstance(value, Const) and (holder.cls is None or holder.cls.is_dataclass)):
        return False
    is_parsed = any(isinstance(setting, Given) and setting.spellings for setting in value.defaults)
    return bool(value.defaults) and (not is_parsed or bool(m.unexplored(holder.cells)))


def parameters_of(m: Machine, callee: Value) -> list[Field]:
    """What a function takes by name, or a class that is built from its fields."""
    if isinstance(callee, Class):
        objects.load_bases(m, callee)
        return [field for field in declared_by(callee) if _SHIFTS_POSITIONS.isdisjoint(field.marks - {"kw_only="})]
    assert isinstance(callee, Function)
    code, found = callee.code, []
    for parameter in (each for each in code.parameters if each.kind in ("positional", "keyword")):
        written = parameter.default or parameter.annotation
        start, end = (written.start, written.end) if written else (code.name_start, code.name_start)
        found.append(
            Field(parameter.name, callee, Site(callee.scope.document, start, end, code.statement), parameter.annotation)
        )
    return found


def declared_by(cls: Class) -> list[Field]:
    """In the order of `__init__`. Of a dataclass, only the bases that are dataclasses count."""
    lineage, found = cls.visible_lineage(), {}
    for base in reversed([ancestor for ancestor in lineage if ancestor.is_dataclass] or lineage):
        for name, statement, marks in _declarations(base.code):
            site = Site(base.document, statement.start, statement.end, statement)
            found[name] = Field(name, cls, site, statement.annotation, marks)
    return list(found.values())


@remembered
def _declarations(code: ir.Code) -> list[tuple[str, ir.Assign, frozenset[str]]]:
    """The name, statement and marks of each field in the body of a class."""
    found = []
    for statement in code.body.statements:
        if isinstance(statement, ir.Assign) and statement.annotation:
            nodes = ir.within(statement)
            marks = frozenset(f"{n.keyword}=" if isinstance(n, ir.Argument) else ir.last_name(n) for n in nodes)
            if isinstance(target := statement.targets[0], ir.Name) and "ClassVar" not in marks:
                found.append((target.id, statement, marks))
    return found
