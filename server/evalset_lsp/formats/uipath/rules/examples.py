"""Builds the small projects that the rules' examples are made of."""

from typing import Any

from evalset_lsp.core.findings import Example

_DATES = {"createdAt": "2026-01-31T09:00:00.000Z", "updatedAt": "2026-01-31T09:00:00.000Z"}
_INPUTS = {"ticket": "Refund me"}
BILLING = {"team": "billing"}
ENTRY_POINTS = {
    "entry-points.json": {
        "entryPoints": [
            {
                "filePath": "main",
                "input": {"properties": {"ticket": {"type": "string"}}, "required": ["ticket"]},
                "output": {"properties": {"team": {"type": "string"}}},
            }
        ]
    }
}


def coded_evaluator(name: str = "exact", type_: str = "exact-match", **config: Any) -> Any:
    head = {"version": "1.0", "id": name, "evaluatorTypeId": f"uipath-{type_}"}
    return head | {"evaluatorConfig": {"name": name, **config}}


def low_code_evaluator(category: int = 0, type_: int = 1, **fields: Any) -> Any:
    return {"id": "check", "category": category, "type": type_, **fields, **_DATES}


def coded_case(**fields: Any) -> dict[str, Any]:
    criteria = {"exact": {"expectedOutput": BILLING}}
    case = {"id": "refund", "name": "Refund", "inputs": _INPUTS, "evaluationCriterias": criteria}
    return case | fields


def low_code_case(**fields: Any) -> dict[str, Any]:
    case = {"id": "refund", "name": "Refund", "inputs": _INPUTS, "expectedOutput": BILLING}
    return case | {"evalSetId": "smoke", **_DATES, **fields}


def coded_example(
    *cases: dict[str, Any], ref: str = "exact", beside: dict[str, Any] | None = None
) -> Example:
    eval_set = {"version": "1.0", "id": "smoke", "name": "Smoke", "evaluatorRefs": [ref]}
    return Example(
        {
            "evaluations/eval-sets/smoke.json": eval_set | {"evaluations": list(cases)},
            "evaluations/evaluators/exact.json": coded_evaluator(),
            **(beside or {}),
        }
    )


def low_code_example(
    case: dict[str, Any], evaluator: Any, beside: dict[str, Any] | None = None
) -> Example:
    eval_set = {"fileName": "smoke.json", "id": "smoke", "name": "Smoke", **_DATES}
    eval_set_body = {"evaluatorRefs": ["check"], "evaluations": [case]}
    return Example(
        {
            "evals/eval-sets/smoke.json": eval_set | eval_set_body,
            "evals/evaluators/check.json": evaluator,
            **(beside or {}),
        }
    )


def evaluator_example(evaluator: Any) -> Example:
    folder = "evaluations" if "version" in evaluator else "evals"
    return Example({f"{folder}/evaluators/check.json": evaluator})
