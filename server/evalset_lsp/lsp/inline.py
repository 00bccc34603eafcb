"""Lenses that run cases, and the scores shown beside them."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from typing import Any

from lsprotocol import types

from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.interface.evalfile import TURN_TITLE_LENGTH
from evalset_lsp.lsp.convert import markdown
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.scores import Score
from evalset_lsp.lsp.status import case_label, id_span, set_label

_LINE_REST = re.compile(r"(?:[ \t]*,)?(?=[ \t]*(?:[\r\n]|\Z))")
# More than a screenful is a client that asks for the whole file, and shows no tooltips.
_MAX_TOOLTIP_CASES = 20


def command(title: str, name: str, **argument: Any) -> types.Command:
    # VS Code would draw "$(name)" as an icon.
    return types.Command(
        one_line(title).replace("$(", "$ ("), f"evalset.{name}", arguments=[argument]
    )


def set_commands(editor: Editor, view: View) -> Iterator[types.Command]:
    file, uri = view.file, view.uri
    if editor.scores.running_cases(file.path):
        yield command("■ Cancel run", "cancel", uri=uri)
        return
    context = "".join(f" · {name}: {value}" for name, value in file.run_context().items())
    yield command(f"▶ Run set{context}", "runSet", uri=uri)
    scores = editor.scores.of(file).values()
    if failed := sum(not score.result.succeeded for score in scores):
        yield command(f"Rerun {counted(failed, 'failed case')}", "runFailed", uri=uri)
    for choice in file.run_choices():
        yield command(choice.title, "runSet", uri=uri, cloud=choice.options.cloud)
    if scores:
        yield command("History", "history", uri=uri, show=True)


def code_lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens] | None:
    view = editor.view(params.text_document.uri)
    if view is None or not view.file.is_runnable:
        return None
    file = view.file
    top = view.range(file.document.root.start, file.document.root.start)
    lenses = [types.CodeLens(top, each) for each in set_commands(editor, view)]
    running = editor.scores.running_cases(file.path)
    for case, node in zip(file.cases, file.case_nodes, strict=True):
        if case.id is not None and node is not file.document.root:
            if case.id in running:
                action = command("■ Running… cancel", "cancel", uri=view.uri)
            else:
                action = command("▶ Run case", "runCase", uri=view.uri, caseIds=[case.id])
            lenses.append(types.CodeLens(view.range(node.start, node.start), action))
    return lenses


def inlay_hints(editor: Editor, params: types.InlayHintParams) -> list[types.InlayHint] | None:
    view = editor.view(params.text_document.uri)
    if view is None:
        return None
    file, text = view.file, view.text.value
    start, end = view.offset(params.range.start), view.offset(params.range.end)
    scores = editor.scores.of(file)
    first = bisect_left(file.case_nodes, start, key=lambda node: node.end)
    last = bisect_right(file.case_nodes, end, key=lambda node: node.start)
    labels: list[tuple[int, str, str | None]] = [
        (file.document.locate(path, "head")[0][1], one_line(label, 80), None)
        for path, label in file.annotations(range(first, last))
    ]
    if file.cases_path is not None and (summary := set_label(file, scores)):
        labels.append((file.document.locate(file.cases_path, "value")[0][0] + 1, summary, None))
    visible = [index for index in range(first, last) if index in scores]
    for index in visible:
        labels += _score_labels(view, index, scores[index], len(visible) <= _MAX_TOOLTIP_CASES)
    hints = []
    for offset, label, tooltip in sorted(labels, key=lambda each: each[0]):
        if label and start <= offset <= end:
            # A label reads best at the end of the line, after the comma.
            rest = _LINE_REST.match(text, offset)
            position = view.position(rest.end() if rest else offset)
            shown = markdown(tooltip) if tooltip else None
            hints.append(types.InlayHint(position, label, tooltip=shown, padding_left=True))
    return hints


def _score_labels(
    view: View, index: int, score: Score, explained: bool
) -> Iterator[tuple[int, str, str | None]]:
    from evalset_lsp.runs.inline import turn_label

    file = view.file
    yield id_span(file, index)[1], case_label(score), explanation(score) if explained else None
    turns, earlier = file.cases[index].turns, score.previous.turns if score.previous else []
    for number, ran in enumerate(score.result.turns if turns else ()):
        # After an edit, a score stays with the turn that has its user's words.
        title = one_line(ran.user_text, TURN_TITLE_LENGTH)
        moved = (turn for turn in (*turns[number : number + 1], *turns) if turn.title == title)
        same_place = turns[number] if len(turns) == len(score.result.turns) else None
        if turn := (next(moved, same_place) if score.case_changed else same_place):
            label = turn_label(ran, earlier[number] if number < len(earlier) else None, score.stale)
            opening, closing = file.document.locate(file.case_path(index) + turn.path, "value")[0]
            offset = opening + 1 if _LINE_REST.match(view.text.value, opening + 1) else closing
            yield offset, label, explanation(score, number) if explained else None


def explanation(score: Score, turn: int | None = None) -> str:
    from evalset_lsp.runs.explain import explain_case, explain_turn

    text = explain_case(score.result) if turn is None else explain_turn(score.result.turns[turn])
    changed = "The case" if score.case_changed else "The config or the agent"
    is_outdated = score.stale and not score.result.stale_reason
    return f"*{changed} has changed since this run.*\n\n{text}" if is_outdated and text else text
