"""Turns exceptions into something the user can act on."""

import os
import traceback
from pathlib import Path

from .protocol import Raised

_OWN_FOLDER = Path(__file__).parents[1]
_NOT_THE_USERS = tuple(
    os.path.normcase(f"{each}{os.sep}") for each in (_OWN_FOLDER, Path(traceback.__file__).parent)
)
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_MAX_TEXT = 2000
_EXPLANATION = "_evalset_explanation"


class RefusedError(Exception):
    """The run cannot start. The message is for the user."""


def is_users_code(filename: str) -> bool:
    """Without `Path`, which is ten times slower, and this is asked of every module."""
    path = os.path.normcase(filename) + os.sep
    return (
        os.path.isabs(filename)  # noqa: PTH117
        and _INSTALLED.isdisjoint(path.split(os.sep))  # noqa: PTH206
        and not path.startswith(_NOT_THE_USERS)
    )


def explain(error: BaseException, text: str) -> None:
    """Gives a model's error our words, and leaves it as it is for the code that catches it."""
    vars(error)[_EXPLANATION] = text


def describe(error: BaseException) -> Raised:
    # Parallel agents and MCP clients wrap the real error in exception groups.
    while inner := getattr(error, "exceptions", None):
        error = inner[0]
    cause = error.__cause__
    path, line = _users_line(error) or (cause and _users_line(cause)) or (None, None)
    if text := getattr(error, _EXPLANATION, None) or getattr(cause, _EXPLANATION, None):
        return {"text": text, "path": path, "line": line, "is_explained": True}
    text = _name_and_text(error)
    if cause and str(cause) not in text:
        text += f" (caused by {_name_and_text(cause)})"
    return {"text": text, "path": path, "line": line}


def traceback_text(error: BaseException) -> str:
    """As Python prints it, less the frames of our hooks."""
    parts = [traceback.TracebackException.from_exception(error)]
    for each in parts:
        each.stack[:] = [f for f in each.stack if not Path(f.filename).is_relative_to(_OWN_FOLDER)]
        inner = getattr(each, "exceptions", None) or ()
        parts += filter(None, [each.__cause__, each.__context__, *inner])
    return "".join(parts[0].format()).rstrip()


def shortened(text: str, limit: int) -> str:
    """Cut at a space, since half of a secret would not be recognised and redacted."""
    return text if len(text) <= limit else text[:limit].rpartition(" ")[0] + " …"


def _name_and_text(error: BaseException) -> str:
    text = shortened(str(error).strip(), _MAX_TEXT)
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _users_line(error: BaseException) -> tuple[str, int] | None:
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno))
    return next(((path, n) for path, n in reversed(lines) if n and is_users_code(path)), None)
