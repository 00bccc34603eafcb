"""The rules of this format in the order of the documentation, and the checks on one case."""

from evalset_lsp.formats.agents_cli.rules import (
    cases,
    datasets,
    instance,
    marks,
    metrics,
    returns,
    tools,
)

RULES = (
    cases.STALE_RESPONSE,
    cases.DROPPED_CASE,
    cases.UNANSWERED_TURN,
    cases.STATE_REFUSED,
    cases.HISTORY_COUNTED,
    datasets.METRIC_NEEDS_FIELD,
    marks.NO_PASS_MARK,
    marks.UNKNOWN_THRESHOLD,
    metrics.NO_CRITERIA,
    metrics.UNKNOWN_METRIC,
    metrics.DUPLICATE_METRIC,
    metrics.UNUSED_METRIC,
    metrics.SHADOWED_METRIC,
    metrics.IGNORED_THRESHOLD,
    metrics.PROMPT_PLACEHOLDER,
    metrics.CUSTOM_METRIC,
    returns.METRIC_RETURN,
    instance.METRIC_INSTANCE,
)

CASE_CHECKS = (
    cases.ignored_keys,
    cases.stale_response,
    cases.dropped_case,
    cases.unanswered_turn,
    cases.state_refused,
    cases.history_counted,
    cases.unknown_names,
    tools.unknown_expected_tools,
)
