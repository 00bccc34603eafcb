"""Criteria that ADK skips, or that cannot pass or cannot fail."""

from collections.abc import Iterator
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.findings import Example, Finding, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import nearby_files
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.edits import Put, Remove, Rename
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest, snake
from evalset_lsp.expectations.matchers import MATCH_TYPES, match_type_of
from evalset_lsp.formats.adk.agent.metrics import find_function
from evalset_lsp.formats.adk.criteria import Criterion, runs_own_metrics
from evalset_lsp.formats.adk.editing.enabling import declaration
from evalset_lsp.formats.adk.metrics import (
    CALLS,
    CALLS_OPTIONS,
    CHECKS,
    METRICS,
    OWN_METRICS,
    RESPONSE_MATCH,
    TRAJECTORY,
)
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import agent_files, config_example
from evalset_lsp.formats.adk.versions import KEYS_SINCE, METRICS_SINCE, NEWEST, upgrade_advice
from evalset_lsp.formats.interface.evalfile import Source

_SKIPPED = "ADK skips it and can still report a pass"

UNKNOWN_METRIC = Rule(
    "unknown-metric",
    "error",
    what="A metric is neither built into the project's ADK nor listed in `custom_metrics`.",
    why="ADK skips it, and reports a pass if the other metrics pass.",
    remedy="Correct the name, or declare the metric in `custom_metrics`.",
    example=config_example({TRAJECTORY: 1.0, "response_match_scor": 0.8}),
)


def unknown_metric(
    criterion: Criterion, config: Ref, project: Project, source: Source
) -> Iterator[Finding]:
    name, version, path = criterion.name, project.version, criterion.ref.path
    if (
        criterion.metric
        or criterion.is_custom
        or name in _registering_code(source.files, source.root)
    ):
        return
    custom = [each.name for each in config.field("custom_metrics").members()]
    if name in METRICS_SINCE or name in custom:
        advice = upgrade_advice(METRICS_SINCE.get(name) or KEYS_SINCE["EvalConfig.custom_metrics"])
        message = f"ADK {version.text} has no metric {quoted(name)}, so {_SKIPPED}. {advice}"
        yield UNKNOWN_METRIC.finding(path, message, part="key")
        return
    if name in (CALLS, CHECKS):
        declared = Put(config.field("custom_metrics").key(name).path, declaration(name))
        can_run = runs_own_metrics(version)
        advice = (
            "Declare it there." if can_run else upgrade_advice("passes the metric to custom code")
        )
        message = f'{quoted(name)} is not in "custom_metrics", so {_SKIPPED}. {advice}'
        declare = fix(f"Declare {quoted(name)}", declared) if can_run else None
        yield UNKNOWN_METRIC.finding(path, message, declare, part="key")
        return
    known = [*custom, *(n for n, m in METRICS.items() if m.limits and version.has_metric(n))]
    guess = nearest(name, known, cutoff=0.7)
    is_free = guess and not config.key("criteria").key(guess).present
    rename = fix(f"Rename to {quoted(guess)}", Rename(path, guess)) if guess and is_free else None
    advice = did_you_mean(guess) or ' Use a built-in metric, or declare it in "custom_metrics".'
    if version.is_newer_than_known:
        message = (
            f"ADK {NEWEST} has no metric {quoted(name)}; your newer {version.text} may.{advice}"
        )
        yield UNKNOWN_METRIC.finding(path, message, rename, part="key", severity="warning")
    else:
        message = f"There is no metric {quoted(name)}, so {_SKIPPED}.{advice}"
        yield UNKNOWN_METRIC.finding(path, message, rename, part="key")


@tracked
def _registering_code(files: Files, root: Path) -> str:
    """The project's modules that add metrics to ADK's registry themselves."""
    texts = (files.text(path) or "" for path in nearby_files(files, root) if path.suffix == ".py")
    return "".join(text for text in texts if ".register_evaluator(" in text)


INVALID_CRITERION = Rule(
    "invalid-criterion",
    "error",
    what="The config loads, but the metric refuses its options when it runs: a wrong `match_type`, "
    "a typo in `judge_model_options`, or a threshold on an informational metric.",
    why="ADK skips the metric after running the agent, and reports a pass if the others pass.",
    remedy="Correct the option.",
    example=config_example(
        {TRAJECTORY: {"threshold": 1, "match_type": "INORDER"}, RESPONSE_MATCH: 0.8}
    ),
)
THRESHOLD_RANGE = Rule(
    "threshold-range",
    "error",
    what="A threshold is outside its metric's range. It is a warning at the lowest score.",
    why="Above the range the metric always fails. At or below its start, it always passes.",
    remedy="Choose a threshold within the range: 0 to 1, or 1 to 5 for "
    "`response_evaluation_score`.",
    example=config_example({RESPONSE_MATCH: 80}),
)


def wrong_threshold(criterion: Criterion) -> Iterator[Finding]:
    metric = criterion.metric or criterion.own
    threshold, path = criterion.threshold, criterion.threshold_ref.path
    if metric is None or threshold is None:
        return
    if metric.limits is None:
        yield INVALID_CRITERION.finding(
            criterion.ref.path,
            f"{metric.name} takes no threshold, so {_SKIPPED}. Remove it; every run reports it.",
            fix("Remove this criterion", Remove(criterion.ref.path)),
            part="key",
        )
        return
    low, high = metric.limits
    if threshold > high or threshold <= low:
        outcome = "always fails" if threshold > high else "always passes"
        better = threshold / 100 if high == 1 and 5 < threshold <= 100 else metric.usual_threshold
        yield THRESHOLD_RANGE.finding(
            path,
            f"{metric.name} scores from {low:g} to {high:g}, so with {threshold:g} it {outcome}.",
            fix(f"Change to {better:g}", Put(path, round(better, 6))),
            severity="warning" if threshold == low else None,
        )


def wrong_options(criterion: Criterion) -> Iterator[Finding]:
    """Of our own metrics, which ADK's schema takes for any custom ones."""
    known = ("threshold", *(CALLS_OPTIONS if criterion.is_trajectory else ()))
    for option in criterion.ref.members():
        if snake(option.name) == "match_type" and known[1:] and not match_type_of(option.value):
            guess = nearest(option.text or "", MATCH_TYPES, cutoff=0.6)
            yield INVALID_CRITERION.finding(
                option.path,
                f"This is no match type, so {_SKIPPED}.{did_you_mean(guess, MATCH_TYPES)}",
                fix(f"Change to {guess}", Put(option.path, guess)) if guess else None,
            )
        elif snake(option.name) not in known:
            guess = nearest(option.name, (n for n in known if not criterion.ref.field(n).present))
            advice = " Put checks on a case or a turn." if option.name == "rubrics" else ""
            yield IGNORED_KEY.finding(
                option.path,
                f"{quoted(criterion.name)} does not read {quoted(option.name)}."
                + (advice or did_you_mean(guess, known, "It reads")),
                fix(f"Rename to {quoted(guess)}", Rename(option.path, guess)) if guess else None,
                part="key",
                severity="warning",
            )


NO_CRITERIA = Rule(
    "no-criteria",
    "warning",
    what="A config lists no metric.",
    why="It replaces ADK's default criteria, so the agent runs and nothing is scored.",
    remedy="Add `criteria`. A code action offers a set for each goal.",
    example=config_example({}),
)

CUSTOM_METRIC = Rule(
    "custom-metric",
    "warning",
    what="`code_config.name` points into the project, but at no function, or at one that the "
    "project's own `adk eval` command or `AgentEvaluator` test cannot import. For `calls` and "
    "`checks`, those need evalset-lsp in the project's environment.",
    why="ADK cannot import it, skips the metric and can still report a pass.",
    remedy="Correct the path. Completion lists the project's metric functions.",
    example=Example(
        {
            "eval_config.json": {
                "criteria": {TRAJECTORY: 1.0, "polite": 0.5},
                "custom_metrics": {"polite": {"code_config": {"name": "app.agent.is_polite"}}},
            },
            **agent_files(),
        }
    ),
)


def custom_metric(config: Ref, project: Project, source: Source) -> Iterator[Finding]:
    folder = project.agent.folder if project.agent else None
    for metric in config.field("custom_metrics").members():
        name = metric.field("code_config").key("name")
        if name.text and name.text.startswith("evalset_lsp."):
            yield from _own_function(name, project)
        elif name.text and find_function(source.files, source.root, folder, name.text) == "missing":
            outcome = f", so {_SKIPPED}" if config.key("criteria").key(metric.name).present else ""
            message = f"The project has no function {quoted(name.text)}{outcome}."
            yield CUSTOM_METRIC.finding(name.path, message)


def _own_function(name: Ref, project: Project) -> Iterator[Finding]:
    version = project.version
    if name.value not in OWN_METRICS:
        guess = nearest(name.value, OWN_METRICS)
        yield CUSTOM_METRIC.finding(
            name.path,
            f"There is no such function, so {_SKIPPED}.{did_you_mean(guess, OWN_METRICS)}",
            fix(f"Change to {quoted(guess)}", Put(name.path, guess)) if guess else None,
        )
    elif version.has_key("EvalConfig.custom_metrics") and not runs_own_metrics(version):
        advice = upgrade_advice("passes the metric to custom code")
        message = f"ADK {version.text} cannot call this function, so {_SKIPPED}. {advice}"
        yield CUSTOM_METRIC.finding(name.path, message)
