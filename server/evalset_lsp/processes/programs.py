"""What runs through a vendor's own program have in common."""

import json
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted

# The width keeps a program from breaking a line inside a secret, where we would not know it.
OUTPUT_STYLE = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    "COLUMNS": "8000",
}


def take_json(path: Path) -> Any:
    """Removed once read, so that no round is given the one before's."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None
    finally:
        path.unlink(missing_ok=True)


def command_line(words: Sequence[str], folder: Path, start: Path) -> str:
    """For a shell in `start`, to run `words` in `folder`."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    if folder == start:
        return join(words)
    return f"{join(['cd', os.path.relpath(folder, start)])} && {join(words)}"


def refuse_repeated(ids: Iterable[str]) -> None:
    case_id, uses = Counter(ids).most_common(1)[0]
    if uses > 1:
        raise RunError(
            f"{uses} cases have the id {quoted(case_id)}, so their results could not be told "
            "apart. Make the ids unique."
        )
