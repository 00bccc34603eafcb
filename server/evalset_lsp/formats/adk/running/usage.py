"""The model calls behind an ADK case's result."""

from collections import Counter
from collections.abc import Sequence

from evalset_lsp.formats.adk.running import judges
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.results.model import CaseResult, Usage
from evalset_lsp.worker.protocol import Attempt, Role


def with_usage(result: CaseResult, attempts: Sequence[Attempt], version: AdkVersion) -> CaseResult:
    """A call that was refused or held back is one that a whole run makes."""
    if not all("behaviour" in each for each in attempts):
        return result
    usage, lacking, seconds = Usage(), Counter[Role](), dict[Role, float]()
    origin = result.origin
    for attempt in attempts:
        for exchange in (*attempt["behaviour"]["exchanges"], *attempt.get("answers", ())):
            role, responses = exchange["role"], exchange["responses"]
            counts = (each.get("usage_metadata", {}).get("total_token_count") for each in responses)
            usage.add(role, 1, max(filter(None, counts), default=0))
            if "answered_at" in exchange:
                seconds[role] = seconds.get(role, 0) + exchange["answered_at"] - exchange["at"]
            origin = "reuse" if "reused_seconds" in exchange else origin
            lacking[role] += bool(judges.fault(exchange, version))
        held_back = sum(attempt.get("unanswered", {}).values())
        usage.add("judge", held_back, 0)
        lacking["judge"] += held_back
    spent = {"usage": usage, "calls_lacking": dict(+lacking), "model_seconds": seconds}
    return result.model_copy(update={**spent, "origin": origin})
