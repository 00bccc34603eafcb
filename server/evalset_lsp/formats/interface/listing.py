"""Entries as JSON and as tables."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from evalset_lsp.document.spelling import camel
from evalset_lsp.formats.interface.plan import Entry
from evalset_lsp.reports.tables import render_table


def entry_json(entry: Entry, *, camel_case: bool = False) -> dict[str, Any]:
    details = {camel(key) if camel_case else key: value for key, value in entry.details.items()}
    return {"id": entry.id, "name": entry.name, **details}


def render_entries(
    entries: Sequence[Entry], noun: str, file_name: Callable[[Path], str], *, markdown: bool = False
) -> str:
    """Columns that are empty in every row are left out."""
    if not entries:
        return f"No {noun}s.\n"
    rows = [{"name": entry.name} | entry_json(entry) for entry in entries]
    if noun != "case":
        rows = [row | {"file": file_name(e.path)} for row, e in zip(rows, entries, strict=True)]
    keys = dict.fromkeys(key for row in rows for key in row)
    used = [key for key in keys if key == "id" or any(row.get(key) is not None for row in rows)]
    header = [key.replace("_", " ").capitalize() for key in used]
    cells = [[_cell(row.get(key)) for key in used] for row in rows]
    return render_table(header, cells, markdown) + "\n"


def _cell(value: Any) -> str:
    if value is None:
        return "-"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
