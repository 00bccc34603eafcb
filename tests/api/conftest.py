import pytest

from tests.api.harness import Desk
from tests.support.stand_in import StandIn


@pytest.fixture(scope="session")
def warm_desk(tmp_path_factory):
    with StandIn(seed=1) as model:
        desk = Desk(tmp_path_factory.mktemp("home") / "desk", model)
        desk.root.mkdir()
        yield desk
        desk.close()


@pytest.fixture
def desk(warm_desk):
    return warm_desk.reset()
