"""One turn as it went, and the same turn gone otherwise.

ADK's metrics read the invocation and ours read the trace, so each change is made to both.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from evalset_lsp.document.ref import replaced
from evalset_lsp.expectations import check_lines
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS
from evalset_lsp.expectations.mocks import is_held_back
from evalset_lsp.formats.adk.running.turns import text_of
from evalset_lsp.worker import trace
from evalset_lsp.worker.trace import CONFIRMATION_CALL, Step

Json = dict[str, Any]
_Place = tuple[int, int]  # of a part: its event, and its place in that

_CALL, _RESPONSE = "function_call", "function_response"
_ABOUT_A_CALL = ("result", "confirmation", "decision", "refused")
_MUTANT_ID = "mutant"


@dataclass(eq=False)
class Deed:
    """A call, with all that followed from it."""

    name: str
    args: Json
    depth: int
    author: str
    steps: list[int]
    parts: list[_Place] = field(default_factory=list)  # none where ADK records no call
    result: Step | None = None
    is_asked: bool = False  # the user, to confirm it
    is_rejected: bool = False


@dataclass(frozen=True)
class Played:
    invocation: Json
    steps: list[Step]

    @property
    def events(self) -> list[Json]:
        events: list[Json] = self.invocation.get("intermediate_data", {}).get(
            "invocation_events", []
        )
        return events

    @property
    def message(self) -> str:
        return text_of(self.invocation.get("user_content")) or ""

    @cached_property
    def reply(self) -> str:
        """Empty unless it is both what ADK scores and the last that the user got."""
        text, said = text_of(self.invocation.get("final_response")), trace.said(self.steps)
        return text if text and said and said[-1]["value"] == text else ""

    @cached_property
    def checked(self) -> check_lines.Turn:
        return trace.as_checked(self.steps)

    @cached_property
    def deeds(self) -> list[Deed]:
        found: list[Deed] = []
        waiting: list[Deed] = []
        last: Deed | None = None
        for index, step in enumerate(self.steps):
            kind, name, depth = step["kind"], step["name"] or "", step["depth"]
            for outer in {d.depth: d for d in waiting if d.depth < depth}.values():
                outer.steps.append(index)
            if kind in _ABOUT_A_CALL:
                last = next((d for d in waiting if (d.name, d.depth) == (name, depth)), None)
            elif kind != "state":
                last = None
            if kind == "call" and name not in FRAMEWORK_CALLS:
                args = step["value"] if isinstance(step["value"], dict) else {}
                found.append(Deed(name, args, depth, step["author"], [index]))
                waiting.append(found[-1])
            elif last:
                last.steps.append(index)
                last.is_asked |= kind == "confirmation"
                last.is_rejected |= kind == "decision" and step["value"] == trace.REJECTED
                if kind == "result" and (last.is_rejected or not is_held_back(step["value"])):
                    last.result = step
                    waiting.remove(last)
        self._find_parts([each for each in found if not each.depth])
        return found

    def _find_parts(self, deeds: list[Deed]) -> None:
        calls = [(place, part[_CALL]) for place, part in self._parts() if _CALL in part]
        results = [(place, part[_RESPONSE]) for place, part in self._parts() if _RESPONSE in part]
        for deed in deeds:
            if own := next((each for each in calls if each[1].get("name") == deed.name), None):
                calls.remove(own)
                key = own[1].get("id"), deed.name
                answers = [
                    each for each in results if (each[1].get("id"), each[1].get("name")) == key
                ]
                answers = answers if key[0] else answers[:1]
                results = [each for each in results if each not in answers]
                deed.parts = [place for place, _ in (own, *answers)]

    def _parts(self) -> Iterator[tuple[_Place, Json]]:
        for number, event in enumerate(self.events):
            for place, part in enumerate(event.get("content", {}).get("parts", ())):
                yield (number, place), part

    def _part(self, place: _Place) -> Json:
        part: Json = self.events[place[0]]["content"]["parts"][place[1]]
        return part

    def _with(self, events: list[Json], steps: list[Step]) -> "Played":
        return Played(self.invocation | {"intermediate_data": {"invocation_events": events}}, steps)

    def _events_without(self, places: Collection[_Place]) -> list[list[Json]]:
        """For each event, itself or nothing, so that places stay valid."""
        found = []
        for number, event in enumerate(self.events):
            parts = event.get("content", {}).get("parts", [])
            kept = [part for place, part in enumerate(parts) if (number, place) not in places]
            is_whole = len(kept) == len(parts)
            shorter = [replaced(event, ("content", "parts"), kept)] if kept else []
            found.append([event] if is_whole else shorter)
        return found

    def without(self, deeds: Collection[Deed]) -> "Played":
        gone = {index for each in deeds for index in each.steps}
        events = self._events_without([place for each in deeds for place in each.parts])
        steps = [step for index, step in enumerate(self.steps) if index not in gone]
        return self._with([event for each in events for event in each], steps)

    def with_args(self, deed: Deed, args: Json) -> "Played":
        (event, part), step = deed.parts[0], deed.steps[0]
        events = replaced(self.events, (event, "content", "parts", part, _CALL, "args"), args)
        return self._with(events, replaced(self.steps, (step, "value"), args))

    def moved(self, deed: Deed, after: Deed) -> "Played":
        events = self._events_without(deed.parts)
        events[after.parts[-1][0]] += [_event(deed.author, self._part(at)) for at in deed.parts]
        steps = [[] if index in deed.steps else [step] for index, step in enumerate(self.steps)]
        steps[after.steps[-1]] += [self.steps[index] for index in deed.steps]
        return self._with([e for each in events for e in each], [s for each in steps for s in each])

    def with_call(self, name: str, args: Json, outcome: Step, inside: Deed | None) -> "Played":
        """After the others. `outcome` is its result, its refusal or its request to confirm."""
        deeds, author = self.deeds, outcome["author"]
        # A turn that a tool ends has to end with that one.
        is_last = bool(deeds) and (bool(self.reply) or outcome["kind"] == "confirmation")
        end = max(each.steps[-1] for each in deeds) + 1 if is_last else 0
        end = inside.steps[0] + 1 if inside else end
        new = [trace.step("call", author, name, args, outcome["depth"]), outcome]
        steps = [*self.steps[:end], *new, *self.steps[end:]]
        if inside:
            return replace(self, steps=steps)
        parts = [{_CALL: {"id": _MUTANT_ID, "name": name, "args": args}}]
        if outcome["kind"] == "result":
            parts.append(
                {_RESPONSE: {"id": _MUTANT_ID, "name": name, "response": outcome["value"]}}
            )
        places = [number for each in deeds for number, _ in each.parts]
        at = max(places, default=-1) + 1 if is_last else 0
        events = [*self.events[:at], *(_event(author, part) for part in parts), *self.events[at:]]
        return self._with(events, steps)

    def with_result(self, deed: Deed, response: Json) -> "Played":
        """It is all that comes of the call: no confirmation, and no change of state."""
        result = trace.result_step(deed.author, deed.name, response, deed.depth)
        steps = [[] if index in deed.steps[1:] else [step] for index, step in enumerate(self.steps)]
        steps[deed.steps[-1]] = [*steps[deed.steps[-1]], result]
        events = self._events_without(deed.parts[1:])
        if deed.parts:
            call = self._part(deed.parts[0])[_CALL]
            answer = {k: call[k] for k in ("id", "name") if k in call} | {"response": response}
            events[deed.parts[-1][0]].append(_event(deed.author, {_RESPONSE: answer}))
        return self._with([e for each in events for e in each], [s for each in steps for s in each])

    def unasked(self, deed: Deed, response: Json) -> "Played":
        """The tool runs at once. Its changes of state stay."""
        kept = [i for i in deed.steps if self.steps[i]["kind"] != "state"]
        ran = self.with_result(replace(deed, steps=kept), response)
        asking = [
            place
            for place, part in ran._parts()
            if (part.get(_CALL) or part.get(_RESPONSE) or {}).get("name") == CONFIRMATION_CALL
        ]
        ran = ran._with([e for each in ran._events_without(asking) for e in each], ran.steps)
        if self.reply:
            return ran
        done = trace.step("text", deed.author, None, "Done.")
        return Played(ran.invocation | _final("Done."), [*ran.steps, done])

    def with_reply(self, text: str, earlier: Callable[[str], str] = str) -> "Played":
        """`earlier` changes the texts before the reply."""
        last, steps = trace.said(self.steps)[-1], list[Step]()
        for step in self.steps:
            if step is last:
                steps += [{**step, "value": text}] if text else []
            else:
                is_said = step["kind"] == "text" and not step["depth"]
                steps.append({**step, "value": earlier(step["value"])} if is_said else step)
        silent = {key: each for key, each in self.invocation.items() if key != "final_response"}
        return Played(silent | (_final(text) if text else {}), steps)

    def without_state(self, key: str) -> "Played":
        kept = [each for each in self.steps if (each["kind"], each["name"]) != ("state", key)]
        return replace(self, steps=kept)


def _event(author: str, part: Json) -> Json:
    role = "model" if _CALL in part else "user"
    return {"author": author, "content": {"role": role, "parts": [part]}}


def _final(text: str) -> Json:
    return {"final_response": {"role": "model", "parts": [{"text": text}]}}
