"""Which agent and which config a file is checked and run with, and why."""

import os
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalset_lsp.core.choices import record_choice
from evalset_lsp.core.findings import Fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.adk.agent.builtin_tools import TRANSFER_TO_AGENT
from evalset_lsp.formats.adk.agent.facts import Agent
from evalset_lsp.formats.adk.agent.locate import Found, agents_within, find_agents, is_agent_folder
from evalset_lsp.formats.adk.agent.reader import read_agent
from evalset_lsp.formats.adk.criteria import discovered_config, is_for_agents_cli
from evalset_lsp.formats.adk.usage.search import uses_near
from evalset_lsp.formats.adk.usage.use import Use
from evalset_lsp.formats.interface.evalfile import Source

MAX_COMPARED = 16  # each is read in full
_COMMON_WORDS = re.compile(r"agents?|evals?(ets?|uations?)?|tests?|sets?|json")


@dataclass(frozen=True)
class Pairing:
    candidates: tuple[Path, ...]  # agent folders; exactly one means that the agent is found
    agent_name: str | None  # of the sub-agent that the set is for
    config: Path | None  # none for ADK's defaults
    agent_reason: str
    config_reason: str


@dataclass(frozen=True)
class Clues:
    """What a file itself says about its agent."""

    app_names: tuple[str, ...] = ()
    tools: Callable[[], Collection[str]] = frozenset  # those it expects; asked only when in doubt


def pair(source: Source, clues: Clues) -> Pairing:
    files, path, settings = source.files, source.path, source.settings
    nearby = uses_near(files, source.root, path.parent)
    uses = [use for use in nearby if use.covers(path) or use.config == path]
    found = _agents(source, clues, uses, nearby)
    folders, reason = found.folders, found.reason
    uses = [use for use in uses if use.agent is None or use.agent in folders]
    name = settings.agent_name
    if name:
        reason += f', and the "agent_name" setting picks {quoted(name)}'
    elif len(folders) == 1:
        name, why = _sub_agent(source, clues, folders[0], [use for use in uses if use.agent])
        reason += f", and {why}" if name else ""
    config, config_reason = _config(source, [use for use in uses if use.config != path])
    return Pairing(folders, name, config, reason, config_reason)


def shown(source: Source, path: Path) -> str:
    """As it is written in a command that is run from the project's root."""
    root = source.root
    return Path(os.path.relpath(path, root) if path.anchor == root.anchor else path).as_posix()


def choice_fix(source: Source, title: str, **values: Path | str) -> Fix | None:
    """Records settings for this one set, unless `pyproject.toml` is too broken to edit."""
    files, path = source.files, source.path

    def make() -> Fix | None:
        try:
            return Fix(title, elsewhere=(record_choice(files, path, values),))
        except ValueError:
            return None

    return files.cached((choice_fix, path, title, *values.items()), make)


def _agents(source: Source, clues: Clues, uses: list[Use], nearby: Sequence[Use]) -> Found:
    files = source.files
    if given := source.settings.agent:
        if is_agent_folder(files, given):
            return Found((given,), 'the "agent" setting names it')
        return Found((), 'the "agent" setting names a folder without one')
    runs = [use for use in uses if use.agent and is_agent_folder(files, use.agent)]
    stated = [use for use in runs if use.location.path.suffix != ".md"]
    stated = [use for use in stated if use.is_certain] or stated
    if len(folders := _folders(stated)) == 1:
        return Found(folders, f"{shown(source, stated[0].location.path)} runs the set on it")
    found = find_agents(files, source.path.parent, source.root, clues.app_names)
    if folders and not (len(found.folders) == 1 and found.folders[0] in folders):
        found = Found(folders, "the project runs the set on several")
    if len(found.folders) > 1:
        return _narrowed(source, clues, found, runs, nearby)
    return _inner_agent(source, clues, found) if found.is_guess else found


def _folders(uses: Iterable[Use]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(use.agent for use in uses if use.agent))


def _narrowed(
    source: Source, clues: Clues, found: Found, runs: list[Use], nearby: Sequence[Use]
) -> Found:
    """Each test keeps the agents that fit it best, until one is left."""
    path, folders = source.path, found.folders
    words = [_words(part) for part in path.relative_to(source.root).parts]
    named = [_words(name) for name in clues.app_names]
    tools = clues.tools()
    if len(folders) <= MAX_COMPARED:
        # No name outweighs an agent's having none of the tools that another has.
        having = tuple(each for each in folders if _overlap(source, each, tools) != 0)
        if any(_overlap(source, each, tools) for each in having):
            folders = having
    open_ended = _folders(use for use in nearby if not use.sets and use.is_certain)

    def by_tools(folder: Path) -> int:
        counts = [_overlap(source, each, tools) for each in folders[:MAX_COMPARED]]
        is_comparable = len(folders) <= MAX_COMPARED and None not in counts
        return (counts[folders.index(folder)] or 0) if is_comparable else 0

    def by_name(folder: Path) -> int:
        own = _words(folder.name)
        return len(own) if any(own <= each for each in (*words, *named)) else 0

    has_tools = "it has the tools that the set expects"
    tests: tuple[tuple[Callable[[Path], int], str], ...] = (
        (lambda _: 0, has_tools),
        (lambda folder: folder in _folders(runs), "the project's README runs the set on it"),
        (by_name, "the set is named after it"),
        (lambda folder: _shared_depth(folder, path), "it is the agent nearest to the set"),
        (by_tools, has_tools),
        (lambda folder: folder in open_ended, "it is the only one that the project evaluates"),
    )
    for score, reason in tests:
        scores = [score(each) for each in folders]
        best = max(scores)
        folders = tuple(f for f, points in zip(folders, scores, strict=True) if points == best)
        if len(folders) == 1:
            return Found(folders, reason)
    return replace(found, folders=folders)


def _words(name: str) -> frozenset[str]:
    parts = re.findall(r"[^\W_]+", name.lower())
    return frozenset(each for each in parts if not _COMMON_WORDS.fullmatch(each))


def _shared_depth(folder: Path, path: Path) -> int:
    # An agent among the tests is as likely to be a fixture.
    shared = (each for each in folder.parents if each.name not in ("tests", "test"))
    return sum(map(path.is_relative_to, shared))


def _overlap(source: Source, folder: Path, tools: Collection[str]) -> int | None:
    """How many of `tools` a run could see the agent call. `None` if there may be more."""
    root = read_agent(source.files, folder).root if tools else None
    agents = list(root.tree()) if root else []
    count = len({tool.name for agent in agents for tool in agent.tools}.intersection(tools))
    is_complete = agents and all(a.all_tools_known and a.all_sub_agents_known for a in agents)
    return count if is_complete or count == len(set(tools) - {TRANSFER_TO_AGENT.name}) else None


def _inner_agent(source: Source, clues: Clues, found: Found) -> Found:
    """A sub-agent with a `root_agent` of its own, if only it can make the expected calls."""
    inner = agents_within(source.files, source.root, found.folders[0])[:MAX_COMPARED]
    tools = clues.tools() if inner else ()
    if tools and _overlap(source, found.folders[0], tools) == 0:
        having = tuple(each for each in inner if _overlap(source, each, tools))
        if len(having) == 1:
            return Found(having, "it has the tools that the set expects")
    return found


def _sub_agent(
    source: Source, clues: Clues, folder: Path, uses: list[Use]
) -> tuple[str | None, str]:
    if uses:
        names = {use.agent_name for use in uses}
        name = names.pop() if len(names) == 1 else None
        return name, f"{shown(source, uses[0].location.path)} picks {quoted(name or '')}"
    root = read_agent(source.files, folder).root
    homes = {a: a.location.path.parent for a in (root.tree() if root else ()) if a.location}
    if root is None or root not in homes:
        return None, ""
    holding: list[Agent] = [
        agent
        for agent, home in homes.items()
        if source.path.is_relative_to(home) and not homes[root].is_relative_to(home)
        if _words(home.name) & _words(agent.name or "")
    ]
    # A set that expects a hand-over starts above the sub-agent.
    if len(holding) != 1 or TRANSFER_TO_AGENT.name in clues.tools():
        return None, ""
    return holding[0].name, f"the set lies in the folder of {quoted(holding[0].name or '')}"


def _config(source: Source, uses: list[Use]) -> tuple[Path | None, str]:
    files = source.files
    if source.settings.config and not is_for_agents_cli(files, source.settings.config):
        return source.settings.config, 'the "config" setting names it'
    own = discovered_config(files, source.path.parent, source.root)
    # A README may be out of date, so it only fills a gap.
    uses = [use for use in uses if use.location.path.suffix != ".md" or own is None]
    passed = {use.config: use for use in uses if use.config and files.is_file(use.config)}
    is_beside = own is not None and own.name == "test_config.json"
    reads_own = is_beside and any(use.config is None and use.config_is_known for use in uses)
    if len(passed) == 1 and not reads_own:
        ((config, use),) = passed.items()
        return config, f"{shown(source, use.location.path)} runs the set with it"
    if own is None:
        return None, "no test_config.json is beside the set, and no eval_config.json above it"
    return own, "it lies beside the set" if is_beside else "it is the nearest eval_config.json"
