"""One fault, put anywhere into a run that passes, leaves no green."""

import functools
import subprocess
from random import Random

import pytest

from tests.api.agents import CHECKS, HEAD, asking
from tests.api.harness import CONFIG, SET, eval_set, judged
from tests.support.programs import adk_python
from tests.support.stand_in import Call

# The desk asks the till, and either can hand over to a remote agent whose server is down.
AGENT = """
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent

class Orders(BaseToolset):
    def __init__(self, place):
        super().__init__()
        self.place = place

    async def get_tools(self, readonly_context=None):
        said = readonly_context and readonly_context.user_content.parts[0].text
        if said == f"toolset {self.place} !":
            raise ConnectionError("the orders server is down")
        return [FunctionTool(look_up)]

def remote(name):
    return RemoteA2aAgent(name=name, agent_card=os.environ["GOOGLE_GEMINI_BASE_URL"] + "/card")

till = agent("till", tools=[pay, Orders("till")], sub_agents=[remote("far_till")])
root_agent = agent(tools=[AgentTool(till), Orders("desk")], sub_agents=[remote("far_desk")])
"""
JUDGED = "rubric_based_final_response_quality_v1"


@functools.cache
def finish_reasons():
    """Those that Gemini's client knows, and one that it does not."""
    code = "from google.genai import types; print(*(each.value for each in types.FinishReason))"
    listed = subprocess.check_output([adk_python(), "-c", code], text=True).split()
    return [each for each in listed if each != "STOP"] + ["NOT_YET_INVENTED"]


def asker(request):
    return "till" if "Be till." in request.instruction else "desk"


def model(request):
    fault, who = request.message, asker(request)
    if fault == f"remote {who} !" and not request.results:
        return Call("transfer_to_agent", {"agent_name": f"far_{who}"})
    if request.results:
        return "Done."
    if who == "desk":
        return Call("till", {"request": fault})
    return Call("pay", {"amount": 1}) if fault == "forbidden !" else "Checked."


def inject(stand_in, random):
    """The name of each fault. A turn that says it, followed by " !", meets it."""
    names = ["toolset desk", "toolset till", "remote desk", "remote till", "forbidden"]

    def somewhere(name):
        who, is_late = random.choice([("desk", False), ("desk", True), ("till", False)])
        names.append(name)
        return lambda r: (
            (r.role, r.message, asker(r), bool(r.results)) == ("agent", f"{name} !", who, is_late)
        )

    def judging(name):
        names.append(name)
        return lambda request: request.role == "judge" and f"{name} !" in request.message

    for reason in finish_reasons():
        stand_in.finish(reason, random.random() < 0.5, when=somewhere(f"ends in {reason}"))
    stand_in.no_candidates(when=somewhere("no candidates"))
    stand_in.no_candidates("SAFETY", when=somewhere("blocked prompt"))
    stand_in.refuse(404, when=somewhere("no model"))
    stand_in.refuse(403, when=judging("judge refuses"))
    stand_in.nonsense(when=judging("judge babbles"))
    stand_in.no_candidates(when=judging("judge silent"))
    stand_in.finish(random.choice(finish_reasons()), True, when=judging("judge cut"))
    return names


def conversation(name, random):
    """Nothing that it expects would notice the fault, except that `pay` is forbidden."""
    messages = ["Hello", f"{name} !"][random.randrange(2) :] + ["Bye"] * random.randrange(2)
    return [turn for each in messages for turn in asking(each, "never calls pay")]


@pytest.mark.parametrize("seed", [1, 2])
def test_no_fault_is_green(desk, seed):
    random = Random(seed)
    desk.model.agent = model
    faults = inject(desk.model, random)
    cases = {name: conversation(name, random) for name in [*faults, "nothing"]}
    config = CHECKS | {"criteria": {"checks": 1, JUDGED: judged("rude")}}
    desk.write({"app/agent.py": HEAD + AGENT, CONFIG: config, SET: eval_set(**cases)})

    def green():
        return [name for name, latest in desk.latest_results().items() if latest.is_green]

    run = desk.run()
    assert [each.id for each in run.cases] == list(cases)
    assert green() == ["nothing"]

    desk.run(origin="rescore")
    assert green() == ["nothing"]

    changed = random.choice(["app/agent.py", "app/tools.py", "app/.env"])
    desk.write({changed: (desk.root / changed).read_text() + "CHANGED=1\n"})
    assert green() == []
