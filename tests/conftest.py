import compileall
import functools
import gc
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path

import certifi
import pytest
from hypothesis import settings

from tests.support.agents_cli import warm_environment
from tests.support.programs import OLDER_RELEASES, REPOSITORY, environments
from tests.support.warm import warm_copy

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

# By the start of a test's path below `tests/` or `tests/formats/`. The first that fits counts.
MARKERS = {
    "editor": ("editors/", "reports/test_html_report"),
    "runner": (
        *("api/", "ci/", "released/", "support/", "windows/", "worker/"),
        *("adk/mocks/", "adk/running/", "adk/test_loaders", "adk/test_other_runners"),
        *("adk/agent/test_against_adk", "adk/agent/test_unusual"),
        *("adk/rules/test_claims", "adk/rules/test_unchecked", "adk/usage/", "adk/conversations/"),
        *("agents_cli/running/", "agents_cli/test_claims", "agents_cli/test_converting"),
        *("agents_cli/test_loaders", "cli/test_added_cases", "cli/test_run"),
        *("lsp/test_running", "lsp/test_uipath", "test_tutorial"),
        *("uipath/test_examples", "uipath/test_loader", "uipath/test_odd_files"),
        *("uipath/test_rescoring", "uipath/test_running", "uipath/test_scales"),
        *("uipath/test_gaps", "uipath/manage/", "lsp/test_manage"),
    ),
    "slow": (
        *("cli/", "test_installation", "lsp/test_protocol", "lsp/test_cloud", "engine/test_gate"),
        *("analysis/test_nothing_lost", "analysis/test_properties"),
    ),
}


def pytest_itemcollected(item):
    path = item.nodeid.removeprefix("tests/").removeprefix("formats/")
    if marker := next((name for name, starts in MARKERS.items() if path.startswith(starts)), None):
        item.add_marker(marker)
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    if any(each in OLDER_RELEASES for each in parameters if isinstance(each, str)):
        item.add_marker("older_release")


def pytest_collection_modifyitems(items):
    """The slowest kinds first, so that the workers end together, on the quick files."""

    def rank(item):
        return next((n for n, name in enumerate(MARKERS) if item.get_closest_marker(name)), 9)

    items.sort(key=rank)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk every test and module again


def pytest_sessionstart(session):
    # Where Python may not write bytecode, every process of ours would compile the package anew.
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(REPOSITORY / "server", quiet=2)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    environments.older_allowed = bool(item.get_closest_marker("older_release"))


@pytest.fixture(scope="session", autouse=True)
def few_certificates(tmp_path_factory):
    """Gemini's client reads them all, three times, for each call to a stand-in on plain HTTP."""
    first, end, _ = Path(certifi.where()).read_text("utf-8").partition("-----END CERTIFICATE-----")
    (path := tmp_path_factory.mktemp("tls") / "one.pem").write_text(f"{first}{end}\n", "utf-8")
    os.environ["SSL_CERT_FILE"] = str(path)


@pytest.fixture(scope="session", autouse=True)
def warm_programs(tmp_path_factory):
    variables = dict(os.environ)
    with ExitStack() as started:

        @functools.cache
        def warm(program, real):
            folder = tmp_path_factory.mktemp(program)
            return started.enter_context(warm_copy(program, real, folder, variables))

        environments.warm = warm if sys.platform == "linux" else None  # where forking is safe
        yield


@pytest.fixture(scope="session")
def agents_cli_variables(tmp_path_factory):
    with warm_environment(tmp_path_factory.mktemp("acli")) as variables:
        yield variables
