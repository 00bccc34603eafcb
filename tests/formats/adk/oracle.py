"""Answers questions with real ADK, and none of our code. It runs in ADK's interpreter.

Each line of input is one question, and each line of output its answer.
"""

import asyncio
import contextlib
import io
import json
import os
import sys
import traceback
from pathlib import Path

from google.adk.agents import LlmAgent
from google.adk.cli import cli_tools_click
from google.adk.evaluation import conversation_scenarios, eval_case, eval_config, eval_set
from google.adk.evaluation import local_eval_service as _imported_before_forking  # noqa: F401
from google.adk.evaluation.agent_evaluator import AgentEvaluator
from google.adk.models import BaseLlm, LlmResponse, registry
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

MODELS = {
    "evalset": eval_set.EvalSet,
    "config": eval_config.EvalConfig,
    "scenarios": conversation_scenarios.ConversationScenarios,
    "session-input": eval_case.SessionInput,
}
script = {}  # the calls that each agent makes in every turn, by its name
requests = []


class Scripted(BaseLlm):
    """Plays every agent, the judge and the user."""

    agent: str | None = None

    @classmethod
    def supported_models(cls):
        return [".*"]

    async def generate_content_async(self, llm_request, stream=False):
        parts = [part for content in llm_request.contents for part in content.parts]
        prompt = "".join(part.text or "" for part in parts)
        requests.append(
            {
                "from": self.agent or "judge",
                "media": sum(bool(part.inline_data) for part in parts),
                "prompt": prompt + str(llm_request.config.system_instruction),
            }
        )
        if self.agent and self.agent in script and not parts[-1].function_response:
            reply = [types.Part.from_function_call(**call) for call in script[self.agent]]
        else:
            reply = [types.Part(text=script.get("says", "Done.") if self.agent else judge(prompt))]
        config = llm_request.config.thinking_config
        if config and config.include_thoughts:
            reply.insert(0, types.Part(text="Let me think about this for a while.", thought=True))
        yield LlmResponse(content=types.Content(role="model", parts=reply))


def judge(prompt):
    if "</finished>" in prompt:
        return "</finished>"
    if "Names a price." in prompt:
        return "Property: Names a price.\nEvidence: It does.\nRationale: It does.\nVerdict: yes"
    return '{"reasoning": "Same.", "is_the_agent_response_valid": "valid"}'


def loads(kind, text):
    """`None`, or why ADK's model refuses the text."""
    try:
        MODELS[kind].model_validate_json(text)
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None


def adk_eval(selection):
    config = ["--config_file_path", "eval_config.json"] * Path("eval_config.json").exists()
    cli_tools_click.main(["eval", "app", selection, *config], standalone_mode=False)


def command(words):
    """A command line, for which only its own PYTHONPATH makes the project importable."""
    sys.path.pop(0)
    if words[0].startswith("PYTHONPATH="):
        sys.path[:0] = [str(Path(each).absolute()) for each in words.pop(0)[11:].split(os.pathsep)]
    cli_tools_click.main(words[1:], standalone_mode=False)


def pytest_evaluator(file):
    asyncio.run(AgentEvaluator.evaluate("app", file, num_runs=1))


def own_runner(session_app_name):
    from app.agent import app

    async def converse():
        sessions = InMemorySessionService()
        session = await sessions.create_session(app_name=session_app_name, user_id="u")
        message = types.Content(role="user", parts=[types.Part(text="Hello")])
        runner = Runner(app=app, session_service=sessions)
        async for _ in runner.run_async(user_id="u", session_id=session.id, new_message=message):
            pass

    asyncio.run(converse())


def stored_results():
    """The status of each case, and the score of each of its metrics, as ADK saved them."""
    cases = {}
    for path in Path("app/.adk/eval_history").glob("*.json"):
        stored = json.loads(path.read_text())
        stored = json.loads(stored) if isinstance(stored, str) else stored
        for case in stored["eval_case_results"]:
            metrics = [m for m in case["overall_eval_metric_results"] if m["eval_status"] != 4]
            cases[case["eval_id"]] = {
                "status": {1: "passed", 2: "failed", 3: "not evaluated"}[case["final_eval_status"]],
                "scores": {metric["metric_name"]: metric.get("score") for metric in metrics},
            }
        path.unlink()
    return cases


def run(folder, runner, argument, plays):
    """In a fork, so that every project is imported afresh."""
    reading, writing = os.pipe()
    if child := os.fork():
        os.close(writing)
        with os.fdopen(reading) as pipe:
            answer = json.load(pipe)
        os.waitpid(child, 0)
        return answer
    try:
        os.chdir(folder)
        sys.path.insert(0, folder)
        script.update(plays)
        output, raised = io.StringIO(), None
        with contextlib.redirect_stdout(output), contextlib.redirect_stderr(output):
            try:
                globals()[runner](argument)
            except SystemExit:
                pass
            except BaseException as error:
                raised = f"{type(error).__name__}: {error}"
                traceback.print_exc()
        answer = {"raised": raised, "output": output.getvalue(), "cases": stored_results()}
        with os.fdopen(writing, "w") as pipe:
            json.dump(answer | {"requests": requests}, pipe)
    finally:
        os._exit(0)


def main():
    sys.dont_write_bytecode = True
    registry._llm_registry_dict.clear()
    registry.LLMRegistry.register(Scripted)
    LlmAgent.canonical_model = property(lambda a: Scripted(model="gemini-2.5-flash", agent=a.name))
    for line in sys.stdin:
        name, *arguments = json.loads(line)
        print(json.dumps(globals()[name](*arguments)), flush=True)


if __name__ == "__main__":
    main()
