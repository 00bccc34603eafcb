"""A report that fits a pull-request comment. What an agent wrote is only ever set as code."""

import re
from collections.abc import Iterable

from evalset_lsp.core.markup import code, code_block, counted, one_line, plain
from evalset_lsp.reports import costs
from evalset_lsp.reports.content import Content, Row
from evalset_lsp.reports.hovers import call_outline
from evalset_lsp.reports.tables import render_table
from evalset_lsp.results.compare import Comparison
from evalset_lsp.results.labels import score_labels

# In bytes. With the bounded heading they stay under GitHub's 65,536, however that is counted.
_ROOM_FOR_DETAILS, _ROOM_FOR_NAMES, _ROOM_FOR_THE_REST = 22_000, 9_000, 4_000
_ROOM_FOR_THE_SUITE, _ROOM_FOR_COSTS = 5_000, 4_000
_OPEN_CASES, _LINES_OF_A_CASE, _LINE, _NOTICES = 10, 8, 400, 3
# GitHub finds mentions, references and emoji after it has undone backslashes.
_NOTICED_BY_GITHUB = re.compile(r"@|#|\bGH(?=-\d)|:(?=[\w+/-])", re.IGNORECASE)
_LIST_MARKER = re.compile(r"^(\d*)([-+=]|(?<=\d)[.)])")
_WORD_JOINER = "\u2060"


def to_markdown(content: Content) -> str:
    run, with_file = content.run, content.has_several_files
    worse = {id(row) for row in content.worse}
    notable = [*content.worse, *(r for r in content.rows if r.is_notable and id(r) not in worse)]
    details = _fitting((_details(row, with_file) for row in notable), _ROOM_FOR_DETAILS)
    leading = min(len(worse), _OPEN_CASES)

    blocks = [f"## {_prose(content.verdict)}", *details[:leading], *_suite(content.weaker)]
    blocks += map(_prose, content.sentences)
    if problems := list(filter(None, [run.error, *run.notices[:_NOTICES]])):
        blocks.append(code_block("\n".join(one_line(each, _LINE) for each in problems)))
    blocks += [*_suite(content.changed), *details[leading:_OPEN_CASES]]
    if folded := details[_OPEN_CASES:]:
        blocks.append(_folded(f"{len(folded)} more that failed or changed", "\n\n".join(folded)))
    if content.comparison:
        blocks += _costs(content.comparison)
    if others := notable[len(details) :]:
        blocks += _named(others, "failed or changed", with_file, _ROOM_FOR_NAMES)
    if rest := [row for row in content.rows if not row.is_notable]:
        word = "passed" if all(row.status == "passed" for row in rest) else "passed or scored"
        blocks += _named(rest, word, with_file, _ROOM_FOR_THE_REST)
    blocks.append(_prose(" · ".join(content.facts)))
    return "\n\n".join(blocks) + "\n"


def _suite(lines: list[str]) -> list[str]:
    return [_block((one_line(line, _LINE) for line in lines), _ROOM_FOR_THE_SUITE)] if lines else []


def _costs(comparison: Comparison) -> list[str]:
    if not (overall := costs.overall_rows(comparison)):
        return []
    by_case = render_table(costs.HEADER, costs.case_rows(comparison), False)
    folded = _folded("Cost by case", _block(by_case.splitlines(), _ROOM_FOR_COSTS))
    return [render_table(costs.HEADER, overall, markdown=True), folded]


def _block(lines: Iterable[str], room: int) -> str:
    wanted = list(lines)
    shown = _fitting(wanted, room)
    if left_out := len(wanted) - len(shown):
        shown.append(f"Left out for lack of room: {counted(left_out, 'line')}.")
    return code_block("\n".join(shown))


def _prose(text: str) -> str:
    joined = _NOTICED_BY_GITHUB.sub(lambda match: match[0] + _WORD_JOINER, text)
    return _LIST_MARKER.sub(r"\1\\\2", plain(joined, _LINE))


def _heading(row: Row, with_file: bool) -> str:
    name = code(row.case.title, 100) + (f" in {code(row.file, 100)}" if with_file else "")
    return " · ".join([f"{row.mark} {name} {row.status}", *row.tags])


def _details(row: Row, with_file: bool) -> str:
    scores = "" if row.is_gone or row.moves else " · ".join(score_labels(row.case.metrics, []))
    differences = row.change.differences if row.change else []
    lines = list(
        filter(
            None, [*row.reasons[:1], scores, " · ".join(row.moves), *row.reasons[1:], *differences]
        )
    )
    if row.has_failed and (calls := call_outline(row.case)):
        lines.insert(_LINES_OF_A_CASE - 1, f"Calls: {calls}")
    if hidden := lines[_LINES_OF_A_CASE:]:
        lines[_LINES_OF_A_CASE:] = [f"… and {counted(len(hidden), 'more line')}"]
    body = "\n".join(one_line(line, _LINE) for line in lines)
    return f"**{_heading(row, with_file)}**" + (f"\n\n{code_block(body)}" if body else "")


def _named(rows: list[Row], word: str, with_file: bool, room: int) -> list[str]:
    names = _fitting((f"- {_heading(row, with_file)}" for row in rows), room)
    blocks = [_folded(f"{counted(len(rows), 'case')} {word}, by name", "\n".join(names))]
    if left_out := len(rows) - len(names):
        blocks.append(
            f"Left out for lack of room: {counted(left_out, 'case')} that {word}. "
            "The HTML report has every case."
        )
    return blocks


def _fitting(texts: Iterable[str], room: int) -> list[str]:
    kept = []
    for text in texts:
        room -= len(text.encode()) + len("\n\n")
        if room < 0:
            break
        kept.append(text)
    return kept


def _folded(summary: str, body: str) -> str:
    return f"<details><summary>{summary}</summary>\n\n{body}\n\n</details>"
