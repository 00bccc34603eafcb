"""Completion of checks, matchers, and the two metrics that read them."""

from collections.abc import Iterator, Sequence

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.snippets import Hole, Suggestion, value_suggestion
from evalset_lsp.expectations.check_lines import FOR_THE_RUN, FORMS, WITHOUT_ERROR, Kind
from evalset_lsp.expectations.matchers import MATCH_TYPES, MATCHERS
from evalset_lsp.expectations.mocks import STEERING_TOOLS
from evalset_lsp.formats.adk.agent.facts import Tool
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.criteria import Criterion
from evalset_lsp.formats.adk.editing.enabling import declaration
from evalset_lsp.formats.adk.editing.navigation import CHECK_MEANINGS, MATCHER_MEANINGS
from evalset_lsp.formats.adk.metrics import CALLS, OWN_METRICS, describe
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.evalfile import Place


def line_suggestions(
    view: CaseView, place: Place, tools: Sequence[Tool], has_metrics: bool
) -> Iterator[Suggestion]:
    line = next((each for each in view.check_lines if each.text.path == place.inner), None)
    if line is not None and not place.in_key:
        for kind, text in _lines([tool.name for tool in tools], line.text.text or ""):
            if has_metrics or kind in FOR_THE_RUN:
                yield value_suggestion(text, CHECK_MEANINGS[kind])


def _lines(tools: list[str], typed: str) -> Iterator[tuple[Kind, str]]:
    names = tools or ["TOOL"]
    yield from (("never", f"never calls {name}") for name in names)
    yield from (("calls", f"calls {name}") for name in names)
    yield from (("calls", f"calls {name} {WITHOUT_ERROR}") for name in names)
    yield from (("at most", f"calls {name} at most 1 time") for name in names)
    # Every pair would be too many, so the second tool is offered once the first is there.
    for first in names:
        if typed.split()[:2] == ["calls", first]:
            yield from (("before", f"calls {first} before {n}") for n in names if n != first)
        else:
            yield "before", f"calls {first} before "
    yield from ((kind, form) for kind, form in FORMS.items() if form.startswith("reply"))
    yield from (("match type", f"match_type {name}") for name in MATCH_TYPES)
    own = [name for name in names if name not in STEERING_TOOLS]
    yield from ((kind, f"{kind} {name}") for kind in FOR_THE_RUN for name in own)


def matcher_suggestions(view: CaseView, place: Place, project: Project) -> Iterator[Suggestion]:
    path = place.inner
    owners = [call.args.path for turn in view.turns for call in turn.calls]
    owners += [view.final_state.path] if project.compares_state else []
    if not any(path[: len(owner)] == owner and path != owner for owner in owners):
        return
    if path[-1] in MATCHERS or "$range" in path:
        return
    has_fields = any(each.name[:1] not in ("$", "") for each in place.scope.at(path).members())
    # Where nothing reads matchers yet, they wait for a `{`, so as not to crowd the usual values.
    is_read = project.config.own(CALLS) is not None or path[0] != view.conversation.name
    for name, (value, meaning) in MATCHER_MEANINGS.items():
        if not place.in_key and is_read:
            yield Suggestion(name, {name: value}, "matcher", meaning, is_snippet=True)
        elif place.in_key and not has_fields:
            yield Suggestion(name, value, "matcher", meaning)


def own_metric_suggestions(
    keys: JsonPath, place: Place, criteria: Sequence[Criterion]
) -> Iterator[Suggestion]:
    """In a config. `keys` is the place's path in snake_case."""
    declared = {metric.name: declaration(metric.name) for metric in OWN_METRICS.values()}
    for function, metric in OWN_METRICS.items():
        if place.in_key and keys == ("criteria",):
            yield Suggestion(metric.name, Hole(1.0), "evalset-lsp", describe(metric))
        elif place.in_key and keys == ("custom_metrics",):
            yield Suggestion(metric.name, declared[metric.name], "evalset-lsp", describe(metric))
        elif not place.in_key and keys[:1] + keys[2:] == ("custom_metrics", "code_config", "name"):
            yield Suggestion(function, function, "evalset-lsp", describe(metric))
    if not place.in_key and not keys:
        config = {"criteria": dict.fromkeys(declared, 1.0), "custom_metrics": declared}
        yield Suggestion("config for matchers and checks", config, "calls, checks", is_snippet=True)
    if any(c.own and c.is_trajectory and c.ref.path == place.path[:2] for c in criteria):
        if place.in_key and len(keys) == 2:
            yield Suggestion("match_type", Hole("IN_ORDER"), documentation="How calls line up.")
            yield Suggestion("ignore_args", Hole(True), documentation="Compares only names.")
        elif not place.in_key and keys[2:] == ("match_type",):
            yield from map(value_suggestion, MATCH_TYPES)
