"""Metrics whose score cannot pass, for want of a pass mark."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.agents_cli.built_ins import built_in
from evalset_lsp.formats.agents_cli.rules.datasets import CASES, listing
from evalset_lsp.formats.agents_cli.rules.examples import code_config, dataset_example, said
from evalset_lsp.formats.agents_cli.scales import how_to_mark, pass_mark, scale_of
from evalset_lsp.formats.agents_cli.surroundings import Surroundings
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.formats.interface.pass_marks import own_mark_fix

NO_PASS_MARK = Rule(
    "no-pass-mark",
    "information",
    what="A metric that gives more than yes or no is not in `thresholds`, and `threshold` is unset "
    "or the metric is not known to score from 0 to 1.",
    why="agents-cli gives scores and no verdict. No case is then green, and `run` exits with 1.",
    remedy="Apply the fix, and adjust the number.",
    example=dataset_example(
        {"prompt": said("Hello")},
        config=code_config('return min(5, len(instance["response"]["parts"]))'),
    ),
)


def no_pass_mark(source: Source, around: Surroundings) -> Iterator[Finding]:
    settings = source.settings
    for metric in around.project.config.metrics:
        name, code = metric.name, metric.code(source.files)
        if code is None and (
            metric.code_path or (metric.kind == "built-in" and not built_in(name))
        ):
            continue  # it gives no score at all, which has its own finding
        scale = scale_of(metric, code)
        if pass_mark(name, scale, settings) is not None:
            continue
        why = "" if settings.threshold is None else " `threshold` is only for scores from 0 to 1."
        fixes = (
            own_mark_fix(source, f"Pass {quoted(name)} at {mark:g}, for scores {fits}", name, mark)
            for fits, mark in scale.suggestions.items()
        )
        yield NO_PASS_MARK.finding(
            CASES,
            f"No pass mark is set for {quoted(name)}, so no case can pass.{why} "
            + how_to_mark(name, scale, settings),
            *fixes,
            related=listing(metric, around),
        )
