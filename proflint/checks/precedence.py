"""One cause gives one finding: where a profiler has several problems, the root cause hides its consequences."""

from proflint.checks.problem import Problem
from proflint.flow.timeline.tracked import Profiler

# Likeliest root cause first. Of these, only the first that a profiler has is reported.
_CAUSES = (
    "unentered-context",
    "unknown-hook",
    "per-action-profiler",
    "profiler-in-loop",
    "never-started",
    "missing-step",
    "step-outside-loop",
    "step-in-outer-loop",
    "nested-profiler",
    "started-twice",
    "stopped-twice",
    "profiler-reentered",
    "schedule-exceeds-loop",
    "never-stopped",
    "read-too-early",
    "exported-twice",
    "last-cycle-only",
    "results-unused",
)
# Pairs from that list in which mending the first leaves the second as it was.
_INDEPENDENT = {
    (first, second)
    for first in ("step-in-outer-loop", "schedule-exceeds-loop", "profiler-reentered", "started-twice")
    for second in ("exported-twice",)
}
_ALSO_HIDES = {
    "invalid-argument": {"never-started", "never-stopped", "missing-step", "results-unused"},
    "exported-twice": {"trace-overwritten"},
    "stopped-twice": {"trace-overwritten"},
    "per-action-profiler": {"trace-overwritten"},
    "profiler-in-loop": {"trace-overwritten"},
    "profiler-reentered": {"trace-overwritten"},
    "read-too-early": {"trace-overwritten"},
    "started-twice": {"unbounded-capture"},
}


def _rank(problem: Problem) -> float:
    if problem.rule == "never-started" and problem.severity == "warning":
        # Stepping alone works, so a loop that is too short for it is the graver news.
        return _CAUSES.index("schedule-exceeds-loop") + 0.5
    return _CAUSES.index(problem.rule)


def _hides(cause: Problem, other: Problem) -> bool:
    if other.rule in _ALSO_HIDES.get(cause.rule, ()):
        return True
    if cause.rule not in _CAUSES or other.rule not in _CAUSES or (cause.rule, other.rule) in _INDEPENDENT:
        return False
    return _rank(cause) < _rank(other)


def root_causes(problems: list[Problem]) -> list[Problem]:
    by_profiler: dict[Profiler, dict[tuple[str, str], Problem]] = {}
    for problem in problems:
        for profiler in problem.about:
            by_profiler.setdefault(profiler, {}).setdefault((problem.rule, problem.severity), problem)
    return [
        problem
        for problem in problems
        if not any(_hides(cause, problem) for profiler in problem.about for cause in by_profiler[profiler].values())
    ]
