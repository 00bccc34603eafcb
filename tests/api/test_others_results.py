"""Results of ADK's own runner are current only where they are known to be of today's case."""

import subprocess
from pathlib import Path

import pytest

from tests.api.agents import HEAD
from tests.api.harness import AGENT, CONFIG, SET, Desk, eval_set, turn


def evaluate(desk):
    adk = Path(desk.python).with_name("adk")
    command = [adk, "eval", "app", SET, "--config_file_path", CONFIG]
    subprocess.run(command, cwd=desk.root, check=True, capture_output=True)


@pytest.fixture(scope="module")
def evaluated(warm_desk, tmp_path_factory):
    """A project that plain `adk eval` has passed, under the config's criteria."""
    desk = Desk(tmp_path_factory.mktemp("evaluated"), warm_desk.model).reset()
    evaluate(desk)
    yield desk
    desk.close()


def test_a_pass_is_stale_where_a_toolset_may_have_failed_unseen(warm_desk, tmp_path):
    desk = Desk(tmp_path, warm_desk.model).reset()
    source = (
        HEAD
        + """
class Down(BaseToolset):
    async def get_tools(self, readonly_context=None):
        raise ConnectionError
root_agent = agent(tools=[look_up, Down()])
"""
    )
    desk.write({"app/agent.py": source})
    evaluate(desk)

    assert desk.latest_results()["shop"].result.status == "passed"
    assert "whether a toolset" in desk.changes()[0]
    desk.close()


def test_it_is_current_until_something_changes(evaluated):
    """One story, since these results go by files' times, which no undo brings back."""
    desk = evaluated
    assert desk.latest_results()["shop"].is_green
    assert desk.changes() == []

    criteria = desk.read(CONFIG)
    desk.write({CONFIG: {"criteria": {"tool_trajectory_avg_score": 1.0}}})
    assert "other criteria" in desk.changes()[0]
    desk.write({CONFIG: criteria})
    assert desk.changes() == []

    desk.write({"evals/copy.evalset.json": desk.read(SET)})
    assert "same eval_set_id" in desk.latest_results("evals/copy.evalset.json")["shop"].changes[0]
    (desk.root / "evals/copy.evalset.json").unlink()
    assert desk.changes() == []

    desk.write({"app/prompt.md": "Be brief."})
    assert desk.changes()[0].startswith("app/prompt.md changed")
    (desk.root / "app/prompt.md").unlink()
    assert desk.changes() == []

    desk.write({"app/agent.py": AGENT.replace("Answer.", "Refuse.")})
    assert desk.changes()[0].startswith("app/agent.py changed")

    other = eval_set(shop=[turn("shop")])
    other["eval_cases"][0]["session_input"]["state"] = {"vip": True}
    desk.write({SET: other})
    assert "saved after" in desk.changes()[0]
