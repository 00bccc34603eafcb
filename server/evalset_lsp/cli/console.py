"""Keeps all that a command prints from being taken for a command to the CI service."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any, TextIO

from evalset_lsp.core.markup import without_commands


class _Console:
    """A stream, not each message, since tables and wrapping decide what starts a line."""

    def __init__(self, stream: TextIO) -> None:
        self.unguarded = stream
        self._line = ""  # as much of the unfinished one as can begin a command

    def write(self, text: str) -> int:
        whole = self._line + text
        self.unguarded.write(without_commands(whole, start=len(self._line)))
        line = whole[max(whole.rfind("\n"), whole.rfind("\r")) + 1 :].lstrip()
        self._line = line if len(line) < 8 else f"x{line[-6:]}"
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.unguarded, name)


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    streams = sys.stdout, sys.stderr
    # Without a console, as under pythonw, there are none.
    sys.stdout, sys.stderr = (each and _Console(each) for each in streams)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = streams


def unguarded_stdout() -> TextIO:
    """For commands of our own."""
    return getattr(sys.stdout, "unguarded", sys.stdout)
