"""Opens the files that a user names."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.analysis.checking import Diagnostic, unreadable
from evalset_lsp.analysis.formats import ANY_FORMAT
from evalset_lsp.analysis.workspace import UnknownFile, Workspace, is_missed
from evalset_lsp.core.configuration import parse_layer
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.project import project_root
from evalset_lsp.formats.interface.evalfile import EvalFile


class UsageError(RunError):
    """A path or a setting cannot be used."""


class NoSetError(UsageError):
    """A folder holds no eval set."""


class Checked(NamedTuple):
    path: Path
    file: EvalFile | None  # none if it cannot be read
    diagnostics: list[Diagnostic]
    fixed: int = 0
    not_fixed: str | None = None  # why


def absolute(path: str | Path) -> Path:
    """Without "..", but with links kept, as an editor would name the file."""
    return Path(os.path.abspath(path))  # noqa: PTH100


def open_workspace(
    settings: dict[str, Any], origin: str, error: Callable[[str], Exception] = UsageError
) -> Workspace:
    """`settings` outrank the project's. Those that are `None` were not given."""
    layer = parse_layer(settings, Path.cwd(), origin)

    def complain(message: str) -> None:
        raise error(message)

    return Workspace(lambda _: (layer,), complain)


def open_file(workspace: Workspace, path: str | Path) -> EvalFile:
    try:
        file = workspace.open(absolute(path), expected=True)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror or error}") from None
    if file is None or (isinstance(file, UnknownFile) and file.document.is_valid()):
        raise UsageError(f"{path} is no {ANY_FORMAT} eval file.")
    return file


def open_sets(workspace: Workspace, paths: Iterable[str | Path]) -> list[EvalFile]:
    """Each named file, and every set in each named folder."""
    files: dict[Path, EvalFile] = {}
    for given in paths:
        if not absolute(given).is_dir():
            files[absolute(given)] = open_file(workspace, given)
            continue
        found = [each for each in open_all(workspace, [given]) if each.file or each.diagnostics]
        if unread := next((each for each in found if not each.file), None):
            raise UsageError(f"{unread.path}: {unread.diagnostics[0].finding.message}")
        if not (sets := {c.path: c.file for c in found if c.file and c.file.is_runnable}):
            raise NoSetError(f"There is no eval set in {given}.")
        files |= sets
    return list(files.values())


def open_selected(
    workspace: Workspace, paths: Iterable[str | Path], case_ids: Sequence[str] = ()
) -> tuple[list[EvalFile], dict[Path, tuple[str, ...]]]:
    """As `open_sets`, with the cases that a `set.json:a,b` names in its file."""
    files: dict[Path, EvalFile] = {}
    named: dict[Path, tuple[str, ...]] = {}
    whole: set[Path] = set()
    for path, ids in map(_split_cases, paths):
        for file in open_sets(workspace, [path]):
            files[file.path] = file
            if ids:
                named[file.path] = tuple(dict.fromkeys((*named.get(file.path, ()), *ids)))
            else:
                whole.add(file.path)
    if named and case_ids:
        raise UsageError("Name the cases either after their file or by themselves, not both ways.")
    return list(files.values()), {path: ids for path, ids in named.items() if path not in whole}


def _split_cases(given: str | Path) -> tuple[str | Path, list[str]]:
    """What exists decides, since a drive, a file's name and an id may all hold a colon."""
    text = str(given)
    for colon in () if os.path.lexists(text) else re.finditer(":", text):
        if os.path.isfile(text[: colon.start()]):  # noqa: PTH113 (never raises)
            ids = map(str.strip, text[colon.end() :].split(","))
            return text[: colon.start()], [each for each in ids if each]
    return given, []


def open_agents_sets(workspace: Workspace, paths: Iterable[str | Path]) -> list[EvalFile]:
    """As `open_sets`, but an agent's folder also stands for its sets elsewhere in the project.

    An agent that has none gets an empty one.
    """
    from evalset_lsp.analysis.managing import Catalogue

    files: dict[Path, EvalFile] = {}
    for given in paths:
        path, own = absolute(given), []
        if path.is_dir() and (root := project_root(workspace.files, path)) != path:
            sets = (c.file for c in open_all(workspace, [root]) if c.file and c.file.is_runnable)
            own = [
                file for file in sets if (found := file.tools.inventory()) and found.home == path
            ]
        try:
            own = own or open_sets(workspace, [given])
        except NoSetError:
            if not (own := Catalogue(workspace, path).blank_sets()):
                raise
        files |= {file.path: file for file in own}
    return list(files.values())


def set_at(workspace: Workspace, path: Path, *, is_named: bool) -> EvalFile | None:
    """For a caller that walks the folders itself. `None` if the file is something else."""
    try:
        file = workspace.open(path, expected=is_named)
    except OSError as error:
        if is_named or is_missed(path, error):
            raise UsageError(f"{path}: {unreadable(error).message}") from None
        return None
    is_broken = isinstance(file, UnknownFile) and not file.document.is_valid()
    return file if file and (file.is_runnable or is_broken) else None


def open_all(workspace: Workspace, paths: Iterable[str | Path]) -> Iterator[Checked]:
    for path, is_named in dict(sorted(_candidates(paths), key=lambda each: each[1])).items():
        try:
            if file := workspace.open(path, expected=is_named):
                yield Checked(path, file, [])
        except OSError as error:
            if is_named or is_missed(path, error):
                yield Checked(path, None, [Diagnostic(unreadable(error))])


def _candidates(paths: Iterable[str | Path]) -> Iterator[tuple[Path, bool]]:
    for path in map(absolute, paths):
        if path.is_dir():
            from evalset_lsp.analysis.discovery import data_files

            yield from ((each, False) for each in data_files(path))
        else:
            yield path, True
