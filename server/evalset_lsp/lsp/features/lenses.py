"""Lenses that run sets and cases."""

from collections.abc import Iterator

from lsprotocol import types

from evalset_lsp.core.markup import counted, listed, one_line
from evalset_lsp.engine.freshness import LatestResult, judge_calls
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp import registry
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.pacing import Pace
from evalset_lsp.lsp.protocol_types import command
from evalset_lsp.lsp.survivors import Survivors
from evalset_lsp.store.paths import stored_drafts


def set_commands(editor: Editor, view: View) -> Iterator[types.Command]:
    file, uri = view.file, view.uri
    if editor.scores.running_cases(file.path):
        yield command("■ Cancel run", "cancel", uri=uri)
        return
    scores = editor.scores.of(file)
    if file.is_empty_set:
        yield from _conversation_commands(editor, view)
        yield command("Add a case", "addCase", uri=uri)
        return
    if file.setup.runs_locally:
        yield from _local_commands(editor, view, scores)
    if file.setup.runs_in_cloud:
        yield command("☁ Run in the cloud", "runSet", uri=uri, cloud=True)
    yield from _conversation_commands(editor, view)
    if scores:
        yield command("History", "history", uri=uri, show=True)
    if file.setup.runs_locally:
        yield from _mutant_commands(editor, view, scores)
    if file.path in editor.chosen:
        yield command("Save choice in pyproject.toml", "saveChoices", uri=uri)


def _conversation_commands(editor: Editor, view: View) -> Iterator[types.Command]:
    file, uri = view.file, view.uri
    if not (editor.has_panel and file.setup.runs_locally and file.viewing.can_talk(None)):
        return
    waiting = []
    if stored_drafts(file.files, file.root, file.path):
        from evalset_lsp.lsp.conversations import Conversations  # slow to import

        waiting = [each.case_id for each in editor.shared(Conversations).of(file)]
    for case_id in waiting:
        place = {"isNew": True} if case_id is None else {"caseId": case_id}
        is_there = case_id is None or file.index_of(case_id) is not None
        yield command("Conversation not saved", "showPanel", uri=uri, talk=is_there, **place)
    if None not in waiting:
        yield command("Record a case", "showPanel", uri=uri, isNew=True, talk=True)


def _local_commands(
    editor: Editor, view: View, scores: dict[int, LatestResult]
) -> Iterator[types.Command]:
    file, uri = view.file, view.uri
    cost = _run_cost(file, scores, len(file.cases))
    yield command(f"▶ Run set{cost}{_for_real(file, None)}", "runSet", uri=uri)
    if failed := sum(score.result.has_failed for score in scores.values()):
        yield command(f"Rerun {counted(failed, 'failed case')}", "runFailed", uri=uri)
    to_rescore = {index: score for index, score in scores.items() if score.needs == "rescore"}
    if to_rescore:
        title = f"Re-score {counted(len(to_rescore), 'case')}{_judge_cost(file, to_rescore)}"
        yield command(title, "rescore", uri=uri)
    to_run = [c.id for i, c in enumerate(file.cases) if i not in scores or scores[i].needs == "run"]
    unreached = editor.unreached.get(file.path, set())
    left = [case.id for case in file.cases if case.id in unreached]
    is_partly_outdated = 0 < len(to_run) < len(file.cases)
    can_reuse = file.running.can_reuse and any(each.behaviour_changed for each in scores.values())
    if left and not can_reuse and (unreached.issuperset(to_run) or not is_partly_outdated):
        title = f"Run the remaining {counted(len(left), 'case')}"
        yield command(title, "runCase", uri=uri, caseIds=left)
    elif is_partly_outdated or can_reuse:
        rest = f", re-score {len(to_rescore)}" if to_rescore else ""
        yield command(
            f"Run {len(to_run)} outdated{rest}{_for_real(file, None)}", "runOutdated", uri=uri
        )


def _mutant_commands(
    editor: Editor, view: View, scores: dict[int, LatestResult]
) -> Iterator[types.Command]:
    file, uri, survivors = view.file, view.uri, editor.shared(Survivors)
    if (report := survivors.report(file)) is None:
        if any(each.is_green for each in scores.values()) and file.running.can_rescore:
            yield command("Test the tests", "mutate", uri=uri)
        return
    tested, survived = len(survivors.of(file)), report.count("survived")
    title = "No mutant tried" if report.score is None else f"Catches {report.share} of mutants"
    title += f" in {counted(tested, 'case')}" if tested < len(file.cases) else ""
    title += f" · {counted(survived, 'survivor')}" if survived else ""
    yield command(title, "mutate", uri=uri, show=True)
    if untried := report.count("untried"):
        title = f"Ask the judges about {untried} more (about {counted(report.judge_calls, 'call')})"
        yield command(title, "mutate", uri=uri, judge=True, confirm=False)


def case_commands(
    editor: Editor, view: View, index: int, score: LatestResult | None
) -> Iterator[types.Command]:
    file, uri, case_id = view.file, view.uri, view.file.cases[index].id
    if file.setup.runs_locally:
        cost = _run_cost(file, {index: score} if score else {}, 1)
        yield command(
            f"▶ Run case{cost}{_for_real(file, index)}", "runCase", uri=uri, caseIds=[case_id]
        )
    if file.accepting.is_unanswered(index):
        from evalset_lsp.api.accepting import why_not

        is_known = not why_not(score)
        title = "Accept" if is_known else "Run and accept"
        yield command(title, "accept", uri=uri, caseIds=[case_id], run=True, confirm=False)
    if score and score.needs == "rescore" and file.setup.runs_locally:
        title = f"Re-score{_judge_cost(file, {index: score})}"
        yield command(title, "rescore", uri=uri, caseIds=[case_id])
    if editor.has_panel:
        yield command("Conversation", "showPanel", uri=uri, caseId=case_id, index=index)
    elif score and (score.result.notes or not score.result.succeeded):
        yield command("Trace", "trace", uri=uri, caseId=case_id)


def _for_real(file: EvalFile, index: int | None) -> str:
    names = file.setup.real_effects(index)
    return f" · runs for real: {one_line(listed(names, 3))}" if names else ""


def _run_cost(file: EvalFile, scores: dict[int, LatestResult], cases: int) -> str:
    """From the last results, taking the cases that have none for average ones."""
    known = [_calls_of(file, index, each) for index, each in scores.items() if each.result.usage]
    if not (calls := round(sum(known) * file.running.repetitions * cases / (len(known) or 1))):
        return ""
    return f" (about {counted(calls, 'model call')})"


def _calls_of(file: EvalFile, index: int, latest: LatestResult) -> float:
    """In one repetition, with the judges that today's case and config call for."""
    result, previous = latest.result, latest.previous
    # A run that ended early says less about the agent than the whole one before it.
    if (
        "agent" in result.calls_lacking
        and previous
        and previous.usage
        and not previous.calls_lacking
    ):
        result = previous
    assert result.usage
    calls, running = result.usage.calls / result.times_run, file.running
    if latest.case_changed or result.context_digest != running.context_digest():
        requests = (each for each in running.judge_requests(index) if each.is_storable)
        judged = result.usage.judge.calls / result.times_run
        then = min(
            sum(result.judge_requests.values()) or result.calls_lacking.get("judge", 0), judged
        )
        calls += sum(each.total(len(result.turns)) for each in requests) - then
    return calls


def _judge_cost(file: EvalFile, scores: dict[int, LatestResult]) -> str:
    calls = sum(judge_calls(file, index, score) for index, score in scores.items())
    return f" ({counted(calls, 'judge call')})"


@registry.feature(types.TEXT_DOCUMENT_CODE_LENS, pace=Pace.PATIENT)
def code_lenses(editor: Editor, params: types.CodeLensParams) -> list[types.CodeLens] | None:
    if (path := editor.path(params.text_document.uri)).suffix == ".py":
        from evalset_lsp.lsp.definitions import Definitions

        return list(Definitions(editor, path).lenses())
    view = editor.view(params.text_document.uri)
    if view is None or not view.file.is_runnable:
        return None
    file = view.file
    top = view.range(file.document.root.start, file.document.root.start)
    lenses = [types.CodeLens(top, each) for each in set_commands(editor, view)]
    running, scores = editor.scores.running_cases(file.path), editor.scores.of(file)
    for index, (case, node) in enumerate(zip(file.cases, file.case_nodes, strict=True)):
        if case.id is not None and node is not file.document.root:
            if case.id in running:
                actions = [command("■ Running… cancel", "cancel", uri=view.uri)]
            else:
                actions = list(case_commands(editor, view, index, scores.get(index)))
            where = view.range(node.start, node.start)
            lenses += [types.CodeLens(where, action) for action in actions]
    return lenses
