"""The agent's entry points and their schemas, as its project files declare them."""

from dataclasses import dataclass, replace
from pathlib import Path

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import read_json
from evalset_lsp.formats.uipath.contract import Field, contract

# Where UiPath's own runtime and each framework's list what can be run.
_MANIFESTS = {
    "uipath.json": ("functions", "agents"),
    "langgraph.json": ("graphs",),
    "llama_index.json": ("workflows",),
    "openai_agents.json": ("agents",),
}


@dataclass(frozen=True, eq=False)
class EntryPoint:
    name: str
    inputs: Field | None = None
    output: Field | None = None


@tracked
def is_low_code_agent(files: Files, root: Path) -> bool:
    """Such an agent is only a description, which UiPath's cloud runs."""
    has_code = any(files.is_file(root / name) for name in _MANIFESTS)
    return files.is_file(root / "agent.json") and not has_code


@tracked
def entry_points(files: Files, root: Path) -> tuple[EntryPoint, ...]:
    agent = read_json(files, root / "agent.json")
    described = EntryPoint(
        "agent.json", contract(agent, ("inputSchema",)), contract(agent, ("outputSchema",))
    )
    # entry-points.json is generated, so agent.json is the fresher of the two.
    if is_low_code_agent(files, root) and (described.inputs or described.output):
        return (described,)
    generated, by_name = read_json(files, root / "entry-points.json"), {}
    for entry in generated.ref.key("entryPoints").items() if generated else ():
        if name := entry.key("filePath").text:
            schemas = (contract(generated, entry.key(key).path) for key in ("input", "output"))
            by_name[name] = EntryPoint(name, *schemas)
    names = runnable_names(files, root)
    # Code that stands in for a low-code agent keeps that agent's schemas.
    usual = described if len(names) == 1 else EntryPoint("")
    runnable = [by_name.get(name) or replace(usual, name=name) for name in names]
    return tuple(runnable or by_name.values())


def runnable_names(files: Files, root: Path) -> list[str]:
    names = (
        each.name
        for file_name, keys in _MANIFESTS.items()
        if (manifest := read_json(files, root / file_name))
        for key in keys
        for each in manifest.ref.key(key).members()
    )
    return list(dict.fromkeys(names))


def choose_entry_point(
    known: tuple[EntryPoint, ...], setting: str | None, selected: str | None
) -> EntryPoint | None:
    """By the setting, by the set's `selectedEntrypoint`, or the only one."""
    named = next((each for each in known if each.name == (setting or selected)), None)
    return named or (known[0] if len(known) == 1 and not setting else None)


@tracked
def agent_digest(files: Files, root: Path) -> str:
    """Of the saved files that say what the agent is. Its code is observed when it runs."""
    saved = (files.saved_bytes(root / name) for name in ("agent.json", *_MANIFESTS))
    return digest([each.decode("utf-8", "replace") for each in saved])
