import shutil

import pytest

from tests.api import harness as desk
from tests.support.lsp import Client, path_of
from tests.support.panel import CAPABILITIES
from tests.support.programs import adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn


@pytest.fixture(scope="module")
def _desk(tmp_path_factory):
    root = tmp_path_factory.mktemp("desk")
    with StandIn() as model, Client(root, {"python": adk_python()}, CAPABILITIES) as client:
        client.model = model
        yield client
        assert "Traceback" not in client.log


@pytest.fixture
def editor(_desk):
    """On an agent that looks each message up, and a set with the case "shop", which is open."""
    client, model = _desk, _desk.model
    model.agent, model.judge = desk.desk_agent, None
    client.write(
        {
            "pyproject.toml": "",
            "app/__init__.py": "from . import agent\n",
            "app/agent.py": desk.AGENT,
            "app/tools.py": desk.tool(""),
            "app/.env": model.dotenv,
            desk.SET: desk.eval_set(shop=[desk.turn("shop")]),
            desk.CONFIG: {"criteria": desk.LOCAL},
        }
    )
    client.open(desk.SET)
    yield client
    model.behave()
    for each in client.root.glob(".evalset-lsp/conversations/*/*"):
        client.command("recordDiscard", recordingId=each.stem)
    for uri in list(client.texts):
        client.close(path_of(uri))
    shutil.rmtree(client.root / ".evalset-lsp", ignore_errors=True)
    write(client.root, {"paid": ""})
    model.reset()
    client.received.clear()
