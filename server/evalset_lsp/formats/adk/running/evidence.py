"""What the history keeps of an ADK case beside its scores."""

from evalset_lsp.results.model import Evidence
from evalset_lsp.store.masking import sealed, unsealed
from evalset_lsp.store.secrets import Redactor
from evalset_lsp.worker.protocol import Attempt, CaseReport, Recorded

# Kept from earlier expectations, so that undoing an edit costs nothing.
_MAX_SPARE_ANSWERS = 200


def evidence_of(report: CaseReport, worst: int, secrets: Redactor) -> Evidence:
    attempts = report["attempts"]
    judgement = {
        "repetitions": [
            {
                "answers": each["answers"] + each["spare_answers"][:_MAX_SPARE_ANSWERS],
                "turns": _verdicts(each),
            }
            for each in attempts
        ],
        "worst": worst,
        "project_metrics": report["project_metrics"],
    }
    parts = {"behaviour": [each["behaviour"] for each in attempts], "judgement": judgement}
    return {name: sealed(part, secrets) for name, part in parts.items()}


def recorded(
    evidence: Evidence, secrets: Redactor, *, only_worst: bool = False
) -> tuple[list[Recorded], set[str]]:
    """Each repetition, and the variables whose redacted values cannot be put back."""
    whole, lost = unsealed(evidence, secrets)
    pairs = zip(whole["behaviour"], whole["judgement"]["repetitions"], strict=True)
    found: list[Recorded] = [{"behaviour": b, "answers": j["answers"]} for b, j in pairs]
    return [found[whole["judgement"]["worst"]]] if only_worst else found, lost


def used_project_metrics(evidence: Evidence) -> bool:
    return bool(evidence["judgement"]["project_metrics"])


def _verdicts(attempt: Attempt) -> list[list[object]]:
    turns = attempt.get("result", {}).get("eval_metric_result_per_invocation", [])
    kept = ("metric_name", "score", "eval_status", "details")
    return [
        [{key: each[key] for key in kept if key in each} for each in turn["eval_metric_results"]]
        for turn in turns
    ]
