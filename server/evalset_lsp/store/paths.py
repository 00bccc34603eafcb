"""Where a project's history is. Light enough to import on every start-up."""

import os
from pathlib import Path

from evalset_lsp.core.digest import digest


def store_path(root: Path) -> Path:
    """The history's one file. Every write to the history changes its modification time."""
    return root / ".evalset-lsp" / "history.sqlite"


def declared_tools_path(root: Path, agent: Path) -> Path:
    """Of what an agent was seen to declare. The editor reads it without opening the history."""
    return store_path(root).with_name(f"tools-{digest(os.path.relpath(agent, root))}.json")


def make_store_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    # A full disk leaves it empty.
    if not (ignore := folder / ".gitignore").exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")
