"""What the agent sees of a case, and what each of its stored scores rests on."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.interface.job import JudgeRequest
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import BEHAVIOR, OUTPUT
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.scoring import Scoring, criteria_of, target_path
from evalset_lsp.worker.uipath.spans import STEPS

THROWN = "Exception thrown by evaluator:"
_CONVERSATION = "conversationalExpectedOutput"
_EXPECTATIONS = ("evaluationCriterias", OUTPUT, BEHAVIOR, _CONVERSATION)
_BOOKKEEPING = ("createdAt", "updatedAt", "evalSetId")


def asked(case: Ref) -> Any:
    unseen = [*_BOOKKEEPING]
    # A model that makes up the input is shown the expectations, and one that mocks tools the name.
    if not has_simulated_input(case):
        unseen += _EXPECTATIONS
    if not any(member(case, key).value for key in ("mockingStrategy", "simulateTools")):
        unseen.append("name")
    unseen += [snake(key) for key in unseen]
    return {each.name: each.value for each in case.members() if each.name not in unseen}


def has_simulated_input(case: Ref) -> bool:
    return any(member(case, key).value for key in ("inputMockingStrategy", "simulateInput"))


def is_judge(evaluator: Evaluator) -> bool:
    return evaluator.kind is not None and evaluator.kind.method in ("judge", "trajectory")


def reads_any(evaluator: Evaluator, keys: Sequence[str]) -> bool:
    """Whether it may look at one of these keys of the output, where "*" is any."""
    if not keys or (evaluator.kind and not evaluator.kind.has_target):
        return False
    read = {str(step) for each in evaluator.targets for step in target_path(each.value)[:1]}
    return not read or "*" in keys or not read.isdisjoint(keys)


def score_key(case: Ref, scoring: Scoring, evaluator: Evaluator, code: str = "") -> str:
    """Equal for as long as the evaluator would give the same behaviour the same score."""
    namesakes = [each.file.ref.value for each in scoring.evaluators if each.id == evaluator.id]
    return digest([namesakes, code, _read_by(evaluator, case, scoring)])


def judge_requests(case: Ref, scoring: Scoring) -> list[JudgeRequest]:
    def calls(judge: Evaluator) -> int:
        breaks = json.dumps(_read_by(judge, case, scoring)).count("\\n")
        return 1 + breaks if judge.is_line_by_line else 1

    judges = filter(is_judge, scoring.requested(case))
    keyed = {score_key(case, scoring, each): each for each in judges}
    return [JudgeRequest(key, calls(each)) for key, each in keyed.items()]


def _read_by(evaluator: Evaluator, case: Ref, scoring: Scoring) -> list[Any]:
    own = criteria_of(case).key(evaluator.id or "") if scoring.flavour == "coded" else Ref(None)
    keys = [evaluator.kind.key] if evaluator.kind else [OUTPUT, BEHAVIOR]
    if OUTPUT in keys:
        keys.append(_CONVERSATION)
    if own.key(OUTPUT).present:
        keys = [key for key in keys if key != OUTPUT]
    return [own.value, *(member(case, key).value for key in keys)]


def is_filler(row: Ref) -> bool:
    """The zero that each evaluator gets when scoring throws."""
    result = row.key("result")
    return result.key("evaluationTime").value is None and not result.key("details").present


def rows_of(report: Any, evaluator_id: str) -> list[Ref]:
    rows = Ref(report).key("evaluationRunResults").items()
    return [r for r in rows if r.key("evaluatorId").value == evaluator_id and not is_filler(r)]


def answered(keys: Mapping[str, str], reports: Sequence[Any]) -> dict[str, str]:
    """Those of `keys`, by evaluator, that gave a real score in every repetition that was scored."""
    scored = list(filter(is_scorable, reports))

    def has_answer(report: Any, evaluator_id: str) -> bool:
        rows = rows_of(report, evaluator_id)
        return bool(rows) and THROWN not in json.dumps([row.value for row in rows])

    return {name: key for name, key in keys.items() if all(has_answer(r, name) for r in scored)}


def was_stopped(report: Any) -> bool:
    """Then there is nothing to score again, and a case that expects more calls has to run."""
    return any(each["kind"] == "stop" for each in report.get(STEPS, ()))


def is_scorable(report: Any) -> bool:
    return Ref(report).at(("agentExecutionOutput", "result", "status")).text == "successful"
