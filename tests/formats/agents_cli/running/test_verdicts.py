"""One run of a dataset in which every case ends differently."""

import pytest

from tests.api.harness import desk_agent
from tests.formats.agents_cli.running.harness import Project, case, said
from tests.support.agents_cli import DATASET
from tests.support.projects import write
from tests.support.stand_in import StandIn


def turns(*events):
    return {"turns": [{"turn_index": 0, "events": list(events)}]}


def event(author, text, **more):
    return {"author": author, "content": said("user" if author == "user" else "model", text)} | more


def seeded(name, *events):
    return {"eval_case_id": name, "agent_data": turns(*events)} | {
        "reference": {"response": said("model", "again open")}
    }


CASES = [
    case("raises"),
    case("right"),
    case("wrong", "wrong shut"),
    case("poor", rating=3),
    case("refused"),
    case("limited"),
    {"eval_case_id": "unreferenced", "prompt": said("user", "unreferenced")},
    case("unrated", rating=None) | {"rating": "good"},
    case("answered", responses=[{"response": said("model", "an old answer")}]),
    case("both", agent_data=turns(event("user", "both"))),
    seeded("history", event("user", "first"), event("desk", "Yes?"), event("user", "again")),
    seeded("state", event("user", "again", state_delta={"member": True})),
    {k: v for k, v in case("nameless").items() if k != "eval_case_id"},
    case("日本語 <b>"),
]


@pytest.fixture(scope="module")
def ran(tmp_path_factory, agents_cli_variables):
    with StandIn(desk_agent) as model:
        model.slow(0.3)
        model.refuse(403, when=lambda request: request.message == "refused")
        model.refuse(429, when=lambda request: request.message == "limited")
        project = Project(tmp_path_factory.mktemp("verdicts"), model, agents_cli_variables, *CASES)
        old = {"eval_cases": [case("old", responses=[{"response": said("model", "old open")}])]}
        write(project.root, {"artifacts/traces/traces_1.json": old})
        before = project.files()
        yield project, before, project.json("run", "--parallelism", "8")


@pytest.fixture
def done(ran):
    return ran[2]


def test_each_case_has_its_own_verdict_although_earlier_ones_were_dropped(done):
    (nameless,) = (each for each in done.statuses if each.startswith("nameless_"))

    assert done.code == 1
    assert done.statuses == {
        **dict.fromkeys(("right", "answered", "history", nameless, "日本語 <b>"), "passed"),
        **dict.fromkeys(("wrong", "poor"), "failed"),
        **dict.fromkeys(("unreferenced", "unrated"), "incomplete"),
        **dict.fromkeys(("raises", "refused", "limited", "both", "state"), "error"),
    }


def test_each_metric_is_held_to_its_own_threshold(done):
    poor, wrong = done.metric("poor", "rating"), done.metric("wrong", "Same")

    assert (poor["score"], poor["threshold"], poor["status"]) == (3, 4, "failed")
    assert (wrong["score"], wrong["threshold"], wrong["reason"]) == (0, 1, "It said wrong open")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("raises", "no such shelf"),
        ("refused", "This key may not use this model"),
        ("limited", "rate limit was reached (429). Lower `parallelism`"),
        ("both", "both top-level 'prompt' and agent_data.turns"),
        ("state", "state_delta"),
    ],
)
def test_a_dropped_case_has_its_cause(done, name, cause):
    assert cause in done.cases[name]["error"]
    assert "{" not in done.cases[name]["error"]


def test_an_exception_is_placed_in_the_users_code(done):
    assert done.cases["raises"]["error_at"]["path"].endswith("desk_app/tools.py")


def test_a_metric_that_failed_has_its_cause(done):
    assert "the key 'reference'" in done.metric("unreferenced", "Same")["reason"]
    assert "neither a number" in done.metric("unrated", "rating")["reason"]


def test_a_turn_holds_what_the_agent_did_and_not_what_was_seeded(done):
    (turn,) = done.cases["history"]["turns"]

    assert (turn["user_text"], turn["actual_response"]) == ("again", "again open")
    assert turn["actual_calls"] == [{"name": "look_up", "args": {"topic": "again"}}]
    assert [step["kind"] for step in turn["trace"]] == [
        "answer",
        "call",
        "result",
        "answer",
        "text",
    ]


def test_an_answer_that_a_case_came_with_is_not_graded(done):
    assert done.metric("answered", "Same")["reason"] == "It said answered open"
    assert any('"answered"' in each for each in done.run["notices"])


def test_no_file_is_left_and_no_secret_is_kept(ran):
    project, before, done = ran
    history = b"".join(p.read_bytes() for p in (project.root / ".evalset-lsp").iterdir())

    assert project.files() == before
    assert "key-of-the-stand-in" not in done.text + history.decode("latin-1")


def test_the_output_has_one_traceback_which_is_the_users(done):
    assert done.err.count("Traceback") == 1
    assert 'raise KeyError("no such shelf")' in done.err


def test_the_report_for_people_names_the_causes(ran):
    shown = ran[0].cli("runs", "show", ran[2].run["run_id"]).out

    for text in (DATASET, "5/14 passed", "no such shelf", "It said wrong open"):
        assert text in shown
