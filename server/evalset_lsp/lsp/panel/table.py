"""The page of a set: a row for each case, and a column for each metric."""

from collections import Counter
from typing import Any

from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.evalfile import Case
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.features.lenses import set_commands
from evalset_lsp.lsp.panel.blocks import Ask, Block, action, actions_of, block, dim, note, tone_of
from evalset_lsp.lsp.panel.source import Place, case_place
from evalset_lsp.lsp.status import set_label
from evalset_lsp.results.failures import failures
from evalset_lsp.results.labels import score_and_threshold, shown_metrics

ROWS = 50
_NOT_RUN = "not run"


def set_page(editor: Editor, view: View, place: Place) -> dict[str, Any]:
    file, scores = view.file, editor.scores.of(view.file)
    place = place.model_copy(update=dict.fromkeys(("case_id", "index", "turn", "repetition")))
    words, running = place.filter.casefold().split(), editor.scores.running_cases(file.path)
    statuses = {n: _status(scores.get(n)) for n, case in enumerate(file.cases) if _has(case, words)}
    found = [index for index, status in statuses.items() if place.status in (None, status)]
    actions = actions_of(set_commands(editor, view))
    ids = [case_id for index in found if (case_id := file.cases[index].id)]
    if ids and len(found) < len(file.cases) and file.setup.runs_locally and not running:
        actions.append(action(f"▶ Run these {len(ids)}", "runCase", uri=view.uri, caseIds=ids))
    summary = set_label(file, scores) or counted(len(file.cases), "case")
    head = block("head", file.path.name, summary, key="head", actions=actions)
    if not file.cases:
        return {"place": place.dumped(), "blocks": [head]}
    choices = [
        place.to(f"{status or 'all'} {count:,}", status=status, first_row=0)
        | {"current": status == place.status}
        for status, count in [(None, len(statuses)), *sorted(Counter(statuses.values()).items())]
    ]
    return {
        "place": place.dumped(),
        "blocks": [head, block("note", key="statuses", actions=choices)],
        "table": _table(view, place, found, scores, running),
    }


def _table(
    view: View, place: Place, found: list[int], scores: dict[int, LatestResult], running: set[str]
) -> dict[str, Any]:
    first = min(place.first_row, max(len(found) - 1, 0) // ROWS * ROWS)
    shown = found[first : first + ROWS]
    results = (scores[index].result for index in shown if index in scores)
    columns = {m.name: m.label for each in results for m in shown_metrics(each.metrics)}
    paging = [place.to("Previous", first_row=max(first - ROWS, 0))] if first else []
    paging += [place.to("Next", first_row=first + ROWS)] if found[first + ROWS :] else []
    told = f"{first + 1:,} to {first + len(shown):,} of {len(found):,}" if paging else ""
    ask: Ask = {"key": "filter", "prompt": "Filter by name or message", "value": place.filter}
    return {
        "filter": place.to("Filter", first_row=0) | {"ask": ask},
        "columns": [one_line(each, 40) for each in ("case", *columns.values())],
        "rows": [_row(view, index, scores.get(index), [*columns], running) for index in shown],
        "foot": note(told if shown else "No case matches.", key="rows", actions=paging),
    }


def _status(latest: LatestResult | None) -> str:
    return _NOT_RUN if latest is None else "stale" if latest.stale else latest.result.status


def _has(case: Case, words: list[str]) -> bool:
    texts = (case.id or "", case.name or "", *(each.title for each in case.turns))
    return all(any(word in text.casefold() for text in texts) for word in words)


def _row(
    view: View, index: int, latest: LatestResult | None, columns: list[str], running: set[str]
) -> Block:
    case, file = view.file.cases[index], view.file
    metrics = {each.name: each for each in shown_metrics(latest.result.metrics)} if latest else {}
    cells = [
        block("score", "", score_and_threshold(m)[0], tone=tone_of(m.status, is_stale=latest.stale))
        if latest and (m := metrics.get(name))
        else block("score")
        for name in columns
    ]
    why = [] if latest is None else latest.changes or [e.reason for e in failures(latest.result)]
    said = "running…" if case.id in running else one_line(why[0], 120) if why else ""
    run = action("▶", "runCase", uri=view.uri, caseIds=[case.id])
    run["detail"] = f"Run {one_line(case.name or case.id or '')}"
    can_run = case.id and file.setup.runs_locally and case.id not in running
    return block(
        "row",
        one_line(case.name or case.id or f"case {index + 1}"),
        dim(said),
        key=f"row {index}",
        link=case_place(view, index).to("Show this case"),
        tone=latest and tone_of(latest.result.status, is_stale=latest.stale),
        cells=cells,
        actions=[run] if can_run else [],
    )
