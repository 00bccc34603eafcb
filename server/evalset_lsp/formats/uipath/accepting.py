"""Makes what the agent returned the expected output of a case."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.digest import digest
from evalset_lsp.core.findings import Fix
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.accepting import Accepting, Difference, accept_fixes
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.uipath.files import SetFile
from evalset_lsp.formats.uipath.kinds import OUTPUT
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    expectations,
    target_path,
)

if TYPE_CHECKING:
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult


class SetAccepting(Accepting[SetFile]):
    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        scoring = self.file.scoring
        for each in expectations(case, scoring):
            if scoring.title(each.evaluator) == failure.metric and case.at(each.anchor).present:
                return each.anchor
        return None

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        # What the agent returned is only an answer to the inputs that it was given.
        if result.case_digest == digest(place.scope.value):
            yield from accept_fixes(_differences(place.scope, self.file.scoring, result), None)

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        return _differences(self.file.case(index), self.file.scoring, result)

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        """Without the evaluators that are gone, or whose expected output is now the actual one."""
        case, scoring = self.file.case(index), self.file.scoring
        actual = Ref(result.actual_output)
        unmet = {
            scoring.title(each.evaluator)
            for each in expectations(case, scoring)
            if not _is_acceptable(each)
            or any(
                case.at(path).value != put.value for path, put in _acceptance(each, actual).items()
            )
        }
        return result.model_copy(update={"metrics": [m for m in result.metrics if m.name in unmet]})


def _differences(case: Ref, scoring: Scoring, result: CaseResult) -> list[Difference]:
    from evalset_lsp.store.restoring import withheld

    if not isinstance(result.actual_output, dict):
        return []
    actual = Ref(result.actual_output)
    accepted: dict[JsonPath, dict[JsonPath, Put]] = {}
    for each in filter(_is_acceptable, expectations(case, scoring)):
        accepted.setdefault(each.anchor, {}).update(_acceptance(each, actual))
    changes = [
        put
        for puts in accepted.values()
        for path, put in puts.items()
        if not any(path[:depth] in puts for depth in range(len(path)))
        and case.at(path).value != put.value
    ]
    safe = tuple(put for put in changes if not withheld("", put.value))
    found = [Difference("output", None, safe)] if safe else []
    if reason := withheld("The output", [put.value for put in changes]):
        found.append(Difference("output", None, (), remark=f"{reason}, so that is not accepted."))
    return found


def _is_acceptable(expectation: Expectation) -> bool:
    return expectation.kind.key == OUTPUT and not expectation.evaluator.is_on("negated")


def _acceptance(expectation: Expectation, actual: Ref) -> dict[JsonPath, Put]:
    """Only the parts that the evaluator compares, where the case already has them."""
    expected = expectation.value
    if expectation.is_default:
        return {expectation.anchor: Put(expectation.anchor, {OUTPUT: actual.value})}
    targets = [target_path(key.value) for key in expectation.evaluator.targets]
    if not targets or not all(expected.at(path).present for path in targets):
        targets = [()]
    parts = (actual.at(path) for path in targets)
    puts = (Put(expected.path + part.path, part.value) for part in parts if part.present)
    return {put.path: put for put in puts}
