"""Words a message for where it is shown. A process serves an editor or a shell, never both."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

_is_for_editor = False


def speak_to_editor() -> None:
    global _is_for_editor
    _is_for_editor = True


def worded(*, shell: str, editor: str = "") -> str:
    """Not for findings, which read the same in both places."""
    return editor if _is_for_editor else shell


def option_name(name: str, flag: str | None) -> str:
    """A request's field as a flag, or as the argument of an LSP command."""
    argument = re.sub("_(.)", lambda match: match[1].upper(), name)
    return worded(shell=flag or f"--{name.replace('_', '-')}", editor=f'"{argument}"')


def with_short_paths(message: str, roots: Iterable[Path]) -> str:
    """Paths start at the nearest of `roots`. One in double quotes is a value, and stays."""
    for root in sorted(roots, key=lambda each: -len(each.parts)):
        if root.name and str(root) in message:
            start = rf'(?<![\w"/\\]){re.escape(str(root))}'
            message = re.sub(start + re.escape(os.sep), "", message)
            name = root.name.replace("\\", "\\\\")
            message = re.sub(start + r"(?![\w-]|\.\w)", name, message)
    return message
