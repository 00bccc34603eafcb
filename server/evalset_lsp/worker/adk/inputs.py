"""Loads the set, the config and the agent with ADK's own loaders."""

import importlib
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from google.adk.apps import App
from google.adk.cli.utils.agent_loader import AgentLoader
from google.adk.evaluation.eval_config import EvalConfig, get_evaluation_criteria_or_default
from google.adk.evaluation.eval_set import EvalSet
from google.adk.evaluation.local_eval_sets_manager import convert_eval_set_to_pydantic_schema

from ..errors import RefusedError, describe
from . import internals


def load_eval_set(text: str, stem: str) -> Any:
    """`stem` names what a legacy list leaves unnamed: the set, and a flat list's one case."""
    try:
        if not text.lstrip().startswith("["):
            return EvalSet.model_validate_json(text)
        items = json.loads(text)
        if not any("data" in item for item in items):
            items = [{"name": stem, "data": items}]
        return convert_eval_set_to_pydantic_schema(stem, items)
    except Exception as error:
        raise _refusal("eval set", error) from error


def load_config(text: str | None) -> Any:
    try:
        if text is None:
            return get_evaluation_criteria_or_default(None)
        return EvalConfig.model_validate_json(text)
    except Exception as error:
        raise _refusal("eval config", error) from error


def _refusal(what: str, error: Exception) -> RefusedError:
    cause = describe(error)["text"]
    if hasattr(error, "errors"):
        # A union fails once for each branch, and the deepest failure is the intended branch's.
        deepest = max(error.errors(), key=lambda each: len(each["loc"]))
        place = ".".join(map(str, deepest["loc"]))
        cause = f"{place}: {deepest['msg']}" if place else deepest["msg"]
    return RefusedError(
        f"ADK refuses the {what} ({cause}). Checking the file shows where to fix it."
    )


def load_agent(folder: Path, notice: Callable[[str], None]) -> tuple[Any, Any]:
    """The root agent, and its `App` if this ADK evaluates with one."""
    try:
        root_agent, app = _load_as_adk_does(folder, notice)
    except ImportError as error:
        if "beyond top-level package" not in str(error) or not _roots_above(folder):
            raise
        root_agent, app = _load_by_full_name(folder, notice)
    if internals.RUNS_THE_APP:
        return root_agent, app
    app = app or getattr(sys.modules.get("agent.agent"), "app", None)
    if isinstance(app, App) and app.plugins:
        notice("This version of ADK evaluates the root agent without the App's plugins.")
    return root_agent, None


def chosen_agent(root_agent: Any, name: str | None) -> Any:
    """As `AgentEvaluator` picks it for `agent_name`."""
    agent = root_agent
    if name and name != root_agent.name:
        agent = root_agent.find_agent(name) if hasattr(root_agent, "find_agent") else None
    if agent is None:
        raise RefusedError(
            f'There is no sub-agent "{name}" under "{root_agent.name}". Correct `agent_name`.'
        )
    return agent


def _load_as_adk_does(folder: Path, notice: Callable[[str], None]) -> tuple[Any, Any]:
    try:
        return internals.load_as_adk_eval(folder)
    except (AttributeError, FileNotFoundError, ValueError) as error:
        if describe(error)["path"]:
            raise
        # Nothing in the user's code raised, so `adk eval` just does not know this layout.
        if (folder.parent / "agent.py").is_file() and _roots_above(folder):
            return _load_by_full_name(folder, notice)  # `adk web` sees only the outer agent
        loaded = AgentLoader(str(folder.parent)).load_agent(folder.name)
    notice(f"`adk eval` cannot load {folder.name}, so it is loaded the way `adk web` does.")
    return (loaded.root_agent, loaded) if isinstance(loaded, App) else (loaded, None)


def _roots_above(folder: Path) -> list[Path]:
    return [Path(each) for each in sys.path if Path(each) in folder.parents]


def _load_by_full_name(folder: Path, notice: Callable[[str], None]) -> tuple[Any, Any]:
    """For a sub-agent's folder, which imports from the packages around it."""
    outermost = min(_roots_above(folder), key=lambda each: (each / "__init__.py").exists())
    parts = folder.relative_to(outermost).parts
    module = importlib.import_module(".".join([*parts, "agent"]))
    notice(f"`adk eval` cannot load {folder.name}, so it is loaded the way pytest does.")
    app = getattr(module, "app", None)
    return (app.root_agent, app) if isinstance(app, App) else (module.root_agent, None)
