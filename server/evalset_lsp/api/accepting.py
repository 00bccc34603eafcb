"""Makes the agent's current behaviour the expectation: at the cursor, or for a whole set."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.markup import counted, listed, quoted
from evalset_lsp.document.edits import Change, edits_for
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.accepting import Difference, accept_fixes, explanations
from evalset_lsp.formats.interface.evalfile import EvalFile, Place
from evalset_lsp.formats.interface.manager import pick, require_json
from evalset_lsp.formats.interface.plan import Entry, ManageError, Plan, Rewrite

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult
    from evalset_lsp.store.history import Stored


def why_not(latest: LatestResult | None) -> str | None:
    """Why a case has no behaviour to accept."""
    if latest is None:
        return "it has not been run"
    if latest.behaviour_changed:
        return f"it has to run again, as {listed(latest.changes, 2)}"
    result = latest.result
    is_cut_short = result.status == "error" or (result.needs == "run" and not result.metrics)
    if result.actual_output is None and (is_cut_short or not result.turns):
        return "its last run gave no answer"
    from evalset_lsp.results.trace import troubles

    if any(not each.is_answered for steps in result.traces if steps for each in troubles(steps)):
        return "a turn of its last run did not end normally"
    return None


def offers(results: Results, file: EvalFile, place: Place) -> tuple[list[Fix], list[str]]:
    """The fixes at the cursor, whose paths start at the case, and what stands in others' way."""
    latest = None if place.case is None else results.of(file).get(place.case)
    if place.case is None or latest is None:
        return [], []
    plain = list(file.accepting.mock_actions(place, latest.result))
    if why_not(latest):
        return plain, []
    plain += file.accepting.accept_actions(place, latest.result)
    if not file.accepting.differences(place.case, latest.result, literal=True):
        return plain, []
    turns = enumerate(file.cases[place.case].turns)
    turn = next((i for i, each in turns if place.inner[: len(each.path)] == each.path), None)
    loose = _differences(results, file, place.case, latest)
    fixes = list(accept_fixes(loose, turn, (file.accepting, place.case)))
    titles = {each.title for each in fixes}
    fixes += [each for each in plain if each.title not in titles]
    return fixes, [e.remark for e in loose if e.remark and not e.changes and e.turn == turn]


def plan(
    results: Results, file: EvalFile, keys: Sequence[str] = (), *, literal: bool = False
) -> tuple[Plan, list[str]]:
    """For the cases with these ids or names, or all, and the ids that cannot be wholly accepted.

    Raises `ManageError`.
    """
    require_json(file.path, file.document)
    entries = [Entry(case.id, case.name, file.path) for case in file.cases]
    named = [pick(key, "case", f"in {file.path.name}", list(enumerate(entries))) for key in keys]
    latest_results, notes, left = results.of(file), [], []
    accepted: dict[int, list[Change]] = {}
    for index in dict.fromkeys(named or range(len(entries))):
        latest, entry = latest_results.get(index), entries[index]
        if (reason := why_not(latest)) or not latest:
            notes.append(f"{quoted(entry.title)} is left as it is: {reason}.")
            left.append(entry.id or "")
            continue
        found = (
            file.accepting.differences(index, latest.result, literal=True)
            if literal
            else _differences(results, file, index, latest)
        )
        if changes := [change for each in found for change in each.changes]:
            accepted[index] = changes
        is_refused = any(not each.changes for each in found)
        left += [entry.id or ""] if is_refused else []
        remarks = [*explanations(found), *(() if is_refused else _beyond_accepting(latest.result))]
        notes += [f"{quoted(entry.title)}: {each}" for each in remarks]
    if not accepted:
        return Plan("There is nothing to accept.", [], notes=notes), left
    message = f"Accepted what the agent did in {counted(len(accepted), 'case')}."
    return _writing(file, accepted, message, notes), left


def plan_part(
    results: Results,
    file: EvalFile,
    index: int,
    latest: LatestResult,
    turn: int | None,
    calls: bool,
) -> Plan:
    """For a turn's calls, or else for its reply or the output. Raises `ManageError`."""
    own = [e for e in _differences(results, file, index, latest) if e.turn in (turn, None)]
    meant = [each for each in own if (each.subject in ("calls", "confirmation")) == calls]
    if not (changes := [change for each in meant for change in each.changes]):
        reasons = (each.remark for each in (*meant, *own) if each.remark and not each.changes)
        raise ManageError(next(reasons, "The case expects this already."))
    what = "call" if calls else "output" if meant[0].subject == "output" else "reply"
    return _writing(file, {index: changes}, f"Accepted the {what}.", explanations(meant))


def _writing(
    file: EvalFile, accepted: dict[int, list[Change]], message: str, notes: list[str]
) -> Plan:
    needed, edits = file.accepting.enforcement(accepted), []
    for index, changes in accepted.items():
        more = needed.changes.get(index, ())
        edits += edits_for(file.document, [*changes, *more], file.case_path(index))
    entries = [Entry(file.cases[i].id, file.cases[i].name, file.path) for i in accepted]
    planned = Plan(message, entries, (), [Rewrite(file.path, file.document, edits)], notes=notes)
    return planned.along_with(needed.config, *needed.notes)


def diff(planned: Plan, name: Callable[[Path], str]) -> str:
    before = {each.path: each.document.text for each in planned.rewritten}
    lines = (
        line
        for path, text in planned.texts.items()
        for line in difflib.unified_diff(
            before.get(path, "").splitlines(),
            text.splitlines(),
            name(path),
            name(path),
            lineterm="",
        )
    )
    return "".join(f"{line}\n" for line in lines)


def still_failing(file: EvalFile, index: int, latest: LatestResult) -> LatestResult | None:
    """An edit to one expectation leaves the failures of the others in place."""
    if not latest.case_changed:
        return latest
    if latest.behaviour_changed:
        return None
    result = file.accepting.unsettled(index, latest.result)
    is_failing = any(metric.status == "failed" for metric in result.metrics)
    return latest._replace(result=result) if is_failing else None


def _beyond_accepting(result: CaseResult) -> Iterator[str]:
    for metric in result.metrics:
        failed = [each.id for each in metric.rubrics if each.score is not None and each.score < 1]
        if metric.status == "failed" and metric.subject == "other" and failed:
            yield f"Accepting changes no check or rubric, so {listed(failed)} will still fail."


def _differences(
    results: Results, file: EvalFile, index: int, latest: LatestResult
) -> Sequence[Difference]:
    """A value that differs from the run before is volatile only if the agent was the same."""
    from evalset_lsp.core.errors import HistoryError
    from evalset_lsp.store.history import History
    from evalset_lsp.store.paths import store_path
    from evalset_lsp.store.restoring import shown_result

    def read() -> dict[str, list[Stored]]:
        try:
            return History(file.root).recent(file.path) if saved_at else {}
        except HistoryError:
            return {}

    saved_at, present = file.files.saved_at(store_path(file.root)), results.present(file)
    recent = file.files.cached(("recent results", file.path, saved_at), read)
    earlier = [
        shown_result(each, file.root)
        for each in recent.get(latest.result.id, ())
        if not present.held(index, each).behaviour_changed
    ]
    return file.accepting.differences(index, latest.result, earlier)
