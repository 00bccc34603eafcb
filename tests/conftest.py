import os
import signal

import pytest
from hypothesis import settings

from tests.support.agents_cli import warm_environment

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

os.environ.update(
    UIPATH_TELEMETRY_ENABLED="false",
    UIPATH_TRACING_ENABLED="false",
    UIPATH_TELEMETRY_DISABLED="1",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
)
# Neither a developer's keys nor their active environment may take part in a test.
for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "VIRTUAL_ENV", "CONDA_PREFIX"):
    os.environ.pop(name, None)
# A shell's background job ignores Ctrl-C, and its children would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def agents_cli_variables(tmp_path_factory):
    with warm_environment(tmp_path_factory.mktemp("acli")) as variables:
        yield variables
