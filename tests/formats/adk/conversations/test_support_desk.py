"""From no evalset to a suite that holds, on a model that never words a reply the same way."""

import json
import os
import re
import subprocess
import sysconfig

import pytest

from tests.formats.adk.conversations.desk import (
    ASKS_FIRST,
    CONFIG,
    SET,
    cases,
    edit,
    record,
    support_agent,
    support_project,
)
from tests.support.lsp import Client
from tests.support.programs import REPOSITORY, adk_python
from tests.support.projects import write
from tests.support.stand_in import StandIn
from tests.support.stand_in.wording import OPENINGS, says

CONVERSATIONS = {
    "where": ["Where is A100?"],
    "on_its_way": ["Has A200 left?"],
    "unknown": ["Where is A999?"],
    "vague": ["Where is my parcel?"],
    "vague_then_exact": ["I am waiting for a parcel.", "It is A200."],
    "broken": ["A100 arrived broken."],
    "damaged": ["A300 is damaged."],
    "status_then_broken": ["Did A300 arrive?", "Well, it is broken."],
    "returns": ["Can I return a lamp?"],
    "warranty": ["How long is the warranty?"],
    "warranty_then_broken": ["Is there a warranty?", "A100 is broken."],
    "refund_unknown": ["Refund A999."],
    "refund_asked": ["Refund A100."],
    "refund_confirmed": ["I want a refund for A300.", "Yes."],
    "refund_declined": ["Could I get a refund for A200?", "No, keep it."],
}
REFUNDS = {"refund_asked", "refund_confirmed", "refund_declined"}
PYTEST_FILE = f"""
    import asyncio

    import pytest
    from google.adk.evaluation.agent_evaluator import AgentEvaluator
    from google.adk.evaluation.eval_set import EvalSet

    SET = EvalSet.model_validate_json(open("{SET}").read())


    @pytest.mark.parametrize("case", SET.eval_cases, ids=lambda case: case.eval_id)
    def test_case(case):
        config = AgentEvaluator.find_config_for_test_file("{SET}")
        alone = SET.model_copy(update={{"eval_cases": [case]}})
        asyncio.run(
            AgentEvaluator.evaluate_eval_set("support", alone, eval_config=config, num_runs=1)
        )
"""


def _past_the_opening(question):
    return says(question.evidence, re.sub("|".join(OPENINGS), "", question.claim))


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    with StandIn(support_agent, judge=_past_the_opening, seed=1) as model:
        model.reword()
        root = support_project(tmp_path_factory.mktemp("desk"), model)
        with Client(root, {"python": adk_python()}) as client:
            client.model = model
            client.command("init", uri=root.as_uri())
            # Starting and saving are the only two actions.
            client.saved = [record(client, *said, name=n)[1] for n, said in CONVERSATIONS.items()]
            client.calls_to_record = model.usage["agent"]["calls"]
            yield client


@pytest.fixture
def careless(desk):
    edit(desk.root, "support/agent.py", ASKS_FIRST, "Be quick.")
    yield desk
    edit(desk.root, "support/agent.py", "Be quick.", ASKS_FIRST)


def test_recorded_cases_need_only_their_judge_and_have_no_findings(desk):
    assert list(cases(desk.root)) == list(CONVERSATIONS)
    assert all("review it" in each["message"] for each in desk.saved)
    usage = desk.command("runOutdated", uri=desk.uri(SET))["usage"]
    assert (usage["agent"]["calls"], usage["judge"]["calls"]) == (0, 20)
    assert desk.hints(desk.open(SET))[0] == "✓ 15/15 passed"
    assert [each for each in desk.diagnostics(SET) if each["severity"] < 3] == []
    assert json.loads((desk.root / CONFIG).read_text())["criteria"].keys() == {
        "calls",
        "final_response_match_v2",
    }


def test_unchanged_reruns_pass(desk):
    replies = set()
    for _ in range(3):
        run = desk.command("runSet", uri=desk.uri(SET))
        assert [case["status"] for case in run["cases"]] == ["passed"] * 15
        # So recording asked the model nothing beyond the conversations themselves.
        assert run["usage"]["agent"]["calls"] == desk.calls_to_record
        replies.add(tuple(case["turns"][0]["actual_response"] for case in run["cases"]))
    assert len(replies) == 3


def test_a_prompt_that_refunds_without_asking_fails_on_that_call(careless):
    run = careless.command("runSet", uri=careless.uri(SET))

    assert {case["id"] for case in run["cases"] if case["status"] != "passed"} == REFUNDS
    shown = careless.diagnostics(careless.open(SET), lambda found: len(found) >= 3)
    failures = [each["message"] for each in shown if each["source"] == "evalset run"]
    assert sum("issue_refund" in message for message in failures) == 3


def _output_of(root, version, *arguments):
    """With this package installed, as far as Python can tell."""
    env = os.environ | {"PYTHONPATH": str(REPOSITORY / "server")}
    command = [adk_python(version), *arguments]
    return subprocess.run(command, cwd=root, env=env, capture_output=True, text=True).stdout


@pytest.mark.parametrize("version", ["2.17.1", "1.40.0"])
def test_adk_eval_gives_the_same_verdicts(careless, version):
    config = ["--config_file_path", CONFIG] if version == "1.40.0" else []  # newer ones find it
    arguments = ["eval", "support", SET, "--print_detailed_results", *config]
    output = _output_of(careless.root, version, "-m", "google.adk.cli", *arguments)

    verdicts = dict(re.findall(r"Eval Id: (\w+)\nOverall Eval Status: (\w+)", output))
    assert verdicts == {name: "FAILED" if name in REFUNDS else "PASSED" for name in CONVERSATIONS}


def test_pytest_gives_the_same_verdicts(careless):
    """Before 2.8, `AgentEvaluator` runs no custom metric."""
    write(careless.root, {"test_desk.py": PYTEST_FILE})
    env_line = "from dotenv import load_dotenv\n\nload_dotenv('support/.env')\n"
    write(careless.root, {"conftest.py": env_line})
    # ADK's environment has no pytest, so it borrows ours, behind all its own packages.
    ours = sysconfig.get_path("purelib")
    main = f"import sys; sys.path.append({ours!r}); import pytest; pytest.main()"
    options = ["-v", "--tb=no", "--disable-plugin-autoload", "test_desk.py"]
    output = _output_of(careless.root, "2.17.1", "-c", main, *options)

    verdicts = dict(re.findall(r"test_case\[(\w+)\] (PASSED|FAILED)", output))
    assert verdicts == {name: "FAILED" if name in REFUNDS else "PASSED" for name in CONVERSATIONS}
