"""Scores follow edits only while a worker waits, so the way a run ends must not cost it."""

import asyncio
import sys
from contextlib import closing

import psutil
import pytest

from evalset_lsp.processes import children
from tests.api.harness import Desk
from tests.support.stand_in import StandIn


@pytest.fixture(scope="module")
def warm_desk(tmp_path_factory):
    """Its only worker is a real child, which the test can suspend."""
    with (
        StandIn() as model,
        closing(Desk(tmp_path_factory.mktemp("desk"), model, cold=True)) as desk,
    ):
        yield desk


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere each run uses up its worker")
@pytest.mark.parametrize(("is_cancelled", "delay"), [(True, 0.2), (False, 1.5)])
def test_it_outlives_a_late_cancel_and_a_busy_machine(desk, monkeypatch, is_cancelled, delay):
    desk.run_green()
    (waiting,) = desk.engine.workers._idle
    worker, session = psutil.Process(waiting.child.pid), desk.session()

    def end_fork_slowly(pid):
        monkeypatch.undo()
        worker.suspend()
        asyncio.get_running_loop().call_later(delay, worker.resume)
        if is_cancelled:  # as an editor does when the user stops the debugger
            session.cancel()
        children.end_tree(pid)

    monkeypatch.setattr(children, "end_tree", end_fork_slowly)
    run = desk.loop.run(desk.engine.execute(session))

    assert run.state == ("cancelled" if is_cancelled else "completed")
    assert desk.engine.can_draft
    desk.run_green()
    assert list(desk.engine.workers._idle) == [waiting]
