"""What the reader says of an agent is what ADK sends to the model."""

import json
import subprocess

import pytest

from evalset_lsp.core.files import Files
from evalset_lsp.formats.adk.agent.reader import read_agent
from tests.support.programs import adk_python
from tests.support.projects import write

PROJECT = {
    "pyproject.toml": "",
    "shop/__init__.py": "from . import agent",
    "shop/kit/__init__.py": "from .orders import *\nfrom . import stock",
    "shop/kit/stock.py": """
        class Stock:
            def count(self, sku: str, warehouse: int = 1): ...
        def reserve(sku: str, *, days: float): ...
    """,
    "shop/kit/orders.py": """
        import enum, functools
        from typing import Literal, Optional
        from google.adk.tools import ToolContext
        from pydantic import BaseModel

        class Speed(enum.Enum):
            SLOW = "slow"
        class Address(BaseModel):
            street: str
            floor: int = 0

        def logged(function):
            @functools.wraps(function)
            def wrapper(*args, **kwargs):
                return function(*args, **kwargs)
            return wrapper

        def careless(function):
            def inner(text: str): ...
            return inner

        @logged
        def order(to: Address, speed: Speed, tool_context, wrap: Literal["gift"] = "gift"): ...
        async def cancel(number: int, reason: Optional[str], ctx: ToolContext): ...
        @careless
        def renamed(number: int): ...

        def make_lookup(table):
            def lookup(key: str): ...
            lookup.__name__ = f"lookup_{table}"
            return lookup
    """,
    "shop/agent.py": """
        from google.adk import tools as adk
        from google.adk.agents import Agent, SequentialAgent
        from google.adk.apps import App
        from google.adk.tools.google_search_tool import GoogleSearchTool
        from google.adk.tools.load_web_page import load_web_page
        from shop import kit
        from .kit import Address, cancel, make_lookup, order, renamed

        def make(name, **options):
            return Agent(name=name, model="gemini-2.5-flash", **options)

        def early(callback_context):
            callback_context.state["early"] = 1
        def late(callback_context, llm_request):
            callback_context.state["late"] = 1

        TOOLS = [order, adk.FunctionTool(cancel), renamed, kit.stock.Stock().count]
        TOOLS += [make_lookup(table) for table in ("users", "items")]
        TOOLS.append(adk.LongRunningFunctionTool(func=kit.stock.reserve))
        BUILT_IN = (adk.load_memory, adk.preload_memory, adk.load_artifacts, adk.exit_loop,
                    adk.get_user_choice, adk.request_input, load_web_page)
        root_agent = make(
            "shop",
            instruction="{early} {late} {optional?} {not a key}",
            before_agent_callback=early,
            before_model_callback=late,
            tools=[*TOOLS, *BUILT_IN, GoogleSearchTool(bypass_multi_tools_limit=True)],
            sub_agents=[
                make("once", mode="single_turn"),
                make("job", mode="task", input_schema=Address),
                SequentialAgent(name="steps", sub_agents=[make("step", tools=[adk.google_search])]),
            ],
        )
        root_agent.tools.extend([
            adk.AgentTool(make("plain")),
            adk.AgentTool(agent=make("typed", input_schema=Address)),
        ])
        app = App(name="shop", root_agent=root_agent)
    """,
}

ASK_ADK = """
import asyncio, json
from google.adk.cli.cli_eval import get_app_or_root_agent
from google.adk.runners import InMemoryRunner
from google.genai import types

async def describe(agent, found):
    found[agent.name] = tools = {}
    for tool in await agent.canonical_tools() if hasattr(agent, "tools") else ():
        if declaration := tool._get_declaration():
            schema = declaration.parameters_json_schema or (
                declaration.parameters.model_dump() if declaration.parameters else {}
            )
            required = schema.get("required") or ()
            tools[declaration.name] = {p: p in required for p in schema.get("properties") or ()}
    for child in agent.sub_agents:
        await describe(child, found)
    return found

async def first_error(app):
    app.root_agent.before_model_callback = [
        app.root_agent.before_model_callback, lambda **_: 1 / 0  # never reach a real model
    ]
    runner = InMemoryRunner(app=app)
    session = await runner.session_service.create_session(app_name=app.name, user_id="u")
    message = types.Content(role="user", parts=[types.Part(text="hi")])
    try:
        async for _ in runner.run_async(user_id="u", session_id=session.id, new_message=message):
            pass
    except Exception as error:
        return str(error)

async def main():
    app, root = await get_app_or_root_agent("shop")
    print(json.dumps({"agents": await describe(root, {}), "error": await first_error(app)}))

asyncio.run(main())
"""


def test_tools_parameters_and_unset_placeholders_match(tmp_path):
    write(tmp_path, PROJECT)
    run = subprocess.run(
        [adk_python("2.17.1"), "-c", ASK_ADK], cwd=tmp_path, capture_output=True, text=True
    )
    if run.returncode:
        pytest.fail(run.stderr)
    real = json.loads(run.stdout.splitlines()[-1])
    facts = read_agent(Files(), tmp_path / "shop")

    agents = list(facts.root.tree())
    assert all(each.all_tools_known and each.all_sub_agents_known for each in agents)
    ours = {
        agent.name: {
            tool.name: tool.parameters and {p.name: p.required for p in tool.parameters}
            for tool in agent.tools
            if tool.kind != "model"
        }
        for agent in agents
    }
    unknown = {("shop", "adk_request_input"), ("job", "finish_task")}
    assert ours == {
        agent: {
            name: None if (agent, name) in unknown else given or () for name, given in tools.items()
        }
        for agent, tools in real["agents"].items()
    }

    unset = [p.key for p in facts.root.placeholders if not facts.state[p.key].set_before_model]
    assert unset == ["late"]
    assert "Context variable not found: `late`" in real["error"]
