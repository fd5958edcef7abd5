"""One cause gives one finding. A problem hides another of the same profiler only if mending it removes the other."""

from collections.abc import Mapping

from proflint.checks.problem import Problem
from proflint.checks.wording import UNNOTICED
from proflint.flow.domain.hints import words
from proflint.flow.timeline.tracked import Profiler

TOO_FEW_STEPS = words("missing-step step-outside-loop step-in-outer-loop schedule-exceeds-loop")
_OUT_OF_ORDER = words("never-started never-stopped started-twice stopped-twice profiler-reentered stepped-after-stop")
_NO_RESULTS_YET = words("read-too-early metadata-dropped")
_SAVED_AGAIN = words("exported-twice trace-overwritten")
_UNDRIVEN = TOO_FEW_STEPS | _OUT_OF_ORDER | _NO_RESULTS_YET

_CONSEQUENCES: Mapping[str, frozenset[str]] = {
    "unentered-context": _UNDRIVEN | {"results-unused"},
    "unknown-hook": _UNDRIVEN | {"results-unused"},
    "per-action-profiler": _UNDRIVEN | _SAVED_AGAIN | {"profiler-in-loop", "nested-profiler", "results-unused"},
    "profiler-in-loop": _NO_RESULTS_YET | _SAVED_AGAIN | {"started-twice", "never-stopped"},
    "wrong-thread": _OUT_OF_ORDER,
    "never-started": _NO_RESULTS_YET | {"never-stopped", "results-unused", "nested-profiler"},
    "missing-step": _NO_RESULTS_YET | {"never-stopped"},
    "step-outside-loop": _NO_RESULTS_YET | {"never-stopped", "stepped-after-stop"},
    "step-in-outer-loop": _NO_RESULTS_YET | {"never-stopped", "last-cycle-only"},
    "schedule-exceeds-loop": _NO_RESULTS_YET | {"last-cycle-only"},
    "nested-profiler": words("started-twice stopped-twice"),
    "started-twice": words("unbounded-capture profiler-reentered"),
    "stepped-after-stop": _SAVED_AGAIN | {"stopped-twice", "schedule-exceeds-loop", "last-cycle-only"},
    "stopped-twice": _SAVED_AGAIN | {"schedule-exceeds-loop", "last-cycle-only"},
    "profiler-reentered": words("trace-overwritten schedule-exceeds-loop last-cycle-only"),
    "never-stopped": _NO_RESULTS_YET,
    "read-too-early": _SAVED_AGAIN | {"last-cycle-only"},
    "exported-twice": words("trace-overwritten last-cycle-only"),
    # Only a misspelt method or keyword is about a profiler. It leaves undone what it was to do.
    "invalid-argument": words("never-started never-stopped missing-step results-unused read-too-early"),
}


def note_causes(problems: list[Problem]) -> None:
    """Gives each problem the rules of those that it follows from."""
    explanations: dict[Profiler, set[tuple[str, frozenset[str]]]] = {}
    for problem in problems:
        explained = _CONSEQUENCES.get(problem.rule, frozenset()) if problem.explains is None else problem.explains
        for profiler in problem.about:
            explanations.setdefault(profiler, set()).add((problem.rule, explained))
    for problem in problems:
        present = (explanation for profiler in problem.about for explanation in explanations[profiler])
        problem.causes = frozenset(rule for rule, explained in present if problem.rule in explained) - problem.outlasts


def drop_false_comfort(problems: list[Problem]) -> None:
    """An effect must be true of the program with all its faults, one of which may raise."""
    raising = [each for each in problems if each.severity == "error" and not each.causes and each.raises]
    for problem in (each for each in problems if UNNOTICED in each.effect):
        if any(not each.about or set(each.about) & set(problem.about) for each in raising):
            problem.effect = problem.effect.replace(UNNOTICED, "")
