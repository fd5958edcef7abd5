import sys

import pytest
import pytest_asyncio
import pytest_lsp
from lsprotocol import types

from tests.lsp.editor import CAPABILITIES, LITERALS, Editor

SERVER = pytest_lsp.ClientServerConfig([sys.executable, "-m", "proflint", "lsp"], client_factory=Editor)


@pytest.fixture(scope="session")
def workspace_root(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


# Starting a server takes seconds, so the tests share these two.
@pytest_lsp.fixture(config=SERVER, scope="session")
async def rich_session(client: Editor, workspace_root):
    await client.begin(workspace_root, **CAPABILITIES)
    yield
    await client.shutdown_session()


@pytest_lsp.fixture(config=SERVER, scope="session")
async def plain_session(client: Editor, workspace_root):
    await client.begin(
        workspace_root,
        general=types.GeneralClientCapabilities(position_encodings=["utf-8"]),
        text_document=types.TextDocumentClientCapabilities(code_action=LITERALS),
    )
    yield
    await client.shutdown_session()


@pytest_asyncio.fixture(loop_scope="session")
async def editor(rich_session):
    """It counts in UTF-16 and has every capability that the server looks for."""
    yield rich_session
    messages = list(rich_session.messages)
    await rich_session.close_everything()
    assert messages == []


@pytest_asyncio.fixture(loop_scope="session")
async def plain_editor(plain_session):
    """It counts in UTF-8 and has no optional capability but code action literals."""
    yield plain_session
    messages = list(plain_session.messages)
    await plain_session.close_everything()
    assert messages == []


@pytest.fixture(params=["editor", "plain_editor"])
def either_editor(request):
    return request.getfixturevalue(request.param)
