"""What a dataset as a whole lacks: cases, and what its metrics and its agent need of them."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalset_lsp.core.findings import Finding, RelatedPlaces, Rule, fix
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.core.rules import EMPTY_SET
from evalset_lsp.document.edits import Insert, Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.rules.state import UNSET_PLACEHOLDER, unfilled_placeholders
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.config import Metric
from evalset_lsp.formats.agents_cli.needs import Need
from evalset_lsp.formats.agents_cli.rules.cases import meant_key
from evalset_lsp.formats.agents_cli.rules.examples import dataset_example, said
from evalset_lsp.formats.agents_cli.schemas import case_shape
from evalset_lsp.formats.agents_cli.surroundings import Surroundings
from evalset_lsp.formats.interface.evalfile import Case

CASES = ("eval_cases",)


class Facts(NamedTuple):
    """What `Case.facts` holds for a case of a dataset."""

    keys: frozenset[str]  # those that a metric will find
    turns: int
    authors: frozenset[str | None]
    state: frozenset[str]
    is_sound: bool

    @classmethod
    def of(cls, view: CaseView) -> "Facts":
        shape, members = case_shape(), view.ref.members()
        keys = {shape.canonical(each.name) for each in members if each.value is not None}
        if view.ref.field("user_scenario").field("starting_prompt").value:
            keys.add("prompt")
        deltas = (each.field("state_delta") for each in view.events)
        return cls(
            frozenset(keys),
            len(view.turns),
            frozenset(each.key("author").text for each in view.events),
            frozenset(member.name for delta in deltas for member in delta.members()),
            shape.accepts(view.ref.value),
        )


def no_cases(shell: Ref) -> Iterator[Finding]:
    if shell.at(CASES).value == []:
        first = {"eval_case_id": "first_case", "prompt": {"role": "user", **said("")}}
        yield EMPTY_SET.finding(
            CASES,
            "This dataset has no cases, so agents-cli refuses it.",
            fix("Insert a case", Insert(CASES, first)),
            severity="error",
        )


def _places(cases: Sequence[Case], affected: list[int]) -> list[tuple[JsonPath, str]]:
    """What holds for every case has one cause, and is said once."""
    if len(affected) == len(cases) > 1:
        return [(CASES, "every case")]
    return [((*CASES, index, *cases[index].id_path), "this case") for index in affected]


METRIC_NEEDS_FIELD = Rule(
    "metric-needs-field",
    "warning",
    what="A metric of the config reads a key that a case lacks, or a built-in metric for single "
    "turns meets a case with several. It is an error where the metric is certain to fail.",
    why="Every metric applies to every case. Code raises `KeyError`; a judge's request is sent "
    "without the value. A failed metric is left out of the mean, and agents-cli exits with 0. "
    "What the service does with such a request is from Google's guide, and was not tested.",
    remedy="Add the key, or move such cases to a dataset with a config of its own. A case with "
    "turns has no `prompt`.",
    example=dataset_example(
        {"prompt": said("Hello")}, config="metrics_to_run: [final_response_match]\n"
    ),
)


def missing_fields(cases: Sequence[Case], around: Surroundings) -> Iterator[Finding]:
    sound = [(index, case.facts) for index, case in enumerate(cases) if case.facts.is_sound]
    by_key: dict[str, list[Need]] = {}
    for need in around.needs.required:
        by_key.setdefault(need.key, []).append(need)
    for key, needs in by_key.items():
        lacking = [index for index, facts in sound if key not in facts.keys]
        is_standard = key in case_shape().keys or key == "context"
        if len(lacking) == len(sound) and not is_standard:
            needs = [each for each in needs if each.metric.kind != "judge"]  # prompt-placeholder
        if key in case_shape().keys:  # a misspelt one is an ignored-key
            present = {each for index in lacking for each in cases[index].facts.keys}
            slips = {each for each in present if meant_key(each, [key])}
            lacking = [index for index in lacking if slips.isdisjoint(cases[index].facts.keys)]
        if needs:
            metric = next((n.metric for n in needs if n.metric.kind == "code"), needs[0].metric)
            yield from (_lacks(*place, key, metric, around) for place in _places(cases, lacking))
    if metrics := around.needs.one_turn:
        names = listed(quoted(metric.name) for metric in metrics)
        for path, which in _places(cases, [index for index, facts in sound if facts.turns > 1]):
            yield METRIC_NEEDS_FIELD.finding(
                path,
                f"{which.capitalize()} has several turns. By Google's guide, its service refuses "
                f'those for {names}. Use a metric whose name starts with "multi_turn".',
                related=listing(metrics[0], around),
            )


def _lacks(path: JsonPath, which: str, key: str, metric: Metric, around: Surroundings) -> Finding:
    outcome = "raises KeyError" if metric.kind == "code" else "has to do without it"
    advice = ' A case with turns has its messages only in "agent_data".' if key == "prompt" else ""
    blank = {"response": {"role": "model", **said("")}}
    can_add = key == "reference" and path != CASES
    return METRIC_NEEDS_FIELD.finding(
        path,
        f"{quoted(key)} is missing from {which}, so the metric {quoted(metric.name)} {outcome}."
        + advice,
        fix('Add a "reference"', Put((*path[:2], key), blank)) if can_add else None,
        severity="error" if metric.kind == "code" else None,
        related=listing(metric, around),
    )


def listing(metric: Metric, around: Surroundings) -> RelatedPlaces:
    config = around.project.config
    name = next(each for each in config.listed if each.value == metric.name)
    return [(config.file.location(name.path) if config.file else None, "The metric is listed here")]


def unset_placeholders(cases: Sequence[Case], around: Surroundings) -> Iterator[Finding]:
    # After a sub-agent's event, that agent may go on, and the root's instruction is not used.
    others = {agent.name for agent in around.adk.agents[1:]}
    rooted = [(i, c.facts) for i, c in enumerate(cases) if others.isdisjoint(c.facts.authors)]
    for name, placeholder in unfilled_placeholders(around.adk).items():
        lacking = [index for index, facts in rooted if name not in facts.state]
        for path, which in _places(cases, lacking):
            yield UNSET_PLACEHOLDER.finding(
                path,
                f"The instruction needs {{{name}}}, which a dataset cannot set, so the agent "
                f"crashes on {which}. Set it in a before_agent_callback, or write {{{name}?}}.",
                related=[(placeholder.location, "The placeholder is here")],
            )
