"""Decides when each buffer is linted, and tells the editor what changed."""

import asyncio
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified
from pygls.lsp.server import LanguageServer

from proflint.lsp.buffers import Buffer, Buffers
from proflint.lsp.pool import Pool
from proflint.lsp.review import Review, review_buffer
from proflint.lsp.worker import WorkerError
from proflint.source.document import display_path

T = TypeVar("T")

DEBOUNCE = 0.15
_LULL = 1.0
"""Seconds of quiet before buffers that are probably not affected are linted again."""


class Reviewer:
    def __init__(self, server: LanguageServer, buffers: Buffers, refreshes_hints: bool) -> None:
        self._server = server
        self._buffers = buffers
        self._refreshes_hints = refreshes_hints
        self._pool = Pool()
        self._pending: dict[str, asyncio.Task[None]] = {}
        self._reviews: dict[str, Review] = {}
        self._missed: dict[str, set[Path]] = {}
        """For each review that has begun, the other files that have changed since."""

    def touched(self, uri: str, delay: float = 0) -> None:
        """Call it when a buffer was opened, edited, saved or closed."""
        if buffer := self._buffers.get(uri):
            self._plan(buffer, delay, always_publish=True)
        else:
            self._forget(uri)
        self.files_changed({self._buffers.file_of(uri)}, but=uri)

    def files_changed(self, files: set[Path], but: str | None = None) -> None:
        for buffer in self._buffers:
            if buffer.uri != but:
                self._reconsider(buffer, files)

    def settings_changed(self) -> None:
        for buffer in self._buffers:
            self._plan(buffer, DEBOUNCE, always_publish=True)

    async def current(self, part_uri: str) -> Review | None:
        """The review of the text as it is now, or None if it is not open."""
        buffer = self._buffers.holding(part_uri)
        if buffer is None:
            return None
        while True:
            self.require_unchanged(buffer)
            review = self._reviews.get(buffer.uri)
            if review and review.buffer is buffer:
                return review
            await asyncio.wait([self._pending[buffer.uri]])

    def require_unchanged(self, buffer: Buffer) -> None:
        if self._buffers.get(buffer.uri) is not buffer:
            raise JsonRpcContentModified()

    async def in_background(self, work: Callable[[], T]) -> T:
        return await self._pool.run(work)

    def stop(self) -> None:
        for task in self._pending.values():
            task.cancel()
        self._pool.close()

    def _plan(self, buffer: Buffer, delay: float, always_publish: bool = False) -> None:
        # Cancelling is both the debounce and what drops the result of a review that has already begun.
        if earlier := self._pending.get(buffer.uri):
            earlier.cancel()
        self._missed.pop(buffer.uri, None)
        self._pending[buffer.uri] = asyncio.create_task(self._review(buffer, delay, always_publish))

    async def _review(self, buffer: Buffer, delay: float, always_publish: bool) -> None:
        await asyncio.sleep(delay)
        self._missed[buffer.uri] = set()
        seen, encoding = list(self._buffers), self._buffers.encoding
        try:
            review = await self.in_background(partial(review_buffer, buffer, seen, encoding))
        except WorkerError as error:
            review = Review(buffer, encoding, {}, troubles=[f"{display_path(buffer.file)}: {error}"])
        review.buffer, review.neighbours = buffer, {other.file: other for other in seen}  # It came back with copies.
        self._publish(review, always_publish)
        if missed := self._missed.pop(buffer.uri):
            self._reconsider(buffer, missed)

    def _reconsider(self, buffer: Buffer, changed: set[Path]) -> None:
        last = self._reviews.get(buffer.uri)
        if buffer.uri in self._missed:
            self._missed[buffer.uri] |= changed  # To start over would starve a slow file while another is typed in.
        elif last and last.buffer is buffer:
            # A file that was not read can matter too: it may be new, or have just gained its first profiler.
            self._plan(buffer, DEBOUNCE if changed & last.dependencies else _LULL)

    def _forget(self, uri: str) -> None:
        if task := self._pending.pop(uri, None):
            task.cancel()
        self._missed.pop(uri, None)
        last = self._reviews.pop(uri, None)
        for part_uri in [part.uri for part in last.buffer.parts] if last else [uri]:
            self._send(part_uri, [])

    def _publish(self, review: Review, always: bool) -> None:
        told = {trouble for other in self._reviews.values() for trouble in other.troubles}
        for trouble in review.troubles:
            if trouble not in told:
                self._server.window_show_message(types.ShowMessageParams(types.MessageType.Error, trouble))

        last = self._reviews.get(review.buffer.uri)
        self._reviews[review.buffer.uri] = review
        for part in review.buffer.parts:
            diagnostics = review.diagnostics(part.uri)
            if always or last is None or diagnostics != last.diagnostics(part.uri):
                self._send(part.uri, diagnostics, part.version)
        if last is None:
            return
        for deleted in {marked.uri for marked in last.marked} - {part.uri for part in review.buffer.parts}:
            self._send(deleted, [])
        # After an edit the editor asks for hints by itself; it cannot know that another file changed them.
        if last.buffer is review.buffer and last.schedules != review.schedules and self._refreshes_hints:
            self._server.workspace_inlay_hint_refresh(None)

    def _send(self, uri: str, diagnostics: list[types.Diagnostic], version: int | None = None) -> None:
        self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, diagnostics, version))
