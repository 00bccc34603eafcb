"""Opens an SQLite file wherever it is."""

import contextlib
import os
import sqlite3
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote


def connect(
    path: Path, mode: Literal["ro", "rw", "rwc"], **options: Any
) -> contextlib.closing[sqlite3.Connection]:
    # Not `as_uri`: it makes a Windows share's server the URI's host, which SQLite refuses.
    uri = f"file:{quote(os.fsencode(path), safe='')}?mode={mode}"
    return contextlib.closing(sqlite3.connect(uri, uri=True, **options))
