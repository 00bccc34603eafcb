"""Carries out a plan on disk: all of it, or none."""

import contextlib
import os
import tempfile
import zlib
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from evalset_lsp.analysis.checking import check
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.files import BOM
from evalset_lsp.core.rules import EMPTY_SET
from evalset_lsp.core.writing import ChangedError, write_atomically
from evalset_lsp.formats.interface.plan import ManageError, Plan

_MAX_FINDINGS = 10
_LOCK_SECONDS = 30


class OutdatedError(ManageError):
    """A file changed after the plan was made."""


def write(plan: Plan) -> Callable[[], None]:
    """Returns a function that takes the changes back. Raises `ManageError`."""
    wanted: dict[Path, str | None] = {**plan.texts, **dict.fromkeys(plan.deleted)}
    done: dict[Path, tuple[str | None, str | None]] = {}  # the text before and after

    def undo() -> None:
        for path, (before, after) in reversed(done.items()):
            with contextlib.suppress(OSError):
                if _saved_text(path) == after:  # or else someone has saved it since
                    _put(path, before, after)

    with _locked():
        try:
            for path, text in wanted.items():
                before = _saved_text(path)
                _require_unchanged(plan, path, before)
                # The editor reads a file without its byte order mark.
                mark = BOM if before and before.startswith(BOM) else ""
                after = text and mark + text.removeprefix(mark)
                _put(path, after, before)
                done[path] = before, after
        except ChangedError:
            undo()
            raise OutdatedError(f"{path.name} was changed meanwhile. Try again.") from None
        except OSError as error:
            undo()
            raise ManageError(f"Cannot change {path}: {error.strerror or error}.") from None
        except BaseException:
            undo()
            raise
    return undo


def new_findings(workspace: Workspace, plan: Plan) -> list[str]:
    """The errors and warnings that a plan brings."""
    before = {each.path: each.document.text for each in plan.rewritten}
    old = {path: _findings(workspace, path, text) for path, text in before.items()}
    # Together, since a set is checked against its config.
    for path, text in plan.texts.items():
        workspace.files.set_buffer(path, text)
    messages = [
        f"{path.name}: {each}"
        for path, text in plan.texts.items()
        for each in _findings(workspace, path, text) - old.get(path, Counter())
    ]
    for path in plan.texts:
        workspace.files.set_buffer(path, None)
    return messages[:_MAX_FINDINGS]


def _findings(workspace: Workspace, path: Path, text: str) -> Counter[str]:
    file = workspace.open(path, text)
    return Counter(
        f"{finding.severity}: {finding.message} [{finding.code}]"
        for finding, _, _ in (check(file) if file else ())
        if finding.severity in ("error", "warning") and finding.code != EMPTY_SET.code
    )


def _require_unchanged(plan: Plan, path: Path, saved: str | None) -> None:
    expected: dict[Path, str | None] = {each.path: None for each in plan.created}
    expected |= {each.path: each.document.text.removeprefix(BOM) for each in plan.rewritten}
    if path in expected and expected[path] != (saved and saved.removeprefix(BOM)):
        raise OutdatedError(f"{path.name} was changed meanwhile. Try again.")


def _saved_text(path: Path) -> str | None:
    return path.read_bytes().decode("utf-8", "surrogateescape") if path.exists() else None


def _put(path: Path, text: str | None, replacing: str | None) -> None:
    if text is None:
        path.unlink(missing_ok=True)
    else:
        write_atomically(path, text, replacing)


def _locked() -> contextlib.AbstractContextManager[object]:
    """Makes a user's commands take turns. Writes are brief, so one lock serves every project."""
    import filelock  # slow to import, and only a write needs it

    # Users may share the temporary folder, and cannot open each other's lock.
    user = zlib.crc32(os.fsencode(os.path.expanduser("~")))  # noqa: PTH111 (never raises)
    path = Path(tempfile.gettempdir(), f"evalset-lsp-{user:08x}.lock")
    try:
        return filelock.FileLock(path).acquire(timeout=_LOCK_SECONDS)
    except filelock.Timeout:
        raise ManageError("Another evalset-lsp command is still writing. Try again.") from None
    except OSError as error:
        raise ManageError(f"Cannot lock {path}: {error.strerror or error}.") from None
