"""Metrics, checks and rubrics as blocks, each with its reason."""

from collections.abc import Callable, Iterator, Sequence

from evalset_lsp.formats.interface.viewing import Fact
from evalset_lsp.lsp.panel.blocks import Block, block, dim, tone_of
from evalset_lsp.lsp.panel.source import Source
from evalset_lsp.reports.hovers import metric_outcome
from evalset_lsp.results.labels import score_text
from evalset_lsp.results.model import MetricResult, RubricVerdict


def score_blocks(
    source: Source,
    metrics: Sequence[MetricResult],
    written: Sequence[Fact],
    is_shown: Callable[[MetricResult, RubricVerdict], bool] = lambda metric, verdict: True,
) -> Iterator[Block]:
    for metric in metrics:
        is_met = metric.status == "passed"
        reasons = [metric.gap or metric.reason, None if is_met else metric.advice]
        verdicts = (each for each in metric.rubrics if is_shown(metric, each))
        yield block(
            "score",
            metric.label,
            score_text(metric.score, metric.vote) if is_met else metric_outcome(metric),
            tone=tone_of(metric.status, is_stale=source.is_stale),
            children=[
                *(_verdict(source, each, written) for each in verdicts),
                *(block("note", "", dim(each)) for each in reasons if each),
            ],
        )


def _verdict(source: Source, verdict: RubricVerdict, written: Sequence[Fact]) -> Block:
    own = next((each.value for each in written if each.label == verdict.id), None)
    score, vote = verdict.score, f"(yes in {verdict.vote})" if verdict.vote else None
    status = "not_evaluated" if score is None else "passed" if score >= 1 else "failed"
    said = " ".join(filter(None, [vote, verdict.rationale]))
    return block(
        "score",
        verdict.text or (own and own.text) or verdict.id,
        dim(said),
        tone=tone_of(status, is_stale=source.is_stale),
        link=source.to_json(own),
    )


def unjudged_blocks(
    source: Source, written: Sequence[Fact], metrics: Sequence[MetricResult]
) -> Iterator[Block]:
    """The rubrics that none of these metrics gave a verdict on, as they are written now."""
    judged = {(each.id, each.text) for metric in metrics for each in metric.rubrics}
    for each in written:
        if judged.isdisjoint({(each.label, each.value.text), (each.label, None)}):
            yield block("score", each.value.text or each.label, link=source.to_json(each.value))
