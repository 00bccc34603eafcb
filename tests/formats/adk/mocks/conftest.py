"""One worker for each module and release of ADK."""

import pytest

from tests.api.harness import Desk
from tests.support.programs import ADK_VERSIONS
from tests.support.stand_in import StandIn


@pytest.fixture(scope="module", params=ADK_VERSIONS)
def shared(request, tmp_path_factory):
    with StandIn(seed=1) as model:
        desk = Desk(tmp_path_factory.mktemp("home") / "desk", model, request.param)
        desk.version = request.param
        desk.root.mkdir()
        yield desk
        desk.close()


@pytest.fixture
def desk(shared):
    return shared.reset()
