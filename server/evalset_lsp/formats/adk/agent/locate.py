"""Decides which agent an eval file is about."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import folders_up_to, is_marked_root, read_toml
from evalset_lsp.formats.adk.agent.reader import read_agent
from evalset_lsp.formats.adk.agent.walk import project_folders

_ENTRY_FILES = ("agent.py", "__init__.py")
# Text rather than syntax, so that an agent stays found while its code is half typed.
_EXPORTS_AGENT = re.compile(
    r"""^[ \t]*(?:
        root_agent[ \t]*(?:[:,)]|=(?!=)|\r?$)
        | app[ \t]*(?::[ \t]*App[ \t]*)?=[ \t]*App\(
        | from[ \t][^\n#]*\broot_agent\b(?![ \t]+as\b)
        | async[ \t]+def[ \t]+get_agent_async\b
        | (?:if|elif|__all__)[ \t][^\n#]*["']root_agent["']
    )""",
    re.MULTILINE | re.VERBOSE,
)
_MAY_EXPORT_AGENT = re.compile(r"\broot_agent\b|\bimport (\*|app\b|agent\b)|^app\b", re.MULTILINE)
_BUILDS_AGENT = re.compile(r"^(\w+)[ \t]*(?::[^=\n]+)?=[ \t]*[\w.]*[Aa]gent\(", re.MULTILINE)
_SEVERAL = "several could be meant"
_MANIFEST_SETTING = re.compile(r"""^[ \t]*agent_directory:[ \t]*["']?([^"'#\r\n]+)""", re.MULTILINE)


@tracked
def is_agent_folder(files: Files, folder: Path) -> bool:
    """Whether ADK could load an agent from `folder`."""
    if files.is_file(folder / "root_agent.yaml"):
        return True
    texts = [files.text(folder / name) or "" for name in _ENTRY_FILES]
    if any(map(_EXPORTS_AGENT.search, texts)):
        return True
    # Reading is for the few that need it: most packages in a search are no agent.
    has_script = bool(texts[0]) or files.is_dir(folder / "agent")
    may_export = has_script and any(map(_MAY_EXPORT_AGENT.search, texts))
    return may_export and read_agent(files, folder).root is not None


@dataclass(frozen=True)
class Found:
    folders: tuple[Path, ...]  # only a single one is an answer
    reason: str
    is_guess: bool = False  # nothing ties the file to this one agent


def locate_agents(
    files: Files, folder: Path, root: Path, app_names: tuple[str, ...]
) -> tuple[Path, ...]:
    return find_agents(files, folder, root, app_names).folders


@tracked
def find_agents(files: Files, folder: Path, root: Path, app_names: tuple[str, ...]) -> Found:
    """The agents that an eval file in `folder` may be about, from the project's layout."""
    for holder in _holders(files, folder, root):
        if is_agent_folder(files, holder):
            return Found((holder,), "its folder holds the set")
    if declared := _declared(files, root):
        # A scaffolded project may since have gained a second agent, which the file names.
        other = [declared.parent / name for name in app_names if name.isidentifier()]
        other = [each for each in other if each != declared and is_agent_folder(files, each)]
        reason = _SEVERAL if other else "the project declares it as its agent_directory"
        return Found(tuple(dict.fromkeys([declared, *other])), reason)
    agents, complete = _agents_under(files, root)
    named = [agent for agent in agents if agent.name in app_names]
    if not named:
        # A sub-agent may have a `root_agent` of its own, to be evaluated by itself.
        folders = project_folders(files, root)[0]
        named = [f for f in folders if f.name in app_names and is_agent_folder(files, f)]
    if named:
        nearest = _nearest_of_each_name(named, folder)
        return Found(nearest, _SEVERAL if nearest[1:] else "the set's app_name names it")
    if len(agents) > 1:
        return Found(agents, _SEVERAL)
    if not (agents and complete):
        return Found((), "none was found")
    # The set may lie with an agent that only lacks its `root_agent`.
    own = next((f for f in folders_up_to(folder, root)[:-1] if unexported_agents(files, f)), None)
    if own and own / "agent.py" not in read_agent(files, agents[0]).sources:
        return Found((), "its agent.py has no root_agent")
    return Found(agents, "it is the only agent in the project", is_guess=True)


@tracked
def agents_within(files: Files, root: Path, agent: Path) -> tuple[Path, ...]:
    """The folders below an agent's that can be loaded by themselves."""
    folders = project_folders(files, root)[0]
    inner = (f for f, names in folders.items() if "agent.py" in names and agent in f.parents)
    return tuple(folder for folder in inner if is_agent_folder(files, folder))


def unexported_agents(files: Files, folder: Path) -> list[str]:
    """The variables in which `agent.py` keeps ADK agents, if ADK can load none of them."""
    text = files.text(folder / "agent.py") or ""
    is_unloadable = "google.adk" in text and not is_agent_folder(files, folder)
    return _BUILDS_AGENT.findall(text) if is_unloadable else []


@tracked
def rootless_folder(files: Files, folder: Path, root: Path) -> Path | None:
    """The `agent.py` without a `root_agent` that a file in `folder` is likeliest to be about."""
    others = (
        each for each, names in project_folders(files, root)[0].items() if "agent.py" in names
    )
    for each in (*folders_up_to(folder, root), *others):
        if "google.adk" in (files.text(each / "agent.py") or ""):
            return None if is_agent_folder(files, each) else each
    return None


def _holders(files: Files, folder: Path, root: Path) -> list[Path]:
    holders = folders_up_to(folder, root)
    if not is_marked_root(files, root):
        # A root without a marker is a guess, and may lie inside the agent's package.
        holders += [each for each in root.parents[:2] if files.is_file(each / "__init__.py")]
    return holders


def _declared(files: Files, root: Path) -> Path | None:
    names = _settings_named(read_toml(files, root / "pyproject.toml").get("tool"), depth=3)
    manifest = files.text(root / "agents-cli-manifest.yaml") or ""
    for name in (*names, *_MANIFEST_SETTING.findall(manifest)):
        folder = Path(os.path.normpath(root / name.strip()))
        if name.isprintable() and is_agent_folder(files, folder):
            return folder
    return None


def _settings_named(table: Any, depth: int) -> list[str]:
    """Each `agent_directory` in the table. Scaffolds have kept it under several headings."""
    if not isinstance(table, dict) or not depth:
        return []
    if isinstance(name := table.get("agent_directory"), str):
        return [name]
    return [name for each in table.values() for name in _settings_named(each, depth - 1)]


@tracked
def _agents_under(files: Files, root: Path) -> tuple[tuple[Path, ...], bool]:
    folders, complete = project_folders(files, root)
    agents: dict[Path, None] = {}
    for folder, names in folders.items():
        has_entry = any(name in names for name in (*_ENTRY_FILES, "root_agent.yaml"))
        is_part = has_entry and any(parent in agents for parent in folder.parents)
        if has_entry and not is_part and is_agent_folder(files, folder):
            agents[folder] = None
    return tuple(agents), complete


def _nearest_of_each_name(agents: list[Path], folder: Path) -> tuple[Path, ...]:
    """Of several folders called `app`, the one in the same part of the project is meant."""
    shared = {agent: len(Path(os.path.commonpath((agent, folder))).parts) for agent in agents}
    return tuple(
        agent
        for agent in agents
        if shared[agent] == max(shared[other] for other in agents if other.name == agent.name)
    )
