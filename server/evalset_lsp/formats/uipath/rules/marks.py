"""Evaluators whose score cannot pass, for want of a threshold."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Rule
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.formats.interface.pass_marks import SET_THRESHOLD, threshold_fix
from evalset_lsp.formats.uipath.rules.examples import coded_case, coded_evaluator, coded_example
from evalset_lsp.formats.uipath.scoring import criteria_paths

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import SetFile

NO_PASS_MARK = Rule(
    "no-pass-mark",
    "information",
    what="An evaluator that gives more than yes or no scores a case, and no `threshold` is set.",
    why="UiPath gives scores and no verdict. The case is at best `scored`, which is not green, "
    "and `run` exits with 1.",
    remedy="Apply the fix, and adjust the number.",
    example=coded_example(
        coded_case(),
        beside={"evaluations/evaluators/exact.json": coded_evaluator("exact", "json-similarity")},
    ),
)


def no_pass_mark(file: SetFile) -> Iterator[Finding]:
    scoring = file.scoring
    if file.settings.threshold is not None or not file.cases:
        return
    graded = [
        each
        for each in scoring.evaluators
        if (each.kind or each.source) and not scoring.is_yes_or_no(each)
    ]
    if graded and file.flavour == "coded":
        used = {path[-1] for case in file.cases for path in criteria_paths(case)}
        graded = [each for each in graded if each.id in used]
    if graded:
        names = listed(dict.fromkeys(quoted(each.name) for each in graded))
        yield NO_PASS_MARK.finding(
            next(ref.path for ref in file.ref_ids if ref.value == graded[0].id),
            f"No pass mark is set for {names}, so a case is at best scored. {SET_THRESHOLD}",
            threshold_fix(file.source),
        )
