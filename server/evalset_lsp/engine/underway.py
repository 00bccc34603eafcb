"""The cases that a job is working on: what each has done so far, and which of them is slow."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.results.model import TraceStep, TurnResult

# A case is mentioned this often while it makes calls, and otherwise at the longer pace.
_NEWS_SECONDS, _QUIET_SECONDS = 3, 20
_HELD_UP_SECONDS = 2.5  # a process that is alive says so every second
_LOOKS_LIKE_A_LOOP = 10  # calls of one tool


@dataclass
class _Case:
    began_at: float = field(default_factory=time.monotonic)
    stepped_at: float = 0
    told_at: float = field(default_factory=time.monotonic)
    calls_told: int = 0
    turns: Sequence[TurnResult] = ()

    @property
    def steps(self) -> list[TraceStep]:
        return [step for turn in self.turns for step in turn.trace]

    @property
    def calls(self) -> list[str]:
        return [step.name or "" for step in self.steps if step.kind == "call"]


class Underway:
    def __init__(self) -> None:
        self._cases: dict[str, _Case] = {}
        self._alive_at: float | None = None

    def __contains__(self, case_id: str) -> bool:
        return case_id in self._cases

    def __bool__(self) -> bool:
        return bool(self._cases)

    def begin(self, case_ids: Iterable[str]) -> None:
        """Each repetition has the whole timeout."""
        for case_id in case_ids:
            self._cases.setdefault(case_id, _Case()).began_at = time.monotonic()

    def end(self, case_id: str) -> None:
        self._cases.pop(case_id, None)

    def stepped(self, case_id: str, turns: Sequence[TurnResult]) -> None:
        case = self._cases.setdefault(case_id, _Case())
        case.turns, case.stepped_at = turns, time.monotonic()

    def alive(self) -> None:
        self._alive_at = time.monotonic()

    def turns(self, case_id: str) -> list[TurnResult]:
        return list(self._cases[case_id].turns) if case_id in self._cases else []

    def slower_than(self, seconds: float) -> dict[str, float]:
        """With how long each has taken. If one holds up the whole process, only that is slow."""
        now, cases = time.monotonic(), self._cases
        if cases and self._alive_at and now - self._alive_at > _HELD_UP_SECONDS:
            last = max(cases, key=lambda each: cases[each].stepped_at)
            cases = {last: cases[last]}
        return {
            key: now - case.began_at for key, case in cases.items() if now - case.began_at > seconds
        }

    def due_a_mention(self) -> Iterator[tuple[str, float]]:
        """The cases that should show a sign of life now, with how long each has taken."""
        now = time.monotonic()
        for case_id, case in self._cases.items():
            pace = _NEWS_SECONDS if len(case.calls) > case.calls_told else _QUIET_SECONDS
            if now - case.told_at >= pace:
                case.told_at, case.calls_told = now, len(case.calls)
                yield case_id, now - case.began_at

    def doing(self, case_id: str) -> str:
        """Empty if the runner has shown nothing of the case."""
        case = self._cases.get(case_id, _Case())
        if not case.turns:
            return ""
        last = next((s for s in reversed(case.turns[-1].trace) if s.kind != "state"), None)
        if not (calls := case.calls):
            return "It waits for a model."
        made = f"It has made {counted(len(calls), 'call')}"
        if last and last.kind == "call":
            return f"{made}, and waits for {quoted(calls[-1])}."
        return f"{made}, the last to {quoted(calls[-1])}, and waits for a model."

    def looping(self, case_id: str) -> str:
        """Empty unless more time is unlikely to help."""
        calls = Counter(self._cases.get(case_id, _Case()).calls)
        for tool, times in calls.most_common(1):
            if times >= _LOOKS_LIKE_A_LOOP:
                return f"It called {quoted(tool)} {times} times, so it may be in a loop."
        return ""
