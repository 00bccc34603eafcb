"""What a model needs before it answers, and whether a judge can be given it by name.

ADK makes a judge from a name alone, so only the environment says where that connects.
"""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.formats.adk.agent.facts import AgentFacts, Connection, Model
from evalset_lsp.formats.adk.metrics import JUDGE_PLACEHOLDER
from evalset_lsp.formats.adk.versions import AdkVersion, Behaviour
from evalset_lsp.formats.interface.setup import variable_value

VERTEX = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")


class Provider(NamedTuple):
    """The variables that its client reads. Of several, any will do."""

    keys: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()
    needs_address: bool = False
    usual_address: str | None = None  # a pattern


GOOGLE = Provider(("GOOGLE_API_KEY", "GEMINI_API_KEY", *VERTEX), ("GOOGLE_GEMINI_BASE_URL",))
_OLLAMA = Provider((), ("OLLAMA_API_BASE",), False, r"http://(localhost|127\.0\.0\.1):11434/?")
# By LiteLLM's prefix. Clouds that have their own ways to log in ask for nothing here.
_PROVIDERS = {
    "openai": Provider(("OPENAI_API_KEY",), ("OPENAI_API_BASE", "OPENAI_BASE_URL")),
    "anthropic": Provider(
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"), ("ANTHROPIC_API_BASE", "ANTHROPIC_BASE_URL")
    ),
    "gemini": Provider(("GEMINI_API_KEY", "GOOGLE_API_KEY"), ("GEMINI_API_BASE",)),
    "groq": Provider(("GROQ_API_KEY",), ("GROQ_API_BASE",)),
    "mistral": Provider(("MISTRAL_API_KEY", "MISTRAL_AZURE_API_KEY"), ("MISTRAL_API_BASE",)),
    "deepseek": Provider(("DEEPSEEK_API_KEY",), ("DEEPSEEK_API_BASE",)),
    "openrouter": Provider(("OPENROUTER_API_KEY", "OR_API_KEY"), ("OPENROUTER_API_BASE",)),
    "xai": Provider(("XAI_API_KEY",), ("XAI_API_BASE",)),
    "cohere": Provider(("COHERE_API_KEY", "CO_API_KEY")),
    "ai21": Provider(("AI21_API_KEY",)),
    "together_ai": Provider(
        ("TOGETHER_API_KEY", "TOGETHER_AI_API_KEY", "TOGETHERAI_API_KEY", "TOGETHER_AI_TOKEN")
    ),
    "fireworks_ai": Provider(
        ("FIREWORKS_API_KEY", "FIREWORKS_AI_API_KEY", "FIREWORKSAI_API_KEY", "FIREWORKS_AI_TOKEN")
    ),
    "azure": Provider((), ("AZURE_API_BASE", "AZURE_OPENAI_ENDPOINT"), True),
    "hosted_vllm": Provider((), ("HOSTED_VLLM_API_BASE",), True),
    "lm_studio": Provider((), ("LM_STUDIO_API_BASE",), True),
    "litellm_proxy": Provider((), ("LITELLM_PROXY_API_BASE",), True),
    "ollama": _OLLAMA,
    "ollama_chat": _OLLAMA,
    **dict.fromkeys(("azure_ai", "bedrock", "vertex_ai", "databricks"), Provider()),
}
_IN_EVERY_REGISTRY = ("openai", "groq", "anthropic")
_COMMON = (
    *("azure", "azure_ai", "bedrock", "ollama", "ollama_chat", "together_ai", "vertex_ai"),
    *("mistral", "deepseek", "fireworks_ai", "cohere", "databricks", "ai21"),
)
# The prefixes that LiteLLM supplies by itself.
_IMPLIED = {r"gpt-|o\d": "openai", "claude-": "anthropic"}
_GEMINI = re.compile(r"gemini-|projects/.+/publishers/google/models/gemini")
_NOT_FOR_TEXT = re.compile(r"\b(live|audio|tts|image|realtime)\b")


def by_name(name: str) -> Model:
    """As ADK's registry resolves it."""
    return Model(name, is_lite_llm=name.partition("/")[0] in _PROVIDERS and "/" in name)


def is_gemini(model: Model) -> bool:
    return not model.is_lite_llm and bool(_GEMINI.match(model.name))


def _full_name(model: Model) -> str:
    is_bare = model.is_lite_llm and "/" not in model.name
    implied = (prefix for start, prefix in _IMPLIED.items() if re.match(start, model.name))
    return "/".join([*implied, model.name]) if is_bare else model.name


def provider_of(model: Model) -> Provider | None:
    prefix, slash, _ = _full_name(model).partition("/")
    if model.is_lite_llm and slash:
        return _PROVIDERS.get(prefix, Provider())
    return GOOGLE if is_gemini(model) else None


def own_connections(model: Model) -> list[Connection]:
    """Those that differ from what the client would find by itself."""
    provider = provider_of(model) or Provider()

    def is_usual(each: Connection) -> bool:
        if each.option == "api_key":
            return each.variable in provider.keys
        usual = provider.usual_address
        return each.variable in provider.addresses or bool(
            usual and re.fullmatch(usual, each.address or "")
        )

    return [each for each in model.connections if not is_usual(each)]


def lacking_behaviour(model: Model, version: AdkVersion) -> Behaviour | None:
    """What this release's registry would need to resolve the model's name."""
    prefix = _full_name(model).partition("/")[0]
    if not model.is_lite_llm or prefix in _IN_EVERY_REGISTRY:
        return None
    needed: Behaviour = "names common providers" if prefix in _COMMON else "names any provider"
    return None if version.has(needed) else needed


def agent_models(files: Files, facts: AgentFacts) -> tuple[Model, ...]:
    """Each once, by the name that it has in the agent's environment."""
    agents = facts.root.tree(inside_tools=True) if facts.root else ()
    return tuple(dict.fromkeys(_as_set(files, facts.folder, a.llm) for a in agents if a.llm))


@tracked
def _as_set(files: Files, folder: Path, model: Model) -> Model:
    chosen = model.variable and variable_value(files, folder, model.variable)
    name = chosen or model.name
    is_lite_llm = model.is_lite_llm or by_name(name).is_lite_llm
    return Model(name, None, is_lite_llm, model.connections)


class Judge(NamedTuple):
    """The agent's model as a judge, or why it cannot be one."""

    name: str | None
    obstacle: str = ""  # a clause
    needs_config: bool = False

    def options(self) -> dict[str, Any]:
        """For `judge_model_options`. ADK would ask five times about each turn."""
        config: dict[str, Any] = {"judge_model_config": {}} if self.needs_config else {}
        return {"judge_model": self.name or JUDGE_PLACEHOLDER, "num_samples": 1, **config}


def own_judge(models: Iterable[Model], version: AdkVersion) -> Judge:
    """The first of these that can judge."""
    judges = [_as_judge(each, version) for each in models]
    unread = Judge(None, "the agent's source names no model that ADK knows")
    return next((each for each in judges if each.name), next(iter(judges), unread))


def _as_judge(model: Model, version: AdkVersion) -> Judge:
    name = _full_name(model)
    if provider_of(model) is None:
        return Judge(None, "a judge is not known to reach the agent's model by its name")
    if _NOT_FOR_TEXT.search(name):
        return Judge(None, "the agent's model does not answer in plain text")
    if own := own_connections(model):
        given = "options" if own[0].option == "**" else own[0].option
        return Judge(None, f"a judge would not get the {given} that the agent's code gives")
    if lacking_behaviour(model, version):
        return Judge(None, f"ADK {version.text} cannot make a judge of {name}")
    return Judge(
        name, needs_config=model.is_lite_llm and not version.has("gives the judge a config")
    )
