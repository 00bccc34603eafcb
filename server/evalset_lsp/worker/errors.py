"""Turns exceptions into something the user can act on."""

import traceback
from pathlib import Path

from .protocol import Raised

_OWN_FOLDER = Path(__file__).parents[1]
_STANDARD_LIBRARY = Path(traceback.__file__).parent
_MAX_TEXT = 2000


class RefusedError(Exception):
    """The run cannot start. The message is for the user."""


def is_users_code(filename: str) -> bool:
    path = Path(filename)
    return (
        path.is_absolute()
        and not {"site-packages", "dist-packages"}.intersection(path.parts)
        and not path.is_relative_to(_STANDARD_LIBRARY)
        and not path.is_relative_to(_OWN_FOLDER)
    )


def describe(error: BaseException) -> Raised:
    # Parallel agents and MCP clients wrap the real error in exception groups.
    while inner := getattr(error, "exceptions", None):
        error = inner[0]
    text = _name_and_text(error)
    if (cause := error.__cause__) and str(cause) not in text:
        text += f" (caused by {_name_and_text(cause)})"
    path, line = _users_line(error) or (cause and _users_line(cause)) or (None, None)
    return {"text": text, "path": path, "line": line}


def _name_and_text(error: BaseException) -> str:
    text = str(error).strip()
    if len(text) > _MAX_TEXT:
        # Cut at a space, since half of a secret would not be recognised and redacted.
        text = text[:_MAX_TEXT].rpartition(" ")[0] + " …"
    return f"{type(error).__name__}: {text}" if text else type(error).__name__


def _users_line(error: BaseException) -> tuple[str, int] | None:
    lines = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        lines.append((error.filename, error.lineno))
    return next(((path, n) for path, n in reversed(lines) if n and is_users_code(path)), None)
