"""Decides which fixes are safe, by trying them: the edited program must have fewer findings, and no new one."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import zip_longest

from msgspec.structs import replace

from proflint.checks.problem import Problem, Repair
from proflint.flow.timeline.claims import Claim
from proflint.source.document import Document

Reanalyse = Callable[[Mapping[str, Document]], Sequence[Problem] | None]
"""Gives the problems of the project with some files replaced, or None if those cannot be analysed."""


def withdraw_unsafe(problems: Sequence[Problem], holds: Callable[[Claim], bool], reanalyse: Reanalyse) -> None:
    """Marks each repair as unsafe that its trial does not bear out."""
    # To mend one fault may let the program get as far as another, which raises.
    unmended = {each.site.document for each in problems if each.raises and not (each.repair or each.causes)}
    offers: dict[object, list[Problem]] = {}
    for problem in problems:
        if problem.repair:
            offers.setdefault((problem.repair.document.file, *problem.repair.edits), []).append(problem)
    # Two repairs for one profiler may cover up for each other, so they never share a trial.
    by_profiler: dict[object, list[Repair]] = {}
    for first, *others in offers.values():
        repair = first.repair
        if (
            repair
            and repair.document not in unmended
            and all(each.repair and each.repair.safe for each in (first, *others))
        ):
            subject = first.about[0].site if first.about else first.related[0][0] if first.related else first.site
            by_profiler.setdefault(subject.location, []).extend([repair] if all(map(holds, repair.claims)) else [])
    before = _tally(problems)
    trials = ([each for each in batch if each] for batch in zip_longest(*by_profiler.values()))
    passed = [repair for trial in trials for repair in _passing(trial, before, reanalyse)]
    # A fault that raises and whose own repair has failed is left to raise, like one that has none.
    failed = [first for first, *_ in offers.values() if not any(first.repair is repair for repair in passed)]
    unmended |= {problem.site.document for problem in failed if problem.raises and not problem.causes}
    for group in offers.values():
        is_safe = any(group[0].repair is repair and repair.document not in unmended for repair in passed)
        for problem in group:
            problem.repair = problem.repair and replace(problem.repair, safe=is_safe)


def _tally(problems: Iterable[Problem]) -> Counter[tuple[str, str]]:
    shown = {(problem.rule, problem.site.location) for problem in problems if not problem.causes}
    return Counter((rule, location.path) for rule, location in shown)


def _passing(repairs: list[Repair], before: Counter[tuple[str, str]], reanalyse: Reanalyse) -> list[Repair]:
    """Tries them together, and each half by itself if that fails."""
    edits: dict[Document, list[tuple[int, int, str]]] = {}
    for repair in repairs:
        edits.setdefault(repair.document, []).extend(repair.edits)
    after = reanalyse({str(document.file): document.edited(spans) for document, spans in edits.items()})
    if after is not None and _tally(after) < before:
        return repairs
    half = len(repairs) // 2
    return [each for part in (repairs[:half], repairs[half:]) if half for each in _passing(part, before, reanalyse)]
