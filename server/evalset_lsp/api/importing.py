"""Finds the cases in a spreadsheet: its header, the columns that are meant, and its rows."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.api.spreadsheets import MAX_ROWS, Line, Table, tables
from evalset_lsp.core.audience import worded
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.naming import id_from_words
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager, Row
from evalset_lsp.formats.interface.plan import ManageError, Plan
from evalset_lsp.store.restoring import withheld

_USUAL = {
    "message": "message question questions prompt query input usermessage userinput "
    "userquery userquestion userprompt utterance q 質問 質問文 質問内容 問い合わせ "
    "お問い合わせ 入力 メッセージ frage pregunta",
    "reply": "reply answer answers response output reference groundtruth expected expectedreply "
    "expectedanswer expectedresponse expectedoutput referenceanswer idealanswer correctanswer a "
    "回答 答え 返答 応答 正解 期待する回答 期待される回答 想定回答 antwort respuesta réponse",
    # Not a row's number, which would name another case once a row is inserted.
    "id": "id caseid evalid evalcaseid testid testcaseid questionid ケースid",
}
FIELDS = tuple(_USUAL)
_MAX_TITLE_LINES = 20
# Beside a column for what is wanted, these hold what the agent said.
_MAY_BE_ACTUAL = ("response", "output", "reply", "応答", "返答")
_WANTED = re.compile("expect|desire|ideal|correct|golden|期待|想定")


class UnclearColumnError(ManageError):
    def __init__(self, problem: str, field: str, headers: Sequence[str]) -> None:
        self.problem, self.field, self.headers = problem, field, headers
        way_out = worded(
            shell=f"Name it with --column {field}=HEADER"
            + ("." if field == "message" else f", or --column {field}= for none."),
            editor=f'Choose one, or head it "{field}".',
        )
        super().__init__(f"{problem} {way_out}")


class _Header(NamedTuple):
    table: Table
    position: int  # among the table's lines
    found: dict[str, list[int]]  # the columns that each field could mean

    @property
    def cells(self) -> list[str]:
        return self.table.lines[self.position].cells

    @property
    def rows(self) -> list[Line]:
        """A long sheet may repeat its header."""
        return [each for each in self.table.lines[self.position + 1 :] if each.cells != self.cells]

    @property
    def broken(self) -> Line | None:
        return next((each for each in self.rows if each.fault), None)

    @property
    def overlong(self) -> Line | None:
        rows = self.rows if self.table.is_separated else ()
        return next((each for each in rows if any(each.cells[len(self.cells) :])), None)

    @property
    def fit(self) -> tuple[int, int]:
        return sum(map(bool, self.found.values())), sum(map(bool, self.cells))


def plan(
    manager: Manager,
    file: EvalFile,
    path: Path,
    columns: Mapping[str, str],
    encoding: str | None = None,
) -> Plan:
    """`columns` are headers by field. An empty one means none. Raises `ManageError`."""
    if unknown := [each for each in columns if each not in FIELDS]:
        raise ManageError(f"There is no field {quoted(unknown[0])}. Fields: {listed(FIELDS)}.")
    headers = [each for table in tables(path, encoding) if (each := _header(table, columns))]
    if not headers:
        raise ManageError(f"{path.name} is empty.")
    best = max(headers, key=lambda h: (h.fit[0], *_soundness(h)))
    name = f"{path.name}, sheet {quoted(best.table.sheet)}" if best.table.sheet else path.name
    rows, notes = _rows(name, best, columns)
    others = (each.table.sheet for each in headers if each is not best and each.found["message"])
    if sheets := [quoted(each) for each in others if each]:
        notes.append(f"Only {name} was read, and not {listed(sheets)}. Save those as CSV.")
    planned = manager.import_cases(file, rows)
    return replace(planned, notes=[*notes, *planned.notes])


def _soundness(header: _Header) -> tuple[int, bool]:
    """Of one separator, among those that find equally many fields."""
    if header.table.sheet:
        return 0, True
    return header.fit[1], not (header.broken or header.overlong)


def _plain(header: str) -> str:
    letters = re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", header).casefold())
    return letters or header


def _header(table: Table, columns: Mapping[str, str]) -> _Header | None:
    """The line that names the most fields. Those above it are a title."""
    wanted = {
        field: [_plain(columns[field])] if field in columns else usual.split()
        for field, usual in _USUAL.items()
    }
    taken = {_plain(each) for each in columns.values()}
    candidates = []
    for position, line in enumerate(table.lines[: 1 if table.has_keys else _MAX_TITLE_LINES]):
        cells = [_plain(each) for each in line.cells]
        found = {
            field: [
                n
                for n, cell in enumerate(cells)
                if cell and cell in names and (field in columns or cell not in taken)
            ]
            for field, names in wanted.items()
        }
        if "reply" not in columns and any(cells[n] in _MAY_BE_ACTUAL for n in found["reply"]):
            found["reply"] = sorted(
                {*found["reply"], *(n for n, c in enumerate(cells) if _WANTED.search(c))}
            )
        candidates.append(_Header(table, position, found))
    if not candidates:
        return None
    most = max(each.fit[0] for each in candidates)
    # A title has one cell, and may read "Questions".
    best = [each for each in candidates if each.fit[0] == most]
    return next((each for each in best if each.fit[1] > 1), best[-1] if most else best[0])


def _chosen(name: str, header: _Header, columns: Mapping[str, str]) -> dict[str, int]:
    named = [each for each in header.cells if each]
    chosen = {field: own[0] for field, own in header.found.items() if len(own) == 1}
    filled = {n for row in header.rows for n, cell in enumerate(row.cells) if cell}
    for field, own in header.found.items():
        if own[1:]:
            rivals = [header.cells[n] for n in own]
            problem = f"In {name}, the {field} could be in {' or '.join(map(quoted, rivals))}."
            if len({*map(_plain, rivals)}) == 1:
                other = worded(shell=f", or name another with --column {field}=HEADER", editor="")
                raise ManageError(f"{problem} Rename one{other}.")
            raise UnclearColumnError(problem, field, rivals)
        is_needed = field == "message" or columns.get(field)
        may_be_there = field == "reply" and field not in columns and filled - {*chosen.values()}
        if not own and (is_needed or may_be_there):
            what = quoted(columns[field]) if columns.get(field) else f"that is known as the {field}"
            problem = f"{name} has no column {what}. Its columns: {listed(map(quoted, named), 12)}."
            free = [c for n, c in enumerate(header.cells) if c and n not in chosen.values()]
            raise UnclearColumnError(problem, field, free)
    return chosen


def _rows(name: str, header: _Header, columns: Mapping[str, str]) -> tuple[list[Row], list[str]]:
    word = "row" if header.table.sheet else "line"
    if broken := header.broken or (not header.cells and header.table.lines[header.position]):
        raise ManageError(f"{name}, line {broken.number}: {broken.fault}.")
    if len(header.table.lines) > MAX_ROWS + 1:
        raise ManageError(f"{name} has more than {MAX_ROWS:,} rows. Split it.")
    chosen = _chosen(name, header, columns)
    if overlong := header.overlong:
        raise ManageError(
            f"{name}, line {overlong.number} has more cells than the header. Put a text that "
            "holds the separator in quotes."
        )
    found: dict[str, tuple[int, Row]] = {}
    notes = []
    for number, cells, _ in header.rows:
        where, given = f"{name}, {word} {number}", dict(enumerate(cells))
        message, reply, case_id = (given.get(chosen.get(field, -1), "") for field in FIELDS)
        _require_text(where, message, reply, case_id)
        if reply and not message:
            raise ManageError(f"{where} has a reply and no message. Fill it in, or remove it.")
        row = Row(case_id or id_from_words(message, message), message, reply or None)
        if reason := withheld(where, list(row)):
            notes.append(f"{reason}, so it is left out.")
        elif message and (first := found.setdefault(row.id, (number, row)))[1] != row:
            same = f"id {quoted(case_id)}" if case_id else "message, with another reply,"
            way_out = "Remove one, or give each an id of its own."
            raise ManageError(f"{where} has the same {same} as {word} {first[0]}. {way_out}")
    if not found:
        raise ManageError(" ".join([f"{name} has no message below its header.", *notes]))
    if len(chosen) < header.fit[1]:
        read = (f"{quoted(header.cells[n])} as the {field}" for field, n in chosen.items())
        notes.append(f"Of its columns, only these are read: {listed(read)}.")
    if "reply" in chosen and (lacking := [str(n) for n, row in found.values() if not row.reply]):
        notes.append(f"There is no reply in {word} {listed(lacking, 12)}.")
    return [row for _, row in found.values()], notes


def _require_text(where: str, *cells: str) -> None:
    for cell in cells:
        if cell.startswith("\0"):
            raise ManageError(f"{where} has {cell[1:]} where text is needed.")
        if re.search("[\ud800-\udfff]", cell):
            raise ManageError(f"{where} has half of a character, which is not Unicode.")
