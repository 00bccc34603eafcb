"""An evalset's cases as a dataset's."""

from typing import Any

from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.check_lines import RUBRIC_TYPE
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.agents_cli.manage.losses import EXPECTED_CALLS, Losses, plain_content
from evalset_lsp.formats.agents_cli.manage.new_cases import Exchange, Json, new_case

_HANDLED = ("eval_id", "conversation", "session_input", "rubrics", "creation_timestamp")
_HANDLED_IN_TURN = (
    *("user_content", "final_response", "intermediate_data", "rubrics"),
    *("invocation_id", "creation_timestamp", "app_details"),
)


def dataset_case(case: Ref, case_id: str, losses: Losses) -> Json | None:
    view, lose = CaseView.of(case), losses.of(case_id)
    if not view.turns or not all(t.ref.field("user_content").value for t in view.turns):
        simulated = case.field("conversation_scenario").value
        lose(f"Left out, as a dataset has no {'simulated user' if simulated else 'empty turn'}")
        return None
    *earlier, last = view.turns
    value = new_case(case_id, [_exchange(turn) for turn in view.turns])
    if earlier:
        lose("Earlier turns become history, which the agent does not answer and nothing grades")
    if any(turn.calls for turn in earlier):
        lose("Lost: the expected calls of earlier turns")
    if last.calls or last.call_list.present:
        value[EXPECTED_CALLS] = [
            {"name": call.name.value, "args": call.args.value or {}} for call in last.calls
        ]
        lose(f'Expected calls move to "{EXPECTED_CALLS}", which only a metric of your own reads')
    if any(map(_has_other_steps, view.turns)):
        lose("Lost: tool results and intermediate replies")
    if any(turn.ref.key("rubrics").value for turn in earlier):
        lose("Lost: the rubrics of earlier turns")
    rubrics = [each for owner in (case, last.ref) for each in owner.key("rubrics").items()]
    if judged := [each for each in rubrics if each.key("type").value != RUBRIC_TYPE]:
        value["rubric_groups"] = {"default": {"rubrics": [_rubric(each) for each in judged]}}
        lose('Rubrics move to the group "default", which a metric must name in `rubric_group_key`')
    if len(judged) < len(rubrics):
        lose(f"Lost: rubrics of type {RUBRIC_TYPE}")
    if view.state.value:
        lose("Lost: the initial state")
    session = view.session or Ref(None)
    losses.others(case_id, session, ("state", "app_name", "user_id"))
    losses.others(case_id, case, _HANDLED)
    for turn in view.turns:
        losses.others(case_id, turn.ref, _HANDLED_IN_TURN)
    for rubric in judged:
        losses.others(case_id, rubric, ("rubric_id", "rubric_content", "type"))
    return value


def _exchange(turn: TurnView) -> Exchange:
    reply = plain_content(turn.response, "model") if turn.response.key("parts").value else None
    return Exchange(plain_content(turn.ref.field("user_content"), "user"), reply)


def _has_other_steps(turn: TurnView) -> bool:
    parts = [p for event in turn.events.items() for p in event.at(("content", "parts")).items()]
    listed = (turn.data.field(name).value for name in ("tool_responses", "intermediate_responses"))
    return any(listed) or any(not part.field("function_call").value for part in parts)


def _rubric(rubric: Ref) -> dict[str, Any]:
    text = rubric.field("rubric_content").field("text_property").value
    value = {
        "rubric_id": rubric.field("rubric_id").value,
        "content": {"property": {"description": text}},
        "type": rubric.key("type").value,
    }
    return {key: each for key, each in value.items() if each is not None}
