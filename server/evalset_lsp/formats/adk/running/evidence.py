"""What the history keeps of an ADK case beside its scores."""

from collections.abc import Collection
from typing import Any

from evalset_lsp.formats.adk.running import judges
from evalset_lsp.formats.adk.running.shapes import ADK_FAILED
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import Evidence
from evalset_lsp.worker.protocol import Attempt, Behaviour, CaseReport, Recorded
from evalset_lsp.worker.trace import closing_results

# Kept from earlier expectations, so that undoing an edit costs nothing.
_MAX_SPARE_ANSWERS = 200
_FOR_CONTEXT = {"function_response", "tool_responses", "app_details"}
_USER_DATA = ("args", "response", "value")


def evidence_of(report: CaseReport, worst: int) -> Evidence:
    attempts, version = report["attempts"], AdkVersion.parse(report["release"])
    repetitions = [
        {
            "answers": [a for a in each["answers"] if not judges.fault(a, version)]
            + each["spare_answers"][:_MAX_SPARE_ANSWERS],
            "turns": _verdicts(each),
        }
        for each in attempts
    ]
    behaviours = [each["behaviour"] for each in attempts]
    return _evidence(behaviours, repetitions, worst, report["project_metrics"])


def unscored_evidence(behaviours: list[Behaviour]) -> Evidence:
    """Until a case is scored, any of its metrics may turn out to be the project's own."""
    return _evidence(behaviours, [{"answers": [], "turns": []} for _ in behaviours], 0, ["*"])


def _evidence(
    behaviours: list[Behaviour], repetitions: list[Any], worst: int, project_metrics: list[str]
) -> Evidence:
    judgement = {"repetitions": repetitions, "worst": worst, "project_metrics": project_metrics}
    return {"behaviour": behaviours, "judgement": judgement}


def best_repetition(evidence: Evidence) -> int:
    """A case can pass by its mean although one repetition failed or crashed."""

    def faults(index: int) -> tuple[bool, int]:
        turns = evidence["judgement"]["repetitions"][index]["turns"]
        failed = sum(each.get("eval_status") == ADK_FAILED for turn in turns for each in turn)
        return "error" in evidence["behaviour"][index], failed

    return min(range(len(evidence["behaviour"])), key=faults)


def apart_evidence(stored: Evidence, behaviours: list[Behaviour]) -> Evidence:
    """The judges' answers about the best repetition go with the first, and serve for all."""
    judgement = stored["judgement"]
    first = judgement["repetitions"][best_repetition(stored)]
    rest: list[Any] = [{"answers": [], "turns": []} for _ in behaviours[1:]]
    return _evidence(behaviours, [first, *rest], 0, judgement["project_metrics"])


def recorded(evidence: Evidence, *, only_worst: bool) -> list[Recorded]:
    pairs = zip(evidence["behaviour"], evidence["judgement"]["repetitions"], strict=True)
    found: list[Recorded] = [{"behaviour": b, "answers": j["answers"]} for b, j in pairs]
    return [found[evidence["judgement"]["worst"]]] if only_worst else found


def worst_first(evidence: Evidence) -> list[Recorded]:
    """So that fewer repetitions than before do not leave out the one that failed."""
    found = recorded(evidence, only_worst=False)
    return [found.pop(evidence["judgement"]["worst"]), *found]


def used_project_metrics(evidence: Evidence) -> bool:
    return bool(evidence["judgement"]["project_metrics"])


def scored_part(evidence: Evidence, state_keys: Collection[str], reads_all: bool) -> object:
    """ADK shows no metric the state. Only judges and custom code read every tool's result.

    `checks` reads one that ends a turn.
    """
    reads_all = reads_all or used_project_metrics(evidence)
    keys = {"exchanges", "results", "state", "state_delta"} | (set() if reads_all else _FOR_CONTEXT)
    kinds = ("state",) if reads_all else ("state", "result")

    def without(value: Any) -> Any:
        if isinstance(value, list):
            return [without(each) for each in value]
        if not isinstance(value, dict):
            return value
        if value.get("kind") in kinds:  # a step of the trace
            return None
        return {k: v if k in _USER_DATA else without(v) for k, v in value.items() if k not in keys}

    states = [each.get("session", {}).get("state", {}) for each in evidence["behaviour"]]
    turns = (turn for each in evidence["behaviour"] for turn in each.get("trace", ()))
    return [
        without(evidence["behaviour"]),
        [each.get(k) for each in states for k in state_keys],
        [closing_results(turn["steps"]) for turn in turns],
    ]


def _verdicts(attempt: Attempt) -> list[list[object]]:
    turns = attempt.get("result", {}).get("eval_metric_result_per_invocation", [])
    kept = ("metric_name", "score", "eval_status", "details")
    return [
        [{key: each[key] for key in kept if key in each} for each in turn["eval_metric_results"]]
        for turn in turns
    ]
