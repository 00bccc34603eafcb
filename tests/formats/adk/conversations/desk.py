"""examples/adk-support on the stand-in, and an editor that records in it."""

import json
import runpy
import subprocess

from tests.support.programs import EXAMPLES, warm_evalset_lsp
from tests.support.projects import copy_example, write
from tests.support.stand_in import MODEL, Call

SET = "support/regression.evalset.json"
CONFIG = "support/test_config.json"
ASKS_FIRST = "Ask the customer to confirm before you refund."

_next_step = runpy.run_path(str(EXAMPLES / "adk-support/support/script.py"))["next_step"]


def support_agent(request):
    results = [(each.name, each.response) for each in request.results]
    step = _next_step(request.instruction, request.messages, results)
    return step if isinstance(step, str) else Call(*step)


def without_evals(parent):
    root = copy_example("adk-support", parent)
    for name in (SET, CONFIG):
        (root / name).unlink(missing_ok=True)
    return root


def support_project(parent, stand_in, dotenv=""):
    root = without_evals(parent)
    edit(root, "support/agent.py", "ScriptedModel()", f'"{MODEL}"')
    return write(root, {"support/.env": stand_in.dotenv + dotenv})


def edit(root, name, old, new):
    text = (root / name).read_text()
    assert old in text
    (root / name).write_text(text.replace(old, new))


def cases(root):
    return {case["eval_id"]: case for case in json.loads((root / SET).read_text())["eval_cases"]}


def calls(turn):
    return [(each["name"], each["args"]) for each in turn["intermediate_data"]["tool_uses"]]


def record(client, *messages, **start):
    """Gives the last state of the conversation, and the answer to saving it."""
    state = client.command("recordStart", uri=client.uri(SET), **start)
    for message in messages:
        state = client.command("recordSay", recordingId=state["recordingId"], message=message)
    return state, client.command("recordSave", recordingId=state["recordingId"])


def cli(root, *arguments, typed=""):
    command = [warm_evalset_lsp(), *map(str, arguments)]
    return subprocess.run(command, cwd=root, input=typed, capture_output=True, text=True)
