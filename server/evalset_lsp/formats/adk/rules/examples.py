"""Builds the small projects that the rules' examples are made of."""

from textwrap import dedent
from typing import Any

from evalset_lsp.core.findings import Example
from evalset_lsp.formats.adk.editing.enabling import declaration
from evalset_lsp.formats.adk.metrics import CALLS, CHECKS

_AGENT = """
    def search_flights(destination: str, seats: int = 1) -> dict:
        return {"flights": ["BA178"]}

    root_agent = Agent(name="travel", tools=[search_flights])
"""
SEARCH = {"name": "search_flights", "args": {"destination": "LHR"}}


def turn(*calls: dict[str, Any], **fields: Any) -> dict[str, Any]:
    """A turn that expects these calls. A field given as `None` is left out."""
    members = {
        "user_content": {"parts": [{"text": "Flights to London?"}]},
        "intermediate_data": {"tool_uses": list(calls)},
    }
    return {key: value for key, value in (members | fields).items() if value is not None}


def case(
    *turns: dict[str, Any], state: dict[str, Any] | None = None, **fields: Any
) -> dict[str, Any]:
    session = {"session_input": {"app_name": "app", "user_id": "u", "state": state}}
    conversation = {"conversation": list(turns)} if turns else {}
    return {"eval_id": "search", **conversation, **(session if state else {}), **fields}


def evalset_example(
    *cases: dict[str, Any],
    criteria: dict[str, Any] | None = None,
    agent: str = _AGENT,
    adk_version: str | None = None,
) -> Example:
    files = {
        "demo.evalset.json": {"eval_set_id": "demo", "eval_cases": list(cases)},
        "eval_config.json": {"criteria": criteria or {"tool_trajectory_avg_score": 1.0}},
        **agent_files(agent),
    }
    return Example(files, {"adk_version": adk_version} if adk_version else {})


def check(line: str, name: str = "check") -> dict[str, Any]:
    return {"rubric_id": name, "type": "CHECK", "rubric_content": {"text_property": line}}


def own_metrics_example(*cases: dict[str, Any], agent: str = _AGENT, **criteria: Any) -> Example:
    """With `calls` and `checks` in force."""
    config = {
        "criteria": {CALLS: 1.0, CHECKS: 1.0} | criteria,
        "custom_metrics": {name: declaration(name) for name in (CALLS, CHECKS)},
    }
    return with_files(evalset_example(*cases, agent=agent), {"eval_config.json": config})


def agent_files(agent: str = _AGENT) -> dict[str, str]:
    lines = dedent(agent).strip()
    gap = "\n" if lines.startswith("from ") else "\n\n"
    source = f"from google.adk.agents import Agent{gap}{lines}\n"
    return {"app/agent.py": source, "app/__init__.py": "from . import agent\n"}


def config_example(criteria: dict[str, Any], **fields: Any) -> Example:
    return Example({"eval_config.json": {"criteria": criteria, **fields}})


def with_files(example: Example, files: dict[str, Any]) -> Example:
    return Example({**example.files, **files}, example.settings)
