"""Neither a replay nor a gate's further try repeats what a tool did to the world."""

import pytest

from evalset_lsp.engine.planning import Selection
from evalset_lsp.reports.tables import run_summary
from tests.formats.adk.mocks.bank import REFUND, calling, outcome, ran, says, set_up, turn
from tests.formats.adk.mocks.test_in_runs import MCP, MCP_SERVER
from tests.support.stand_in import Call

DESK = "root_agent = agent(tools=[refund])"


def edit(desk, old, new):
    text = (desk.root / "app/agent.py").read_text()
    assert old in text
    desk.write({"app/agent.py": text.replace(old, new)})


def test_a_replay_serves_the_result_and_makes_no_stale_case_current(desk):
    set_up(desk, DESK, calling(REFUND), one=turn(says({"paid": 5})))
    run = desk.run()
    assert run_summary(run).endswith("ran for real: refund")
    assert "refund (writes files)" in run.notices[0]

    replayed = outcome(desk, origin="replay")["one"]
    assert (replayed.status, replayed.served_tools, ran(desk)) == ("passed", ["refund"], ["refund"])
    assert "effect not repeated" in replayed.notes
    assert desk.changes() == []

    edit(desk, 'ran("refund")\n    return {"paid": amount}', 'ran("refund")\n    return {}')
    for _ in range(2):  # the second time, the recording is the first replay
        assert outcome(desk, origin="replay")["one"].status == "passed"
        assert desk.latest_results()["one"].needs == "run"
    assert ran(desk) == ["refund"]

    assert outcome(desk, origin="replay", with_effects=True)["one"].status == "incomplete"
    assert ran(desk) == ["refund"] * 2


def test_what_only_the_served_tool_reads_still_counts(desk):
    agent = "def refund(amount: int):\n    ran('refund')\n    return {'paid': open('fee').read()}\n"
    set_up(desk, agent + DESK, calling(REFUND), one=turn(says({"paid": "1"})))
    desk.write({"fee": "1"})
    desk.run_green()
    desk.run(origin="replay")

    desk.write({"fee": "2"})

    assert desk.changes() == ["fee changed"]


def test_the_state_and_the_callbacks_are_as_they_were_at_any_depth(desk):
    agent = """
def refund(amount: int, tool_context: ToolContext):
    ran("refund")
    tool_context.state["paid"] = amount
    return {"n": 1}
def count(tool, args, tool_context, tool_response):
    return {"n": tool_response["n"] + tool_context.state["paid"]}
billing = agent("billing", tools=[refund], after_tool_callback=count)
root_agent = agent(tools=[AgentTool(billing)])
"""
    model = calling(Call("billing", {"request": "Pay."}), billing=[REFUND])
    set_up(desk, agent, model, one=turn(says({"result": says({"n": 6})})))
    desk.run_green()

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


def test_a_call_that_the_recording_lacks_is_refused(desk):
    agent = "root_agent = agent(tools=[refund], before_tool_callback=lambda **_: {'no': 1})"
    set_up(desk, agent, calling(REFUND), one=turn(says({"no": 1})))
    desk.run_green()
    edit(desk, "{'no': 1}", "None")

    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("incomplete", [])


def test_an_mcp_tool_that_writes_is_not_replayed_and_is_then_known(desk):
    agent = MCP + "root_agent = agent(tools=[McpToolset(connection_params=connection)])"
    model = lambda request: "Done." if request.results else REFUND  # noqa: E731
    set_up(desk, agent, model, one=turn("Done."))
    desk.write({"bank.py": MCP_SERVER})

    assert desk.run().real_effects == ["refund"]
    assert (outcome(desk, origin="replay")["one"].status, ran(desk)) == ("passed", ["refund"])


def test_a_gate_tries_again_without_paying_again(desk):
    set_up(desk, DESK, calling(REFUND), one=turn(says({"paid": 5})))
    baseline = desk.run()
    desk.model.agent = lambda request: "Wrong." if request.results else REFUND

    run = desk.loop.run(desk.engine.run([desk.file()], Selection(), baseline=baseline))

    assert (run.gate.passed, len(run.reruns), ran(desk)) == (False, 3, ["refund"] * 2)


@pytest.mark.parametrize(
    ("made", "status"),
    [
        ("f'T-{random.randint(10_000, 99_999)}'", "passed"),
        ("'re_' + ''.join(random.choices(string.ascii_letters + string.digits, k=14))", "passed"),
        ("random.choice(['A']) + str(random.random())[2:9]", "passed"),
        ("os.environ.get('CUSTOMER', 'C-1001')", "incomplete"),
    ],
)
def test_an_id_that_a_tool_makes_up_passes_to_the_next_call(desk, made, status):
    agent = f"""
import random, string
last = []
def make() -> dict:
    last.append({made})
    return {{"id": last[-1], "text": f"Made {{last[-1]}}."}}
def use(id: str) -> dict:
    return {{"is_the_last": id == last[-1]}}
root_agent = agent(tools=[make, use])
"""

    def model(request):
        if not request.results:
            return Call("make")
        got = request.results[0].response
        return Call("use", {"id": got["id"]}) if "id" in got else says(got)

    set_up(desk, agent, model, one=turn(says({"is_the_last": True})))
    desk.run_green()
    edit(desk, "last = []", "last = []; os.environ['CUSTOMER'] = 'C-1002'")

    assert outcome(desk, origin="replay")["one"].status == status
