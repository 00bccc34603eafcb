"""What accepting keeps of a turn, and which values of a `.env` it may write."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import edits_for
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.text import apply_edits
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.editing.expecting import differences
from evalset_lsp.results.model import ToolCall, TurnResult
from evalset_lsp.store.restoring import harmless_values
from evalset_lsp.worker.credentials import is_harmless


def accepted(data, *made):
    case = {"conversation": [{"intermediate_data": data}]}
    actual = TurnResult(actual_calls=[ToolCall(name=name, args=args) for name, args in made])
    found = differences(CaseView.of(Ref(case)), {0: actual})
    text = json.dumps(case, indent=2)
    edits = edits_for(Document(text), [change for each in found for change in each.changes])
    return CaseView.of(Ref(json.loads(apply_edits(text, edits)))).turns[0]


def event(author, *parts):
    return {"author": author, "content": {"parts": list(parts)}}


NAMES = st.lists(st.sampled_from("abc"), max_size=4)


@given(st.lists(NAMES, max_size=3), NAMES)
def test_a_recorded_turn_gets_the_calls_and_keeps_everything_else(groups, names):
    events, others = [], []
    for number, group in enumerate(groups):
        text, result = {"text": f"Step {number}"}, {"function_response": {"id": str(number)}}
        made = [{"function_call": {"id": f"id-{n}", "name": n, "args": {"x": 0}}} for n in group]
        events += [event(f"agent{number}", text, *made), event("tools", result)]
        others += [(f"agent{number}", text), ("tools", result)]

    turn = accepted({"invocation_events": events}, *((name, {"x": 1}) for name in names))

    assert [(c.name.value, c.args.value) for c in turn.calls] == [(n, {"x": 1}) for n in names]
    parts = [(e["author"], part) for e in turn.events.value for part in e["content"]["parts"]]
    assert [each for each in parts if "function_call" not in each[1]] == others
    before = [name for group in groups for name in group]
    kept_ids = sum(min(before.count(name), names.count(name)) for name in "abc")
    assert sum("id" in call.ref.value for call in turn.calls) == kept_ids


def test_a_matcher_that_holds_stays_and_one_that_fails_goes():
    args = {"id": {"$regex": "^T"}, "deep": [{"n": {"$range": [1, 5]}}], "to": {"$oneOf": ["a"]}}
    data = {"tool_uses": [{"name": "f", "args": args}], "tool_responses": [{"name": "f"}]}

    turn = accepted(data, ("g", {}), ("f", {"id": "T1", "deep": [{"n": 2}], "to": "b"}))

    assert [call.args.value for call in turn.calls] == [{}, args | {"to": "b"}]
    assert turn.data.value["tool_responses"] == data["tool_responses"]


def test_a_loose_expectation_is_not_used_up_by_the_call_that_a_strict_one_needs():
    uses = [{"name": "f", "args": {"x": {"$any": True}}}, {"name": "f", "args": {"x": 1}}]
    assert (
        accepted({"tool_uses": uses}, ("f", {"x": 1}), ("f", {"x": 2})).call_list.value
        == uses[::-1]
    )


@pytest.mark.parametrize(
    "value", ["technical", "Customer Care", "gemini-2.5-flash", "us-central1", "help@example.com"]
)
def test_plain_words_are_harmless_unless_their_name_says_otherwise(value):
    assert is_harmless("SETTING", value)
    assert not is_harmless("SHOP_TOKEN", value)


@pytest.mark.parametrize(
    "value",
    [
        "k3J9xQ7mZp2LwV8tRb41",
        "sk-abcdefgh",
        "postgres://shop:horse@db/shop",
        "https://example.com/hook?sig=abc",
        "9b3f2214-81a5-4b09-9c56-ed6b00def0f2",
        "hunter2024",
        "4111111111111111",
        "two\nlines",
    ],
)
def test_a_value_shaped_like_a_credential_is_a_secret_under_any_name(value):
    assert not is_harmless("SETTING", value)


def test_a_value_that_a_secret_shares_is_a_secret(tmp_path):
    (tmp_path / ".env").write_text("DB_PASSWORD=swordfish\nFISH=swordfish\nTEAM=technical\n")
    assert harmless_values(tmp_path) == {"TEAM": "technical"}
