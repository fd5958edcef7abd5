"""Which message of the protocol leads where."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from lsprotocol import types
from pygls.exceptions import JsonRpcContentModified
from pygls.lsp.server import LanguageServer
from pygls.uris import to_fs_path

from proflint import __version__
from proflint.lsp import actions, profilers, schedules
from proflint.lsp.buffers import Buffers
from proflint.lsp.lifecycle import LifecycleProtocol
from proflint.lsp.reviewer import DEBOUNCE, Reviewer
from proflint.source.config import CONFIG_FILES
from proflint.source.data_files import DATA_SUFFIXES

_LITERALS = "text_document.code_action.code_action_literal_support"
_WATCHED = [f"*{suffix}" for suffix in (".py", *DATA_SUFFIXES)]
_APPLY_EDIT = "proflint.applyEdit"
_PYTHON_CELLS = types.NotebookDocumentFilterWithNotebook("*", cells=[types.NotebookCellLanguage("python")])


class Server(LanguageServer):
    buffers: Buffers
    reviewer: Reviewer

    def __init__(self) -> None:
        notebooks = types.NotebookDocumentSyncOptions([_PYTHON_CELLS], save=True)
        super().__init__(
            "proflint", __version__, types.TextDocumentSyncKind.Full, notebooks, protocol_cls=LifecycleProtocol
        )
        self.was_shut_down = False
        for method, handler in _SYNCHRONISATION.items():
            self.protocol.fm.builtin_features.pop(method, None)  # `Buffers` keeps the text, not pygls.
            self.feature(method)(handler)
        for method, handler in _FEATURES.items():
            self.feature(method)(handler)

    def client_has(self, capability: str) -> Any:
        """`capability` is a dotted path, any step of which the editor may have left out."""
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found


def _initialize(server: Server, params: types.InitializeParams) -> None:
    folders = [to_fs_path(folder.uri) for folder in params.workspace_folders or ()]
    root = next(filter(None, [*folders, server.workspace.root_path]), None) or os.getcwd()
    encoding = types.PositionEncodingKind(server.workspace.position_encoding).value
    server.buffers = Buffers(encoding, Path(root))
    refreshes_hints = bool(server.client_has("workspace.inlay_hint.refresh_support"))
    server.reviewer = Reviewer(server, server.buffers, refreshes_hints)
    # An editor that takes no code actions as such takes commands, which ask it in turn to make the edit.
    if server.client_has(_LITERALS):
        server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(actions.KINDS))(_code_actions)
    else:
        server.feature(types.TEXT_DOCUMENT_CODE_ACTION)(_commands)
        server.command(_APPLY_EDIT)(_apply_edit)


def _initialized(server: Server, _: types.InitializedParams) -> None:
    if server.client_has("workspace.did_change_watched_files.dynamic_registration"):
        watchers = [types.FileSystemWatcher(f"**/{name}") for name in (*CONFIG_FILES, *_WATCHED)]
        options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
        registration = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        server.client_register_capability(types.RegistrationParams([registration]))


def _shutdown(server: Server, _: None) -> None:
    server.was_shut_down = True
    server.reviewer.stop()


def _open_script(server: Server, params: types.DidOpenTextDocumentParams) -> None:
    server.buffers.open_script(params.text_document)
    server.reviewer.touched(params.text_document.uri)


def _change_script(server: Server, params: types.DidChangeTextDocumentParams) -> None:
    server.buffers.change_script(params)
    server.reviewer.touched(params.text_document.uri, DEBOUNCE)


def _save_script(server: Server, params: types.DidSaveTextDocumentParams) -> None:
    server.reviewer.touched(params.text_document.uri)


def _close_script(server: Server, params: types.DidCloseTextDocumentParams) -> None:
    server.buffers.close(params.text_document.uri)
    server.reviewer.touched(params.text_document.uri)


def _open_notebook(server: Server, params: types.DidOpenNotebookDocumentParams) -> None:
    server.buffers.open_notebook(params)
    server.reviewer.touched(params.notebook_document.uri)


def _change_notebook(server: Server, params: types.DidChangeNotebookDocumentParams) -> None:
    server.buffers.change_notebook(params)
    server.reviewer.touched(params.notebook_document.uri, DEBOUNCE)


def _save_notebook(server: Server, params: types.DidSaveNotebookDocumentParams) -> None:
    server.reviewer.touched(params.notebook_document.uri)


def _close_notebook(server: Server, params: types.DidCloseNotebookDocumentParams) -> None:
    server.buffers.close(params.notebook_document.uri)
    server.reviewer.touched(params.notebook_document.uri)


def _files_changed(server: Server, params: types.DidChangeWatchedFilesParams) -> None:
    files = {server.buffers.file_of(change.uri) for change in params.changes}
    if any(file.name in CONFIG_FILES for file in files):
        server.reviewer.settings_changed()
    else:
        server.reviewer.files_changed(files)


def _settings_changed(server: Server, _: types.DidChangeConfigurationParams) -> None:
    server.reviewer.settings_changed()


async def _hover(server: Server, params: types.HoverParams) -> types.Hover | None:
    uri = params.text_document.uri
    review = await server.reviewer.current(uri)
    markdown = types.MarkupKind.Markdown in (server.client_has("text_document.hover.content_format") or ())
    if review is None:
        return None
    return schedules.hover(review, uri, params.position, markdown) or profilers.hover(
        review, uri, params.position, markdown
    )


async def _inlay_hint(server: Server, params: types.InlayHintParams) -> list[types.InlayHint]:
    review = await server.reviewer.current(params.text_document.uri)
    return schedules.inlay_hints(review, params.text_document.uri, params.range) if review else []


async def _code_actions(server: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    review = await server.reviewer.current(params.text_document.uri)
    if review is None:
        return []
    versioned = bool(server.client_has("workspace.workspace_edit.document_changes"))
    offered = await server.reviewer.in_background(partial(actions.code_actions, review, params, versioned))
    server.reviewer.require_unchanged(review.buffer)
    return offered


async def _commands(server: Server, params: types.CodeActionParams) -> list[types.Command]:
    offered = await _code_actions(server, params) if server.client_has("workspace.apply_edit") else []
    uri = params.text_document.uri
    return [
        types.Command(each.title, _APPLY_EDIT, arguments=[each.edit, uri, _versions(server, uri)]) for each in offered
    ]


async def _apply_edit(server: Server, edit: types.WorkspaceEdit, uri: str, versions: list[int]) -> None:
    if versions != _versions(server, uri):
        raise JsonRpcContentModified()
    await server.workspace_apply_edit_async(types.ApplyWorkspaceEditParams(edit))


def _versions(server: Server, part_uri: str) -> list[int]:
    buffer = server.buffers.holding(part_uri)
    return [part.version for part in buffer.parts] if buffer else []


_SYNCHRONISATION: dict[str, Callable[..., object]] = {
    types.TEXT_DOCUMENT_DID_OPEN: _open_script,
    types.TEXT_DOCUMENT_DID_CHANGE: _change_script,
    types.TEXT_DOCUMENT_DID_SAVE: _save_script,
    types.TEXT_DOCUMENT_DID_CLOSE: _close_script,
    types.NOTEBOOK_DOCUMENT_DID_OPEN: _open_notebook,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE: _change_notebook,
    types.NOTEBOOK_DOCUMENT_DID_SAVE: _save_notebook,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE: _close_notebook,
}
_FEATURES: dict[str, Callable[..., object]] = {
    types.INITIALIZE: _initialize,
    types.INITIALIZED: _initialized,
    types.SHUTDOWN: _shutdown,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES: _files_changed,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: _settings_changed,
    types.TEXT_DOCUMENT_HOVER: _hover,
    types.TEXT_DOCUMENT_INLAY_HINT: _inlay_hint,
}
