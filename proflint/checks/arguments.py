"""The rule about calls that raise, `invalid-argument`, and the part of it that reads signatures."""

from collections.abc import Iterator

from proflint.checks import repairs
from proflint.checks.argument_values import (
    check_accelerate_values,
    check_activities,
    check_handler,
    check_lightning_options,
    check_schedule_given,
    check_schedule_values,
    check_sort_key,
    check_trainer_profiler,
    one_of,
)
from proflint.checks.evidence import checked_values
from proflint.checks.invalid import (
    NEW_API,
    OLD_API,
    SCHEDULE_HELP,
    SIGNATURES,
    invalid,
    out_of_its_time,
    suggestion,
    unless_newer,
)
from proflint.checks.missing_names import guarded_field, missing_name
from proflint.checks.missing_options import missing_option
from proflint.checks.problem import Problem
from proflint.checks.registry import CannotTell, Context, Verdict, look_into, rule
from proflint.checks.wording import TRY_A_RUN, counted, listed
from proflint.flow.domain.hints import words
from proflint.flow.domain.site import Site
from proflint.flow.domain.values import (
    NONE,
    ListObject,
    Unknown,
    Unloaded,
    Value,
    alternatives,
    gaps,
    is_scalar,
)
from proflint.flow.timeline.events import Use
from proflint.flow.timeline.tracked import PathObject, Profiler, Results, TensorBoardHandler
from proflint.model import fields, signatures
from proflint.model.signatures import Signature, Version
from proflint.source.spelling import near_miss


@rule(Use)
def invalid_argument(use: Use, context: Context) -> Iterator[Verdict]:
    yield guarded_field(use) or _refused(use, context.torch_version) or missing_option(use, context.timeline)
    # Each alternative is checked by itself, so which of them it is matters only for a finding.
    values = (each for value in checked_values(use) for each in _objects_or_whole(value))
    yield look_into(gaps(*values))


def _objects_or_whole(value: Value) -> list[Value]:
    return [value] if all(map(is_scalar, alternatives(value))) else alternatives(value)


def _refused(use: Use, version: Version | None) -> Problem | None:
    if use.is_hedged or (use.kind == "row" and not use.name):
        return None
    kind = use.kind
    is_a_name = kind in ("member", "row", "module", "submodule")
    problem = missing_name(use, version) if is_a_name else next(_call(use, version), None)
    if problem and isinstance(use.subject, Profiler) and kind in ("member", "profile"):
        problem.about, problem.explains = [use.subject], _left_undone(use)
    return problem


def _left_undone(use: Use) -> frozenset[str] | None:
    """The rules that follow from what a wrong name was meant to do. None if there is no telling what that was."""
    if use.kind == "profile":
        unknown = (keyword for keyword in use.arguments.keywords if keyword not in signatures.PROFILE.parameters)
        meant = (near_miss(each, signatures.PROFILE.parameters) for each in unknown)
        may_be_a_handler = use.arguments.positional or any(each in (None, "on_trace_ready") for each in meant)
        return words("results-unused" if may_be_a_handler else "")
    known = {*signatures.METHODS["profile"], *signatures.METHODS["autograd"]}
    method = use.name if use.name in known else near_miss(use.name, known)
    return (
        None
        if method is None or method in ("start", "step", "stop", "__enter__", "__exit__")
        else words("results-unused")
    )


def _call(use: Use, version: Version | None) -> Iterator[Problem]:
    arguments, method = use.arguments, use.name.rpartition(".")[2] or use.kind
    if use.kind in SIGNATURES:
        yield from _signature(use, *SIGNATURES[use.kind], version)
    elif use.kind == "call" and use.name in signatures.MODULES:
        yield _module_called(use)
    elif use.kind == "call":
        yield from _signature(use, method, signatures.CALLS[use.name], version)
    elif isinstance(use.subject, Profiler) and (signature := signatures.METHODS.get(use.subject.api, {}).get(method)):
        yield from _signature(use, method, signature, version)
    match "" if use.kind == "call" and method != "export_stacks" else method:
        case "schedule":
            yield from check_schedule_values(arguments)
        case "profile":
            yield from check_schedule_given(arguments)
            yield from check_handler(arguments)
            yield from check_activities(arguments, version)
        case "table":
            yield from check_sort_key(arguments, use.subject, version)
        case "export_chrome_trace" if isinstance(use.subject, Profiler) and use.subject.api == "profile":
            if _is_a_path(arguments.get("path", 0)):
                repair = repairs.wrap_in_str(arguments)
                message = "`export_chrome_trace` takes a string, not a Path"
                yield invalid(
                    arguments.site_of("path", 0),
                    message,
                    "AttributeError, and no trace is written",
                    "wrap it in `str(...)`",
                    repair,
                )
        case "export_stacks":
            yield from one_of(arguments, "metric", 1, signatures.STACK_METRICS, "ValueError")
        case "PyTorchProfiler":
            yield from check_schedule_given(arguments)
            yield from check_handler(arguments)
            yield from check_lightning_options(arguments)
        case "Trainer":
            yield from check_trainer_profiler(arguments)
        case "ProfileKwargs":
            yield from check_accelerate_values(arguments)


def _is_a_path(value: Value | None) -> bool:
    while dividend := _dividend(value):
        value = dividend
    return isinstance(value, PathObject) or (isinstance(value, Unknown) and value.is_a_path)


def _dividend(value: Value | None) -> Value | None:
    return value.recipe[1][0] if isinstance(value, Unknown) and value.recipe and value.recipe[0] == "/" else None


@rule(Use)
def unknown_values(use: Use, context: Context) -> Verdict:
    """An argument that torch may refuse, or that needs an option, and whose value is not known."""
    profiler = use.subject.profiler if isinstance(use.subject, Results) else use.subject
    if not isinstance(profiler, Profiler):
        return None
    if use.kind == "row" and not use.name:
        return CannotTell(use.arguments.site, f"it is not known which field this reads; {TRY_A_RUN}", about=profiler)
    if use.name == "export_chrome_trace":
        path = use.arguments.get("path", 0) or NONE
        lacks = gaps(path)
        if _dividend(path) and not _is_a_path(path) and profiler.api == "profile":
            reason = "it raises if this is a `Path` and not a string, which is not known"
            return CannotTell(use.arguments.site_of("path", 0), reason, lacks, about=profiler, may_crash=True)
        return look_into(
            call.gap for call in context.timeline.skipped if call.gap in lacks and "Path" in call.mentioned
        )
    keyword, position = {"table": ("sort_by", 0), "profile": ("activities", None)}.get(use.kind, ("", None))
    value = use.arguments.get(keyword, position)
    if value is None or context.timeline.observed or not any(map(_is_unknown, alternatives(value))):
        return None
    site = use.arguments.site_of(keyword, position)
    return CannotTell(site, f"the value of `{keyword}` is not known; {TRY_A_RUN}", about=profiler)


def _is_unknown(value: Value) -> bool:
    return isinstance(value, (Unknown, Unloaded)) or (isinstance(value, ListObject) and not value.cells.ever_held)


def _module_called(use: Use) -> Problem:
    has_a_class = "profile" in signatures.NAMESPACES.get(use.name, ())
    help = f"call `{use.name}.profile(...)`" if has_a_class else "call one of its functions or classes"
    return invalid(use.arguments.site, f"`{use.name}` is a module, and cannot be called", "TypeError", help)


def _signature(use: Use, callee: str, signature: Signature, version: Version | None) -> Iterator[Problem]:
    if not signature.is_open:
        yield from _surplus(use, callee, signature, version)
    arguments = use.arguments
    absent = [name for position, name in enumerate(signature.required_names) if arguments.get(name, position) is None]
    if absent and not arguments.more_keywords and not arguments.more_positional:
        yield _too_few(arguments.site, callee, absent)


def _too_few(site: Site, callee: str, absent: list[str]) -> Problem:
    names = listed(f"`{name}`" for name in absent)
    help = "call `__exit__(None, None, None)`" if callee == "__exit__" else f"pass {names}, for there is no default"
    return invalid(site, f"`{callee}` needs {names}", "TypeError", help)


def _surplus(use: Use, callee: str, signature: Signature, version: Version | None) -> Iterator[Problem]:
    arguments = use.arguments
    if len(arguments.positional) > signature.positional:
        current = [
            name for name, each in signature.parameters.items() if each.deprecated is None and each.removed is None
        ]
        extra = current[signature.positional : len(arguments.positional)]
        names = listed(f"`{name}=`" for name in extra or ["..."])
        help = f"pass them by name: {names}" if signature.parameters else "remove the argument"
        if use.kind == "autograd":  # Older releases took `use_cuda` in this place.
            help = 'pass all but the first by name; to record the GPU, pass `use_device="cuda"`'
        takes = (
            counted(signature.positional, "positional argument") if signature.positional else "no positional arguments"
        )
        yield invalid(
            arguments.site_of("", signature.positional),
            f"`{callee}` takes {'at most ' * bool(signature.positional)}{takes}",
            "TypeError",
            help,
        )
    for keyword in arguments.keywords:
        lifetime = signature.parameters.get(keyword)
        if keyword.removeprefix("use_") in {"xpu", *fields.PLUG_IN_DEVICES} and use.kind in ("autograd", "legacy"):
            continue  # That device's plug-in replaces the class.
        if lifetime is None:
            yield from _unknown_keyword(use, callee, signature, keyword, version)
        elif keyword == "use_cuda":
            continue  # `deprecated-api` speaks for it.
        elif problem := out_of_its_time(arguments.site_of(keyword), keyword, lifetime, version, "TypeError"):
            yield problem


def _unknown_keyword(
    use: Use, callee: str, signature: Signature, keyword: str, version: Version | None
) -> Iterator[Problem]:
    arguments, repair = use.arguments, None
    site, message = arguments.site_of(keyword), f"`{callee}` has no argument `{keyword}`"
    near = near_miss(keyword, signature.parameters)
    if use.kind == "profile" and keyword in signatures.SCHEDULE.parameters:
        help = SCHEDULE_HELP
    elif use.kind == "profile" and keyword in signatures.AUTOGRAD_PROFILE.parameters and keyword != "activity_filters":
        instead = (
            "to switch it off, use `contextlib.nullcontext()` in its place"
            if keyword == "enabled"
            else "choose devices with `activities=`"
        )
        help = f"that belongs to `{OLD_API}`; {instead}"
    elif use.kind == "autograd" and keyword in signatures.PROFILE.parameters:
        help = f"that belongs to `{NEW_API}`; use that class"
    elif use.kind == "table" and keyword in signatures.PROFILE_METHODS["key_averages"].parameters:
        help = "pass it to `key_averages()`"
    elif use.kind == "ProfileKwargs" and keyword == "schedule":
        help = 'pass `schedule_option={"wait": ..., "warmup": ..., "active": ...}`'
    elif near is not None:
        help, repair = f"did you mean `{near}`?", repairs.rename_keyword(arguments, keyword, near)
    elif use.kind == "profile" and isinstance(arguments.keywords[keyword], TensorBoardHandler):
        help, repair = "pass it as `on_trace_ready=`", repairs.rename_keyword(arguments, keyword, "on_trace_ready")
    else:
        help = suggestion(keyword, signature.parameters)
        yield unless_newer(invalid(site, message, "TypeError", help), None if use.kind == "ProfileKwargs" else version)
        return
    yield invalid(site, message, "TypeError", help, repair)
