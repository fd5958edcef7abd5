"""Lists what a trace handler reads from outside itself, so that two moments of a program can be compared."""

from collections.abc import Hashable, Iterator

from proflint.flow.domain.values import (
    UNBOUND,
    DictObject,
    Function,
    Instance,
    ListObject,
    Partial,
    Value,
    alternatives,
    identity,
)
from proflint.flow.interpreter import objects


def inputs_of(handler: Value) -> list[Hashable]:
    """Returns the `identity` of each variable, attribute and entry that the handler and its helpers name."""
    found: list[Hashable] = []
    pending, visited = list(alternatives(handler)), set()
    for callee in pending:
        function, given = (callee.callee, callee.positional) if isinstance(callee, Partial) else (callee, ())
        if isinstance(function, Function) and function.code not in visited:
            visited.add(function.code)
            names = (parameter.name for parameter in function.code.parameters)
            variables = function.free_variables() | dict(zip(names, given, strict=False))
            for first, *attributes in function.code.mentions.chains:
                values = list(_along(variables.get(first, UNBOUND), attributes))
                found += map(identity, (value for value in values if not isinstance(value, Partial)))
                pending += (value for value in values if isinstance(value, (Function, Partial)))
    return found


def _along(value: Value, attributes: list[str]) -> Iterator[Value]:
    yield value
    if isinstance(value, (DictObject, ListObject)):
        yield from value.cells.values.values()
    elif isinstance(value, Instance) and attributes:
        member = objects.class_attribute(value.cls, attributes[0]) if value.cls else UNBOUND
        bound = Partial(member, (value,)) if isinstance(member, Function) else member
        yield from _along(value.cells.values.get(attributes[0], bound), attributes[1:])
