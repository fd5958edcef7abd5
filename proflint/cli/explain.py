"""`proflint explain`."""

import re
import sys
import textwrap
from collections.abc import Iterator

import click

from proflint.catalog import load_rule, rule_names
from proflint.cli import Failure
from proflint.report.terminal import echo, paint, terminal_width, wants_colour
from proflint.source.spelling import nearest
from proflint.symptoms import Symptom, best_matches, symptoms

_WIDEST = 100


@click.command(
    "explain",
    short_help="Explain a rule, a symptom or an error message.",
    context_settings={"ignore_unknown_options": True},
)
@click.argument("words", nargs=-1, metavar="RULE|TEXT...")
@click.option("--list", "lists", is_flag=True, help="List the symptoms.")
def command(words: tuple[str, ...], lists: bool) -> None:
    """Print a rule's page, or the causes of a symptom.

    TEXT is a pasted error message, a few words such as "no log folder", or a name that `proflint trace` prints.
    With - it is read from standard input.
    """
    if lists:
        echo("\n".join(symptom.title for symptom in symptoms()))
        return
    if not words:
        raise click.UsageError("name a rule, describe a symptom or paste an error message")
    text = sys.stdin.buffer.read().decode("utf-8", "replace") if words == ("-",) else " ".join(words)
    pasted = re.search(r"\b(?:error|warning|note)\[([a-z-]+)\]", text)
    name = pasted[1] if pasted else text.strip()
    if name in rule_names():
        _print_page(name)
    elif found := [each for each in symptoms() if name in each.diagnoses] or best_matches(text):
        echo("\n\n".join(paragraph for symptom in found for paragraph in _paragraphs(symptom)))
        if any(rules for symptom in found for _, *rules in symptom.causes):
            echo("\n`proflint` looks for these in your code, and `proflint explain RULE` prints a rule's page.")
    else:
        raise Failure(_not_found(name))


def _print_page(rule: str) -> None:
    in_code = False
    for line in load_rule(rule).page.splitlines():
        in_code ^= line.startswith("```")
        echo(paint(line, "strong", wants_colour() and line.startswith("#") and not in_code))


def _paragraphs(symptom: Symptom) -> Iterator[str]:
    def filled(text: str, opening: str = "") -> str:
        width, indent = min(terminal_width(), _WIDEST), " " * len(opening)
        return textwrap.fill(text, width, initial_indent=opening, subsequent_indent=indent, break_on_hyphens=False)

    causes = [f"{cause} [{', '.join(rules)}]" if rules else cause for cause, *rules in symptom.causes]
    yield paint(f"# {symptom.title}", "strong", wants_colour())
    yield from filter(
        None, [filled(symptom.text), "\n".join(filled(it, "- ") for it in causes), filled(symptom.advice)]
    )


def _not_found(name: str) -> str:
    lists = "`proflint rules` and `proflint explain --list` show what there is"
    if not re.fullmatch(r"\S+", name):
        return f"this matches no rule and no known symptom; {lists}"
    meant = nearest(name, [*rule_names(), *(kind for each in symptoms() for kind in each.diagnoses)], cutoff=0.4)
    return f"unknown rule or symptom '{name}'; " + (f"did you mean '{meant}'?" if meant else lists)
