"""`python -m tests.differential`: compares proflint with real torch over many generated programs."""

import sys
from pathlib import Path

import click

from tests.differential.comparison import Tally, lint
from tests.differential.generator import generate
from tests.differential.runner import Runner, write_files

CACHE = Path(__file__).parents[2] / ".differential_cache"


@click.command()
@click.option("--count", type=click.IntRange(1), default=2000, show_default=True, help="How many programs.")
@click.option("--first", default=0, show_default=True, help="The seed of the first program.")
@click.option("--show", type=int, metavar="SEED", help="Print one program, its run and its findings.")
@click.option("--keep", type=click.Path(file_okay=False, path_type=Path), help="With --show, write its files here.")
@click.option("--cache/--no-cache", default=True, help=f"Reuse the runs kept in {CACHE.name}/.")
def main(count: int, first: int, show: int | None, keep: Path | None, cache: bool) -> None:
    """Runs generated programs under real torch, lints them, and lists where the two disagree.

    Exits 1 on a false alarm, a hidden finding or too many misses.
    """
    with Runner(CACHE if cache else None) as runner:
        if show is not None:
            _show(runner, show, keep)
            return
        with click.progressbar(range(first, first + count), file=sys.stderr, show_pos=True) as seeds:
            tally = Tally([lint(program, runner.outcome(program)) for program in map(generate, seeds)])
    click.echo(tally.report())
    sys.exit(0 if tally.passes else 1)


def _show(runner: Runner, seed: int, keep: Path | None) -> None:
    program = generate(seed)
    if keep:
        write_files(program.files, keep)
    for name, text in program.files.items():
        click.echo(f"# {name}\n{text}")
    case = lint(program, runner.outcome(program))
    click.echo(f"{program.traits}\n{program.wanted}\n{case.outcome}\n{case.describe()}")
    for finding in case.findings:
        click.echo(f"{Path(finding.path).name}:{finding.line}: {finding.severity}[{finding.rule}] {finding.message}")


if __name__ == "__main__":
    main()
