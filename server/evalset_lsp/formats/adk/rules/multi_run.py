"""What ADK's loader demands of `multi_run_config` beyond its shape."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import SCHEMA
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.adk.versions import AdkVersion

_SCORING = ("mean_over_invocations", "mean_of_runs", "min_over_runs")
_WITH_K = ("pass_at_k", "pass_hat_k")
_REFUSED = "so ADK refuses the file"


def multi_run(config: Ref, version: AdkVersion) -> Iterator[Finding]:
    options = config.field("multi_run_config")
    if not options.is_object or not version.has_key("EvalConfig.multi_run_config"):
        return
    counting = ("pass_rate", *(_WITH_K if version.has("pass at k") else ()))
    uses_scores = dict.fromkeys(_SCORING, True) | dict.fromkeys(counting, False)
    for method in options.field("custom_methods").members():
        if method.name in uses_scores:
            message = f"{quoted(method.name)} is the name of a built-in method, {_REFUSED}."
            yield SCHEMA.finding(method.path, message, part="key")
        uses_scores[method.name] = bool(method.field("uses_scores").value)
    by_metric = options.field("cross_run_scoring_by_metric").members()
    for rule in by_metric:
        if not config.key("criteria").key(rule.name).present:
            message = f'{quoted(rule.name)} is not in "criteria", {_REFUSED}.'
            yield SCHEMA.finding(rule.path, message, part="key")
    for rule in (options.field("cross_run_scoring"), *by_metric):
        yield from _wrong_method(rule, uses_scores, for_whole_case=False)
    for rule in options.field("cross_run_criteria").items():
        yield from _wrong_method(rule, uses_scores, for_whole_case=True)


def _wrong_method(
    rule: Ref, uses_scores: dict[str, bool], for_whole_case: bool
) -> Iterator[Finding]:
    method = rule.key("method") if rule.is_object else rule
    name = method.text
    if name is None:
        return
    if name not in uses_scores:
        guess = nearest(name, uses_scores)
        yield SCHEMA.finding(
            method.path,
            f"There is no method {quoted(name)}, "
            f"{_REFUSED}.{did_you_mean(guess, uses_scores, 'Methods')}",
            fix(f"Change to {quoted(guess)}", Put(method.path, guess)) if guess else None,
        )
        return
    if uses_scores[name]:
        fault = rule.is_object and "combines scores and must be a plain name in cross_run_scoring"
    elif name in _WITH_K:
        fault = not for_whole_case and "can only be used in cross_run_criteria"
    else:
        fault = rule.key("threshold").value is None and 'needs an object with a "threshold"'
    if fault:
        yield SCHEMA.finding(method.path, f"{quoted(name)} {fault}, {_REFUSED}.")
