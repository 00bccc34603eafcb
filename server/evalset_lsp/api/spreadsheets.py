"""Reads the cells of a CSV, TSV, XLSX or JSON Lines file, as text."""

import csv
import datetime
import io
import itertools
import json
import re
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.audience import worded
from evalset_lsp.core.files import BOM
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.formats.interface.plan import ManageError

MAX_BYTES, MAX_ROWS = 32 << 20, 10_000
_MAX_UNPACKED_BYTES, _MAX_COLUMNS = 256 << 20, 256
_MAX_BLANK_ROWS = 100_000  # a formatted column runs on to the end of the sheet
# In place of cells that are no text. Only in a column that is used are they a fault.
UNCOMPUTED, NESTED = "\0a formula that has no value", "\0a list or an object"
# Tabs are often written with no quoting at all.
_DIALECTS: tuple[dict[str, Any], ...] = (
    *({"delimiter": each} for each in ",;\t|"),
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
)


class Line(NamedTuple):
    number: int
    cells: list[str]


class Table(NamedTuple):
    """One way to read a file: with one separator, or one of its sheets. No line is blank."""

    lines: list[Line]
    sheet: str | None = None
    fault: str | None = None  # why its lines end early
    is_separated: bool = False  # so that a cell too many comes from a stray separator
    has_keys: bool = False  # its first line is the header for certain


def tables(path: Path, encoding: str | None) -> list[Table]:
    """Raises `ManageError`."""
    suffix = path.suffix.lower()
    if suffix not in (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".jsonl", ".ndjson"):
        raise ManageError(
            f"{path.name} is not named as CSV, TSV, XLSX or JSON Lines. Save it as one."
        )
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ManageError(f"{path.name} is larger than {MAX_BYTES >> 20} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise ManageError(f"Cannot read {path}: {error.strerror or error}.") from None
    if suffix in (".xlsx", ".xlsm"):
        return _sheets(path.name, data)
    text = _decoded(path.name, data, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return [_objects(path.name, text)]
    return [_separated(text, dialect) for dialect in _DIALECTS]


def _decoded(name: str, data: bytes, encoding: str | None) -> str:
    way_out = 'Save it as "CSV UTF-8" or as XLSX' + worded(
        shell=", or name its encoding, as in --encoding cp932.", editor="."
    )
    try:
        text = data.decode(encoding or "utf-8")
    except LookupError:
        raise ManageError(f"There is no text encoding {quoted(encoding or '')}.") from None
    except UnicodeError:
        text = "\0"
    if "\0" in text:
        raise ManageError(f"{name} is not {encoding or 'UTF-8'}. {way_out}")
    return text.removeprefix(BOM)


def _separated(text: str, dialect: dict[str, Any]) -> Table:
    reader = csv.reader(
        io.StringIO(text, newline=""), strict=True, skipinitialspace=True, **dialect
    )
    lines, start = list[Line](), 1
    try:
        for cells in reader:
            lines += _unless_blank(start, cells)
            start = reader.line_num + 1
            if lines[MAX_ROWS + 1 :]:
                break
    except csv.Error as error:
        cause = str(error) if "limit" in str(error) else "a quote is not closed, or not doubled"
        return Table(lines, fault=f"line {start}: {cause}.", is_separated=True)
    return Table(lines, is_separated=True)


def _objects(name: str, text: str) -> Table:
    found: list[tuple[int, dict[str, Any]]] = []
    written = ((n, line) for n, line in enumerate(text.split("\n"), 1) if line.strip())
    for number, line in itertools.islice(written, MAX_ROWS + 1):
        try:
            value = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise ManageError(f"{name}, line {number} is not JSON: {_cause(error)}.") from None
        if not isinstance(value, dict):
            raise ManageError(f"{name}, line {number} is no object. Write one on each line.")
        found.append((number, value))
    keys = [*dict.fromkeys(key for _, value in found for key in value)][:_MAX_COLUMNS]
    lines = (line for n, each in found for line in _unless_blank(n, map(each.get, keys)))
    return Table([*_unless_blank(0, keys), *lines], has_keys=True)


def _cause(error: Exception) -> str:
    return one_line(getattr(error, "msg", None) or str(error) or type(error).__name__).rstrip(".")


def _sheets(name: str, data: bytes) -> list[Table]:
    import openpyxl

    try:
        if (
            sum(e.file_size for e in zipfile.ZipFile(io.BytesIO(data)).infolist())
            > _MAX_UNPACKED_BYTES
        ):
            raise ManageError(f"{name} unpacks to over {_MAX_UNPACKED_BYTES >> 20} MB. Split it.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which are not read
            values, formulas = (
                openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=is_computed)
                for is_computed in (True, False)
            )
            visible = (each for each in values.worksheets if each.sheet_state == "visible")
            return [_sheet(each, formulas[each.title]) for each in visible]
    except ManageError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise ManageError(
            f"{name} cannot be read as XLSX ({_cause(error)}). Save it again, without a password."
        ) from None


def _sheet(values: Any, formulas: Any) -> Table:
    values.reset_dimensions()  # some programs state a wrong size
    formulas.reset_dimensions()
    rows = zip(*(each.iter_rows(max_col=_MAX_COLUMNS) for each in (values, formulas)), strict=True)
    lines: list[Line] = []
    for number, (cells, written) in enumerate(itertools.islice(rows, _MAX_BLANK_ROWS), 1):
        texts = [
            UNCOMPUTED if own.data_type == "f" and _lacks_a_value(cell) else _shown(cell)
            for cell, own in zip(cells, written, strict=True)
        ]
        lines += _unless_blank(number, texts)
        if lines[MAX_ROWS + 1 :]:
            break
    return Table(lines, values.title)


def _lacks_a_value(cell: Any) -> bool:
    """A formula that gave an empty text has another type."""
    return bool(cell.data_type == "e" or (cell.value is None and cell.data_type == "n"))


def _shown(cell: Any) -> Any:
    """As the sheet shows it, where that changes what it means."""
    from openpyxl.utils.escape import unescape

    value = cell.value
    if isinstance(value, str):
        return unescape(value)
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(":00").removesuffix(" 00:00")
    if isinstance(value, datetime.time):
        return value.isoformat().removesuffix(":00")
    if not isinstance(value, int | float):
        return value and str(value)
    if digits := re.fullmatch(r"(0+)(?:\.(0+))?(%?)", cell.number_format):
        whole, decimals, percent = len(digits[1]), len(digits[2] or ""), digits[3]
        width = whole + decimals + bool(decimals)
        return f"{value * (100 if percent else 1):0{width}.{decimals}f}{percent}"
    return f"{value:.15g}"


def _unless_blank(number: int, cells: Any) -> Iterator[Line]:
    texts = [_text(each) for each in cells]
    if any(texts):
        yield Line(number, texts)


def _text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return NESTED
    text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)
    return re.sub(r"\r\n?", "\n", text).strip()
