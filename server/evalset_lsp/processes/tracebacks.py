"""Reads the tracebacks that a runner prints."""

import re
from pathlib import Path

from evalset_lsp.results.model import SourceLine

_ESCAPES = re.compile(r"\x1b\[[0-9;]*m")
_FRAME = re.compile(r'^ *File "(.+)", line (\d+)', re.MULTILINE)
_MODULE = re.compile(r"^(\w+\.)+(?=\w+Error: )")
TRACEBACK = "Traceback (most recent call last):"


def without_traceback(text: str) -> str:
    """What an error says, in one line: its traceback's last words, if it has one."""
    text = _ESCAPES.sub("", text).replace("❌", "").strip()
    if frames := list(_FRAME.finditer(text)):
        lines = text[frames[-1].end() :].splitlines()[1:]
        said = [line for line in lines if line.strip() and not line.startswith(" ")]
        text = " ".join(said) or text.partition(TRACEBACK)[0]
    return _MODULE.sub("", " ".join(text.split()))


def users_line(text: str, root: Path) -> SourceLine | None:
    """The deepest frame of a traceback that is in the project's own code."""
    for name, line in reversed(_FRAME.findall(text)):
        path = Path(name)
        if path.is_relative_to(root.resolve()) and "site-packages" not in path.parts:
            return SourceLine(path=str(root / path.relative_to(root.resolve())), line=int(line))
    return None
