"""What the history keeps of real runs, and for how long."""

import asyncio
import base64
import contextlib
import sqlite3
import zlib
from random import Random

from evalset_lsp.engine import execution
from evalset_lsp.engine.engine import Engine
from evalset_lsp.store.history import History
from tests.api.harness import SET, eval_set, opened, tool, turn
from tests.released.release import HERE
from tests.support.projects import copy_example, write
from tests.support.stand_in import judged_suite


def blobs(root):
    with contextlib.closing(sqlite3.connect(History(root).path)) as db:
        return [zlib.decompress(data) for (data,) in db.execute("SELECT data FROM blobs")]


def test_no_secret_is_stored(desk):
    body = """
        key = os.environ['GOOGLE_API_KEY']
        os.path.exists(key)
        return {'found': 'open', 'key': key, key: 1}
    """
    desk.write({"app/tools.py": tool(body)})
    desk.run_green()
    stored = b"".join([*blobs(desk.root), History(desk.root).path.read_bytes()])
    assert b"[redacted GOOGLE_API_KEY" in stored
    assert desk.model.env["GOOGLE_API_KEY"].encode() not in stored
    assert desk.run(origin="rescore").cases[0].status == "passed"


def test_an_image_is_stored_once(desk):
    image = base64.urlsafe_b64encode(Random(1).randbytes(150_000)).decode()
    turns = {name: [turn(name)] for name in ("shop", "bar")}
    for (each,) in turns.values():
        each["user_content"]["parts"] += [
            {"inline_data": {"mime_type": "image/png", "data": image}}
        ]
    desk.write({SET: eval_set(**turns)})
    desk.run()
    desk.run()
    assert sum(blob.count(image[:200].encode()) for blob in blobs(desk.root)) == 1
    assert History(desk.root).path.stat().st_size < 2 * len(image)


def test_evidence_expires_but_scores_and_what_a_case_rests_on_do_not(desk):
    desk.settings["keep_evidence"] = 2
    desk.write({SET: eval_set(shop=[turn("shop")], bar=[turn("bar")])})
    desk.run_green()
    history, counts = History(desk.root), []
    for _ in range(4):
        desk.run(case_ids=("bar",))
        counts.append(len(blobs(desk.root)))
    assert counts[-1] == counts[-2]
    runs = history.runs()
    assert [len(run.cases[0].metrics) >= 2 for run in runs] == [True] * 5
    kept = [[s.result.id for s in history.of_run(r.run_id) if s.has_evidence] for r in runs]
    assert kept == [["bar"], ["bar"], [], [], ["shop"]]
    desk.model.reset()
    for origin in ("rescore", "replay", "replay", "replay"):
        assert [case.status for case in desk.run(origin=origin).cases] == ["passed"] * 2
    assert not desk.model.requests


def test_a_case_past_the_limit_keeps_its_scores_only(desk, monkeypatch):
    monkeypatch.setattr(execution, "MAX_EVIDENCE_BYTES", 100)
    run = desk.run_green()
    assert any("shop" in notice and "scores" in notice for notice in run.notices)
    desk.write({SET: eval_set(shop=[turn("shop", "shut")])})
    assert desk.latest_results()["shop"].needs == "run"


def test_results_of_format_1_are_stale_and_say_why(tmp_path):
    project = copy_example("adk-travel", tmp_path)
    write(project, {".evalset-lsp/history.sqlite": (HERE / "dfcb27a/history.sqlite").read_bytes()})
    history = History(project)
    before = history.runs()
    history.save_run(before[0])  # the first write migrates
    assert history.runs() == before
    file, results = opened(project, judged_suite(project))
    latest_results = results.of(file).values()
    assert len(latest_results) == 3
    assert {(each.changes[0], each.needs) for each in latest_results} == {
        ("an earlier version stored this without what the run read", "run")
    }


def test_a_new_runner_works_in_a_new_event_loop(desk):
    """The desk's own loop was the first, and its worker is still warm."""
    desk.run_green()

    async def run():
        async with Engine() as engine:
            return await engine.run([desk.file()])

    assert asyncio.run(run()).cases[0].status == "passed"
