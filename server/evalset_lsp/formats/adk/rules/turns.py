"""Turns that do not give the metrics in force what they need."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.core.rules import EMPTY_SET
from evalset_lsp.document.edits import Insert
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.metrics import MEANING_MATCH, RESPONSE_MATCH
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn

BLANK_MESSAGE = Rule(
    "blank-message",
    "warning",
    what="The user's message in a turn is empty, as in a case that was just added.",
    why="The agent is asked nothing, so the turn shows nothing about it. Coverage leaves it out.",
    remedy="Write what the user says.",
    example=evalset_example(case(turn(SEARCH, user_content={"parts": [{"text": ""}]}))),
)


def blank_message(view: CaseView, project: Project) -> Iterator[Finding]:
    for each in view.turns:
        texts = [part.key("text") for part in each.ref.field("user_content").key("parts").items()]
        if each.is_blank and texts and texts[0].text is not None:
            message = "The message is empty, so this turn tests nothing. Write what the user says."
            yield BLANK_MESSAGE.finding(texts[0].path, message)


MISSING_TOOL_USES = Rule(
    "missing-tool-uses",
    "warning",
    what="Tool calls are scored, and a turn of a multi-turn case has no `tool_uses`. For a single "
    "turn it is information, if the agent has tools.",
    why="ADK reads that as expecting no calls. Under EXACT any call fails the turn; under "
    "IN_ORDER and ANY_ORDER the turn passes unchecked.",
    remedy="List the calls, or write `[]` to say that none is expected. After a run, a code action "
    "inserts the calls that were made.",
    example=evalset_example(case(turn(intermediate_data=None), turn(SEARCH))),
)


def missing_tool_uses(view: CaseView, project: Project) -> Iterator[Finding]:
    criterion, single = project.trajectory, len(view.turns) == 1
    if criterion is None or (single and not project.tools):
        return
    if not criterion.is_trajectory and not any(each.calls for each in view.turns):
        return  # `nothing-compared` speaks for the whole case
    for each in view.turns:
        if each.ref.is_object and not each.call_list.present and not each.is_recorded:
            match_type = project.match_type(view, each)
            if criterion.is_trajectory and match_type == "EXACT":
                outcome = "Under EXACT, any tool call fails it."
            else:
                outcome = f"Under {match_type}, it passes whatever the agent calls."
            yield MISSING_TOOL_USES.finding(
                each.data.path if each.data.present else each.ref.path,
                f'This turn has no "{each.call_list.name}". {outcome} '
                "List the calls, or write [] if there should be none.",
                fix("Expect no tool calls", each.put_calls([])),
                severity="information" if single else None,
                related=project.config.source_of(criterion),
            )


MISSING_FINAL_RESPONSE = Rule(
    "missing-final-response",
    "warning",
    what="`response_match_score` or `final_response_match_v2` is scored, and a turn's "
    "`final_response` is missing or has no text.",
    why="The turn scores 0 whatever the agent says, which pulls down the case's mean. A judge "
    "is asked to compare the reply with nothing.",
    remedy="Add the expected reply, or use a config without this metric.",
    example=evalset_example(case(turn(SEARCH)), criteria={RESPONSE_MATCH: 0.8}),
)


def missing_final_response(view: CaseView, project: Project) -> Iterator[Finding]:
    config = project.config
    if criterion := config.scoring(RESPONSE_MATCH):
        outcome = f"{RESPONSE_MATCH}{config.by_default} gives it 0"
    elif criterion := config.scoring(MEANING_MATCH):
        outcome = f"the judge of {MEANING_MATCH} has nothing to compare the reply with"
        if criterion.ref.field("include_intermediate_responses_in_final").value:
            return
    else:
        return
    for each in view.turns:
        if each.ref.is_object and each.response.value is None:
            yield MISSING_FINAL_RESPONSE.finding(
                each.ref.path,
                f'This turn has no "{each.response.name}", so {outcome}. Add the expected reply, '
                "if the turn has one.",
                fix(f'Add "{each.response.name}"', each.put_response("")),
                related=config.source_of(criterion),
            )
        elif each.ref.is_object and not each.response_text.strip():
            yield MISSING_FINAL_RESPONSE.finding(
                each.response.path,
                f"The expected reply is empty, so {outcome}. Write what the agent should say.",
                related=config.source_of(criterion),
            )


METRIC_NEEDS_REFERENCE = Rule(
    "metric-needs-reference",
    "warning",
    what="A `conversation_scenario` case is governed by a metric that compares with "
    "expected turns.",
    why="A simulated conversation has none, so ADK skips the metric and can still report a pass.",
    remedy="Give scenario cases a config of their own, with `hallucinations_v1`, `safety_v1` or "
    "rubrics.",
    example=evalset_example(
        case(conversation_scenario={"starting_prompt": "Hi", "conversation_plan": "Find a flight."})
    ),
)


def metric_needs_reference(view: CaseView, project: Project) -> Iterator[Finding]:
    scenario = view.ref.field("conversation_scenario")
    listed = project.config.criteria.values()
    needy = [c for c in listed if (metric := c.metric or c.own) and metric.needs_reference]
    if scenario.is_object and needy:
        names = " and ".join(criterion.name for criterion in needy)
        yield METRIC_NEEDS_REFERENCE.finding(
            scenario.path,
            f"A simulated conversation has no expected turns, so {names}"
            f"{project.config.by_default} will be skipped. "
            "Score it with hallucinations_v1, safety_v1 or rubrics.",
            related=project.config.source_of(needy[0]),
        )


JUDGE_IGNORES_MEDIA = Rule(
    "judge-ignores-media",
    "information",
    what="A turn holds an image, sound or file, and a built-in judge scores it.",
    why="The agent receives the media, but the judge receives only the text.",
    remedy="Say in the expected reply or a rubric what the media shows, or write a custom metric.",
    example=evalset_example(
        case(
            turn(
                user_content={
                    "parts": [{"inline_data": {"mime_type": "image/png", "data": "iVBORw=="}}]
                }
            )
        ),
        criteria={"final_response_match_v2": 0.8},
    ),
)


def judge_ignores_media(view: CaseView, project: Project) -> Iterator[Finding]:
    judged = (c for c in project.config.criteria.values() if c.metric and c.metric.judge)
    if criterion := next(judged, None):
        for each in view.turns:
            for content in (each.ref.field("user_content"), each.response):
                for part in content.key("parts").items():
                    for media in (part.field("inline_data"), part.field("file_data")):
                        if media.is_object:
                            yield JUDGE_IGNORES_MEDIA.finding(
                                media.path,
                                f"The judge of {criterion.name} reads only text and will not see "
                                "this. A custom metric can.",
                                related=project.config.source_of(criterion),
                            )


UNCHECKED_EXPECTATION = Rule(
    "unchecked-expectation",
    "hint",
    what="A case has a `final_session_state`, and no custom metric is in force.",
    why="No built-in metric reads it, so a wrong value still passes.",
    remedy="Turn on `compare_final_state`, or remove the key.",
    example=evalset_example(case(turn(SEARCH), final_session_state={"booked": True})),
)


def unchecked_expectation(view: CaseView, project: Project) -> Iterator[Finding]:
    if project.config.has_foreign_metric:
        return
    state = view.final_state
    if state.members() and not project.compares_state:
        message = (
            f'No metric reads "{state.name}", so the case passes whatever the state is. With the '
            '"compare_final_state" setting, runs made here compare it.'
        )
        yield UNCHECKED_EXPECTATION.finding(state.path, message)


def no_turns(view: CaseView, project: Project) -> Iterator[Finding]:
    if view.conversation.value == []:
        yield EMPTY_SET.finding(
            view.conversation.path,
            "This case has no turns, so nothing is scored.",
            fix("Insert a turn", Insert(view.conversation.path, view.turn_type.blank())),
        )
