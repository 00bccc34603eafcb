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
from decimal import ROUND_HALF_UP, Decimal, localcontext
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
_BAD_QUOTE = "a quote is not closed, or not doubled"
# A currency or a unit, in each way that a number format writes one, and its padding.
_LITERAL = re.compile(r'"([^"]*)"|\[\$([^-\]]*)[^\]]*\]|[_*].|\\')
_AROUND = r'(?:"[^"]*"|\[\$[^\]]*\]|[_*\\].|[$€£¥ ])*'
_NUMBER_FORMAT = re.compile(
    rf"(?P<before>{_AROUND})(?P<groups>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0+))?"
    rf"(?P<percent>%?)(?P<after>{_AROUND})"
)
# Tabs are often written with no quoting at all.
_DIALECTS: tuple[dict[str, Any], ...] = (
    *({"delimiter": each} for each in ",;\t|"),
    {"delimiter": "\t", "quoting": csv.QUOTE_NONE},
)


class Line(NamedTuple):
    number: int
    cells: list[str]
    fault: str | None = None  # why it has none. That is harmless in a title.


class Table(NamedTuple):
    """One way to read a file: with one separator, or one of its sheets. No line is blank."""

    lines: list[Line]
    sheet: str | None = None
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
        shell=", or name its encoding, as in --encoding cp1252, cp932 or utf-16.", editor="."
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
    lines: list[Line] = []
    while not lines[MAX_ROWS + 1 :]:
        start = reader.line_num + 1
        try:
            cells = next(reader)
        except StopIteration:
            break
        except csv.Error as error:
            lines.append(Line(start, [], str(error) if "limit" in str(error) else _BAD_QUOTE))
        else:
            is_open = "quoting" in dialect and any(c[:1] == '"' and c.count('"') % 2 for c in cells)
            lines += [Line(start, [], _BAD_QUOTE)] if is_open else _unless_blank(start, cells)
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
    if not (form := _NUMBER_FORMAT.fullmatch(cell.number_format.partition(";")[0])):
        return f"{value:.15g}"
    scaled, decimals = (
        Decimal(repr(value)) * (100 if form["percent"] else 1),
        len(form["decimals"] or ""),
    )
    width = len(form["whole"]) + decimals + bool(decimals)
    with localcontext(rounding=ROUND_HALF_UP):
        digits = f"{abs(scaled):0{width}{',' if form['groups'] else ''}.{decimals}f}"
    before, after = (
        _LITERAL.sub(lambda m: m[1] or m[2] or "", form[e]) for e in ("before", "after")
    )
    return f"{'-' if value < 0 else ''}{before}{digits}{form['percent']}{after}"


def _unless_blank(number: int, cells: Any) -> Iterator[Line]:
    texts = [_text(each) for each in cells]
    if any(texts):
        yield Line(number, texts)


def _text(cell: Any) -> str:
    if isinstance(cell, dict | list):
        return NESTED
    text = cell if isinstance(cell, str) else "" if cell is None else json.dumps(cell)
    return re.sub(r"\r\n?", "\n", text).strip()
