#!/usr/bin/env python3
"""Writes docs/rules.md and docs/symptoms.md from rules/. With --check, only says whether they are current."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from proflint.catalog import Rule, load_rule, rule_names
from proflint.symptoms import Symptom, symptoms

DOCS = Path(__file__).resolve().parent.parent / "docs"
FAMILIES = ("pitfalls", "lifecycle", "results", "arguments", "frameworks", "files")
INTRODUCTION = """\
<!-- Written by scripts/rules_page.py from the folders under rules/. Edit those. -->

# Rules

A finding is an **error** if the code crashes or loses its profile whenever it runs with profiling on. It is a
**warning** if the profile is cut short or misleading, or the outcome depends on something that the message names.
One cause gives one finding.

`proflint explain RULE` prints a rule's section of this page, and [`proflint verify`](runtime.md) runs its two
programs under real torch. The last column marks the rules that [`proflint run`](run.md) reports.

| Rule | Reports | Family | In runs |
|---|---|---|---|"""
SYMPTOMS_INTRODUCTION = """\
<!-- Written by scripts/rules_page.py from rules/symptoms.toml. Edit that. -->

# From a symptom to its cause

Run `proflint` on your project first. If it is silent, the cause depends on something that is not in the source, such as
a loader's length: run the program under [`proflint run`](run.md). If you have a trace file,
[`proflint trace`](runtime.md) says what it holds.

`proflint explain no log folder` prints a section of this page. It takes a few words, a pasted error message, or a name
that `proflint trace` prints."""


def rules_page() -> str:
    rules = sorted(map(load_rule, rule_names()), key=lambda rule: FAMILIES.index(rule.family))
    lines = [INTRODUCTION]
    for rule in rules:
        in_runs = "only" if not rule.reads_source else "yes" if rule.applies_to_runs else ""
        lines.append(f"| [`{rule.name}`](#{rule.name}) | {rule.summary} | {rule.family} | {in_runs} |")
    for rule in rules:
        lines += ["", *_section(rule)]
    return "\n".join(lines) + "\n"


def _section(rule: Rule) -> Iterator[str]:
    in_code = False
    for line in rule.page.splitlines():
        in_code ^= line.startswith("```")
        yield f"#{line}" if line.startswith("#") and not in_code else line
    if (rule.folder / "bad.py").exists():
        yield ""
        yield f"Whole programs: [bad.py](../rules/{rule.name}/bad.py), [good.py](../rules/{rule.name}/good.py)."


def symptoms_page() -> str:
    return "\n\n".join([SYMPTOMS_INTRODUCTION, *(part for each in symptoms() for part in _parts(each) if part)]) + "\n"


def _parts(symptom: Symptom) -> Iterator[str]:
    yield f"## {symptom.title}"
    yield symptom.text
    if any(rules for _, *rules in symptom.causes):
        rows = [(cause, ", ".join(f"[`{it}`](rules.md#{it})" for it in rules)) for cause, *rules in symptom.causes]
        yield "\n".join(["| Cause | Rule |", "|---|---|", *(f"| {cause} | {links} |" for cause, links in rows)])
    else:
        yield "\n".join(f"- {cause}" for (cause,) in symptom.causes)
    yield symptom.advice
    if len(symptom.diagnoses) == 1:
        yield f"`proflint trace` calls this `{symptom.diagnoses[0]}`."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    only_checks = parser.parse_args().check
    for name, text in {"rules.md": rules_page(), "symptoms.md": symptoms_page()}.items():
        if not only_checks:
            (DOCS / name).write_text(text, encoding="utf-8")
        elif (DOCS / name).read_text(encoding="utf-8") != text:
            sys.exit(f"docs/{name} is out of date; run python scripts/rules_page.py")


if __name__ == "__main__":
    main()
