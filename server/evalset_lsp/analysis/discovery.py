"""Finds the JSON and YAML files under a folder, leaving out what ignore files exclude."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from evalset_lsp.core.project import is_foreign
from evalset_lsp.document.reading import SUFFIXES

_IGNORE_FILES = (".gitignore", ".ignore")
_Ignores = tuple[tuple[str, GitIgnoreSpec], ...]  # each with its folder, outermost first
_COARSEST_CLOCK_SECONDS = 2  # of any file system


class Search:
    """The data files under some folders, and whether another search could find others."""

    def __init__(self, folders: Iterable[Path]) -> None:
        self._seen: dict[str, tuple[int | None, frozenset[str]]] = {}
        self.files = [p for folder in folders for p in json_files(folder, SUFFIXES, self._note)]

    def _note(self, folder: str, folders: list[str], names: list[str]) -> None:
        self._seen[folder] = None, _deciding(folders, names)

    def is_outdated(self) -> bool:
        """Lists only the folders whose time has changed. Safe to call from any thread."""
        for folder, (known_time, known_names) in self._seen.items():
            try:
                changed_at = os.stat(folder).st_mtime_ns  # noqa: PTH116 - Path is too slow
            except OSError:
                return True
            if changed_at == known_time:
                continue
            _, folders, names = next(os.walk(folder), (folder, [], []))
            if _deciding(folders, names) != known_names:
                return True
            # A second change within one tick of the clock would leave the time as it is.
            if abs(time.time() - changed_at / 1e9) > _COARSEST_CLOCK_SECONDS:
                self._seen[folder] = changed_at, known_names
        return False


def _deciding(folders: list[str], names: list[str]) -> frozenset[str]:
    """The entries of a folder that can change what a search finds."""
    own = (name for name in folders if not is_foreign(name))
    return frozenset([*own, *(n for n in names if n.endswith(SUFFIXES) or n in _IGNORE_FILES)])


def data_files(folder: Path) -> Iterator[Path]:
    return json_files(folder, SUFFIXES)


def json_files(
    folder: Path,
    suffixes: tuple[str, ...] = (".json",),
    on_listing: Callable[[str, list[str], list[str]], None] = lambda *listing: None,
) -> Iterator[Path]:
    """In a stable order. Links to folders are not followed. Safe to call from any thread."""
    inherited: dict[str, _Ignores] = {str(folder): _ignores_above(folder)}
    for current, folders, names in os.walk(folder):
        on_listing(current, folders, names)
        ignores = inherited.pop(current)
        if "pyvenv.cfg" in names or "conda-meta" in folders:
            folders.clear()
            continue
        ignores += _read_ignores(Path(current), [n for n in _IGNORE_FILES if n in names])
        prefix = current.rstrip(os.sep) + os.sep
        folders[:] = sorted(
            name
            for name in folders
            if not is_foreign(name) and not _is_ignored(ignores, f"{prefix}{name}/")
        )
        inherited.update({prefix + name: ignores for name in folders})
        for name in sorted(names):
            if name.endswith(suffixes) and not _is_ignored(ignores, prefix + name):
                yield Path(prefix + name)


def _ignores_above(folder: Path) -> _Ignores:
    """Those of the repository around `folder`, unless they exclude `folder` itself."""
    top = next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)
    ignores = _read_ignores(top, [".git/info/exclude"])
    for parent in reversed(folder.parents):
        if parent.is_relative_to(top):
            ignores += _read_ignores(parent, list(_IGNORE_FILES))
    return () if _is_ignored(ignores, f"{folder}/") else ignores


def _read_ignores(folder: Path, names: list[str]) -> _Ignores:
    found = []
    for name in names:
        try:
            lines = (folder / name).read_text(encoding="utf-8-sig", errors="replace").splitlines()
            found.append((str(folder), GitIgnoreSpec.from_lines(lines)))
        except (OSError, ValueError):
            continue
    return tuple(found)


def _is_ignored(ignores: _Ignores, path: str) -> bool:
    for folder, spec in reversed(ignores):
        verdict = spec.check_file(path[len(folder) :].lstrip(os.sep)).include
        if verdict is not None:
            return verdict
    return False
