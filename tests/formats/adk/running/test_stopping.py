"""Budgets, cancels, timeouts, the debugger and the shell, on the newest ADK."""

import asyncio
import json
import re
import shutil
from contextlib import suppress

import pytest

from evalset_lsp.store.history import History
from tests.formats.adk.running.desk import (
    BOOK,
    MATCH,
    SEARCH,
    TWO_TURNS,
    calls,
    open_desk,
    spoken,
    statuses,
)
from tests.support.lsp import ResponseError
from tests.support.projects import write
from tests.support.results import is_gone
from tests.support.stand_in import Call
from tests.worker.debugger import Debugger

THREE = SEARCH, BOOK, TWO_TURNS
REPLY = {"response_match_score": 0.8}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with open_desk(tmp_path_factory.mktemp("desk"), cold=True) as desk:
        desk.open(SEARCH)
        desk.do("runSet")  # so that no timeout below includes ADK's import
        yield desk


@pytest.fixture
def desk(shared):
    configure(shared)
    return shared.reset()


def configure(desk, **settings):
    desk.client.configuration = {"evalset": {"python": str(desk.python), **settings}}
    desk.client.notify("workspace/didChangeConfiguration", settings=desk.client.configuration)


def with_tool(desk, body):
    desk.agent(f"def act():\n    {body}\nroot_agent = Agent(name='a', model=MODEL, tools=[act])")
    desk.model.agent = lambda request: "Done." if request.results else Call("act")
    desk.open(spoken("act", "Act."), criteria=REPLY)


@pytest.mark.parametrize(("budget", "finished"), [(0, 0), (1, 0), (6, 1), (13, 2), (18, 2)])
def test_a_budget_is_never_passed_and_what_is_left_can_be_finished(desk, budget, finished):
    desk.open(*THREE, criteria=MATCH)
    configure(desk, maxCalls=budget)
    run = desk.do("runSet")
    assert len(desk.model.requests) == budget
    assert run["usage"] == desk.model.usage
    assert (run["state"], "budget" in run["error"]) == ("cancelled", True)
    assert statuses(run).count("passed") == finished
    assert set(statuses(run)) <= {"passed", "incomplete"}

    configure(desk)
    desk.do("runOutdated")
    assert desk.client.hints(desk.set)[0] == "✓ 3/3 passed"
    assert calls(desk.model.usage) <= 20 - 5 * finished


def test_what_is_out_of_date_finishes_a_cancelled_run(desk):
    desk.open(*THREE)
    with desk.model.hang(when=lambda request: "two seats" in request.message) as hung:
        request = desk.start("runSet")
        hung.wait()
        desk.client.wait_until(lambda: len(desk.client.sent("evalset/caseFinished")) == 2)
        desk.client.command("cancel")
        run = desk.client.finish(request)
    desk.client.wait_until(lambda: all(each.status for each in desk.model.requests))
    assert (run["state"], statuses(run)) == ("cancelled", ["passed"] * 2)
    assert calls(run["usage"]) == calls(desk.model.usage)

    assert [case["id"] for case in desk.do("runOutdated")["cases"]] == [TWO_TURNS]
    assert (desk.do("runOutdated")["cases"], desk.model.requests) == ([], [])


def test_a_cancel_during_judging_keeps_the_answer_and_offers_only_a_rescore(desk):
    desk.open(SEARCH, criteria=MATCH)
    with desk.model.hang(when=lambda request: request.role == "judge") as hung:
        request = desk.start("runSet")
        hung.wait()
        desk.client.command("cancel")
        (kept,) = desk.client.finish(request)["cases"]
    desk.client.wait_until(lambda: all(each.status for each in desk.model.requests))
    assert (kept["status"], bool(kept["turns"][0]["actual_response"])) == ("incomplete", True)
    assert (desk.lens("Rerun"), desk.lens("Re-score 1")) == (
        None,
        "Re-score 1 case (3 judge calls)",
    )

    assert statuses(desk.do("rescore")) == ["passed"]
    assert {each.role for each in desk.model.requests} == {"judge"}


def test_an_unscored_case_spoils_neither_replays_nor_the_others_following_edits(desk):
    desk.open(BOOK, SEARCH, criteria=MATCH)
    desk.do("runSet")
    with desk.model.hang(when=lambda request: request.role == "judge") as hung:
        request = desk.start("runCase", caseIds=[SEARCH])
        hung.wait()
        desk.client.command("cancel")
        desk.client.finish(request)

    stricter = {"criteria": MATCH | {"response_match_score": 0.01}}
    desk.client.open(desk.config, json.dumps(stricter))

    assert desk.label(lambda label: "re-scored" in label).startswith("✓")
    assert statuses(desk.do("replay")) == ["passed"] * 2


def test_a_crash_in_scoring_keeps_the_answer_and_asks_no_judge_twice(desk):
    write(desk.root, {"app/fatal.py": "import os\ndef dies(*_): os._exit(3)"})
    custom = {"dies": {"code_config": {"name": "app.fatal.dies"}}}
    desk.open(SEARCH, criteria=MATCH | {"dies": 1}, custom_metrics=custom)

    (kept,) = desk.do("runSet")["cases"]

    assert (kept["status"], kept["needs"]) == ("incomplete", "rescore")
    assert "exit code 3" in kept["error"]
    assert sum(each.role == "judge" for each in desk.model.requests) == 3


def test_a_double_click_pays_once(desk):
    desk.open(SEARCH)
    with desk.model.hang() as hung:
        requests = [desk.start("runSet"), desk.start("runSet")]
        hung.wait()
    first, second = map(desk.client.finish, requests)
    assert first["run_id"] == second["run_id"]
    assert len(desk.model.requests) == 2


def test_a_click_for_more_repetitions_is_no_double_click(desk):
    desk.open(SEARCH)
    with desk.model.hang() as hung:
        requests = [desk.start("runSet"), desk.start("runSet", repeat=2)]
        hung.wait()
    _, second = map(desk.client.finish, requests)
    assert second["cases"][0]["repetitions"]["total"] == 2


def test_a_cancelled_request_announces_the_end_of_its_run(desk):
    desk.open(SEARCH)
    with desk.model.hang() as hung:
        request = desk.start("runSet")
        hung.wait()
        desk.client.notify("$/cancelRequest", id=request)
        with suppress(ResponseError):
            desk.client.finish(request)
        (ending,) = desk.client.wait_until(lambda: desk.client.sent("evalset/runFinished"))
    assert ending["state"] == "cancelled"
    assert desk.lens("▶ Run set")


@pytest.mark.parametrize("role", ["agent", "judge"])
def test_a_retry_shows_at_once_and_is_billed_once(desk, role):
    desk.open(SEARCH, criteria=MATCH)
    desk.model.refuse(429, times=1, role=role)
    request = desk.start("runSet")
    desk.client.wait_until(lambda: "429 RESOURCE_EXHAUSTED. Trying again" in desk.output)
    assert not desk.client.sent("evalset/caseFinished")
    run = desk.client.finish(request)
    assert (statuses(run), run["usage"]) == (["passed"], desk.model.usage)


def test_a_timeout_names_the_refusals_which_cost_nothing(desk):
    desk.open(SEARCH)
    configure(desk, timeout=3)
    desk.model.refuse(429)
    run = desk.do("runSet")
    assert (run["state"], "429" in run["error"]) == ("timed_out", True)
    assert calls(run["usage"]) == 0


@pytest.mark.parametrize("ending", ["return {}", "os._exit(7)"])
def test_no_daemon_outlives_its_run(desk, ending):
    daemon = "['sh', '-c', 'sleep 600 & echo daemon $!'], start_new_session=True"
    child = "['sleep', '600'], start_new_session=True"
    start = f"subprocess.run({daemon}); print('daemon', subprocess.Popen({child}).pid, flush=True)"
    with_tool(desk, f"{start}; {ending}")
    desk.do("runSet")
    assert [is_gone(int(pid)) for pid in re.findall(r"daemon (\d+)", desk.output)] == [True] * 2


def test_a_turn_that_waits_for_a_confirmation_says_so(desk):
    with_tool(desk, "return {}")
    desk.edit("app/agent.py", "[act]", "[FunctionTool(act, require_confirmation=True)]")
    (case,) = desk.do("runSet")["cases"]
    assert "confirmation" in case["turns"][0]["note"]
    assert not any(metric["advice"] for metric in case["metrics"])


def test_repetitions_are_saved_with_adks_summaries(desk):
    desk.open(SEARCH)
    assert desk.do("runSet", repeat=2)["notices"] == []
    saved = max((desk.root / "app/.adk/eval_history").iterdir(), key=lambda p: p.stat().st_mtime)
    (summary,) = json.loads(saved.read_text())["multi_run_case_summaries"]
    assert summary["eval_id"] == SEARCH


def test_the_failing_repetition_is_debugged_and_stops_with_the_debugger(desk):
    desk.agent(
        "def act(mood: str):\n    return {'mood': mood}\n"
        "root_agent = Agent(name='a', model=MODEL, tools=[act])"
    )
    moods = iter(["Done.", "Grumpy", "Done."])
    desk.model.agent = lambda r: (
        r.results[0].response["mood"] if r.results else Call("act", {"mood": next(moods)})
    )
    desk.open(spoken("act", "Act."), criteria=REPLY)
    assert desk.do("runSet", repeat=3)["cases"][0]["repetitions"]["passed"] == 2
    path = desk.root / "app/agent.py"
    line = path.read_text().splitlines().index("    return {'mood': mood}") + 1

    async def debug(command, ending, **arguments):
        async with Debugger(desk.python) as debugger:
            request = desk.start(command, debugPort=await debugger.listen(), **arguments)
            frame = await debugger.run_to(path, line)
            mood = await debugger.ask("evaluate", expression="mood", frameId=frame["id"])
            await ending(debugger)
            return mood["result"], await asyncio.to_thread(desk.client.finish, request)

    desk.model.reset()
    replay = debug("replay", Debugger.resume, failingRepetition=True)
    mood, run = asyncio.run(asyncio.wait_for(replay, 60))
    assert (mood, statuses(run), desk.model.requests) == ("'Grumpy'", ["failed"], [])
    assert "2/3 passed" in desk.label()

    moods = iter(["Done."])
    stopped = debug("runSet", lambda debugger: debugger.ask("disconnect"))
    _, run = asyncio.run(asyncio.wait_for(stopped, 60))
    assert (run["state"], run["cases"], len(desk.model.requests)) == ("cancelled", [], 1)


def test_accepting_turns_a_case_green_at_once_and_saving_keeps_that(desk):
    case = desk.case(SEARCH)
    case["conversation"][0]["intermediate_data"]["tool_uses"][0]["args"]["destination"] = "CDG"
    desk.open(case, criteria=MATCH)
    assert statuses(desk.do("runSet")) == ["failed"]
    desk.model.reset()

    action = desk.client.actions(desk.set, "CDG")["Accept the actual calls as expected"]
    desk.client.apply(action["edit"])
    assert desk.label(lambda label: label.startswith("✓")).endswith("re-scored")

    def stored():
        return History(desk.root).recent(desk.root / desk.set)[SEARCH][0].result

    assert stored().status == "failed"
    desk.client.save(desk.set)
    desk.client.wait_until(lambda: stored().status == "passed", 10)
    assert (stored().origin, desk.model.requests) == ("rescore", [])


def test_scores_follow_edits_where_a_worker_cannot_fork(tmp_path, monkeypatch):
    thread = "import threading as t\nt.Thread(target=t.Event().wait, daemon=True).start()"
    monkeypatch.setenv("PYTHONPATH", str(write(tmp_path / "site", {"sitecustomize.py": thread})))
    with open_desk(tmp_path) as desk:
        desk.open(SEARCH)
        desk.do("runSet")
        desk.client.replace(desk.set, '"LHR"', '"CDG"')
        assert desk.label(lambda label: "re-scored" in label).startswith("✗")


def test_a_recording_replays_in_a_shell_with_no_key_history_or_model(tmp_path, desk):
    desk.open(SEARCH, criteria=MATCH)
    run_id = desk.do("runSet")["run_id"]
    exported = desk.shell("runs", "export", run_id, "--format", "recording")
    assert "key-of-the-stand-in" not in exported.stdout
    copy = shutil.copytree(
        desk.root, tmp_path / "ci", ignore=shutil.ignore_patterns(".env", ".evalset-lsp", ".adk")
    )
    (copy / "tape.json").write_text(exported.stdout)

    def replay():
        command = ["run", desk.set, "--replay", "tape.json", "--python", desk.python]
        return desk.shell(*command, cwd=copy)

    replayed = replay()
    assert replayed.returncode == 0, replayed.stdout + replayed.stderr
    assert "replayed" in replayed.stdout
    assert "Later runs" not in replayed.stderr
    assert desk.model.requests == []

    for old, new, complaint in [
        ('"worst": 0', '"worst": 4', "do not agree"),
        ('"responses"', '"replies"', "evidence.behaviour.0.exchanges.0.responses"),
        ('"finish_reason"', '"finish"', "cannot read an answer recorded for london_search"),
        ("{", "[", "is no recording"),
    ]:
        (copy / "tape.json").write_text(exported.stdout.replace(old, new))
        refused = replay()
        assert (refused.returncode, complaint in refused.stderr) == (2, True), refused.stderr


def test_a_streamed_answer_is_one_call_and_replays(desk):
    desk.agent("""
from google.adk.models import BaseLlm, LlmResponse
def piece(text, tokens, **more):
    content = {"role": "model", "parts": [{"text": text}]}
    return LlmResponse(content=content, usage_metadata={"total_token_count": tokens}, **more)
class Streaming(BaseLlm):
    async def generate_content_async(self, llm_request, stream=False):
        print("asked", flush=True)
        yield piece("Do", 5, partial=True)
        yield piece("Done.", 7)
root_agent = Agent(name="a", model=Streaming(model="streaming"))
""")
    desk.open(spoken("act", "Act."), criteria=REPLY)
    run, replayed = desk.do("runSet"), desk.do("replay")
    assert run["usage"]["agent"] == {"calls": 1, "tokens": 7}
    assert statuses(run) == statuses(replayed) == ["passed"]
    assert desk.output.count("asked") == 1
