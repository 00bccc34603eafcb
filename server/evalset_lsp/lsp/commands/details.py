"""What a test tree shows of a case: its failures at their places, and two texts to compare."""

from typing import Any

from evalset_lsp.engine.freshness import LatestResult
from evalset_lsp.lsp.diagnostics import failures_of
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.features.inline import score_lines
from evalset_lsp.results.failures import expected_and_actual


def case_details(
    editor: Editor, view: View, index: int | None, score: LatestResult
) -> dict[str, Any]:
    """`index` is none for a case that the file does not have."""
    file, failures = view.file, []
    if index is not None:
        scored = score_lines(view, index, score)
        for failure in failures_of(file, index, score):
            where = view.range(*file.document.locate(file.case_path(index) + failure.path)[0])
            place = {"range": where, "besideScore": where.start.line in scored}
            failures.append(place | {"message": editor.shortened(failure.message)})
    expected, actual = expected_and_actual(score.result)
    return {"expected": expected, "actual": actual, "failures": failures}
