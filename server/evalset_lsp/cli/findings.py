"""Prints findings as text, JSON, GitHub annotations or SARIF."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import quote

import click

from evalset_lsp import __version__
from evalset_lsp.analysis.checking import SEVERITIES
from evalset_lsp.analysis.formats import rules_by_section
from evalset_lsp.api.findings import PlacedFinding
from evalset_lsp.cli.output import shown
from evalset_lsp.core.markup import counted, printable
from evalset_lsp.document.text import Position

_COLOURS = {"error": "red", "warning": "yellow", "information": "blue", "hint": "cyan"}
_NOUNS = {"error": "error", "warning": "warning", "information": "note", "hint": "hint"}


def _as_text(entries: list[PlacedFinding], checked: int) -> str:
    counts = Counter(entry.finding.severity for entry in entries)
    totals = ", ".join(counted(counts[each], _NOUNS[each]) for each in SEVERITIES if counts[each])
    summary = f"Checked {counted(checked, 'file')}: {totals or 'no findings'}."
    if unchecked := {entry.path for entry in entries if entry.finding.reason == "unchecked-tools"}:
        summary += f" Tool names are unchecked in {counted(len(unchecked), 'set')}."
    return "\n\n".join(
        (*map(_text_block, entries), summary if checked or entries else "No eval files found.")
    )


def _text_block(entry: PlacedFinding) -> str:
    finding, line = entry.finding, entry.start.line + 1
    colour = _COLOURS[finding.severity]
    where = click.style(
        f"{printable(shown(entry.path))}:{line}:{entry.start.column + 1}:", bold=True
    )
    what = click.style(f"{finding.severity}[{finding.code}]", fg=colour, bold=True)
    lines = [f"{where} {what} {printable(finding.message)}"]
    before, marked, after = (printable(piece).replace("\t", "    ") for piece in entry.excerpt)
    gutter = " " * len(str(line))
    if before or marked or after:
        carets = click.style("^" * max(_width(marked), 1), fg=colour, bold=True)
        lines += [
            f" {line} | {before}{marked}{after}",
            f" {gutter} | {' ' * _width(before)}{carets}",
        ]
    for place, note in finding.related:
        lines.append(printable(f" {gutter} = {note}: {shown(place.path)}:{place.line + 1}"))
    return "\n".join(lines)


def _width(text: str) -> int:
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(bool(unicodedata.combining(character)) for character in text)


def _as_json(entries: list[PlacedFinding], checked: int) -> str:
    rows = [asdict(entry.problem) | {"path": shown(entry.path)} for entry in entries]
    return json.dumps(rows, indent=2)


def _in_repository(path: Path) -> str:
    """GitHub looks a path up from the top of the repository, whatever folder a step ran in."""
    # The working folder's comes first, as the file may lie in a submodule.
    for start in (Path.cwd(), path.parent):
        top = next((each for each in (start, *start.parents) if (each / ".git").exists()), None)
        if top and path.is_relative_to(top):
            return path.relative_to(top).as_posix()
    return shown(path)


def _as_github(entries: list[PlacedFinding], checked: int) -> str:
    def escaped(text: str, special: str = "%\r\n") -> str:
        return "".join(quote(c, safe="") if c in special else c for c in printable(text))

    lines = []
    for entry in entries:
        finding, start, end = entry.finding, entry.start, entry.end
        level = finding.severity if finding.severity in ("error", "warning") else "notice"
        file = escaped(_in_repository(entry.path), "%\r\n:,")
        lines.append(
            f"::{level} file={file},line={start.line + 1},col={start.column + 1},"
            f"endLine={end.line + 1},endColumn={end.column + 1},title={finding.code}"
            f"::{escaped(finding.message)}"
        )
    return "\n".join(lines)


def _as_sarif(entries: list[PlacedFinding], checked: int) -> str:
    def location(path: Path, start: Position, end: Position) -> dict[str, Any]:
        name = _in_repository(path)
        uri = path.as_uri() if Path(name).is_absolute() else quote(name, errors="surrogateescape")
        region = {
            "startLine": start.line + 1,
            "startColumn": start.column + 1,
            "endLine": end.line + 1,
            "endColumn": end.column + 1,
        }
        return {"physicalLocation": {"artifactLocation": {"uri": uri}, "region": region}}

    rules = {rule.code: rule for section in rules_by_section().values() for rule in section}
    described = [
        {
            "id": code,
            "shortDescription": {"text": rule.what},
            "help": {"text": f"{rule.why} {rule.remedy}"},
        }
        for code, rule in rules.items()
    ]
    results = [
        {
            "ruleId": entry.finding.code,
            "level": severity
            if (severity := entry.finding.severity) in ("error", "warning")
            else "note",
            # A single brace would start a placeholder.
            "message": {"text": entry.finding.message.replace("{", "{{").replace("}", "}}")},
            "locations": [location(entry.path, entry.start, entry.end)],
        }
        for entry in entries
    ]
    driver = {"name": "evalset-lsp", "version": __version__, "rules": described}
    run = {"tool": {"driver": driver}, "columnKind": "unicodeCodePoints", "results": results}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


FORMATTERS: dict[str, Callable[[list[PlacedFinding], int], str]] = {
    "text": _as_text,
    "json": _as_json,
    "github": _as_github,
    "sarif": _as_sarif,
}
