"""The default timeout is for a run that stands still; one that the user sets is for the whole."""

import asyncio

import pytest

from evalset_lsp.core.settings import Patience, Settings
from evalset_lsp.engine.session import RunSession
from evalset_lsp.formats.interface.job import Job, PlannedCase
from tests.support.results import Listener, case


class Repeating(Job):
    """Ends a repetition every 10 ms, for over a second."""

    async def run(self, reporter):
        for _ in range(120):
            reporter.case_progressed("a")
            await asyncio.sleep(0.01)
        reporter.case_finished(case("a"))


@pytest.mark.parametrize(("timeout", "state"), [(Patience(1), "completed"), (1, "timed_out")])
def test_only_the_default_timeout_restarts(tmp_path, timeout, state):
    assert isinstance(Settings().timeout, Patience)
    job = Repeating(tmp_path / "set.json", tmp_path, (PlannedCase("a", ""),), "", "scripted")

    assert asyncio.run(RunSession([job], Listener(), timeout).execute()).state == state
