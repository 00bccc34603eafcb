"""Runs every LLM agent on one model, whichever it names. Judges and simulators keep theirs."""

from typing import Any

from google.adk.agents import LlmAgent
from google.adk.models.base_llm import BaseLlm
from google.adk.models.registry import LLMRegistry

from ..errors import RefusedError


def use(name: str, agents: list[Any]) -> None:
    """Also for agents that are made later. A name that no class takes refuses the run."""
    made: dict[int, tuple[Any, Any]] = {}

    def model_of(agent: Any) -> Any:
        own = _own_model(agent)
        key = id(own) if isinstance(own, BaseLlm) else 0
        if key not in made:
            made[key] = own, _replacement(own, name)  # `own` is kept, so that its id stays its own
        return made[key][1]

    LlmAgent.canonical_model = property(model_of)
    for agent in agents:
        if isinstance(agent, LlmAgent):
            model_of(agent)


def _own_model(agent: Any) -> Any:
    while agent is not None and not getattr(agent, "model", None):
        agent = agent.parent_agent
    return agent and agent.model


def _replacement(own: Any, name: str) -> Any:
    """The agent's own object has its address, keys and retries, which suit the same provider."""
    try:
        usual = LLMRegistry.resolve(name)
    except (ValueError, ImportError) as error:
        if isinstance(own, BaseLlm) and _provider(own.model) == _provider(name):
            return own.model_copy(update={"model": name})
        cause = str(error).partition("\n")[0]
        raise RefusedError(f'ADK has no model "{name}" to run the agent on. {cause}') from error
    if isinstance(own, usual) and _provider(own.model) == _provider(name):
        return own.model_copy(update={"model": name})
    return LLMRegistry.new_llm(name)


def _provider(name: str) -> str:
    return name.partition("/")[0] if "/" in name else ""
