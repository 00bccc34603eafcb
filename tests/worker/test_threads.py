"""What watches a run is called from every thread, and must never raise into the agent."""

import gc
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from evalset_lsp.worker.variables import VariableReads


@pytest.fixture
def switching():
    """Threads take turns often, and in each collection, as when a model's client is finalised."""

    def give_way(phase, details):
        time.sleep(0)

    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    gc.callbacks.append(give_way)
    gc.set_threshold(100, 1_000_000)
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)
    gc.set_threshold(*thresholds)
    gc.callbacks.remove(give_way)


def test_threads_list_the_variables_at_once_and_so_ask_for_none_by_name(switching, monkeypatch):
    """An HTTP client does that for each request, to find proxies."""
    for number in range(200):
        monkeypatch.setenv(f"SHELF_{number}", "empty")
    reads = VariableReads()
    stop = reads.start()
    try:
        with ThreadPoolExecutor(4) as pool:
            copies = list(pool.map(lambda _: dict(os.environ), range(600)))
        assert os.environ["SHELF_7"] == "empty"
    finally:
        stop()

    assert all(each == os.environ for each in copies)
    assert reads.asked()["by_project"] == ["SHELF_7"]
