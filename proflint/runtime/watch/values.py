"""From the arguments in a log to the values that the checks read."""

from typing import Any

from proflint.flow.domain.site import Site
from proflint.flow.domain.values import Arguments, Const, External, Items, Unknown, Value
from proflint.flow.timeline.tracked import make_plan
from proflint.runtime.watch.log import Entry
from proflint.runtime.watch.sites import Place


def value_of(logged: Any, site: Site) -> Value:
    match logged:
        case list():
            return Items(tuple(value_of(item, site) for item in logged))
        case {"activity": name}:
            return External(f"torch.profiler.ProfilerActivity.{name}")
        case {"schedule": numbers}:
            return make_plan(Arguments(site, keywords={name: Const(n) for name, n in numbers.items()})) or Unknown()
        case dict():
            return Unknown()
    return Const(logged)


def arguments_of(entry: Entry, place: Place) -> Arguments:
    arguments = Arguments(place.site)
    if place.call is not None and place.is_direct:
        for position, written in enumerate(place.call.arguments):
            if not written.stars:
                arguments.written[written.keyword or position] = written
    arguments.positional = [value_of(each, place.site) for each in entry.fields.get("positional", ())]
    for name, logged in entry.fields.get("keywords", {}).items():
        arguments.keywords[name] = value_of(logged, arguments.site_of(name))
    return arguments
