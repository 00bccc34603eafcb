import itertools

import pytest

from tests.support.lsp import Client, path_of
from tests.support.projects import copy_example

SNIPPETS = {"textDocument": {"completion": {"completionItem": {"snippetSupport": True}}}}


@pytest.fixture(scope="module")
def _server(tmp_path_factory):
    with Client(tmp_path_factory.mktemp("workspace"), capabilities=SNIPPETS) as client:
        yield client, client.root, itertools.count()
        assert "Traceback" not in client.log


@pytest.fixture
def travel(_server):
    """A client on a fresh copy of the travel example. The tests of a module share one server."""
    client, workspace, numbers = _server
    client.root = copy_example("adk-travel", workspace / str(next(numbers)))
    yield client
    for uri in list(client.texts):
        client.close(uri if uri.startswith("untitled:") else path_of(uri))
