import asyncio
from dataclasses import dataclass

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.engine.session import RunSession
from evalset_lsp.formats.interface.job import Job, PlannedCase
from evalset_lsp.store.history import History
from evalset_lsp.store.paths import store_path
from tests.support.results import Listener, case


@dataclass(frozen=True)
class ScriptedJob(Job):
    steps: tuple

    async def run(self, reporter):
        for step in self.steps:
            if isinstance(step, Exception):
                raise step
            if step == "hang":
                await asyncio.Future()
            reporter.case_finished(case(step))


def job(root, *steps, name="set.json"):
    planned = (PlannedCase("a", "digest a", "Case A"), PlannedCase("b", "digest b"))
    return ScriptedJob(root / name, root, planned, "context", "scripted", steps)


def execute(*jobs, timeout=None, listener=None):
    return asyncio.run(RunSession(jobs, listener or Listener(), timeout).execute())


def test_results_are_stamped_stored_as_they_come_and_put_in_file_order(tmp_path):
    stored = []
    listener = Listener(lambda: stored.append(len(History(tmp_path).runs()[0].cases)))

    run = execute(job(tmp_path, "b", "a"), listener=listener)

    assert stored == [1, 2]
    assert run.succeeded
    a = run.cases[0]
    assert (a.file, a.name) == (str(tmp_path / "set.json"), "Case A")
    assert (a.case_digest, a.context_digest) == ("digest a", "context")
    assert History(tmp_path).get(run.run_id) == run


def test_a_timeout_keeps_finished_results(tmp_path):
    run = execute(job(tmp_path, "a", "hang"), timeout=0.2)

    assert (run.state, len(run.cases), run.succeeded) == ("timed_out", 1, False)
    assert "`timeout` setting" in run.error
    assert History(tmp_path).get(run.run_id).state == "timed_out"


def test_cancelling_before_the_start_runs_nothing(tmp_path):
    session = RunSession([job(tmp_path, "a", "b")], Listener(), None)
    session.cancel()

    run = asyncio.run(session.execute())

    assert (run.state, run.cases) == ("cancelled", [])
    assert not store_path(tmp_path).exists()


def test_cancelling_the_task_closes_the_stored_run(tmp_path):
    session = RunSession([job(tmp_path, "a", "hang")], Listener(), None)

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(session.execute(), 0.2))

    assert History(tmp_path).runs()[0].state == "cancelled"


@pytest.mark.parametrize(
    ("error", "text"), [(RunError("No agent."), "No agent."), (KeyError(), "KeyError")]
)
def test_one_failing_file_does_not_stop_the_next(tmp_path, error, text):
    run = execute(job(tmp_path, error, name="bad.json"), job(tmp_path, "a", "b"))

    assert (run.state, len(run.cases), run.succeeded) == ("failed", 2, False)
    assert run.error.startswith("bad.json: ")
    assert text in run.error


def test_a_case_the_runner_forgot_and_an_empty_run_are_no_success(tmp_path):
    assert [each.status for each in execute(job(tmp_path, "a")).cases] == ["passed", "error"]
    assert execute().state == "failed"


def test_an_unusable_history_gives_one_notice_and_the_run_goes_on(tmp_path):
    store_path(tmp_path).parent.write_text("a file where the folder would be")
    listener = Listener()

    assert execute(job(tmp_path, "a", "b"), listener=listener).succeeded
    (notice,) = listener.notices
    assert "Cannot write the history" in notice
