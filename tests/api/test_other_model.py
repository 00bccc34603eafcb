"""The setting `model`, on real ADK."""

import pytest

from evalset_lsp.engine.planning import Selection
from evalset_lsp.results.compare import compare
from tests.api.harness import CONFIG, Desk, desk_agent, judged
from tests.support.programs import ADK_VERSIONS
from tests.support.stand_in import MODEL, Call, StandIn

CHEAP = "gemini-2.5-flash-lite"
TEAM = f"""
from google.adk.agents import Agent
from google.adk.models import Gemini
from google.adk.tools.agent_tool import AgentTool

from .tools import look_up

checker = Agent(name="checker", model=Gemini(model="{MODEL}"), instruction="Check.")
clerk = Agent(name="clerk", instruction="Serve.", tools=[look_up, AgentTool(checker)])
root_agent = Agent(name="desk", model="{MODEL}", instruction="Route.", sub_agents=[clerk])
"""


def team(request):
    if "Route." in request.instruction:
        return Call("transfer_to_agent", {"agent_name": "clerk"})
    if "Serve." in request.instruction and not request.results:
        return Call("checker", {"request": "shop"})
    return "shop open"


def asked(model, role):
    return [request.model for request in model.requests if request.role == role]


@pytest.mark.parametrize("version", ADK_VERSIONS)
def test_every_agent_takes_it_and_no_judge_does(tmp_path, version):
    with StandIn() as model:
        desk = Desk(tmp_path, model, version).reset()
        try:
            desk.write(
                {"app/agent.py": TEAM, CONFIG: {"criteria": {"final_response_match_v2": judged()}}}
            )
            model.agent, desk.settings["model"] = team, CHEAP
            desk.restart()
            run = desk.run_green()
            assert (asked(model, "agent"), asked(model, "judge")) == ([CHEAP] * 4, [MODEL])
            assert CHEAP in run.models

            del desk.settings["model"]
            desk.restart()
            assert desk.latest_results()["shop"].needs == "run"
            model.reset()
            desk.run_green()
            assert asked(model, "agent") == [MODEL] * 4
        finally:
            desk.close()


def test_a_worse_model_is_a_regression_and_not_flaky(desk):
    desk.model.agent = lambda request: "No." if request.model == CHEAP else desk_agent(request)
    before = desk.run()
    desk.settings["model"] = CHEAP
    desk.restart()

    comparison = compare(before, desk.run())

    assert [(case.outcome, case.flaky) for case in comparison.cases] == [("regressed", False)]
    assert f"the models ({MODEL} → {CHEAP})" in comparison.inputs_changed
    costs = {(c.of, c.measure): (c.before, c.after) for c in comparison.costs}
    assert costs["agent", "calls"] == (2, 1)
    assert min(costs["agent", "seconds"]) > 0


def test_a_name_that_adk_does_not_know_is_refused_before_any_call(desk):
    desk.settings["model"] = "gemni-flash"
    desk.restart()

    run = desk.loop.run(desk.engine.run([desk.file()], Selection()))

    assert (run.state, desk.model.requests) == ("failed", [])
    assert 'ADK has no model "gemni-flash"' in run.error
