"""Keeps what runs and inspections saw an agent declare, with the inputs that it came from."""

import os
import re
import time
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, TypeAdapter, ValidationError

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.writing import write_atomically
from evalset_lsp.store.changes import changes_to_behaviour, uses_other_python
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.paths import declared_tools_path, make_store_folder
from evalset_lsp.store.restoring import harmless_values, restored
from evalset_lsp.worker.credentials import MARK

_MAX_KEPT = 8
_EVAL_FILE = re.compile(rb'"(eval_set_id|eval_cases|expected_tool_use)"\s*:|^\W*"criteria"')


class SeenTool(BaseModel):
    name: str
    description: str
    parameters: Any
    effect: str | None = None


class SeenAgent(BaseModel):
    """See the worker's `DeclaredAgent`."""

    name: str
    kind: Literal["llm", "workflow", "custom"]
    description: str
    sub_agents: list[str]
    wrapped: dict[str, str]
    tools: list[SeenTool] | None
    is_listed: bool
    is_fixed: bool


class DeclaredTools(BaseModel):
    """What the agents declared in one run or inspection."""

    is_inspection: bool
    at: float
    inputs: Inputs
    agents: list[SeenAgent]  # the root first

    @property
    def occasion(self) -> str:
        when = time.strftime("%Y-%m-%d %H:%M", time.localtime(self.at))
        return f"{'an inspection' if self.is_inspection else 'a run'} at {when}"

    def adds_to(self, newer: "DeclaredTools") -> bool:
        theirs = {agent.name: agent.tools for agent in newer.agents}
        return self.is_inspection or any(
            (others := theirs.get(agent.name)) is None or any(t not in others for t in agent.tools)
            for agent in self.agents
            if agent.tools is not None
        )


_STORED = TypeAdapter(list[DeclaredTools])


def keep(root: Path, folder: Path, python: Path, declared: DeclaredTools) -> None:
    """A run adds to what is known, and an inspection starts afresh. Raises `OSError`."""
    files, kept = Files(), [declared]
    if not declared.is_inspection:
        earlier = (each for each in _read(files, root, folder) if each.adds_to(declared))
        kept += [each for each in earlier if is_current(files, root, python, each)]
    path = declared_tools_path(root, folder)
    make_store_folder(path.parent)
    write_atomically(path, _STORED.dump_json(kept[:_MAX_KEPT]).decode())


def _read(files: Files, root: Path, folder: Path) -> list[DeclaredTools]:
    try:
        return _STORED.validate_json(files.saved_bytes(declared_tools_path(root, folder)))
    except ValidationError:
        return []  # the next run writes it anew


@tracked
def stored_tools(files: Files, root: Path, folder: Path) -> list[DeclaredTools]:
    """The newest first, whether or not they are current."""
    found = []
    for each in _read(files, root, folder):
        agents = [agent.model_dump() for agent in each.agents]
        if MARK in repr(agents):
            agents = restored(agents, harmless_values(folder))
        seen = [SeenAgent.model_validate(agent) for agent in agents]
        names = [named.name for a in seen for named in (a, *(a.tools or ()))]
        if seen and not any(MARK in name for name in names):
            found.append(each.model_copy(update={"agents": seen}))
    return found


def is_current(files: Files, root: Path, python: Path, declared: DeclaredTools) -> bool:
    def is_eval_file(path: Path) -> bool:
        return path.suffix == ".json" and bool(_EVAL_FILE.search(files.saved_bytes(path)))

    inputs = declared.inputs
    read = (Path(os.path.normpath(root / name)) for name in inputs.paths.get("content", ()))
    return not (
        uses_other_python(root, inputs, python)
        or changes_to_behaviour(files, root, inputs, is_eval_file)
        or any(path.suffix in (".py", ".yaml") and _is_unsaved(files, path) for path in read)
    )


@tracked
def _is_unsaved(files: Files, path: Path) -> bool:
    if not files.has_buffer(path):
        return False
    return files.read(path).rstrip().splitlines() != files.saved_text(path).rstrip().splitlines()
