"""Cases that agents-cli runs otherwise than they read, or not at all."""

import itertools
from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.edits import Insert, Put, Remove, Rename
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest, snake
from evalset_lsp.formats.adk.rules.agents import unknown_agent, unknown_agents
from evalset_lsp.formats.adk.rules.tools import impossible_calls
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.rules.examples import (
    code_config,
    dataset_example,
    event,
    history,
    said,
)
from evalset_lsp.formats.agents_cli.schemas import case_shape
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, as_adk_case

# agents-cli turns "model" into the root agent's name, and Google's guide allows "tool".
_GENERAL_AUTHORS = ("user", "model", "tool")
_AS_STRANGER = ", so the agent is shown this as a stranger's words"
_ONLY_METRICS = "Only a metric could read it, and none does."
_NO_STATE = "A dataset cannot set the session's state; set it in a before_agent_callback."
_AS_HISTORY = 'Earlier messages go under "agent_data".'
_AS_REFERENCE = 'An expected reply goes under "reference".'
# ADK's keys, and the SDK's own that `generate` does not send.
_UNREAD_KEYS = {
    "eval_id": 'A case is named by "eval_case_id".',
    "session_input": _NO_STATE,
    "session_inputs": _NO_STATE,
    "final_session_state": _ONLY_METRICS,
    "conversation": _AS_HISTORY,
    "conversation_scenario": "It simulates no user when it runs a dataset.",
    "intermediate_data": _ONLY_METRICS,
    "final_response": _AS_REFERENCE,
    "rubrics": 'Rubrics go under "rubric_groups".',
    "response": f"Metrics get the agent's reply under that name. {_AS_REFERENCE}",
    "conversation_history": f"It never reaches the agent. {_AS_HISTORY}",
    "system_instruction": "It never reaches the agent, which keeps its own instruction.",
}

STALE_RESPONSE = Rule(
    "stale-response",
    "warning",
    what="A case of a dataset already has `responses`.",
    why="`generate` puts the agent's reply after them, and `grade` scores only the first. So the "
    "stored reply is graded, whatever the agent says now.",
    remedy="Remove them, or make the reply the `reference`. Keep files that are only graded in a "
    "folder named `traces`.",
    example=dataset_example({"prompt": said("Hello"), "responses": [{"response": said("Hi")}]}),
)


def stale_response(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    responses = view.ref.key("responses")
    if not responses.items() or _why_dropped(view):
        return
    can_move = len(responses.value) == 1 and not view.ref.key("reference").present
    move = Rename(responses.path, "reference"), Put(responses.path, responses.value[0])
    yield STALE_RESPONSE.finding(
        responses.path,
        "After running the agent, agents-cli grades this stored reply and not the new one.",
        fix('Make it the "reference"', *move) if can_move else None,
        fix("Remove the stored reply", Remove(responses.path)),
        part="key",
    )


DROPPED_CASE = Rule(
    "dropped-case",
    "error",
    what="A case has both a `prompt` and turns, or its turns do not end with a message by `user`. "
    "It is information for a case with `responses`, which can still be graded as it is.",
    why="agents-cli leaves the case out of the traces and the totals, and exits with 0 if any "
    "other case ran.",
    remedy="Keep one of the two, and end the turns with the message to answer.",
    example=dataset_example(history(event("user", "Hello"), event("model", "Hi"))),
)


def dropped_case(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    if (fault := _why_dropped(view)) is None:
        return
    place, cause, mend = fault
    if view.ref.key("responses").value:
        message = f"{cause}, so this case can be graded as it is, but not run."
        yield DROPPED_CASE.finding(place.path, message, severity="information")
    else:
        message = f"{cause}, so agents-cli drops this case, and can still exit with 0."
        yield DROPPED_CASE.finding(place.path, message, mend)


def _why_dropped(view: CaseView) -> tuple[Ref, str, Fix | None] | None:
    fault = _unanswerable(view)
    # If the case does not even load, the schema has reported why.
    return fault if fault and case_shape().accepts(view.ref.value) else None


def _unanswerable(view: CaseView) -> tuple[Ref, str, Fix | None] | None:
    if view.prompt.is_object:
        if not view.turns:
            return None
        turn = {"events": [{"author": "user", "content": view.prompt.value}]}
        move = Remove(view.prompt.path), Insert(view.data.key("turns").path, turn)
        mend = fix("Make the prompt the last turn", *move)
        return view.prompt, 'There is both a "prompt" and a list of turns', mend
    if not view.events:
        return view.data, "There is no message to answer", None
    last = view.events[-1]
    author = last.key("author")
    if author.value != "user":
        is_users = last.key("content").key("role").value == "user" and not author.value
        is_slip = (author.text or "").strip().lower() in ("user", "human")
        mend = fix('Change to "user"', Put(author.path, "user"))
        cause = 'The last event is not by the author "user"'
        return author if author.present else last, cause, mend if is_users or is_slip else None
    if last.key("content").value is None:
        return last, 'The last event has no "content"', None
    return None


UNANSWERED_TURN = Rule(
    "unanswered-turn",
    "warning",
    what="In a case's turns, one message of the user follows another with no reply between them.",
    why="The agent answers only the last message, once. Earlier ones are history that it never "
    "acted on, so no tool ran for them. With `--mode adk_live` it does answer each, so the rule "
    "is silent for an agent with a live model.",
    remedy="Write the agent's earlier replies in, or use one case for each message.",
    example=dataset_example(history(event("user", "Book BA178"), event("user", "Cancel it"))),
)


def unanswered_turn(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    if around.is_live or view.prompt.is_object:
        return
    spoken = [each for each in view.events if each.key("content").value]
    for first, second in itertools.pairwise(spoken):
        if _is_users_text(first) and _is_users_text(second):
            yield UNANSWERED_TURN.finding(
                first.key("author").path,
                "The agent is never run on this message: it answers only the last one, and sees "
                "this as history. Add its reply after this event.",
            )
            return


def _is_users_text(event: Ref) -> bool:
    parts = event.key("content").key("parts").items()
    return event.key("author").value == "user" and any(part.key("text").text for part in parts)


STATE_REFUSED = Rule(
    "state-refused",
    "error",
    what="An event has a `state_delta`, and the project's ADK is 2.8 or later, or a 1.x from 1.39.",
    why="ADK's server refuses to start a session with it, and agents-cli drops the case.",
    remedy="Set the state in a `before_agent_callback`.",
    example=dataset_example(history(event("user", "Hello", state_delta={"tier": "gold"}))),
)


def state_refused(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    version = around.adk.version
    if not version.has("refuses seeded state") or _why_dropped(view):
        return
    for delta in (each.field("state_delta") for each in view.events):
        if delta.members():
            yield STATE_REFUSED.finding(
                delta.path,
                f"ADK {version.text} refuses to start a session with this, so agents-cli drops "
                "the case. Set the state in a before_agent_callback.",
                fix("Remove the state", Remove(delta.path)),
                part="key",
                severity=None if version.is_known else "warning",
            )


HISTORY_COUNTED = Rule(
    "history-counted",
    "information",
    what="A case's history holds a tool call, and a metric looks at calls.",
    why="The trace holds the written calls beside the agent's own, so a metric can give credit "
    "for a call that the agent never made.",
    remedy="Have the metric read only the events after the user's last message.",
    example=dataset_example(
        history(
            event("user", "Flights to London?"),
            {"author": "model", "content": {"parts": [{"function_call": {"name": "search"}}]}},
            event("user", "And to Paris?"),
        ),
        config=code_config('return "function_call" in str(instance["agent_data"])'),
    ),
)


def history_counted(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    metric = around.needs.counts_calls
    calls = [call for turn in as_adk_case(view).turns for call in turn.calls]
    if metric and calls and not _why_dropped(view):
        yield HISTORY_COUNTED.finding(
            calls[0].ref.path,
            f"The metric {quoted(metric.name)} finds this call in the trace, although the agent "
            "did not make it.",
        )


def meant_key(name: str, keys: list[str]) -> str | None:
    # A different first letter makes another word, as in "preference".
    return nearest(name, [key for key in keys if key[0] == name[:1].lower()], cutoff=0.87)


def ignored_keys(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    """Any key is passed on to metrics, so only those that seem meant for the tool are reported."""
    if not (view.prompt.value or view.ref.key("agent_data").value):
        return  # the schema looks for the misspelt one
    shape = case_shape()
    given = {shape.canonical(each.name) for each in view.ref.members()}
    absent = [key for key in shape.keys if key not in given]
    for member in view.ref.members():
        name, advice = member.name, _UNREAD_KEYS.get(snake(member.name))
        is_read = around.needs.may_read(shape.canonical(name)) and name != "response"
        if is_read or not member.value or (name in shape.properties and not advice):
            continue
        guess = meant_key(name, absent)
        if snake(name) == "eval_id" and "eval_case_id" in absent:
            guess = "eval_case_id"
        elif advice:
            guess = None
        if advice or guess:
            yield IGNORED_KEY.finding(
                member.path,
                f"agents-cli does nothing with {quoted(name)}."
                + (f" {advice}" if advice else did_you_mean(guess)),
                fix(f'Rename to "{guess}"', Rename(member.path, guess)) if guess else None,
                part="key",
            )


def unknown_names(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    """Names in the history that the agent does not have. The rules are ADK's."""
    case, project = as_adk_case(view), around.adk
    yield from impossible_calls(case, project)
    yield from unknown_agents(case, project)
    # The last event has to be the user's, which is another rule.
    for author in (each.key("author") for each in view.events[:-1]):
        if author.value not in _GENERAL_AUTHORS:
            yield from unknown_agent(author, project.all_agents, _AS_STRANGER, "warning")
