"""Which of the analysis's problems a user sees: by the rules selected, ignore comments and the files named."""

from collections.abc import Callable, Container, Iterable, Iterator
from functools import cache
from pathlib import Path

from proflint.analysis import Analysis
from proflint.catalog import rule_names
from proflint.finding import Finding
from proflint.source.config import Config
from proflint.source.document import Document
from proflint.source.ignores import IgnoreComments
from proflint.source.project import Project


def selected(
    analysis: Analysis,
    project: Project,
    named: Container[str],
    commented: Iterable[Document],
    config_for: Callable[[Path], Config],
) -> Iterator[Finding]:
    """With a finding for each comment in the `commented` files that ignores nothing."""

    @cache
    def comments(file: Path) -> IgnoreComments:
        document = project.document(file)  # As it is written, with any cell that the analysis left out.
        assert document is not None
        return IgnoreComments(document)

    def is_selected(rule: str, document: Document) -> bool:
        return config_for(document.file).reports(rule, document.file)

    for places, causes in analysis.problems:
        if any(is_selected(rule, places[0][0]) for rule in causes):
            continue
        suppressed = [comments(document.file).suppresses(finding) for document, finding in places]
        anchor = next((place for place in places if str(place[0].file) in named), None)
        if anchor and not any(suppressed) and all(is_selected(each.rule, at) for at, each in (places[0], anchor)):
            yield anchor[1]
    for document in commented:
        all_in_sight = document.path not in analysis.partly_seen and not analysis.crashes
        checked = {rule for rule in rule_names() if all_in_sight and is_selected(rule, document)}
        yield from (
            each
            for each in comments(document.file).unused(checked.__contains__)
            if not comments(document.file).suppresses(each) and is_selected(each.rule, document)
        )
