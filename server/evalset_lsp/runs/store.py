"""Where a project's history is. Light enough to import on every start-up."""

from pathlib import Path


def store_path(root: Path) -> Path:
    """The history's one file. Every write to the history changes its modification time."""
    return root / ".evalset-lsp" / "history.sqlite"
