"""Names in criteria and mocks that the agent's Python does not confirm."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from evalset_lsp.core.findings import Finding, Rule
from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.code import TRACING
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.rules.criteria import mocked_names, named_tools
from evalset_lsp.formats.uipath.rules.examples import coded_case, coded_evaluator, coded_example
from evalset_lsp.formats.uipath.scoring import criteria_of

if TYPE_CHECKING:
    from evalset_lsp.formats.uipath.files import SetFile

_KEYS = ("toolCallsOrder", "toolCallsCount", "toolCalls", "toolOutputs")

UNCHECKED_TOOLS = Rule(
    "unchecked-tools",
    "information",
    what="Criteria or mocks name tools that the agent's Python neither shows nor rules out, as "
    "when a framework or UiPath's cloud adds them. It is said once for the set.",
    why="A misspelt or outdated name among them would not be reported.",
    remedy="Compare the names with a run's trace. A function of your own is checked once it has "
    f"{TRACING}, or `@mockable()` for a mock.",
    example=coded_example(
        coded_case(evaluationCriterias={"order": {"toolCallsOrder": ["search"]}}),
        ref="order",
        beside={"evaluations/evaluators/order.json": coded_evaluator("order", "tool-call-order")},
    ),
)


class _Use(NamedTuple):
    name: str
    reader: Literal["evaluator", "mock", "simulation"]


def unchecked_tools(file: SetFile) -> Iterator[Finding]:
    scoring, code = file.scoring, file.scoring.code
    uses = set[_Use]().union(*(file.per_case(node, "tools", _uses) for node in file.case_nodes))
    for each in scoring.evaluators:
        uses.update(_in_criteria(each.option("defaultEvaluationCriteria")))

    def is_checked(use: _Use) -> bool:
        if use.reader == "evaluator":
            return code.traces(use.name) or code.why_never_traced(use.name) is not None
        is_reported = use.reader == "mock" and scoring.flavour == "coded"
        return use.name in code.mock_names or (is_reported and code.never_mocks(use.name))

    if names := sorted({use.name for use in uses if not is_checked(use)}):
        yield UNCHECKED_TOOLS.finding(
            file.cases_path,
            f"Tool names are unchecked: {listed(map(quoted, names))}. The agent's source does not "
            "show them, so compare them with a run's trace.",
            part="key",
            reason="unchecked-tools",
        )


def _uses(case: Ref) -> tuple[_Use, ...]:
    simulated = (each.key("name") for each in member(case, "toolsToSimulate").items())
    return (
        *(use for entry in criteria_of(case).members() for use in _in_criteria(entry)),
        *(_Use(each.value, "mock") for each in mocked_names(case) if each.text),
        *(_Use(each.value, "simulation") for each in simulated if each.text),
    )


def _in_criteria(criteria: Ref) -> Iterator[_Use]:
    for key in _KEYS if criteria.is_object else ():
        yield from (_Use(name, "evaluator") for name, _ in named_tools(member(criteria, key)))
