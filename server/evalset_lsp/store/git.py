"""The little that is asked of git."""

import subprocess
from pathlib import Path

_SECONDS = 5


def commit_of(root: Path) -> tuple[str | None, bool | None]:
    """The commit, and whether a tracked file differs from it. Neither outside a repository."""
    output = _git(root, "--no-optional-locks", "status", "--porcelain=v2", "--branch", "-uno")
    lines = (output or b"").decode(errors="replace").splitlines()
    heads = (
        line.removeprefix("# branch.oid ") for line in lines if line.startswith("# branch.oid ")
    )
    commit = next((each for each in heads if each.isalnum()), None)
    return commit, any(not line.startswith("#") for line in lines) if commit else None


def object_id(folder: Path, name: str) -> str | None:
    """Of a ref, or of `REF:FILE`, if the repository has it."""
    found = _git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", name)
    return found.decode().strip() if found else None


def size_of(folder: Path, object_id: str) -> int:
    return int(_git(folder, "cat-file", "-s", object_id) or 0)


def content_of(folder: Path, object_id: str) -> bytes:
    return _git(folder, "cat-file", "blob", object_id) or b""


def _git(folder: Path, *arguments: str) -> bytes | None:
    try:
        done = subprocess.run(
            ["git", *arguments],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_SECONDS,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else done.stdout
