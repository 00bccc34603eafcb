"""What an agent's folder holds: its agents, their tools and the state that they use."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import project_root
from evalset_lsp.formats.adk.agent import instructions, yaml_agents
from evalset_lsp.formats.adk.agent.constructs import (
    agent_kind,
    agents_among,
    listed,
    own_methods,
    setting,
)
from evalset_lsp.formats.adk.agent.facts import AgentFacts, OtherExport
from evalset_lsp.formats.adk.agent.framework import adk_machine
from evalset_lsp.formats.adk.agent.placeholders import left_unfilled
from evalset_lsp.formats.adk.agent.runtime import Runtime
from evalset_lsp.formats.adk.agent.state import Ledger
from evalset_lsp.formats.adk.agent.tree import Tree
from evalset_lsp.python import calls, containers, modules, objects
from evalset_lsp.python.effects import Conducts
from evalset_lsp.python.machine import GAVE_UP, Machine
from evalset_lsp.python.source import Site, parse_python
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Const,
    Function,
    Instance,
    Module,
    Text,
    Value,
    join,
    options,
    string,
)

_STEPS_PER_STAGE = 100_000


class _Entry(NamedTuple):
    root: Value
    app: Value = NONE
    only_export: OtherExport | None = None


@tracked
def read_agent(files: Files, folder: Path) -> AgentFacts:
    """What the source in `folder` says. The root is `None` when no agent can be made out."""
    machine = adk_machine(files, project_root(files, folder), folder)
    facts = AgentFacts(folder, all_early_state_known=False)
    with suppress(*GAVE_UP):
        facts = _read(machine, folder)
    facts.sources = tuple(machine.sources)
    scripts = (path for path in facts.sources if path.suffix == ".py" and files.is_file(path))
    facts.unparsed = next((path for path in scripts if not parse_python(files, path).tree), None)
    return facts


def _read(machine: Machine, folder: Path) -> AgentFacts:
    root, app, only_export = _entry(machine, folder)
    apps = _apps(app)
    facts = AgentFacts(folder, all_early_state_known=False, only_export=only_export)
    if apps == [app]:
        _name_app(facts, setting(apps[0], "name"))
        plugins = (each for each in listed(apps[0], "plugins")[0] if isinstance(each, Instance))
        facts.own_plugin = next((p.site.location for p in plugins if own_methods(p)), None)
    candidates = agents_among(root)
    if not candidates:
        return facts
    certain = all(agent_kind(each) or each == NONE for each in options(root))

    machine.steps = _STEPS_PER_STAGE
    conducts = Conducts(machine)
    tree = Tree(machine, conducts)
    facts.root = tree.root(candidates, certain)
    runtime = Runtime(machine, Ledger(machine))
    try:
        runtime.follow(candidates, list(tree.agents), apps)
        # Callbacks may have changed the agents, so they are described again.
        machine.steps = _STEPS_PER_STAGE
        after_run = Tree(machine, conducts)
        facts.root, tree = after_run.root(candidates, certain), after_run
    except GAVE_UP:
        machine.lost_track = True
    if machine.lost_track:
        runtime.ledger.lose_track()
    unsure = machine.lost_track or runtime.agents_may_change
    if unsure or runtime.changing.intersection((*candidates, None)):
        facts.root.other_tools = None
    for instance, agent in tree.agents.items():
        added = [*runtime.added_tools.get(instance, []), *runtime.added_tools.get(None, [])]
        if agent.kind == "llm":
            texts = runtime.instructions.get(instance, [])
            agent.unfilled_placeholders = [each for text in texts for each in left_unfilled(text)]
            given = [setting(instance, each) for each in ("instruction", "static_instruction")]
            told = instructions.texts_of([*given, *texts])
            shared = (setting(instance, each) for each in ("global_instruction", "description"))
            agent.prompts = instructions.places_of([*told, *instructions.texts_of(shared)])
            agent.named_tools = instructions.named_tools(told, [each.name for each in agent.tools])
            agent.tools += [tool for tool in dict.fromkeys(added) if tool not in agent.tools]
            if not runtime.changing.isdisjoint((instance, None)):
                agent.all_tools_known, agent.other_tools = False, None
        if unsure:
            agent.all_tools_known = agent.all_sub_agents_known = False
            agent.other_tools = None
    facts.state = runtime.ledger.keys()
    facts.all_early_state_known = (
        runtime.ledger.all_early_known and certain and not unsure and UNKNOWN not in options(app)
    )
    return facts


def _entry(machine: Machine, folder: Path) -> _Entry:
    """Looked for where ADK's loaders look."""
    package = modules.load_package(machine, folder)
    for holder in (package.scope.names.get("agent", UNKNOWN), package):
        if found := _exports(machine, holder):
            return found
    if (script := modules.submodule(machine, package, "agent")) is not None:
        found = _exports(machine, script)
        if found or script.scope.open:
            return found or _Entry(UNKNOWN)
    return _Entry(yaml_agents.load(machine, folder / "root_agent.yaml"))


def _exports(machine: Machine, holder: Value) -> _Entry | None:
    if not isinstance(holder, Module | Instance):
        return None
    names = holder.scope.names if isinstance(holder, Module) else holder.attributes
    root, app = names.get("root_agent"), names.get("app", NONE)
    if root is None and isinstance(lazy := names.get("__getattr__"), Function):
        root = objects.get_attribute(machine, holder, "root_agent", lazy.site)
        root = root if agents_among(root) else None
    is_open = holder.scope.open if isinstance(holder, Module) else holder.open
    lacks_root = root is None and not is_open and "__getattr__" not in names
    if root is None and isinstance(factory := names.get("get_agent_async"), Function):
        pair = calls.call(machine, factory, Arguments(), factory.site)
        root = containers.get_item(pair, Const(0), factory.site)
    # Newer releases run the App's agent and older ones `root_agent`; usually they are one.
    roots = [*(setting(each, "root_agent") for each in _apps(app)), *filter(None, [root])]
    other: OtherExport = "app" if _apps(app) else "get_agent_async"
    return _Entry(join(*roots), app, other if lacks_root else None) if roots else None


def _apps(value: Value) -> list[Instance]:
    return [e for e in options(value) if isinstance(e, Instance) and e.adk_type == "App"]


def _name_app(facts: AgentFacts, name: Value) -> None:
    facts.app_name = string(name)
    if isinstance(name, Text) and len(name.sites) == 1 and _is_literal(name.sites[0], name):
        facts.app_name_location = name.sites[0].location


def _is_literal(site: Site, text: Text) -> bool:
    return getattr(site.node, "value", None) == text.value
