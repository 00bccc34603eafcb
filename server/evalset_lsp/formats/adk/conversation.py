"""One view of a case's turns and expected calls, whichever of ADK's formats holds them."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from evalset_lsp.document.edits import Insert, Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import camel, unused
from evalset_lsp.expectations.check_lines import RUBRIC_TYPE, Check, chosen_match_type, parsed
from evalset_lsp.expectations.mocks import is_held_back

_MAX_RUBRIC_ID = 48


class Call(NamedTuple):
    ref: Ref
    name: Ref
    args: Ref


class Result(NamedTuple):
    """What a tool returns if it is mocked."""

    ref: Ref
    name: Ref
    response: Ref


class CheckLine(NamedTuple):
    """A rubric of type CHECK."""

    rubric: Ref
    text: Ref

    @property
    def check(self) -> Check | None:
        return parsed(self.text.text or "")


def check_lines(owner: Ref) -> list[CheckLine]:
    """Of a case or a turn."""
    return [
        CheckLine(rubric, rubric.field("rubric_content").field("text_property"))
        for rubric in owner.key("rubrics").items()
        if rubric.key("type").value == RUBRIC_TYPE
    ]


def parts_in(events: Ref, kind: str) -> list[Ref]:
    """Such as each "function_call"."""
    parts = (part for event in events.items() for part in event.key("content").key("parts").items())
    return [found for part in parts if (found := part.field(kind)).present]


def text_of(content: Ref) -> str:
    parts = content.key("parts").items()
    return "\n".join(text for part in parts if (text := part.key("text").text))


def is_blank(content: Ref) -> bool:
    """Whether it has neither words nor anything else, such as an image."""
    values = (each for part in content.key("parts").items() for each in part.members())
    return not any((each.text.strip() if each.text else each.value) for each in values)


def _field(owner: Ref, name: str, camel_sign: Ref) -> Ref:
    """For fixes that add it, an absent member is in camelCase if `camel_sign` is present."""
    found = owner.field(name)
    return owner.key(camel(name)) if camel_sign.present and not found.present else found


def with_text(content: Ref, role: str, text: str) -> Any:
    """A content that says this, and keeps its other parts."""
    if text_of(content) == text:
        return content.value
    others = [each.value for each in content.key("parts").items() if not each.key("text").present]
    return (content.value if content.is_object else {"role": role}) | {
        "parts": [{"text": text}, *others]
    }


@dataclass(frozen=True)
class TurnView:
    ref: Ref

    @staticmethod
    def blank() -> dict[str, Any]:
        return {
            "user_content": {"role": "user", "parts": [{"text": ""}]},
            "intermediate_data": {"tool_uses": []},
            "final_response": {"role": "model", "parts": [{"text": ""}]},
        }

    def field(self, owner: Ref, name: str) -> Ref:
        """An absent member gets the spelling that this turn uses, for fixes that add it."""
        return _field(owner, name, self.ref.key("userContent"))

    @property
    def user_text(self) -> str:
        return text_of(self.ref.field("user_content"))

    @property
    def is_blank(self) -> bool:
        return is_blank(self.ref.field("user_content"))

    @property
    def response(self) -> Ref:
        return self.field(self.ref, "final_response")

    @property
    def response_text(self) -> str:
        return text_of(self.response)

    @cached_property
    def data(self) -> Ref:
        return self.field(self.ref, "intermediate_data")

    @property
    def call_list(self) -> Ref:
        return self.field(self.data, "tool_uses")

    @property
    def events(self) -> Ref:
        return self.data.field("invocation_events")

    @cached_property
    def calls(self) -> list[Call]:
        refs = self.call_list.items() or parts_in(self.events, "function_call")
        return [Call(ref, ref.key("name"), ref.key("args")) for ref in refs if ref.is_object]

    def author_of(self, call: Call) -> str | None:
        """Only an event tells."""
        depth = len(self.events.path)
        is_in_event = call.ref.path[:depth] == self.events.path
        return self.events.at((call.ref.path[depth], "author")).text if is_in_event else None

    @property
    def result_list(self) -> Ref:
        return self.field(self.data, "tool_responses")

    @cached_property
    def results(self) -> list[Result]:
        refs = self.result_list.items() or parts_in(self.events, "function_response")
        found = (Result(ref, ref.key("name"), ref.key("response")) for ref in refs if ref.is_object)
        return [each for each in found if not is_held_back(each.response.value)]

    def is_kept(self, result: Result) -> bool:
        """Whether a recording left it here, rather than someone who wrote a mock."""
        return bool(result.ref.key("id").value) or self.events.present

    @property
    def tool_names(self) -> list[Ref]:
        """Of its calls, and then of its results."""
        return [*(each.name for each in self.calls), *(each.name for each in self.results)]

    def add_result(self, name: str, response: Any) -> Insert:
        """In the form that the turn has, since ADK refuses a mixture."""
        result = {"name": name, "response": response}
        if not self.events.present:
            return Insert(self.result_list.path, result)
        part = {self.field(Ref({}), "function_response").name: result}
        author = next((e.key("author").value for e in reversed(self.events.items())), "agent")
        event = {"author": author, "content": {"role": "user", "parts": [part]}}
        return Insert(self.events.path, event)

    @property
    def authors(self) -> list[Ref]:
        return [pair.at((0,)) for pair in self.data.field("intermediate_responses").items()]

    @property
    def is_recorded(self) -> bool:
        """`adk web` leaves out an empty list of calls, but stamps each turn."""
        stamped = self.ref.field("creation_timestamp").value
        return bool(self.events.present or (stamped and self.data.value in ({}, None)))

    def call_value(self, name: Any, args: Any) -> dict[str, Any]:
        return {"name": name, "args": args}

    def put_calls(self, calls: list[dict[str, Any]]) -> Put:
        if self.events.present:
            return Put(self.data.path, {self.call_list.name: calls})
        return Put(self.call_list.path, calls)

    def put_response(self, text: str) -> Put:
        parts = self.response.key("parts").items()
        if len(parts) == 1 and parts[0].key("text").present:
            return Put(parts[0].key("text").path, text)
        return Put(self.response.path, {"role": "model", "parts": [{"text": text}]})


class LegacyTurnView(TurnView):
    @staticmethod
    def blank() -> dict[str, Any]:
        return {"query": "", "expected_tool_use": [], "reference": ""}

    @property
    def user_text(self) -> str:
        return self.ref.key("query").text or ""

    @property
    def is_blank(self) -> bool:
        return not self.user_text.strip()

    @property
    def response(self) -> Ref:
        return self.ref.key("reference")

    @property
    def response_text(self) -> str:
        return self.response.text or ""

    @property
    def call_list(self) -> Ref:
        return self.ref.key("expected_tool_use")

    @cached_property
    def calls(self) -> list[Call]:
        refs = [ref for ref in self.call_list.items() if ref.is_object]
        return [Call(ref, ref.key("tool_name"), ref.key("tool_input")) for ref in refs]

    @property
    def authors(self) -> list[Ref]:
        responses = self.ref.key("expected_intermediate_agent_responses").items()
        return [response.key("author") for response in responses]

    def call_value(self, name: Any, args: Any) -> dict[str, Any]:
        return {"tool_name": name, "tool_input": args}

    def put_response(self, text: str) -> Put:
        return Put(self.response.path, text)


@dataclass(frozen=True)
class CaseView:
    ref: Ref
    id: Ref
    conversation: Ref
    session: Ref | None  # none where the session is given outside the file
    turn_type: type[TurnView] = TurnView

    @classmethod
    def of(cls, case: Ref) -> "CaseView":
        session = _field(case, "session_input", case.key("evalId"))
        return cls(case, case.field("eval_id"), case.key("conversation"), session)

    @cached_property
    def turns(self) -> list[TurnView]:
        return [self.turn_type(ref) for ref in self.conversation.items()]

    @property
    def state(self) -> Ref:
        return (self.session or Ref(None)).key("state")

    @property
    def final_state(self) -> Ref:
        return _field(self.ref, "final_session_state", self.ref.key("evalId"))

    @property
    def history(self) -> Ref:
        """The events that the session starts with."""
        return (self.session or Ref(None)).key("events")

    @property
    def app_name(self) -> Ref:
        return (self.session or Ref(None)).field("app_name")

    def new_session(self, app_name: Any, user_id: Any, state: Any) -> dict[str, Any]:
        """In the spelling of this case."""
        spell = camel if self.session and self.session.name == "sessionInput" else str
        return {spell("app_name"): app_name, spell("user_id"): user_id, "state": state}

    @property
    def starts_fresh(self) -> bool:
        """Whether the file says all there is to say about the session before the first turn."""
        session = self.session
        return session is not None and not (
            session.key("events").value or session.field("session_id").value
        )

    @property
    def rubrics(self) -> list[Ref]:
        owners = (self.ref, *(turn.ref for turn in self.turns))
        return [rubric for owner in owners for rubric in owner.key("rubrics").items()]

    @cached_property
    def check_lines(self) -> list[CheckLine]:
        owners = (self.ref, *(turn.ref for turn in self.turns))
        return [line for owner in owners for line in check_lines(owner)]

    def own_match_type(self, turn: TurnView) -> str | None:
        """What a `match_type` line of the turn chooses, or else one of the case."""
        lines = (line for owner in (turn.ref, self.ref) for line in check_lines(owner))
        return next(filter(None, (chosen_match_type(each.text.text or "") for each in lines)), None)

    def add_check(self, owner: Ref, line: str) -> Insert:
        """To this case or one of its turns, in the case's spelling and with a free id."""
        spell = camel if self.ref.key("evalId").present else str
        taken = {rubric.field("rubric_id").text for rubric in self.rubrics}
        name = re.sub(r"(\\.|\W)+", "_", line)[:_MAX_RUBRIC_ID].strip("_")
        rubric = {
            spell("rubric_id"): unused(name, taken) if name in taken else name,
            "type": RUBRIC_TYPE,
            spell("rubric_content"): {spell("text_property"): line},
        }
        return Insert(owner.key("rubrics").path, rubric)

    def turn_index(self, path: JsonPath) -> int | None:
        """The turn that `path` lies in."""
        depth = len(self.conversation.path)
        index = (
            path[depth] if len(path) > depth and path[:depth] == self.conversation.path else None
        )
        return index if isinstance(index, int) and index < len(self.turns) else None
