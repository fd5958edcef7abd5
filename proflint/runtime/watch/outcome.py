"""All that one profiler of a run did, added up."""

from dataclasses import dataclass, field

from proflint.runtime.watch.log import Entry, ProcessLog
from proflint.runtime.watch.recording import Contents, SavedFile, Window


@dataclass(eq=False)
class Outcome:
    number: int
    creation: Entry
    windows: list[Window]
    files: list[SavedFile]
    entries: list[Entry] = field(default_factory=list)

    def calls(self, *kinds: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.kind in kinds]

    @property
    def api(self) -> str:
        return str(self.creation.fields["api"])

    @property
    def emits_only(self) -> bool:
        """Whether it marks ranges for another tool, and records nothing itself."""
        return self.api in ("emit_nvtx", "emit_itt")

    @property
    def is_unscheduled(self) -> bool:
        return not any(entry.fields["schedule"] is not None for entry in self.calls("start"))

    @property
    def steps(self) -> int:
        return sum(each.times for each in self.calls("step", "escape") if each.fields["method"] == "step")

    @property
    def is_started(self) -> bool:
        return bool(self.windows or self.calls("start"))

    @property
    def is_running(self) -> bool:
        return any(entry.kind == "start" for entry in self.calls("start", "stop")[-1:])

    @property
    def contents(self) -> list[Contents]:
        return [window.contents for window in self.windows if window.contents is not None]

    @property
    def recorded_work(self) -> bool:
        if self.emits_only:
            return any(entry.fields["worked"] for entry in self.calls("stop"))
        return any(window.may_hold_work for window in self.windows)

    @property
    def origin(self) -> tuple[tuple[str, int], ...]:
        """Equal for the profilers that one call builds, in any process."""
        return tuple((frame.file, frame.line) for frame in self.creation.stack[:2])


def outcomes_of(log: ProcessLog) -> list[Outcome]:
    outcomes: dict[int, Outcome] = {}
    for entry in log.entries:
        if (number := entry.profiler) is None:
            continue
        if entry.kind == "create":
            outcomes[number] = Outcome(number, entry, log.windows.get(number, []), log.files.get(number, []))
        outcomes[number].entries.append(entry)
    return list(outcomes.values())
