"""Survivors in the editor, and the command line and Python API on the same project."""

import pytest

import evalset_lsp
from tests.api import harness as desk
from tests.api.harness import CONFIG, SET
from tests.ci.harness import as_json, cli, front_desk
from tests.support.lsp import Client, ResponseError
from tests.support.projects import write
from tests.support.stand_in import StandIn

WRONG_NUMBER = "Would still pass if the reply said 8 in place of 7."


@pytest.fixture
def model():
    with StandIn(desk.desk_agent) as model:
        yield model


@pytest.fixture
def project(tmp_path, model):
    front_desk(tmp_path, model, "Gate 7 is", "Room 12 is")
    criteria = {"tool_trajectory_avg_score": 1.0, "response_match_score": 0.7}
    return write(tmp_path, {CONFIG: {"criteria": criteria}})


def lens(client, start):
    def find():
        return next((e for e in client.lenses(SET) if e["title"].startswith(start)), None)

    return client.wait_until(find)


def survivors(client, until=bool):
    def own(found):
        return [each for each in found if each["code"] == "survivor"]

    return own(client.diagnostics(SET, lambda found: until(own(found))))


def has_wrong_number(found):
    return any(each["message"].startswith(WRONG_NUMBER) for each in found)


def test_a_survivor_is_a_finding_whose_fix_catches_it(project, model):
    with Client(project) as client:
        client.open(SET)
        with pytest.raises(ResponseError, match="It has not been run"):
            client.command("mutate", uri=client.uri(SET))
        client.command("runSet", uri=client.uri(SET))
        model.reset()
        report = client.execute(lens(client, "Test the tests"))
        found = survivors(client)
        assert len(found) == sum(each["outcome"] == "survived" for each in report["mutants"])
        assert lens(client, "Catches")["title"].endswith(f"of mutants · {len(found)} survivors")
        (number,) = (each for each in found if each["message"].startswith(WRONG_NUMBER))
        assert "final_response" in client.covered(SET, number["range"])

        title = r'Add the check `reply matches "\b7\b"`, and add "checks" to test_config.json'
        before = client.text(SET)
        client.apply(client.actions(SET, '"final_response"')[title]["edit"])
        survivors(client, lambda now: len(now) == len(found) - 1 and not has_wrong_number(now))
        fixed = client.text(SET)
        client.splice(SET, 0, len(fixed), before)  # undo
        survivors(client, has_wrong_number)

        actions = client.actions(SET, '"final_response"')
        client.execute(actions[f"Fix all {len(found)} survivors in this set"]["command"])
        lens(client, "Catches 100% of mutants")
        survivors(client, lambda now: not now)
        assert model.requests == []

        client.write({"app/tools.py": desk.tool("# changed")})
        client.wait_until(lambda: not any("mutants" in e["title"] for e in client.lenses(SET)))


def test_the_judges_are_asked_only_once_the_cost_is_agreed_to(project, model):
    write(project, {CONFIG: {"criteria": {"final_response_match_v2": desk.judged()}}})
    with Client(project) as client:
        client.open(SET)
        client.command("runSet", uri=client.uri(SET))
        model.reset()
        client.command("mutate", uri=client.uri(SET), judge=True)
        assert (
            "10 mutants takes about 10 model calls"
            in client.sent("window/showMessageRequest")[0]["message"]
        )
        assert model.requests == []
        ask = lens(client, "Ask the judges about 10 more (about 10 calls)")
        for _ in range(2):
            report = client.execute(ask)
            assert len(model.requests) == 10
        assert report["judges"] == [
            {"metric": "final_response_match_v2", "asked": 10, "let_through": 0}
        ]


def test_the_shell_and_python_agree(project):
    assert cli(project, "mutate").returncode == 2
    assert cli(project, "run").returncode == 0
    code, report = as_json(project, "mutate", "--fail-under", "100")
    assert code == 1 and 0 < report["score"] < 100
    assert evalset_lsp.mutate(project).model_dump(mode="json") == report
    text = cli(project, "mutate", f"{SET}:Gate 7 is").stdout
    assert "\n  Gate 7 is would still pass if the reply said 8 in place of 7. Fix: add" in text
    assert "Room 12 is would" not in text
    evalset_lsp.mutate(project, fix=True)
    assert cli(project, "mutate", "--fail-under", "100").returncode == 0
