"""The answer of an analysis, and how it is kept from one run to the next.

An answer is kept with all that it rests on: the files that were read, the entries that were looked for in folders, and
the searches with their results. It stands for as long as each of those would come out the same.
"""

import os
from collections.abc import Collection
from typing import NamedTuple

from msgspec import Struct, field

from proflint.coverage import ProfilerCoverage
from proflint.finding import Finding, Location
from proflint.model.schedule import Schedule
from proflint.source.cache import Cache, digest
from proflint.source.document import Document
from proflint.source.files import Stamp
from proflint.source.project import Project
from proflint.source.search import Query, Search

_MOST_ANSWERS = 4
"""For one project, in which different files may lead to different profilers."""


class Placed(NamedTuple):
    places: list[tuple[str, Finding]]
    """A finding as it stands at every place that it involves, each with its file."""
    causes: frozenset[str] = frozenset()
    """The rules that hide it."""


class Answer(Struct):
    problems: list[Placed] = field(default_factory=list)
    """All of them, before rules are selected and ignore comments apply."""
    crashes: dict[str, str] = field(default_factory=dict)
    """By document path, the bug in proflint that cut its analysis short."""
    partly_seen: set[str] = field(default_factory=set)
    """Paths of documents with a profiler that came from or went to unseen code. Their ignores may still be needed."""
    schedules: list[tuple[Location, Schedule]] = field(default_factory=list)
    """Each `schedule(...)` call whose numbers are known."""
    profilers: list[ProfilerCoverage] = field(default_factory=list)
    launched: list[tuple[str, ProfilerCoverage]] = field(default_factory=list)
    """By the file of a launch, each profiler as that launch has it."""
    read: dict[str, bytes] = field(default_factory=dict)
    """The digest of each file that was read."""


class _Search(NamedTuple):
    query: Query
    asked: list[int] | None
    """The positions of the files that it was put to, or None for every Python file."""
    matched: list[int]


class _Kept(Struct):
    answer: Answer
    scope: set[str]
    """The files from which the analysis set out."""
    stamps: dict[str, Stamp | None]
    searches: list[_Search]
    lookups: list[tuple[str, str, bool]]


def digest_of(document: Document | None) -> bytes:
    if document is None:
        return b""
    return digest(ascii(document.layout).encode() + document.source.encode("utf-8", "surrogatepass"))


class KeptAnswers:
    def __init__(self, cache: Cache, settings: object, project: Project, search: Search) -> None:
        """`settings` is all else that an answer depends on."""
        # Findings hold paths that are relative to the working folder.
        self._cache, self._key = cache, ("answers", settings, os.path.abspath(""))
        self._project, self._search = project, search
        self._kept = cache.load(self._key, list[_Kept]) or []
        self._stamps = {path: glance.stamp for path, glance in search.files.glances.items()}

    def covering(self, scope: Collection[str]) -> Answer | None:
        for kept in self._kept:
            if kept.scope.issuperset(scope) and self._stands(kept):
                if kept.stamps != self._stamps and kept.stamps.keys() == self._stamps.keys():
                    kept.stamps = self._stamps  # The next run need not look at these changes again.
                    self._cache.save(self._key, self._kept)
                return kept.answer
        return None

    def keep(self, answer: Answer, scope: Collection[str]) -> None:
        if answer.crashes or self._cache.folder is None:
            return
        search, position = self._search, {path: number for number, path in enumerate(self._stamps)}
        searches = [
            _Search(query, None, [position[path] for path in found]) for query, found in search.everywhere.items()
        ]
        searches += [
            _Search(query, asked, [position[path] for path, matches in answers.items() if matches])
            for query, answers in search.results.items()
            if (
                asked := [
                    position[path] for path in answers if query not in search.everywhere or path not in search.python
                ]
            )
        ]
        lookups = [(*place, is_there) for place, is_there in self._project.lookups.items()]
        others = [each for each in self._kept if not each.scope.issubset(scope)][: _MOST_ANSWERS - 1]
        self._cache.save(self._key, [_Kept(answer, set(scope), self._stamps, searches, lookups), *others])

    def _stands(self, kept: _Kept) -> bool:
        # In a view of its own, since a new answer would rest on all that is read here.
        stamps, project = self._stamps, self._project.with_documents({})
        changed = {path for path, stamp in stamps.items() if stamp is None or stamp != kept.stamps.get(path)}
        removed = kept.stamps.keys() - stamps.keys()
        # A package reaches the files below it, and a configuration file may be chosen without being named.
        if any(
            not path.endswith((".py", ".ipynb")) or path.endswith("__init__.py")
            for path in stamps.keys() ^ kept.stamps.keys()
        ):
            return False
        for path, known in kept.answer.read.items():
            if (path in changed or path not in stamps) and digest_of(project.document(path)) != known:
                return False
        if any(project.has(folder, name) != was_there for folder, name, was_there in kept.lookups):
            return False
        position = {path: number for number, path in enumerate(kept.stamps)}
        return all(self._is_unchanged(search, changed, removed, position) for search in kept.searches)

    def _is_unchanged(self, search: _Search, changed: set[str], removed: set[str], position: dict[str, int]) -> bool:
        """Whether a search would still pick the same files."""
        matched, asked = set(search.matched), None if search.asked is None else set(search.asked)
        if any(position[path] in matched for path in removed):
            return False
        for path in changed:
            number = position.get(path)
            is_asked = path in self._search.python if asked is None else number is None or number in asked
            if is_asked and search.query.matches(self._search.files, path) != (number in matched):
                return False
        return True
