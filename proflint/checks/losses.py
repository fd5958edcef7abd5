"""Rules about what torch drops with no more than a line in its log: metadata, and a trace that has no folder."""

from collections.abc import Hashable, Iterator

from proflint.checks.exporting import uses_python_exporter
from proflint.checks.precedence import TOO_FEW_STEPS
from proflint.checks.problem import Problem
from proflint.checks.registry import Context, Verdict, rule
from proflint.checks.wording import schedule_note, with_settings_of
from proflint.flow.domain.values import Arguments, Unknown, Value, prefix_of, text
from proflint.flow.replay.history import History, Moment
from proflint.flow.replay.state import Status
from proflint.flow.timeline.events import Event, Timeline, Use
from proflint.model.schedule import IDLE


@rule(History)
def silent_losses(history: History, context: Context) -> Iterator[Verdict]:
    timeline = context.timeline
    handled = [event for run in history.handler_runs for event in run.events]
    events = [*(occurrence.event for occurrence in history.occurrences), *handled]
    yield _missing_folder([event for event in events if event.method.startswith("export_")], timeline)
    # The Python exporter writes all the metadata that the profiler was ever given.
    if not any(event.kind == "export" and uses_python_exporter(event) for event in events):
        yield _metadata_dropped(history, [each for each in handled if each.kind == "annotate"])


@rule(Use)
def tilde_given_to_the_handler(use: Use, context: Context) -> Verdict:
    folder = use.arguments.get("dir_name", 0) if use.kind == "tensorboard_trace_handler" else None
    if folder is None or not (_has_tilde(prefix_of(folder)) or text(folder.as_text()) == "~"):
        return None
    return _folder_named_tilde(use.arguments, folder)


def _folder_named_tilde(handler: Arguments, folder: Value) -> Problem:
    return Problem(
        rule="missing-folder",
        severity="warning",
        site=handler.site_of("dir_name", 0),
        message=f"nothing expands the `~` in this path{with_settings_of(folder)}",
        effect="the traces go into a new folder named `~` in the working folder, and not into the home folder",
        help="pass the path through `os.path.expanduser`; to delete the stray folder, name it `./~`, never `~`",
        label="not the home folder",
    )


def _has_tilde(path: str) -> bool:
    return path.startswith("~/")


def _may_be_a_tilde_folder(used: Hashable) -> bool:
    """`os.makedirs` does not expand it either, and makes a folder of that name."""
    parts = used if isinstance(used, tuple) else [used.prefix if isinstance(used, Unknown) else None]
    return any(isinstance(part, str) and part.startswith("~") for part in parts)


def _missing_folder(exports: list[Event], timeline: Timeline) -> Problem | None:
    export = next(
        (each for each in exports if each.lacks_folder or _has_tilde(prefix_of(each.arguments.get("path", 0)))), None
    )
    if export is None or export.is_expected_to_fail:
        return None
    path = export.arguments.get("path", 0) or export.path
    if not export.lacks_folder and any(map(_may_be_a_tilde_folder, timeline.paths_used_elsewhere)):
        return None
    name, is_tilde = text(path and path.as_text()), _has_tilde(prefix_of(path))
    is_silent = export.kind == "export" and not (name or "").endswith(".gz") and not uses_python_exporter(export)
    return Problem(
        rule="missing-folder",
        raises=not is_silent,
        severity="error",
        site=export.site,
        message="nothing expands the `~` in this path, so its folder does not exist"
        if is_tilde
        else f"the folder of {repr(name) if name else 'this path'} does not exist",
        effect='torch logs "Failed to open", writes no file and raises nothing'
        if is_silent
        else "it raises FileNotFoundError, and no file is written",
        help=("pass the path through `os.path.expanduser`, and " if is_tilde else "")
        + "make the folder first, with `os.makedirs(folder, exist_ok=True)`",
        label="no such folder",
    )


def _metadata_dropped(history: History, in_handler: list[Event]) -> Problem | None:
    plan = history.profiler.plan

    def is_idle(moment: Moment) -> bool:
        state = moment.state
        if state.status == Status.NEW:
            return state.steps.high == 0 and bool(history.events("start"))
        waits = history.phases(state) <= IDLE or bool(plan and state.steps.is_below(plan.least.first_warmup))
        return state.status == Status.STOPPED or (state.status == Status.RUNNING and waits)

    moments = [each for each in history.moments if each.event.kind == "annotate"]
    # A call in each iteration is dropped at first, and gets through later.
    heard = {each.event.site.location for each in moments if each.state.is_lost or not is_idle(each)}
    moment = next((each for each in moments if each.event.site.location not in heard), None)
    if moment is None and not in_handler:
        return None
    event, status = (moment.event, moment.state.status) if moment else (in_handler[0], Status.STOPPED)
    when = {Status.NEW: "before the profiler has started", Status.STOPPED: "after the recording has ended"}
    needs_steps = (
        moment and status == Status.RUNNING and (history.is_repeated(event) or not history.precedes_the_work(moment))
    )
    return Problem(
        rule="metadata-dropped",
        severity="warning",
        site=event.site,
        message=f"this metadata is added {when.get(status, 'while the schedule is not recording')}",
        effect="torch drops it and raises nothing, so the trace lacks this key",
        help=f"call `preset_metadata_json(key, {'value' if event.method.endswith('json') else 'json.dumps(value)'})` "
        "before the profiler starts, or add it while the profiler records",
        label="dropped",
        related=[schedule_note(plan)] if plan and status == Status.RUNNING else [],
        outlasts=frozenset() if needs_steps else TOO_FEW_STEPS | {"never-stopped"},
    )
