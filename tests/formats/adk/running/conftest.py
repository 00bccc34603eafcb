"""One editor and worker for each module and release of ADK."""

import pytest

from tests.formats.adk.running.desk import open_desk
from tests.support.programs import ADK_VERSIONS


@pytest.fixture(scope="module", params=ADK_VERSIONS)
def shared(request, tmp_path_factory):
    with open_desk(tmp_path_factory.mktemp("desk"), request.param) as desk:
        yield desk


@pytest.fixture
def desk(shared):
    return shared.reset()
