"""Where a project's history is. Light enough to import on every start-up."""

import os
from pathlib import Path

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files


def store_path(root: Path) -> Path:
    """The history's one file. Every write to the history changes its modification time."""
    return root / ".evalset-lsp" / "history.sqlite"


def declared_tools_path(root: Path, agent: Path) -> Path:
    """Of what an agent was seen to declare. The editor reads it without opening the history."""
    return store_path(root).with_name(f"tools-{digest(os.path.relpath(agent, root))}.json")


def drafts_folder(root: Path, eval_set: Path) -> Path:
    """Of the conversations that are meant for this set, and not saved yet."""
    return store_path(root).with_name("conversations") / digest(os.path.relpath(eval_set, root))


def stored_drafts(files: Files, root: Path, eval_set: Path) -> list[Path]:
    folder = drafts_folder(root, eval_set)
    return [folder / name for name in files.listing(folder).files if name.endswith(".jsonl")]


def make_store_folder(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    # A full disk leaves it empty.
    if not (ignore := folder / ".gitignore").exists() or not ignore.stat().st_size:
        ignore.write_text("*\n")
