"""From an edit to its diagnostics in a real `proflint lsp` process, against `libcst.parse_module` on the same text.

Each edit is followed by a save, which skips the debounce. Each gives the training
function a text that the server has never seen, since it keeps the parse of each top-level definition. Every other one
takes out the profiler's `step()`, so that a wrong or stale answer stops the run.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from pathlib import Path

import click
import libcst
from lsprotocol import types
from pygls.lsp.client import LanguageClient

SCRIPT = Path(__file__).parent / "inputs" / "train_transformer.py"
WARM_UP = 4


async def measure(file: Path, edits: int) -> tuple[list[float], list[float]]:
    original, uri = file.read_text(encoding="utf-8"), file.as_uri()
    published = asyncio.Queue()
    client = LanguageClient("benchmark", "1")
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(sys.executable, "-m", "proflint", "lsp")
    try:
        await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
        client.initialized(types.InitializedParams())
        item = types.TextDocumentItem(uri, "python", 0, original)
        client.text_document_did_open(types.DidOpenTextDocumentParams(item))

        round_trips, parses = [], []
        for version in range(1, WARM_UP + edits + 1):
            text, expected = original.replace("profiler.step()", f"profiler.step()  # {version}"), []
            if version % 2:
                text, expected = text.replace("profiler.step()", "pass"), ["missing-step"]
            identifier = types.VersionedTextDocumentIdentifier(uri=uri, version=version)
            change = types.TextDocumentContentChangeWholeDocument(text)

            began = time.perf_counter()
            client.text_document_did_change(types.DidChangeTextDocumentParams(identifier, [change]))
            client.text_document_did_save(types.DidSaveTextDocumentParams(types.TextDocumentIdentifier(uri)))
            while (answer := await asyncio.wait_for(published.get(), 60)).version != version:
                pass
            round_trips.append(time.perf_counter() - began)
            if (found := [diagnostic.code for diagnostic in answer.diagnostics]) != expected:
                raise click.ClickException(f"edit {version} gave {found}, not {expected}")

            began = time.perf_counter()
            libcst.parse_module(text)
            parses.append(time.perf_counter() - began)
    finally:
        await client.shutdown_async(None)
        client.exit(None)
        await client.stop()
    return round_trips[WARM_UP:], parses[WARM_UP:]


@click.command(help=__doc__)
@click.option("--edits", type=click.IntRange(min=10), default=100, show_default=True)
def main(edits: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "train.py")
        file.write_bytes(SCRIPT.read_bytes())
        (file.parent / "pyproject.toml").write_text("[tool.proflint]\n")
        round_trips, parses = asyncio.run(measure(file, edits))
    click.echo(f"{len(SCRIPT.read_bytes().splitlines())} lines, {edits} edits")
    for name, times in (("edit to diagnostics", round_trips), ("libcst.parse_module", parses)):
        median, ninetieth = statistics.median(times), statistics.quantiles(times, n=10)[-1]
        click.echo(f"{name}  median {median * 1000:6.1f} ms   90th percentile {ninetieth * 1000:6.1f} ms")
    click.echo(f"ratio of the medians {statistics.median(round_trips) / statistics.median(parses):.2f}")


if __name__ == "__main__":
    main()
