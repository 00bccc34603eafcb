"""Collects the steps of a conversation, turn by turn, and stops a turn that loops."""

import json
from collections import Counter
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .. import trace
from ..disclosing import abridged
from ..protocol import ToolResult
from ..trace import NORMAL_FINISH, Step, Turn

if TYPE_CHECKING:
    from .mocking import Mocker


class LoopingError(Exception):
    """The turn was stopped."""


class Trace:
    """Of one conversation. `allowed` says how often a turn, by its index, may make one call."""

    def __init__(
        self,
        allowed: Callable[[int, str], int] | None = None,
        report: Callable[..., None] = lambda **news: None,
        mocker: "Mocker | None" = None,
    ) -> None:
        """`report` hears each turn's `text`, each `step`, and that a model or a tool begins."""
        self.turns: list[Turn] = []
        self.is_live = False  # then only what runs inside tools passes through the hooks
        self.allowed = allowed
        self.report = report
        self.mocker = mocker
        self.earlier_calls: set[str] = set()  # the ids in the history that the session starts with
        # An invocation that goes on with a turn after a confirmation, and the turn's first one.
        self.resumed: dict[str, str] = {}
        # The calls and results that events have shown, and those that were seen before any did.
        self.in_events: set[tuple[str, Any, Any]] = set()
        self.seen_first: set[tuple[str, Any, Any]] = set()

    @property
    def results(self) -> list[list[ToolResult]]:
        return [self.mocker.results[n] if self.mocker else [] for n in range(len(self.turns))]

    def by_turns(self, session: dict[str, Any]) -> dict[str, Any]:
        """With one invocation for each turn, as ADK was told."""
        for event in session.get("events", ()):
            if first := self.resumed.get(event.get("invocation_id")):
                event["invocation_id"] = first
        return session

    def add_error(self, author: str, cause: str) -> None:
        """One that belongs to the whole conversation."""
        if not self.turns:
            self.turns.append({"user": "", "invocation_id": None, "steps": []})
        self.turns[-1]["steps"].append(trace.step("error", author, None, cause, failed=True))


class TurnRecorder:
    def __init__(self, whole: Trace, message: Any) -> None:
        self.turn: Turn = {"user": text_of(message), "invocation_id": None, "steps": []}
        self.whole = whole
        self.logged: list[Step] = []
        self.raised: set[str] = set()  # the texts of the exceptions that ended a node
        self.index = len(whole.turns)
        self._made: Counter[tuple[str, str]] = Counter()
        self._ran: Counter[tuple[str, str]] = Counter()
        self._last_answers: dict[str, str | None] = {}
        self._stop: str | None = None
        whole.turns.append(self.turn)
        whole.report(text=self.turn["user"])

    def add(self, step: Step, question: str = "") -> None:
        if question:
            step["question"] = question
        if step["kind"] == "call":
            self._made[_call_key(step["name"], step["value"])] += 1
        elif step["kind"] == "answer":
            self._last_answers[step["author"]] = step["name"]
        self.turn["steps"].append(step)
        self.whole.report(step=abridged(step))

    def add_event(self, event: dict[str, Any], depth: int, question: str) -> None:
        whole = self.whole
        if not depth:
            self.turn["invocation_id"] = self.turn["invocation_id"] or event.get("invocation_id")
        parts = event.get("content", {}).get("parts", [])
        for part in list(parts):
            for kind in ("function_call", "function_response"):
                if kind in part:
                    whole.in_events.add(key := (kind, part[kind].get("id"), part[kind].get("name")))
                    if key in whole.seen_first:
                        parts.remove(part)
        for step in trace.steps_of(event, depth):
            if self._repeats_an_answer(step):
                continue
            if step["kind"] == "error" and event.get("error_message") in self.raised:
                # Like a tool's: it ends the run, unless a retry or the agent's code deals with it.
                step = {**step, "kind": "result", "name": step["author"]}
            self.add(step, question)

    def _repeats_an_answer(self, step: Step) -> bool:
        """ADK passes on in an event how a model's answer ended, which is recorded already."""
        last = self._last_answers.get(step["author"])
        if step["kind"] == "answer":
            return step["name"] == last
        return step["kind"] == "error" and last not in (None, NORMAL_FINISH)

    def before_a_tool(self, name: str, args: Any) -> None:
        """One answer may hold a call hundreds of times, and a workflow loops without a model."""
        self._ran[key := _call_key(name, args)] += 1
        self._stop_at(key, self._ran[key] - 1)
        self.raise_if_stopped()

    def before_a_decision(self, name: str) -> None:
        """Each one starts an invocation, so ADK's own limit on model calls is never reached."""
        self._ran[key := (name, "decided")] += 1
        self._stop_at(key, self._ran[key] - 1)
        self.raise_if_stopped()

    def count_calls(self) -> None:
        for key, times in self._made.copy().items():  # an agent in a thread may add to it
            self._stop_at(key, times)

    def _stop_at(self, key: tuple[str, str], times: int) -> None:
        allowed = self.whole.allowed
        if allowed and not self._stop and times >= allowed(self.index, key[0]):
            self._stop = key[0]
            self.add(trace.step("stop", "evalset-lsp", key[0], times, failed=True))

    def raise_if_stopped(self) -> None:
        """Again and again, since the agent's callbacks may swallow the error."""
        if self._stop:
            raise LoopingError(f"The agent kept calling {self._stop}, so its turn was stopped.")

    def finish(self) -> None:
        self.count_calls()
        # ADK also logs most of the failures that a step shows.
        shown = " ".join(trace.as_text(s["value"]) for s in self.turn["steps"] if s["failed"])
        for step in self.logged:
            if step["value"].rpartition(": ")[2] not in shown:
                self.add(step)


def text_of(message: Any) -> str:
    return "\n".join(filter(None, (part.text for part in getattr(message, "parts", None) or ())))


def _call_key(name: str | None, args: Any) -> tuple[str, str]:
    return name or "", json.dumps(args, sort_keys=True)
