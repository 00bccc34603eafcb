"""Makes what the agent did the expectation of a turn, and keeps all else that it holds."""

from __future__ import annotations

import copy
import difflib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.check_lines import DECISIONS, Turn
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS, matcher_name, matches
from evalset_lsp.formats.adk.conversation import Call, CaseView, TurnView
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.editing.loosening import Loosened, Origins, loosened_turn
from evalset_lsp.formats.adk.metrics import CALLS
from evalset_lsp.formats.adk.mocks import named_for
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.contradictions import (
    as_checked,
    as_expected,
    broken_prohibitions,
)
from evalset_lsp.formats.interface.accepting import Difference
from evalset_lsp.store.restoring import withheld
from evalset_lsp.worker.trace import CONFIRMATION_CALL

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, ToolCall, TurnResult

_Json = dict[str, Any]


def differences(
    view: CaseView,
    turns: dict[int, TurnResult],
    project: Project | None = None,
    earlier: Sequence[CaseResult] = (),
    before: Sequence[TurnResult] = (),
) -> Iterator[Difference]:
    """`turns` are by their place in the case. Without a project, every value stays literal.

    A turn that breaks a prohibition is refused. `before` are the turns that led up to these.
    """
    origins = Origins.of(view, project, [*before, *turns.values()]) if project else None
    forbidden = dict(
        broken_prohibitions(view, [_as_done(view, n, turns) for n in range(len(view.turns))])
    )
    for index, actual in turns.items():
        turn = view.turns[index]
        if line := forbidden.get(index):
            remark = (
                f"Turn {index + 1} breaks the check {quoted(line.text.value)}, so it is not "
                "accepted. Mend the agent, or remove that check first."
            )
            yield Difference("calls", index, (), remark=remark)
            continue
        others = [each.turns[index].actual_calls for each in earlier if each.turns[index:]]
        if waiting := _unanswered(view, index, actual):
            made = [call for call in actual.actual_calls if call.name != CONFIRMATION_CALL]
            actual = actual.model_copy(update={"actual_calls": made})
        if project and origins:
            yield from _loosened_calls(turn, index, actual, others, project, origins)
        else:
            yield from filter(None, [_calls(turn, index, actual, _literal(actual))])
        if waiting:
            yield waiting
        elif any(step.kind == "refused" for step in actual.trace):
            remark = f"The reply in turn {index + 1} follows a refused call, so it is not expected."
            yield Difference("response", index, (), remark=remark)
        elif (text := actual.actual_response) and text != turn.response_text:
            if reason := withheld("The reply", text):
                yield Difference("response", index, (), remark=f"{reason}, so it is not accepted.")
            else:
                caveat = origins.caveat("A reply", text) if origins else None
                yield Difference("response", index, (_put_response(turn, text),), remark=caveat)


def _literal(actual: TurnResult) -> list[Loosened]:
    return [Loosened(call.args or {}, []) for call in actual.actual_calls]


def _loosened_calls(
    turn: TurnView,
    index: int,
    actual: TurnResult,
    others: Sequence[Sequence[ToolCall]],
    project: Project,
    origins: Origins,
) -> Iterator[Difference]:
    # Words that a user wrote for an AgentTool may matter, so only a blank turn's give way.
    is_new, made = not (turn.call_list.present or turn.is_recorded), actual.actual_calls
    loose = loosened_turn(made, others, project, origins, is_new)
    can_match = in_force(project, CALLS) is not None
    if calls := _calls(turn, index, actual, loose if can_match else _literal(actual)):
        names = [each.name for call in loose for each in call.replaced]
        remarks = [calls.remark]
        if names and not can_match:
            remarks.append(
                f"{names[0]} will differ in the next run. A matcher for it needs ADK 1.24 "
                "or newer, and a config that can be read."
            )
        elif unsteady := [name for call in loose for name in call.unsteady]:
            remarks.append(
                f"{unsteady[0]} may differ in the next run, but is no id or time, so it is "
                "written as it is. If it may vary, put a matcher in its place."
            )
        for call, each in zip(made, loose, strict=True):
            remarks.append(origins.caveat(f"A call of {call.name}", each.args))
        yield calls._replace(remark=" ".join(dict.fromkeys(filter(None, remarks))) or None)


def _unanswered(view: CaseView, index: int, actual: TurnResult) -> Difference | None:
    """Without a line, the case would also pass once the agent no longer asks."""
    turn = view.turns[index]
    decided = named_for(view, turn, *DECISIONS)
    asked = (step.name for step in actual.trace if step.kind == "confirmation" and not step.depth)
    is_listed = any(call.name.text in FRAMEWORK_CALLS for call in turn.calls)
    tools = [name for name in dict.fromkeys(asked) if name and name not in decided]
    if is_listed or not tools or view.turn_type is not TurnView:
        return None
    lines = [view.add_check(turn.ref, f"rejects {name}").value for name in tools]
    rubrics = turn.ref.key("rubrics")
    remark = (
        f"Turn {index + 1} asks to confirm {quoted(tools[0])}, and now says `rejects`. Change that "
        "to `approves` if you like, and run the case to see how it goes on."
    )
    put = Put(rubrics.path, [*(each.value for each in rubrics.items()), *lines])
    return Difference("confirmation", index, (put,), remark=remark)


def _as_done(view: CaseView, index: int, turns: dict[int, TurnResult]) -> Turn:
    if (actual := turns.get(index)) is None:
        return as_expected(view.turns[index])
    return as_checked((call.name for call in actual.actual_calls), actual.actual_response or "")


def _put_response(turn: TurnView, text: str) -> Put:
    parts = turn.response.key("parts")
    others = [each.value for each in parts.items() if not each.key("text").present]
    return Put(parts.path, [{"text": text}, *others]) if others else turn.put_response(text)


def _calls(
    turn: TurnView, index: int, actual: TurnResult, loose: Sequence[Loosened]
) -> Difference | None:
    made = actual.actual_calls
    # Newer releases hide these from the result, and ignore them in the case.
    hidden = set(FRAMEWORK_CALLS) - {call.name for call in made}
    expected = [call for call in turn.calls if call.name.text not in hidden]
    partners = _partners(expected, made)
    values, loosened = [], []
    for position, (call, candidate) in enumerate(zip(made, loose, strict=True)):
        old = expected[partners[position]] if position in partners else None
        given = old.args if old else Ref(None, present=False)
        args = _merged(given, call.args or {}, candidate.args)
        values.append((old.ref.value if old else {}) | turn.call_value(call.name, args))
        loosened += [
            (f"{call.name}.{each.name}", each.why)
            for each in candidate.replaced
            if Ref(args).at(each.path).value == each.matcher != given.at(each.path).value
        ]
    is_stated = turn.call_list.present or turn.is_recorded
    as_written = [c.ref.value | turn.call_value(c.name.value, c.args.value or {}) for c in expected]
    if is_stated and values == as_written:
        return None
    if reason := withheld("A call", values):
        remark = f'{reason}, so the calls are not accepted. {{"$any": true}} can stand for it.'
        return Difference("calls", index, (), remark=remark)
    if isinstance(turn.events.value, list) and not turn.call_list.present:
        put = Put(turn.events.path, _events_with(turn, expected, partners, values, actual))
    else:
        kept = [call.ref.value for call in turn.calls if call.name.text in hidden]
        put = Put(turn.call_list.path, values + kept)
    return Difference("calls", index, (put,), tuple(loosened))


def _partners(expected: Sequence[Call], made: Sequence[ToolCall]) -> dict[int, int]:
    """For each call that was made, the expected one that it replaces: first those that hold."""
    pairs: dict[int, int] = {}

    def place(position: int, tried: set[int]) -> bool:
        call = made[position]
        owners = {index: owner for owner, index in pairs.items()}
        for index in sorted(range(len(expected)), key=owners.__contains__):
            old = expected[index]
            fits = old.name.value == call.name and matches(old.args.value or {}, call.args or {})
            if fits and index not in tried:
                tried.add(index)
                if index not in owners or place(owners[index], tried):
                    pairs[position] = index
                    return True
        return False

    for position in [each for each in range(len(made)) if not place(each, set())]:
        free = (i for i in range(len(expected)) if i not in pairs.values())
        named = (i for i in free if expected[i].name.value == made[position].name)
        if (index := next(named, None)) is not None:
            pairs[position] = index
    return pairs


def _merged(expected: Ref, actual: Any, loose: Any) -> Any:
    """What already holds stays as it was written."""
    if expected.present and matches(expected.value, actual):
        return expected.value
    if matcher_name(loose) or matcher_name(expected.value):
        return loose
    if isinstance(actual, dict):
        return {key: _merged(expected.key(key), actual[key], loose[key]) for key in actual}
    if isinstance(actual, list):
        return [_merged(expected.at((i,)), each, loose[i]) for i, each in enumerate(actual)]
    return loose


def _events_with(
    turn: TurnView,
    expected: Sequence[Call],
    partners: dict[int, int],
    values: Sequence[_Json],
    actual: TurnResult,
) -> list[Any]:
    """Only calls are changed, added and removed. Results, texts, authors and ids stay."""
    events, depth = copy.deepcopy(turn.events.value), len(turn.events.path)
    order = [partners.get(position, -1) for position in range(len(values))]
    matcher = difflib.SequenceMatcher(None, range(len(expected)), order, autojunk=False)
    staying = {b + i: a + i for a, b, size in matcher.get_matching_blocks() for i in range(size)}
    authors = [step.author for step in actual.trace if step.kind == "call" and not step.depth]
    key = turn.field(Ref({}), "function_call").name

    def place_of(index: int) -> tuple[Any, Any]:
        event = events[expected[index].ref.path[depth]]
        return event, Ref(events).at(expected[index].ref.path[depth:-1]).value

    def index_in(items: list[Any], item: Any) -> int:
        return next(i for i, each in enumerate(items) if each is item)

    places = [place_of(index) for index in range(len(expected))]
    for position, value in enumerate(values):
        if position in staying:
            places[staying[position]][1][expected[staying[position]].ref.name] = value
            continue
        following = [places[index] for later, index in staying.items() if later > position]
        author = authors[position] if len(authors) == len(values) else "agent"
        new = {"author": author, "content": {"role": "model", "parts": [{key: value}]}}
        if not following:
            events.append(new)
        elif offset := index_in(parts := following[0][0]["content"]["parts"], following[0][1]):
            parts.insert(offset, {key: value})
        else:
            events.insert(index_in(events, following[0][0]), new)
    for index, (event, part) in enumerate(places):
        if index not in staying.values():
            del (parts := event["content"]["parts"])[index_in(parts, part)]
            if not parts:
                del events[index_in(events, event)]
    return list(events)


def unsettled(view: CaseView, result: CaseResult) -> CaseResult:
    """Without the failures that an edit to the expected calls or replies may have ended."""
    from evalset_lsp.results.alignment import call_problems
    from evalset_lsp.results.model import ToolCall

    result = result.model_copy(deep=True)
    for turn, ran in zip(view.turns, result.turns, strict=False):
        ran.expected_calls = [
            ToolCall(name=call.name.text or "", args=call.args.value if call.args.is_object else {})
            for call in turn.calls
            if call.name.text not in FRAMEWORK_CALLS
        ]
        ran.metrics = [
            metric
            for metric in ran.metrics
            if (metric.subject != "calls" or call_problems(ran, metric))
            and (
                metric.subject != "response" or turn.response_text == (ran.expected_response or "")
            )
        ]
    left = {m.name for turn in result.turns for m in turn.metrics if m.status == "failed"}
    result.metrics = [m for m in result.metrics if m.subject == "other" or m.name in left]
    return result
