"""Metrics that pass a turn, or skip a case, without comparing anything."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.adk.agent.builtin_tools import REQUEST_CONFIRMATION, REQUEST_CREDENTIAL
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.metrics import CHECKS, PARAMETER_MATCH, SIMULATOR_QUALITY, TRAJECTORY
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn

_SKIPS = "skips it and can still report a pass"
_FRAMEWORK_CALLS = (REQUEST_CONFIRMATION.name, REQUEST_CREDENTIAL.name)

NOTHING_COMPARED = Rule(
    "nothing-compared",
    "warning",
    what="A metric has nothing to compare here: an empty `tool_uses` under IN_ORDER or ANY_ORDER, "
    "no expected call or no expected argument under `tool_parameter_match`, a call that ADK "
    "filters out, no check where `checks` is the only metric, or no simulated user for the "
    "simulator's metric. An empty `tool_uses` is only information if the "
    "case checks something else.",
    why="ADK gives full marks whatever the agent does, or skips the metric and can still report a "
    "pass.",
    remedy="Say what is expected, or score the case with another metric. Only EXACT can require "
    "that no tool is called.",
    example=evalset_example(
        case(turn()), criteria={TRAJECTORY: {"threshold": 1, "match_type": "IN_ORDER"}}
    ),
)


def any_calls_pass(view: CaseView, project: Project) -> Iterator[Finding]:
    criterion = project.trajectory
    if criterion is None or not criterion.is_trajectory:
        return
    if project.calls_nothing:
        return
    for each in (each for each in view.turns if each.call_list.value == []):
        if (match_type := project.match_type(view, each)) != "EXACT":
            yield NOTHING_COMPARED.finding(
                each.call_list.path,
                f"Under {match_type}, an empty list passes whatever the agent calls. "
                "Only EXACT can require that no tool is called.",
                severity="information" if _checks_more(view, project) else None,
                related=project.config.source_of(criterion),
            )


def _checks_more(view: CaseView, project: Project) -> bool:
    is_idle = project.config.own(CHECKS) is not None and not _has_check(view)
    others = len(project.config.criteria) - (2 if is_idle else 1)
    return others > 0 or any(each.calls for each in view.turns)


def _has_check(view: CaseView) -> bool:
    return any(
        not (line.check and line.check.kind in ("match type", "mocks")) for line in view.check_lines
    )


def no_checks(view: CaseView, project: Project) -> Iterator[Finding]:
    criterion = project.config.own(CHECKS)
    if criterion and len(project.config.criteria) == 1 and not _has_check(view):
        yield NOTHING_COMPARED.finding(
            view.id.path,
            f'"{criterion.name}" is the only metric, and this case has no rubric of type CHECK, so '
            "ADK passes it whatever the agent does.",
            related=project.config.source_of(criterion),
        )


def no_arguments_to_match(view: CaseView, project: Project) -> Iterator[Finding]:
    criterion = project.config.scoring(PARAMETER_MATCH)
    if criterion is None or not view.turns:
        return
    related = project.config.source_of(criterion)
    calls = [call for each in view.turns for call in each.calls]
    if not calls:
        yield NOTHING_COMPARED.finding(
            view.id.path,
            f"This case expects no tool call, so {PARAMETER_MATCH} has nothing to compare. ADK "
            f"{_SKIPS}. To require that no tool is called, use {TRAJECTORY} with EXACT.",
            related=related,
        )
    for call in () if project.wants_equal_arguments else calls:
        tool = project.tool(call.name.text)
        if not call.args.value and tool and tool.parameters:
            yield NOTHING_COMPARED.finding(
                call.args.path if call.args.present else call.ref.path,
                f"No argument is expected, so {PARAMETER_MATCH} gives full marks for any "
                f"arguments to {quoted(tool.name)}. List those that matter.",
                related=related,
            )


def filtered_calls(view: CaseView, project: Project) -> Iterator[Finding]:
    criterion = project.trajectory
    if not (criterion and (criterion.own or project.version.has("hides framework calls"))):
        return
    who = f'"{criterion.name}"' if criterion.own else f"ADK {project.version.text}"
    for call in (call for each in view.turns if not each.is_recorded for call in each.calls):
        if call.name.text in _FRAMEWORK_CALLS:
            yield NOTHING_COMPARED.finding(
                call.name.path,
                f"{who} leaves {call.name.text} out before it compares calls, "
                "so the turn passes even if the agent never asks.",
            )


def no_simulated_user(view: CaseView, project: Project) -> Iterator[Finding]:
    if view.turns and (criterion := project.config.scoring(SIMULATOR_QUALITY)):
        yield NOTHING_COMPARED.finding(
            view.conversation.path,
            f"This case has no simulated user for {criterion.name} to grade, so ADK {_SKIPS}. "
            "Give scenario cases a config of their own.",
            part="key",
            related=project.config.source_of(criterion),
        )
