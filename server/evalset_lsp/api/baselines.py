"""Reads a run that was exported as JSON, from a file or from git."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from evalset_lsp.api.project import absolute
from evalset_lsp.core.audience import worded
from evalset_lsp.core.errors import HistoryError
from evalset_lsp.core.files import MAX_FILE_BYTES
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.engine.gate import Baseline
from evalset_lsp.results.baseline import contradictions
from evalset_lsp.results.model import Run
from evalset_lsp.store import git


def read_baseline(
    source: Run | str | Path,
    paths: Iterable[str | Path] = (),
    *,
    accept_weaker: bool = False,
    folder: Path = Path(),
) -> Baseline:
    """For a run of these `paths`. Raises `HistoryError`."""
    run = source if isinstance(source, Run) else read_run(source, folder)
    name = "The baseline" if isinstance(source, Run) else one_line(str(source))
    if not run.cases:
        raise HistoryError(f"{name} has no case, so nothing could be held to it. Export a new one.")
    if run.state != "completed":
        state = run.state.replace("_", " ")
        raise HistoryError(f"{name} is of a run that did not complete ({state}). Export a new one.")
    if found := next(contradictions(run), None):
        raise HistoryError(
            f"{name} contradicts itself: {found}. Export a new one, and do not edit it."
        )
    folders = tuple(each for each in map(absolute, paths) if os.path.isdir(each))  # noqa: PTH112 (never raises)
    return Baseline(run, accept_weaker, folders)


def read_run(source: str | Path, folder: Path = Path()) -> Run:
    """A file, or `REF:FILE`, as seen from `folder`. Raises `HistoryError`."""
    if not (name := one_line(str(source))):
        raise HistoryError("The name of the exported run is empty.")
    try:
        stored = _in_git(source, folder)
        size = git.size_of(folder, stored) if stored else (folder / source).stat().st_size
        if size > MAX_FILE_BYTES:
            raise HistoryError(f"{name} is larger than {MAX_FILE_BYTES >> 20} MB.")
        data = git.content_of(folder, stored) if stored else (folder / source).read_bytes()
        return Run.model_validate(json.loads(data))
    except OSError as error:
        raise HistoryError(f"Cannot read {name}: {error.strerror}.") from None
    except (ValueError, RecursionError):
        raise HistoryError(
            f"{name} is not a run. "
            + worded(
                shell="`evalset-lsp runs export --format json` writes one.",
                editor="Export a run as JSON to get one.",
            )
        ) from None


def _in_git(source: str | Path, folder: Path) -> str | None:
    """Git comes first, or a pull request could add a file that is named like the argument."""
    ref, _, file = str(source).partition(":")
    if isinstance(source, Path) or not (ref and file) or Path(source).drive:
        return None
    if not git.object_id(folder, ref):
        if os.path.lexists(folder / source):
            return None
        if not git.object_id(folder, "HEAD"):
            raise HistoryError(f"{one_line(str(source))} is no file, and git finds no commit here.")
        raise HistoryError(
            f"git knows no ref {quoted(ref)} here. Fetch it, or in CI check out the whole history."
        )
    # As a path is read everywhere else, and then as git reads it.
    names = (f"{ref}:./{Path(file).as_posix()}", f"{ref}:{Path(file).as_posix()}")
    if found := next(filter(None, (git.object_id(folder, each) for each in names)), None):
        return found
    raise HistoryError(f"{one_line(ref)} has no file {one_line(file)}. Commit a baseline there.")
