"""What a file holds and how its cases stand, for status bars and test trees."""

from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.analysis.workspace import is_missed
from evalset_lsp.api.doctor import missing_json
from evalset_lsp.document.nodes import Span
from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.survivors import Survivors
from evalset_lsp.store.paths import stored_drafts


def is_eval_file(editor: Editor, path: Path) -> bool:
    try:
        return editor.open(path) is not None
    except OSError as error:
        return is_missed(path, error)


def id_span(file: EvalFile, index: int) -> Span:
    return file.document.locate(file.case_path(index) + file.cases[index].id_path)[0]


def case_label(score: LatestResult) -> str:
    from evalset_lsp.results import headlines

    return headlines.case_label(score.result, score.previous, score.stale)


def set_label(file: EvalFile, scores: dict[int, LatestResult]) -> str | None:
    if not scores:
        return None
    from evalset_lsp.results import headlines

    current = [each.result for each in scores.values() if not each.stale]
    return headlines.set_label(current, len(scores) - len(current), len(file.cases))


def file_status(editor: Editor, view: View) -> dict[str, Any]:
    file = view.file
    scores, running = editor.scores.of(file), editor.scores.running_cases(file.path)
    cases = [
        {
            "id": case.id,
            "name": case.name,
            "range": view.range(node.start, node.end),
            "idRange": view.range(*id_span(file, index)),
            "status": score.result.status if score else None,
            "stale": bool(score and score.stale),
            "changes": list(score.changes) if score else [],
            "remedy": score.needs if score else "run",
            "origin": score.result.origin if score else None,
            "running": case.id in running,
            "label": case_label(score) if score else None,
        }
        for index, (case, node) in enumerate(zip(file.cases, file.case_nodes, strict=True))
        if case.id is not None
        for score in [scores.get(index)]
    ]
    return {
        "uri": view.uri,
        "kind": file.kind,
        "runnable": file.is_runnable,
        "runsLocally": file.setup.runs_locally,
        "context": file.setup.run_context(),
        "python": str(file.interpreter),
        "missing": _missing(editor, file),
        "chosen": editor.chosen.get(file.path, {}),
        "canReplay": file.running.can_replay,
        "status": editor.scores.status(file),
        "summary": set_label(file, scores),
        "running": bool(running),
        "cases": cases,
    }


def _missing(editor: Editor, file: EvalFile) -> list[dict[str, Any]]:
    return [
        missing_json(each._replace(problem=editor.shortened(each.problem)))
        for each in file.setup.missing()
    ]


class Fingerprint(NamedTuple):
    revision: object  # of the text, so that a client knows to fetch new ranges
    inline: object  # all else that lenses and inline scores show


def fingerprint(editor: Editor, path: Path) -> Fingerprint | None:
    """Equal for as long as the file's status is."""

    def compute() -> Fingerprint | None:
        view = editor.view(editor.uri(path))
        if view is None:
            return None
        file, buffer = view.file, editor.buffers.get(path)
        scores = [(s.result, s.changes, s.needs) for s in editor.scores.of(file).values()]
        inline = (
            file.setup.run_context(),
            file.interpreter,
            file.setup.runs_locally,
            file.setup.missing(),
            editor.chosen.get(path),
            scores,
            [[*each.trials] for each in editor.shared(Survivors).of(file).values()],
            editor.scores.running_cases(path),
            stored_drafts(file.files, file.root, path),
            list(file.editing.annotations(range(0))),
        )
        return Fingerprint(buffer.version if buffer else editor.files.saved_at(path), inline)

    with editor.pacing.patient():
        return editor.files.cache.hold(path, "fingerprint", compute)
