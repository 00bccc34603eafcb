"""The scores and notes shown inline, and what explains them."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import NamedTuple

from lsprotocol import types

from evalset_lsp.core.markup import listed, one_line, plain
from evalset_lsp.engine.freshness import LatestResult, turn_pairs
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.pinning import UnpinnedLines, after_comma
from evalset_lsp.lsp.protocol_types import markup
from evalset_lsp.lsp.status import case_label, id_span, set_label

# More than a screenful is a client that asks for the whole file, and shows no tooltips.
_MAX_TOOLTIP_CASES = 20


class _Label(NamedTuple):
    offset: int | None  # none if it has no line to stand on
    text: str
    tooltip: str | None = None
    is_score: bool = True


@registry.feature(types.TEXT_DOCUMENT_INLAY_HINT, pace=Pace.PATIENT)
def inlay_hints(editor: Editor, params: types.InlayHintParams) -> list[types.InlayHint] | None:
    view = editor.view(params.text_document.uri)
    if view is None:
        return None
    file, text = view.file, view.text.value
    start, end = view.offset(params.range.start), view.offset(params.range.end)
    scores = editor.scores.of(file)
    first = bisect_left(file.case_nodes, start, key=lambda node: node.end)
    last = bisect_right(file.case_nodes, end, key=lambda node: node.start)
    lines = UnpinnedLines(text)
    labels = [
        _Label(after_comma(text, end_of_key), one_line(label, 80), is_score=False)
        for path, label in file.editing.annotations(range(first, last))
        for _, end_of_key in [file.document.locate(path, "head")[0]]
    ]
    if summary := set_label(file, scores):
        labels.append(_Label(_set_place(file, lines), summary))
    visible = [index for index in range(first, last) if index in scores]
    is_explained = len(visible) <= _MAX_TOOLTIP_CASES
    for index in visible:
        labels += _score_labels(file, lines, index, scores[index], is_explained)
    hints = []
    for offset, label, tooltip, is_score in sorted(labels, key=lambda each: each.offset or 0):
        if label and offset is not None and start <= offset <= end:
            hint = types.InlayHint(view.position(offset), label, padding_left=True)
            hint.tooltip = markup(editor, tooltip) if tooltip else None
            hint.data = _tone(label) if is_score else None
            hints.append(hint)
    return hints


def _tone(label: str) -> dict[str, str]:
    from evalset_lsp.results.headlines import tone

    return {"tone": tone(label)}


def _set_place(file: EvalFile, lines: UnpinnedLines) -> int | None:
    """Above the cases, or where no line there will do, below them."""
    if file.cases_path is None:
        return None
    opening, closing = file.document.locate(file.cases_path, "value")[0]
    return lines.place(file.document.root.start + 1, opening) or lines.place(closing, closing)


def score_lines(view: View, index: int, score: LatestResult) -> set[int]:
    """Those of a case that show a score."""
    labels = _score_labels(view.file, UnpinnedLines(view.text.value), index, score, False)
    return {view.position(each.offset).line for each in labels if each.offset and each.text}


def _score_labels(
    file: EvalFile, lines: UnpinnedLines, index: int, score: LatestResult, is_explained: bool
) -> Iterator[_Label]:
    from evalset_lsp.results.headlines import turn_label

    place = lines.place(id_span(file, index)[1], file.case_nodes[index].end)
    yield _Label(place, case_label(score), explanation(score) if is_explained else None)
    turns = file.cases[index].turns
    for own, number in turn_pairs(file, index, score).items():
        if label := turn_label(score.result, number, score.stale):
            path = file.case_path(index) + turns[own].path
            opening, closing = file.document.locate(path, "value")[0]
            is_one_line = "\n" not in file.document.text[opening:closing]
            place = lines.place(closing if is_one_line else opening, closing)
            yield _Label(place, label, explanation(score, number) if is_explained else None)


def explanation(score: LatestResult, turn: int | None = None) -> str:
    from evalset_lsp.reports.hovers import explain_case, explain_turn

    text = explain_case(score.result) if turn is None else explain_turn(score.result.turns[turn])
    if not (score.stale and text) or (score.result.stale_reason and turn is None):
        return text
    way = "A re-score will do." if score.needs == "rescore" else "The case has to run again."
    return f"*Stale: {plain(listed(score.changes))}. {way}*\n\n{text}"
