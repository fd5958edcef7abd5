"""Python Fire, which takes a function's parameters for its options.

Without a launch the function is an entry point like any other, whose numbers are defaults.
"""

from collections.abc import Iterator, Sequence

from proflint.flow.domain.launch import Word
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    Arguments,
    Class,
    Const,
    DictObject,
    Function,
    Instance,
    Partial,
    Scope,
    Unloaded,
    Value,
)
from proflint.flow.interpreter import calls, modules, objects
from proflint.flow.interpreter.machine import Machine
from proflint.flow.library.arguments import reading, type_hints
from proflint.flow.library.arguments.command_line import words_in
from proflint.flow.library.arguments.reading import Dialect, Option, only_knows
from proflint.flow.library.registry import models

_DIALECT = Dialect(mixes_separators=True, keeps_the_rest=True)


@models("fire.Fire")
def _fire(m: Machine, arguments: Arguments) -> Value | None:
    if m.launch is None or not only_knows(arguments, ("component", "command", "name")):
        return None
    words = words_in(m, arguments.get("command", 1), arguments.site) or []
    return _run(m, arguments.get("component", 0) or m.frame.scope.module, words, arguments.site)


def _run(m: Machine, component: Value, words: Sequence[Word], site: Site) -> Value | None:
    component = modules.resolve(m, component) if isinstance(component, Unloaded) else component
    if isinstance(component, (DictObject, Scope, Instance)):
        name = (words[0].known or "").replace("-", "_") if words else ""
        member = objects.get_attribute(m, component, name, site) if isinstance(component, Instance) else None
        member = member or component.cells.values.get(name)
        return member and _run(m, member, words[1:], site)
    bound, is_class = 0, isinstance(component, Class)
    function = objects.class_attribute(component, "__init__") if isinstance(component, Class) else component
    if isinstance(function, Partial):
        bound, function = len(function.positional), function.callee
    if not isinstance(function, Function):
        return _run(m, calls.call(m, component, Arguments(site)), words, site) if is_class else None
    options = list(_options(function, bound + is_class, words, site))
    result = reading.read(m, _DIALECT, options, words)
    if not is_class:
        # The words that follow no flag go to the parameters that no flag has set.
        unset = [
            Option(option.name, option.site, default=option.default, type=option.type)
            for option in options
            if option.name not in result.given
        ]
        filled = reading.read(m, Dialect(), unset, result.rest)
        result.values |= {name: filled.values[name] for name in filled.given}
    made = calls.call(
        m,
        component,
        Arguments(site, keywords=result.values, more_keywords=any(word.is_several for word in result.rest)),
    )
    return _run(m, made, result.rest, site) if is_class else made


def _options(function: Function, skipped: int, words: Sequence[Word], site: Site) -> Iterator[Option]:
    parameters = function.code.parameters[skipped:]
    named = {
        parameter.name: parameter.default for parameter in parameters if parameter.kind in ("positional", "keyword")
    }
    if any(parameter.kind == "**" for parameter in parameters):
        flags = (word.text.partition("=")[0] for word in words if word.text.startswith("--"))
        names = (flag[2:].replace("-", "_") for flag in flags)
        named |= {name: None for name in names if name not in named and name.removeprefix("no") not in named}
    for name, written in named.items():
        is_first = sum(other[0] == name[0] for other in named) == 1
        place = Site(function.scope.document, written.start, written.end, function.code.statement) if written else site
        spellings = (f"--{name}", f"-{name}", *[f"-{name[0]}"] * is_first)
        yield Option(
            name,
            place,
            spellings,
            {f"--no{name}": Const(False)},
            function.defaults.get(name),
            type_hints.literal,
            "optional",
            Const(True),
        )
