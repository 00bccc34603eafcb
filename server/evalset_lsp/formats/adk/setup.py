"""What an ADK set lacks before it can run, and the agents that it could run on."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.adk.agent.facts import Agent, AgentFacts
from evalset_lsp.formats.adk.agent.locate import is_agent_folder
from evalset_lsp.formats.adk.agent.walk import project_folders
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.setup import (
    ChoiceKind,
    Choosable,
    Missing,
    Setup,
    missing_package,
    variable_names,
)

REQUIREMENTS = ("google-adk[eval]",)

_VERTEX = ("GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_GENAI_USE_ENTERPRISE")
# By the start of a model's name: the variables of which any will do.
_KEYS = {
    "gemini-": ("GOOGLE_API_KEY", "GEMINI_API_KEY", *_VERTEX),
    "gemini/": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    "openai/": ("OPENAI_API_KEY",),
    "anthropic/": ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
}
_MAY_BRING_KEY = re.compile(
    r"api_key|api_base|load_dotenv\(\s*[^\s)]|environ\s*(\[[^\]]*\]\s*=|\.setdefault|\.update)"
    r"|LLMRegistry"
)


class EvalsetSetup(Setup[EvalsetFile]):
    def reasons(self) -> dict[str, str]:
        pairing = self.file.pairing
        return {"agent": pairing.agent_reason, "config": pairing.config_reason}

    def run_context(self) -> dict[str, str]:
        project = self.file.project
        inner = f" ({project.agent_name})" if project.agent_name else ""
        return {
            "agent": project.agent.folder.name + inner if project.agent else "not found",
            "config": project.config.path.name if project.config.path else "ADK's defaults",
            "ADK": self.file.version.text if self.file.version.is_known else "not found",
        }

    def missing(self) -> Sequence[Missing]:
        files, root, settings = self.file.files, self.file.root, self.file.settings
        if settings.server_url:
            return ()
        runner = missing_package(files, root, settings.python, "google-adk", REQUIREMENTS)
        return [*([runner] if runner else []), *_missing_keys(files, self.file.project, root)]

    def choosable(self, subject: ChoiceKind, configs: Sequence[EvalFile]) -> Choosable:
        files, project = self.file.files, self.file.project
        if subject == "config":
            paths = [each.path for each in configs if isinstance(each, AdkFile)]
            return Choosable("config", project.config.path, paths)
        found = project_folders(files, self.file.root)[0]
        agents = [each for each, names in found.items() if names and is_agent_folder(files, each)]
        return Choosable("agent", project.agent.folder if project.agent else None, agents)

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.adk.other_runners import adk_eval_command

        return adk_eval_command(self.file, case_ids)


@tracked
def _missing_keys(files: Files, project: Project, root: Path) -> tuple[Missing, ...]:
    return keys_of_agent(files, project.agent, root, _models(project)) if project.agent else ()


def keys_of_agent(
    files: Files, agent: AgentFacts, root: Path, models: Iterable[tuple[str, str]] | None = None
) -> tuple[Missing, ...]:
    """Silent for a model that we do not know, and where the code may provide the key."""
    if models is None:
        models = _agent_models(agent.root.tree(inside_tools=True) if agent.root else ())
    code = {*agent.sources, agent.folder / "__init__.py"}
    if any(_MAY_BRING_KEY.search(files.text(path) or "") for path in code):
        return ()
    given, found = variable_names(files, agent.folder), dict[str, Missing]()
    dotenv = Path(os.path.relpath(agent.folder / ".env", root)).as_posix()
    for user, model in models:
        keys = next((keys for start, keys in _KEYS.items() if model.startswith(start)), ())
        if keys and given.isdisjoint(keys):
            other = f", or set {_VERTEX[0]} there to use Vertex AI" if _VERTEX[0] in keys else ""
            step = f"{user} needs it. Put it in {dotenv}{other}."
            found.setdefault(keys[0], Missing("key", f"{keys[0]} is not set.", step))
    return tuple(found.values())


def _agent_models(agents: Iterable[Agent]) -> Iterator[tuple[str, str]]:
    return ((f"The model {quoted(each.model)}", each.model) for each in agents if each.model)


def _models(project: Project) -> Iterator[tuple[str, str]]:
    yield from _agent_models(project.all_agents)
    for name, criterion in project.config.criteria.items():
        if criterion.metric and criterion.metric.judge not in (None, "vertex"):
            judge = criterion.ref.field("judge_model_options").field("judge_model").text
            yield f"The judge of {quoted(name)}", judge or "gemini-"
