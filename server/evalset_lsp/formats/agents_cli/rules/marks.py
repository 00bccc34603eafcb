"""Metrics whose score cannot pass, for want of a pass mark, and marks that are for no metric."""

from collections.abc import Iterator
from dataclasses import replace

from evalset_lsp.core.choices import renamed_mark
from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.agents_cli.built_ins import built_in
from evalset_lsp.formats.agents_cli.config import Config
from evalset_lsp.formats.agents_cli.project import metrics_elsewhere
from evalset_lsp.formats.agents_cli.rules.datasets import CASES, listing
from evalset_lsp.formats.agents_cli.rules.examples import code_config, dataset_example, said
from evalset_lsp.formats.agents_cli.scales import how_to_mark, own_mark, pass_mark, scale_of
from evalset_lsp.formats.agents_cli.surroundings import Surroundings
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.formats.interface.pass_marks import WHERE, own_mark_fix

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


UNKNOWN_THRESHOLD = Rule(
    "unknown-threshold",
    "error",
    what="The `thresholds` setting names a metric that no config of the project has, as happens "
    "when a metric is renamed or removed.",
    why="The metric that was meant would go without its mark, so no run starts.",
    remedy="Rename or remove the entry in `pyproject.toml`. Rename, on a metric's name in its "
    "config, changes both files.",
    example=replace(
        dataset_example({"prompt": said("Hello")}, config=code_config("return 1")),
        settings={"thresholds": {"mines": 1}},
    ),
)


def unknown_thresholds(source: Source, config: Config) -> Iterator[Finding]:
    files, settings = source.files, source.settings
    if not (config.file and config.file.document.is_valid() and config.metrics):
        return  # the config has a finding of its own
    known = list(dict.fromkeys([*(each.name for each in config.metrics), *config.defined]))
    unmarked = [each.name for each in config.metrics if own_mark(each.name, settings) is None]
    for name in settings.thresholds or ():
        if name.lower() in map(str.lower, known):
            continue
        if name.lower() in metrics_elsewhere(files, source.root, config.path):
            continue  # one table of marks may serve datasets with different configs
        guess = nearest(name, unmarked)
        renamings = {
            each: tuple(renamed_mark(files, [source.path], name, each))
            for each in ([guess] if guess else unmarked)
        }
        places = [each.location for each in renamed_mark(files, [source.path], name, name)]
        where = f"It is set {WHERE}" if places else "It is set by a flag or in the editor"
        yield UNKNOWN_THRESHOLD.finding(
            CASES,
            f"`thresholds` names {quoted(name)}, which {config.file.path.name} lacks, so no run "
            f"starts. {where}.{did_you_mean(guess, known, 'Metrics')}",
            *(
                Fix(f"Give its mark to {quoted(each)} in pyproject.toml", elsewhere=changes)
                for each, changes in renamings.items()
                if changes
            ),
            related=[(each, "The mark") for each in places],
        )
