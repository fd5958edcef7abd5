"""The protocol's rules for before `initialize` and after `shutdown`. pygls serves the first and ignores the second."""

from typing import Any

from lsprotocol import types
from pygls.protocol import LanguageServerProtocol


class LifecycleProtocol(LanguageServerProtocol):
    def handle_message(self, message: Any) -> None:
        method = getattr(message, "method", None)
        refusal = None if method in (None, types.EXIT) else self._refusal(method)
        if refusal is None:
            super().handle_message(message)
        elif hasattr(message, "id"):  # A notification is dropped without a word.
            self._send_response(message.id, error=refusal)

    def _refusal(self, method: object) -> types.ResponseError | None:
        is_initialized = hasattr(self, "server_capabilities")
        if self._shutdown:
            return types.ResponseError(types.ErrorCodes.InvalidRequest, "the server has been shut down")
        if is_initialized and method == types.INITIALIZE:
            return types.ResponseError(types.ErrorCodes.InvalidRequest, "the server is initialized already")
        if not is_initialized and method != types.INITIALIZE:
            return types.ResponseError(types.ErrorCodes.ServerNotInitialized, "the server awaits `initialize`")
        return None
