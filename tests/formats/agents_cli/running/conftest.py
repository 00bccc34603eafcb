import pytest

from tests.api.harness import desk_agent
from tests.formats.agents_cli.running.harness import Project
from tests.support.stand_in import StandIn


@pytest.fixture
def model():
    with StandIn(desk_agent) as model:
        yield model


@pytest.fixture
def project_with(tmp_path, model, agents_cli_variables):
    return lambda *cases: Project(tmp_path, model, agents_cli_variables, *cases)
