"""Edits that are offered although nothing is wrong, and those that follow from a run."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.digest import digest
from evalset_lsp.core.findings import Fix, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.document.edits import Insert, Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.accepting import Accepting, Difference, accept_fixes
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.uipath.files.evalset import SetFile
from evalset_lsp.formats.uipath.keys import is_guid
from evalset_lsp.formats.uipath.kinds import OUTPUT
from evalset_lsp.formats.uipath.rules.criteria import score_with
from evalset_lsp.formats.uipath.scoring import (
    Expectation,
    Scoring,
    criteria_of,
    expectations,
    target_path,
)
from evalset_lsp.formats.uipath.templates import new_id, timestamps
from evalset_lsp.formats.uipath.views import SetView

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Difference
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult


def duplicate_case(file: SetView, case: Ref, index: int) -> Fix:
    own = file.cases[index]
    name = free_name(own.name or "Case", {each.name for each in file.cases}, " ")
    numbered = free_name(own.id or "case", {each.id for each in file.cases})
    fresh = {"id": new_id() if is_guid(own.id or "") else numbered, "name": name}
    fresh |= {key: now for key, now in timestamps().items() if key in case.value}
    insert = Insert(file.cases_path, case.value | fresh, index + 1)
    return fix(f"Duplicate the case as {quoted(name)}", insert)


def add_criteria(file: SetView, case: Ref, index: int) -> Iterator[Fix]:
    # With no criteria at all, `unscored-case` offers the same.
    if file.flavour == "coded" and criteria_of(case).value:
        yield from score_with(Ref(case.value, file.case_path(index)), file.scoring)


def failure_path(case: Ref, scoring: Scoring, failure: Failure) -> JsonPath | None:
    own = (e for e in expectations(case, scoring) if scoring.title(e.evaluator) == failure.metric)
    return next((each.anchor for each in own if case.at(each.anchor).present), None)


def accept_actions(case: Ref, scoring: Scoring, result: CaseResult) -> Iterator[Fix]:
    # What the agent returned is only an answer to the inputs that it was given.
    if result.case_digest == digest(case.value):
        yield from accept_fixes(differences(case, scoring, result), None)


def differences(case: Ref, scoring: Scoring, result: CaseResult) -> list[Difference]:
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


def unsettled(case: Ref, scoring: Scoring, result: CaseResult) -> CaseResult:
    """Without the evaluators that are gone, or whose expected output is now the actual one."""
    actual = Ref(result.actual_output)
    unmet = {
        scoring.title(each.evaluator)
        for each in expectations(case, scoring)
        if not _is_acceptable(each)
        or any(case.at(path).value != put.value for path, put in _acceptance(each, actual).items())
    }
    return result.model_copy(update={"metrics": [m for m in result.metrics if m.name in unmet]})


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


class SetAccepting(Accepting[SetFile]):
    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        return failure_path(case, self.file.scoring, failure)

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        return accept_actions(place.scope, self.file.scoring, result)

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        return differences(self.file.case(index), self.file.scoring, result)

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        return unsettled(self.file.case(index), self.file.scoring, result)
