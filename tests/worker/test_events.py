"""What the worker answers to a request, read straight from its pipe."""

import json
import os
import subprocess

import pytest

from evalset_lsp.worker import start
from tests.formats.adk.running.harness import JUDGE, TRAJECTORY, open_bench
from tests.support.programs import adk_python
from tests.worker.pipe import CASE, request_line

JUDGED = {"criteria": {"final_response_match_v2": {"threshold": 1, "judge_model_options": JUDGE}}}


class Pipe:
    def __init__(self, bench, worker):
        self.bench = bench
        self._worker = worker

    def events(self, config, **options):
        """Of one request, without those that only count calls, list tools or show life."""
        self._worker.stdin.write(request_line(self.bench, config, **options))
        self._worker.stdin.flush()
        events = []
        for event in map(json.loads, filter(str.strip, self._worker.stdout)):
            if event["event"] == "exited":
                break
            if event["event"] == "done":
                os.kill(events[0]["pid"], 9)
            elif event["event"] not in ("spent", "declared", "alive", "step"):
                events.append(event)
        return events[1:]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with open_bench(tmp_path_factory.mktemp("project")) as bench:
        command = [adk_python(bench.version), start.__file__, bench.reset().agent]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, text=True, **pipes) as worker:
            yield Pipe(bench, worker)


@pytest.fixture
def pipe(shared):
    shared.bench.reset()
    return shared


def kinds(events):
    return " ".join(event["event"] for event in events)


def custom(name, function):
    return {"criteria": {name: 1}, "custom_metrics": {name: {"code_config": {"name": function}}}}


def test_every_repetition_is_sent_before_a_judge_is_asked(pipe):
    events = pipe.events(JUDGED, repeat=2)

    assert kinds(events) == "progress observed generated progress progress case observed"
    generated, attempts = events[2], events[-2]["report"]["attempts"]
    assert generated["id"] == CASE
    assert generated["behaviours"] == [each["behaviour"] for each in attempts]
    assert [len(each["answers"]) for each in attempts] == [1, 1]


def test_behaviour_is_sent_before_a_projects_metric_can_crash(pipe):
    pipe.bench.write({"app/fatal.py": "import os\ndef score(*args): os._exit(7)"})

    events = pipe.events(custom(TRAJECTORY, "app.fatal.score"))

    assert kinds(events) == "progress observed generated"


@pytest.mark.parametrize(
    "config", [{"criteria": {TRAJECTORY: 1}}, custom("calls", "evalset_lsp.checks.calls")]
)
def test_behaviour_is_sent_once_where_scoring_is_instant(pipe, config):
    assert kinds(pipe.events(config)) == "progress progress observed case observed"


def test_behaviour_that_was_cut_short_is_not_sent_ahead(pipe):
    attempt = pipe.events(JUDGED)[-2]["report"]["attempts"][0]
    replay = {"task": "replay", "recorded": {CASE: [attempt]}}
    assert "generated" in kinds(pipe.events(JUDGED, **replay))

    attempt["behaviour"]["exchanges"].pop()

    assert kinds(pipe.events(JUDGED, **replay)) == "progress progress observed case observed"
    over_budget = pipe.events(JUDGED, max_calls=1)
    assert kinds(over_budget) == "progress progress observed case observed stopped"


@pytest.mark.parametrize(
    "spoilt",
    [{"finish_reason": "MAX_TOKENS"}, {"content": {"role": "model", "parts": [{"text": "Hm."}]}}],
)
def test_a_stored_answer_that_is_no_verdict_is_replaced_and_the_others_are_kept(pipe, spoilt):
    options = {"judge_model": "scripted-judge", "num_samples": 3}
    config = {
        "criteria": {"final_response_match_v2": {"threshold": 1, "judgeModelOptions": options}}
    }

    def scored(**request):
        (case,) = (each for each in pipe.events(config, **request) if each["event"] == "case")
        return case["report"]["attempts"][0]

    earlier = scored()
    earlier["answers"][1]["responses"][0] |= spoilt
    stored = {"recorded": {CASE: [earlier]}, "needs_project": False}

    offline = scored(task="rescore offline", **stored)
    assert (len(offline["answers"]), offline["unanswered"]) == (2, {"final_response_match_v2": 1})
    online = scored(task="rescore", **stored)
    assert [each["responses"] for each in online["answers"]] == [
        earlier["answers"][0]["responses"]
    ] * 3


def test_an_agent_deep_in_a_package_imports_by_its_full_name(pipe):
    bench = pipe.bench
    bench.edit("app/agent.py", "from .tools", "import acme_fares\nfrom acme.app.tools")
    bench.write({"backend/acme/__init__.py": "", "src/acme_fares.py": ""})
    bench.agent = bench.agent.rename(bench.root / "backend" / "acme" / "app")

    (attempt,) = pipe.events({"criteria": {TRAJECTORY: 1}})[-2]["report"]["attempts"]

    assert attempt["result"]["overall_eval_metric_results"][0]["score"] == 1
