"""All that a dataset's checks know besides the dataset: its metrics and its agent."""

import re
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import find_interpreter
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk import conversation
from evalset_lsp.formats.adk.agent.learning import with_declarations
from evalset_lsp.formats.adk.agent.locate import is_agent_folder
from evalset_lsp.formats.adk.agent.reader import read_agent
from evalset_lsp.formats.adk.criteria import Config as AdkConfig
from evalset_lsp.formats.adk.project import Project as AdkProject
from evalset_lsp.formats.adk.versions import AdkVersion, find_version
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.needs import Needs, needs_of
from evalset_lsp.formats.agents_cli.project import Project, load_project
from evalset_lsp.formats.interface.evalfile import Source

_LIVE_MODEL = re.compile(r"\blive\b|native-audio")


@dataclass(frozen=True, eq=False)
class Surroundings:
    """The same object for as long as nothing that it was made from changes."""

    project: Project
    needs: Needs
    adk: AdkProject  # with no criteria, since a dataset's calls are history and not expectations

    @property
    def is_live(self) -> bool:
        """Such an agent is run with `--mode adk_live`, where it answers every message."""
        return any(_LIVE_MODEL.search(agent.model or "") for agent in self.adk.agents)


class SeededTurn(conversation.TurnView):
    @property
    def events(self) -> Ref:
        return self.ref.key("events")


def as_adk_case(view: CaseView) -> conversation.CaseView:
    """For ADK's rules, completion and hover about tools and agents."""
    return conversation.CaseView(view.ref, view.own_id, view.data.key("turns"), None, SeededTurn)


def find_surroundings(source: Source) -> Surroundings:
    files, settings = source.files, source.settings
    version = find_version(files, source.root, settings.adk_version, settings.python)
    python = find_interpreter(files, source.root, settings.python)
    return _load(files, source.path.parent, source.root, settings.config, version, python)


@tracked
def _load(
    files: Files,
    folder: Path,
    root: Path,
    config_setting: Path | None,
    version: AdkVersion,
    python: Path,
) -> Surroundings:
    project = load_project(files, folder, root, config_setting)
    found = (project.agent_folder,) if is_agent_folder(files, project.agent_folder) else ()
    agent = with_declarations(files, read_agent(files, found[0]), root, python) if found else None
    adk = AdkProject(version, AdkConfig(None, None, {}), found, agent, False, folder)
    return Surroundings(project, needs_of(files, project.config), adk)
