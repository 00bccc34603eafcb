"""Which files are read for uses."""

import re
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import folders_up_to, is_foreign, is_repository
from evalset_lsp.formats.adk.usage.commands import command_uses
from evalset_lsp.formats.adk.usage.scripts import script_uses
from evalset_lsp.formats.adk.usage.use import Use

# Each folder and file that is looked at is checked again on every keystroke, so they are few.
_MAX_FOLDERS, _MAX_FILES = 16, 32
_FOLDERS = ("tests", "test", "eval", "evals", "evaluation", "scripts", ".github/workflows")
_COMMAND_FILE = re.compile(
    r"(?i)(gnu)?makefile|justfile|pyproject\.toml|readme\.md|.*\.(sh|mk|ya?ml|ps1|bat)"
)


@tracked
def project_uses(files: Files, root: Path) -> tuple[Use, ...]:
    """In `root` and its conventional folders."""
    return _uses_in(files, _usual_folders(files, root), root)


@tracked
def uses_near(files: Files, root: Path, folder: Path) -> tuple[Use, ...]:
    """Also those between a set's folder and `root`, and those of the repository around it."""
    found = [*project_uses(files, root), *_uses_in(files, folders_up_to(folder, root)[:-1], root)]
    repository = next((each for each in (root, *root.parents) if is_repository(files, each)), root)
    return tuple(dict.fromkeys([*found, *project_uses(files, repository)]))


def is_for_adk(files: Files, root: Path, path: Path) -> bool:
    """Whether a file's name says so, or the project gives it to one of ADK's runners."""
    return path.name.endswith(("evalset.json", ".test.json")) or any(
        use.covers(path) or use.config == path for use in uses_near(files, root, path.parent)
    )


def _usual_folders(files: Files, root: Path) -> list[Path]:
    top = files.listing(root).folders
    folders = [root / name for name in _FOLDERS if name.split("/")[0] in top]
    for folder in folders:
        inner = sorted(files.listing(folder).folders, key=lambda name: "eval" not in name)
        below = [folder / name for name in inner if not is_foreign(name)]
        folders += below[: max(_MAX_FOLDERS - len(folders), 0)]
    return [root, *folders]


def _uses_in(files: Files, folders: list[Path], root: Path) -> tuple[Use, ...]:
    def rank(path: Path) -> tuple[bool, bool, bool]:
        name = str(path.relative_to(root))
        return path.suffix != "", "eval" not in name, "agent" not in name

    likely = [
        folder / name
        for folder in folders
        for name in files.listing(folder).files
        if (name.endswith(".py") and ("test" in name or "eval" in name))
        or _COMMAND_FILE.fullmatch(name)
    ]
    chosen = sorted(likely, key=rank)[:_MAX_FILES]
    return tuple(use for path in chosen for use in _uses_of(files, path, root))


@tracked
def _uses_of(files: Files, path: Path, root: Path) -> tuple[Use, ...]:
    read = script_uses if path.suffix == ".py" else command_uses
    return tuple(dict.fromkeys(read(files, path, root)))
