"""What a case takes in model calls, where its result shows only a part of that."""

from evalset_lsp.results import trace
from evalset_lsp.results.model import CaseResult, Usage
from evalset_lsp.worker.protocol import Role


def complete_usage(result: CaseResult, agent_calls: int, judge_calls: int) -> None:
    """Adds what a refusal, a crash or a stop left out of the calls that the case's text implies."""
    is_agent_cut = result.status == "error" or result.needs == "run" or trace.has_troubles(result)
    wanted: dict[Role, int] = {"agent": agent_calls if is_agent_cut else 0}
    if is_agent_cut or result.needs or not result.metrics:
        wanted["judge"] = judge_calls
    usage, lacking = (result.usage or Usage()).model_copy(), dict(result.calls_lacking)
    for role, calls in wanted.items():
        if (more := calls * result.times_run - getattr(usage, role).calls) > 0:
            usage.add(role, more, 0)
            lacking[role] = lacking.get(role, 0) + more
    if lacking:
        result.usage, result.calls_lacking = usage, lacking
