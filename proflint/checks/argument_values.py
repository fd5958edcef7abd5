"""The part of `invalid-argument` about values that torch, Lightning or Accelerate refuse."""

from collections.abc import Collection, Iterator

from proflint.checks.invalid import SCHEDULE_HELP, invalid, suggestion, unless_newer
from proflint.checks.options import is_as_written, is_on
from proflint.checks.problem import Problem
from proflint.checks.wording import listed, with_settings_of
from proflint.flow.domain.values import (
    OTHER_KEYS,
    Arguments,
    Const,
    DictObject,
    External,
    Function,
    Items,
    Partial,
    Value,
    integer,
    text,
)
from proflint.flow.timeline.tracked import LightningProfiler, PathObject, Plan, Profiler, Results
from proflint.model import fields, signatures
from proflint.model.signatures import Version
from proflint.source.spelling import near_miss, nearest


def check_schedule_values(arguments: Arguments) -> Iterator[Problem]:
    for name in [
        keyword
        for keyword in arguments.keywords
        if keyword in signatures.SCHEDULE.parameters and keyword != "skip_first_wait"
    ]:
        value, minimum = arguments.keywords[name], int(name == "active")
        number, site = integer(value), arguments.site_of(name)
        if isinstance(value, Const) and not isinstance(value.value, int | float):
            yield invalid(
                site,
                f"`{name}` must be a number, not {value.value!r}{with_settings_of(value)}",
                "TypeError",
                f"pass an integer, {minimum} or more",
            )
        elif number is not None and number < minimum and is_as_written(value):
            error = 'AssertionError: "Invalid profiler schedule arguments"'
            message = f"`{name}` is {number}, and must be at least {minimum}{with_settings_of(value)}"
            yield invalid(site, message, error, f"pass {name}={minimum} or more")


def check_schedule_given(arguments: Arguments) -> Iterator[Problem]:
    value = arguments.get("schedule")
    function = value.callee if isinstance(value, Partial) else value
    if isinstance(function, External) and function.name == "torch.profiler.schedule":
        what = "the function `schedule` itself, uncalled"
    elif isinstance(value, DictObject) and value.cells.values.keys() - {OTHER_KEYS}:
        what = "a dictionary"
    elif isinstance(value, Items) and value.items:
        what = "a tuple"
    else:
        return
    yield invalid(
        arguments.site_of("schedule"),
        f"`schedule=` is given {what}",
        "an exception as the profiler is built",
        SCHEDULE_HELP,
    )


def check_handler(arguments: Arguments) -> Iterator[Problem]:
    handler, site = arguments.get("on_trace_ready"), arguments.site_of("on_trace_ready")
    error = "TypeError once the first trace is ready, and that trace is lost"
    if text(handler) or isinstance(handler, PathObject):
        yield invalid(
            site, "`on_trace_ready` takes a function, not a path", error, "pass `tensorboard_trace_handler(folder)`"
        )
    bound = handler if isinstance(handler, Partial) else Partial(handler, ()) if handler else None
    if bound is None or not isinstance(bound.callee, Function) or bound.more_keywords:
        return
    function, given = bound.callee, len(bound.positional) + 1
    parameters = function.code.parameters
    positional = [parameter for parameter in parameters if parameter.kind == "positional"]
    rest = [
        parameter
        for parameter in parameters
        if parameter.kind in ("positional", "keyword") and parameter not in positional[:given]
    ]
    unfilled = [f"`{each.name}`" for each in rest if each.default is None and each.name not in bound.keywords]
    if len(positional) < given and not any(parameter.kind == "*" for parameter in parameters):
        yield invalid(
            site,
            "the handler is called with the profiler, but takes no argument",
            error,
            "give it one parameter, for the profiler",
        )
    elif unfilled:
        message = f"the handler is called with the profiler alone, but also needs {listed(unfilled)}"
        yield invalid(site, message, error, "supply the others with `functools.partial` or a lambda")


def check_activities(arguments: Arguments, version: Version | None) -> Iterator[Problem]:
    value, site = arguments.get("activities"), arguments.site_of("activities")
    help = "pass a list such as `[ProfilerActivity.CPU, ProfilerActivity.CUDA]`"
    if isinstance(value, External) and ".ProfilerActivity." in value.name:
        yield invalid(site, "`activities` takes a list, not one activity", "TypeError", help)
    elif isinstance(value, Items) and value.items and all(text(item) for item in value.items):
        yield invalid(
            site,
            "`activities` takes `ProfilerActivity` members, not strings",
            "an exception before anything is recorded",
            help,
        )


def one_of(arguments: Arguments, keyword: str, position: int, known: Collection[str], error: str) -> Iterator[Problem]:
    given = text(arguments.get(keyword, position))
    if given is not None and given not in known:
        help = f"did you mean {nearest(given, sorted(known))!r}?"
        message = f"{given!r} is not a valid `{keyword}`{with_settings_of(arguments.get(keyword, position))}"
        yield invalid(arguments.site_of(keyword, position), message, error, help)


def check_sort_key(arguments: Arguments, subject: Value | None, version: Version | None) -> Iterator[Problem]:
    given = text(arguments.get("sort_by", 0))
    if given is None or not isinstance(subject, Results) or subject.kind != "averages":
        return
    if given in subject.profiler.added_to_rows or not fields.PLUG_IN_DEVICES.isdisjoint(given.split("_")):
        return
    known = signatures.names_in(signatures.SORT_KEYS, version) if version else list(signatures.SORT_KEYS)
    is_jumbled = set(given.split("_")) <= {word for name in known for word in name.split("_")} | {
        "name",
        "gpu",
        "percent",
    }
    is_mistaken = (
        near_miss(given, known) or is_jumbled or not given.isidentifier() or signatures.is_known_torch(version)
    )
    if given not in signatures.RENAMED_ROW_ATTRIBUTES:
        for problem in one_of(arguments, "sort_by", 0, known, "AttributeError after the run, and no table is printed"):
            yield problem if is_mistaken else unless_newer(problem, version)


def check_lightning_options(arguments: Arguments) -> Iterator[Problem]:
    if text(arguments.get("sort_by_key", 6)):
        yield from one_of(
            arguments, "sort_by_key", 6, signatures.PYTORCH_PROFILER_SORT_KEYS, "MisconfigurationException"
        )
    table = arguments.get("table_kwargs", 8)
    for key in (key for key in table.cells.values if isinstance(key, str)) if isinstance(table, DictObject) else ():
        own = {"sort_by": "sort_by_key", "row_limit": "row_limit"}.get(key)
        if own or key not in signatures.TABLE.parameters:
            help = (
                f"pass it to `PyTorchProfiler` itself, as `{own}=`"
                if own
                else suggestion(key, signatures.TABLE.parameters)
            )
            yield invalid(
                arguments.site_of("table_kwargs", 8), f"`table_kwargs` does not take `{key}`", "KeyError", help
            )
    has_lightnings_handler = "on_trace_ready" not in arguments.keywords and not arguments.more_keywords
    if is_on(arguments.get("export_to_flame_graph")) and has_lightnings_handler:
        yield invalid(
            arguments.site_of("export_to_flame_graph"),
            "`export_to_flame_graph` is broken in Lightning 2",
            "AssertionError once the first trace is ready",
            "remove it; for stacks in the trace, pass `with_stack=True`",
        )


def check_trainer_profiler(arguments: Arguments) -> Iterator[Problem]:
    value, site = arguments.get("profiler"), arguments.site_of("profiler")
    help = 'pass "pytorch", or a `lightning.pytorch.profilers.PyTorchProfiler(...)` with the same options'
    callbacks = arguments.get("callbacks")
    if isinstance(callbacks, Items) and any(isinstance(item, LightningProfiler) for item in callbacks.items):
        yield invalid(
            arguments.site_of("callbacks"),
            "a `PyTorchProfiler` is not a callback",
            "AttributeError",
            "pass it as `profiler=`",
        )
    elif isinstance(value, Profiler):
        problem = invalid(
            site,
            "the Trainer takes one of Lightning's profilers, not torch's",
            "AttributeError when training starts",
            help,
        )
        problem.about = [value]
        yield problem
    elif isinstance(value, External) and value.name == "lightning.PyTorchProfiler":
        yield invalid(
            site,
            "the Trainer is given the class `PyTorchProfiler`",
            "TypeError when training starts",
            "call it: `PyTorchProfiler()`",
        )
    elif isinstance(value, Const) and value.value is True:
        yield invalid(site, "`profiler=True` names no profiler", "AttributeError when training starts", help)
    elif (name := text(value)) and name.lower() not in signatures.TRAINER_PROFILER_NAMES:
        yield from one_of(
            arguments,
            "profiler",
            len(arguments.positional),
            signatures.TRAINER_PROFILER_NAMES,
            "MisconfigurationException",
        )


def check_accelerate_values(arguments: Arguments) -> Iterator[Problem]:
    if isinstance(arguments.get("schedule_option", 1), Plan):
        message = "`schedule_option` takes the arguments of a schedule, not a built one"
        help = 'pass a dictionary: `{"wait": ..., "warmup": ..., "active": ...}`'
        yield invalid(arguments.site_of("schedule_option", 1), message, "TypeError when profiling starts", help)
    activities = arguments.get("activities", 0)
    for item in activities.items if isinstance(activities, Items) else ():
        name = text(item)
        if (isinstance(item, External) and ".ProfilerActivity." in item.name) or (
            name and name != name.lower() and name.lower() in signatures.PROFILE_KWARGS_ACTIVITIES
        ):
            message = "`ProfileKwargs` takes activities as lower-case strings"
            yield invalid(arguments.site_of("activities", 0), message, "ValueError", 'pass `["cpu", "cuda"]`')
    yield from check_handler(arguments)
