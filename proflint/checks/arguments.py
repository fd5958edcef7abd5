"""The rule about calls that raise: `invalid-argument`."""

from collections.abc import Collection, Iterable, Iterator

from proflint.checks import repairs
from proflint.checks.options import is_on
from proflint.checks.problem import Problem, Repair
from proflint.checks.wording import listed, with_settings_of
from proflint.flow.domain.settings import settings_among
from proflint.flow.domain.site import Site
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
from proflint.flow.timeline.events import Use
from proflint.flow.timeline.tracked import LightningProfiler, PathObject, Plan, Profiler, Results, TensorBoardHandler
from proflint.model import signatures
from proflint.model.signatures import Signature, Version
from proflint.source.spelling import near_miss, nearest

_NEW_API, _OLD_API = "torch.profiler.profile", "torch.autograd.profiler.profile"
_SIGNATURES: dict[str, tuple[str, Signature]] = {
    "profile": (_NEW_API, signatures.PROFILE),
    "autograd": (_OLD_API, signatures.AUTOGRAD_PROFILE),
    "emit_nvtx": ("emit_nvtx", signatures.EMIT_NVTX),
    "emit_itt": ("emit_itt", signatures.EMIT_ITT),
    "schedule": ("schedule", signatures.SCHEDULE),
    "tensorboard_trace_handler": ("tensorboard_trace_handler", signatures.TENSORBOARD_TRACE_HANDLER),
    "record_function": ("record_function", signatures.RECORD_FUNCTION),
    "table": ("table", signatures.TABLE),
    "ProfileKwargs": ("ProfileKwargs", signatures.PROFILE_KWARGS),
}
_SCHEDULE_HELP = "pass `schedule=torch.profiler.schedule(wait=..., warmup=..., active=...)`"


def check(use: Use, version: Version | None) -> Problem | None:
    if use.is_hedged:
        return None
    kind, name = use.kind, use.name
    if kind in ("member", "module"):
        problems = _missing_member(use, name, version) if kind == "member" else _missing_name(use, name, version)
    else:
        problems = _call(use, version)
    problem = next(problems, None)
    if problem and isinstance(use.subject, Profiler) and kind in ("member", "profile"):
        problem.about = [use.subject]
    return problem


def _invalid(site: Site, message: str, error: str, help: str, repair: Repair | None = None) -> Problem:
    return Problem(
        rule="invalid-argument",
        severity="error",
        site=site,
        message=message,
        effect=f"it raises {error}",
        help=help,
        repair=repair,
    )


def _unless_newer(problem: Problem, version: Version | None) -> Problem:
    """For a name that is like no known one."""
    if not signatures.is_known_torch(version):
        problem.severity = "warning"
        problem.effect += f", unless a plug-in or a torch after {_release(signatures.NEWEST_TORCH)} has added it"
    return problem


def _suggestion(name: str, known: Iterable[str]) -> str:
    near = nearest(name, known, cutoff=0.5)
    return f"did you mean `{near}`?" if near else "remove it"


def _call(use: Use, version: Version | None) -> Iterator[Problem]:
    arguments, method = use.arguments, use.name or use.kind
    if use.kind in _SIGNATURES:
        yield from _signature(use, *_SIGNATURES[use.kind], version)
    elif isinstance(use.subject, Profiler):
        methods = signatures.PROFILE_METHODS if use.subject.api == "profile" else signatures.AUTOGRAD_PROFILE_METHODS
        if method in methods:
            yield from _signature(use, method, methods[method], version)
    match method:
        case "schedule":
            yield from _schedule_values(arguments)
        case "profile":
            yield from _schedule_given(arguments)
            yield from _handler(arguments)
            yield from _activities(arguments, version)
        case "table":
            yield from _sort_key(arguments, use.subject, version)
        case "export_chrome_trace" if isinstance(use.subject, Profiler) and use.subject.api == "profile":
            if isinstance(arguments.get("path", 0), PathObject):
                repair = repairs.wrap_in_str(arguments)
                message = "`export_chrome_trace` takes a string, not a Path"
                yield _invalid(
                    arguments.site_of("path", 0),
                    message,
                    "AttributeError, and no trace is written",
                    "wrap it in `str(...)`",
                    repair,
                )
        case "export_stacks":
            yield from _one_of(arguments, "metric", 1, signatures.STACK_METRICS, "ValueError")
        case "PyTorchProfiler":
            yield from _schedule_given(arguments)
            yield from _handler(arguments)
            yield from _lightning_options(arguments)
        case "Trainer":
            yield from _trainer_profiler(arguments)
        case "ProfileKwargs":
            yield from _accelerate_values(arguments)


def _signature(use: Use, callee: str, signature: Signature, version: Version | None) -> Iterator[Problem]:
    arguments = use.arguments
    if len(arguments.positional) > signature.positional:
        current = [
            name for name, each in signature.parameters.items() if each.deprecated is None and each.removed is None
        ]
        extra = current[signature.positional : len(arguments.positional)]
        names = listed(f"`{name}=`" for name in extra or ["..."])
        help = f"pass them by name: {names}" if signature.parameters else "remove the argument"
        takes = f"at most {signature.positional}" if signature.positional else "no"
        yield _invalid(
            arguments.site_of("", signature.positional),
            f"`{callee}` takes {takes} positional arguments",
            "TypeError",
            help,
        )
    for keyword in arguments.keywords:
        lifetime = signature.parameters.get(keyword)
        if lifetime is None:
            yield from _unknown_keyword(use, callee, signature, keyword, version)
        elif version and lifetime.added and version < lifetime.added:
            message = f"`{keyword}` needs torch {_release(lifetime.added)}, and `torch-version` is {_release(version)}"
            yield _invalid(arguments.site_of(keyword), message, "TypeError", "remove it, or upgrade torch")
    absent = [name for position, name in enumerate(signature.required_names) if arguments.get(name, position) is None]
    if absent and not arguments.more_keywords and not arguments.more_positional:
        names = listed(f"`{name}`" for name in absent)
        yield _invalid(
            arguments.site, f"`{callee}` needs {names}", "TypeError", f"pass {names}, for there is no default"
        )


def _release(version: Version) -> str:
    return ".".join(map(str, version))


def _unknown_keyword(
    use: Use, callee: str, signature: Signature, keyword: str, version: Version | None
) -> Iterator[Problem]:
    arguments, repair = use.arguments, None
    site, message = arguments.site_of(keyword), f"`{callee}` has no argument `{keyword}`"
    near = near_miss(keyword, signature.parameters)
    if use.kind == "profile" and keyword in signatures.SCHEDULE.parameters:
        help = _SCHEDULE_HELP
    elif use.kind == "profile" and keyword in signatures.AUTOGRAD_PROFILE.parameters and keyword != "activity_filters":
        instead = (
            "to switch it off, use `contextlib.nullcontext()` in its place"
            if keyword == "enabled"
            else "choose devices with `activities=`"
        )
        help = f"that belongs to `{_OLD_API}`; {instead}"
    elif use.kind == "autograd" and keyword in signatures.PROFILE.parameters:
        help = f"that belongs to `{_NEW_API}`; use that class"
    elif use.kind == "table" and keyword in signatures.PROFILE_METHODS["key_averages"].parameters:
        help = "pass it to `key_averages()`"
    elif use.kind == "ProfileKwargs" and keyword == "schedule":
        help = 'pass `schedule_option={"wait": ..., "warmup": ..., "active": ...}`'
    elif near is not None:
        help, repair = f"did you mean `{near}`?", repairs.rename_keyword(arguments, keyword, near)
    elif use.kind == "profile" and isinstance(arguments.keywords[keyword], TensorBoardHandler):
        help, repair = "pass it as `on_trace_ready=`", repairs.rename_keyword(arguments, keyword, "on_trace_ready")
    else:
        help = _suggestion(keyword, signature.parameters)
        yield _unless_newer(
            _invalid(site, message, "TypeError", help), None if use.kind == "ProfileKwargs" else version
        )
        return
    yield _invalid(site, message, "TypeError", help, repair)


def _schedule_values(arguments: Arguments) -> Iterator[Problem]:
    for name in [
        each for each in arguments.keywords if each in signatures.SCHEDULE.parameters and each != "skip_first_wait"
    ]:
        value, minimum = arguments.keywords[name], int(name == "active")
        number, site = integer(value), arguments.site_of(name)
        if isinstance(value, Const) and not isinstance(value.value, int | float):
            yield _invalid(
                site,
                f"`{name}` must be a number, not {value.value!r}{with_settings_of(value)}",
                "TypeError",
                f"pass an integer, {minimum} or more",
            )
        elif (
            number is not None
            and number < minimum
            and isinstance(value, Const)
            and value.defaults == settings_among(value.defaults)
        ):
            error = 'AssertionError: "Invalid profiler schedule arguments"'
            yield _invalid(
                site,
                f"`{name}` is {number}, and must be at least {minimum}{with_settings_of(value)}",
                error,
                f"pass {name}={minimum} or more",
            )


def _schedule_given(arguments: Arguments) -> Iterator[Problem]:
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
    yield _invalid(
        arguments.site_of("schedule"),
        f"`schedule=` is given {what}",
        "an exception as the profiler is built",
        _SCHEDULE_HELP,
    )


def _handler(arguments: Arguments) -> Iterator[Problem]:
    handler, site = arguments.get("on_trace_ready"), arguments.site_of("on_trace_ready")
    error = "TypeError once the first trace is ready, and that trace is lost"
    if text(handler) or isinstance(handler, PathObject):
        yield _invalid(
            site, "`on_trace_ready` takes a function, not a path", error, "pass `tensorboard_trace_handler(folder)`"
        )
    bound = handler if isinstance(handler, Partial) else Partial(handler, ()) if handler else None
    if bound is None or not isinstance(bound.callee, Function) or bound.more_keywords:
        return
    function, given = bound.callee, len(bound.positional) + 1
    parameters = function.code.parameters
    positional = [each for each in parameters if each.kind == "positional"]
    rest = [each for each in parameters if each.kind in ("positional", "keyword") and each not in positional[:given]]
    unfilled = [f"`{each.name}`" for each in rest if each.default is None and each.name not in bound.keywords]
    if len(positional) < given and not any(each.kind == "*" for each in parameters):
        yield _invalid(
            site,
            "the handler is called with the profiler, but takes no argument",
            error,
            "give it one parameter, for the profiler",
        )
    elif unfilled:
        message = f"the handler is called with the profiler alone, but also needs {listed(unfilled)}"
        yield _invalid(site, message, error, "supply the others with `functools.partial` or a lambda")


def _activities(arguments: Arguments, version: Version | None) -> Iterator[Problem]:
    value, site = arguments.get("activities"), arguments.site_of("activities")
    help = "pass a list such as `[ProfilerActivity.CPU, ProfilerActivity.CUDA]`"
    if isinstance(value, External) and ".ProfilerActivity." in value.name:
        yield _invalid(site, "`activities` takes a list, not one activity", "TypeError", help)
    elif isinstance(value, Items) and value.items and all(text(item) for item in value.items):
        yield _invalid(
            site,
            "`activities` takes `ProfilerActivity` members, not strings",
            "an exception before anything is recorded",
            help,
        )


def _one_of(arguments: Arguments, keyword: str, position: int, known: Collection[str], error: str) -> Iterator[Problem]:
    given = text(arguments.get(keyword, position))
    if given is not None and given not in known:
        help = f"did you mean {nearest(given, sorted(known))!r}?"
        message = f"{given!r} is not a valid `{keyword}`{with_settings_of(arguments.get(keyword, position))}"
        yield _invalid(arguments.site_of(keyword, position), message, error, help)


def _sort_key(arguments: Arguments, subject: Value | None, version: Version | None) -> Iterator[Problem]:
    given = text(arguments.get("sort_by", 0))
    is_averaged = isinstance(subject, Results) and subject.kind == "averages"
    if given is None or given in signatures.OTHER_AVERAGE_ATTRIBUTES or not is_averaged:
        return
    known = [name for name, key in signatures.SORT_KEYS.items() if version is None or key.lifetime.exists_in(version)]
    is_jumbled = set(given.split("_")) <= {word for name in known for word in name.split("_")} | {
        "name",
        "gpu",
        "percent",
    }
    is_mistaken = (
        near_miss(given, known) or is_jumbled or not given.isidentifier() or signatures.is_known_torch(version)
    )
    if given not in signatures.RENAMED_ROW_ATTRIBUTES:
        for problem in _one_of(arguments, "sort_by", 0, known, "AttributeError after the run, and no table is printed"):
            yield problem if is_mistaken else _unless_newer(problem, version)


def _lightning_options(arguments: Arguments) -> Iterator[Problem]:
    if text(arguments.get("sort_by_key", 6)):
        yield from _one_of(
            arguments, "sort_by_key", 6, signatures.PYTORCH_PROFILER_SORT_KEYS, "MisconfigurationException"
        )
    table = arguments.get("table_kwargs", 8)
    for key in (each for each in table.cells.values if isinstance(each, str)) if isinstance(table, DictObject) else ():
        own = {"sort_by": "sort_by_key", "row_limit": "row_limit"}.get(key)
        if own or key not in signatures.TABLE.parameters:
            help = (
                f"pass it to `PyTorchProfiler` itself, as `{own}=`"
                if own
                else _suggestion(key, signatures.TABLE.parameters)
            )
            yield _invalid(
                arguments.site_of("table_kwargs", 8), f"`table_kwargs` does not take `{key}`", "KeyError", help
            )
    has_lightnings_handler = "on_trace_ready" not in arguments.keywords and not arguments.more_keywords
    if is_on(arguments.get("export_to_flame_graph")) and has_lightnings_handler:
        yield _invalid(
            arguments.site_of("export_to_flame_graph"),
            "`export_to_flame_graph` is broken in Lightning 2",
            "AssertionError once the first trace is ready",
            "remove it; for stacks in the trace, pass `with_stack=True`",
        )


def _trainer_profiler(arguments: Arguments) -> Iterator[Problem]:
    value, site = arguments.get("profiler"), arguments.site_of("profiler")
    help = 'pass "pytorch", or a `lightning.pytorch.profilers.PyTorchProfiler(...)` with the same options'
    callbacks = arguments.get("callbacks")
    if isinstance(callbacks, Items) and any(isinstance(each, LightningProfiler) for each in callbacks.items):
        yield _invalid(
            arguments.site_of("callbacks"),
            "a `PyTorchProfiler` is not a callback",
            "AttributeError",
            "pass it as `profiler=`",
        )
    elif isinstance(value, Profiler):
        problem = _invalid(
            site,
            "the Trainer takes one of Lightning's profilers, not torch's",
            "AttributeError when training starts",
            help,
        )
        problem.about = [value]
        yield problem
    elif isinstance(value, External) and value.name == "lightning.PyTorchProfiler":
        yield _invalid(
            site,
            "the Trainer is given the class `PyTorchProfiler`",
            "TypeError when training starts",
            "call it: `PyTorchProfiler()`",
        )
    elif isinstance(value, Const) and value.value is True:
        yield _invalid(site, "`profiler=True` names no profiler", "AttributeError when training starts", help)
    elif (name := text(value)) and name.lower() not in signatures.TRAINER_PROFILER_NAMES:
        yield from _one_of(
            arguments,
            "profiler",
            len(arguments.positional),
            signatures.TRAINER_PROFILER_NAMES,
            "MisconfigurationException",
        )


def _accelerate_values(arguments: Arguments) -> Iterator[Problem]:
    if isinstance(arguments.get("schedule_option", 1), Plan):
        message = "`schedule_option` takes the arguments of a schedule, not a built one"
        help = 'pass a dictionary: `{"wait": ..., "warmup": ..., "active": ...}`'
        yield _invalid(arguments.site_of("schedule_option", 1), message, "TypeError when profiling starts", help)
    activities = arguments.get("activities", 0)
    for item in activities.items if isinstance(activities, Items) else ():
        name = text(item)
        if (isinstance(item, External) and ".ProfilerActivity." in item.name) or (
            name and name != name.lower() and name.lower() in signatures.PROFILE_KWARGS_ACTIVITIES
        ):
            message = "`ProfileKwargs` takes activities as lower-case strings"
            yield _invalid(arguments.site_of("activities", 0), message, "ValueError", 'pass `["cpu", "cuda"]`')
    yield from _handler(arguments)


def _missing_member(use: Use, name: str, version: Version | None) -> Iterator[Problem]:
    assert isinstance(use.subject, Profiler)
    api = use.subject.api
    is_new = api == "profile"
    own, other = signatures.MEMBERS[api], signatures.MEMBERS["autograd" if is_new else "profile"]
    is_sure = True
    site, near, repair = use.arguments.site, near_miss(name, own), None
    if name == "__call__":
        yield _invalid(site, "a profiler is not a decorator", "TypeError", "put the function's body in a `with` block")
        return
    if use.subject.is_emitter and name in {*other, *signatures.AUTOGRAD_PROFILE_MEMBERS}:
        help = f"an emitter only marks operators for another tool, in a `with` block; for results, use `{_NEW_API}`"
    elif name in other and is_new:
        instead = {"table": "key_averages().table", "function_events": "events()"}.get(name, f"profiler.{name}")
        help = f"that belongs to `{_OLD_API}`; use `{instead}`"
    elif name in other:
        help = f"that belongs to `{_NEW_API}`; use that class" + (
            ", or a `with` block" if name in ("start", "stop") else ""
        )
    elif near is not None:
        help, repair = f"did you mean `{near}`?", repairs.replace_text(site, near, f"Rename to `{near}`")
    else:
        help, is_sure = _suggestion(name, own), False
    problem = _invalid(site, f"a `{_SIGNATURES[api][0]}` has no `{name}`", "AttributeError", help, repair)
    problem.related = [(use.subject.site, "built here")]
    yield problem if is_sure else _unless_newer(problem, version)


def _missing_name(use: Use, name: str, version: Version | None) -> Iterator[Problem]:
    assert isinstance(use.subject, External)
    owner, site = use.subject.name, use.arguments.site
    known, message = signatures.NAMESPACES[owner], f"`{owner}` has no `{name}`"
    is_module = not owner.endswith("ProfilerActivity")
    spelled = {each.lower(): each for each in known} | ({} if is_module else {"gpu": "CUDA"})
    if is_module and (home := next((each for each, names in signatures.NAMESPACES.items() if name in names), None)):
        yield _invalid(site, message, "AttributeError", f"use `{home}.{name}`")
    elif is_module and name in signatures.PROFILE_METHODS:
        yield _invalid(site, message, "AttributeError", f"that is a method of a profiler: call `prof.{name}(...)`")
    elif near := spelled.get(name.lower()) or (is_module and near_miss(name, known)):
        repair = repairs.replace_text(site, near, f"Rename to `{near}`") if site.text == name else None
        yield _invalid(site, message, "AttributeError", f"did you mean `{near}`?", repair)
    else:  # A plug-in for a device adds its activity, whichever torch it is.
        problem = _invalid(site, message, "AttributeError", _suggestion(name, known))
        yield _unless_newer(problem, version if is_module else None)
