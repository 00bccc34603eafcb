"""A conversation with a person, as one inference of ADK's whose user waits for each message."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from google.adk.evaluation import eval_case
from google.adk.evaluation.evaluation_generator import EvaluationGenerator
from google.genai import types

from ..protocol import Answer, CaseReport, Channel, Exchange, Question, Request, TurnReport
from ..redaction import Redactor
from . import internals, release, tracing
from .call_log import NotRecordedError, Replay
from .evaluation import Evaluation
from .mocking import Mocker
from .plain import plain

_DIVERGED = "The earlier turns no longer go as recorded, so the model is asked from here on."


async def talk(evaluation: Evaluation, request: Request, channel: Channel) -> CaseReport:
    """The case's own turns come first, on their recorded answers if there are any."""
    (case_id,) = request.case_ids
    recorded = request.recorded.get(case_id)
    mocker = Mocker.of(request, case_id)
    prelude = _Prelude(
        recorded[0]["behaviour"]["exchanges"] if recorded else [],
        evaluation.cases[case_id].model_dump_json(),
        Redactor(request.secrets),
        mocker.new_ids,
    )
    prelude.diverged = lambda: channel.send("notice", text=_DIVERGED)
    evaluation.simulators = person = _Person(evaluation.simulators, channel, prelude)
    mocker.ask = person.ask

    def report_step(**news: Any) -> None:
        if news.get("step", {}).get("kind") == "result":
            given = mocker.results[person.turns_finished]
            news["results"] = [each for each in given if each["has_effect"] and each["response"]]
        channel.send("step", id=case_id, **news)

    return await evaluation.run_case(case_id, 1, [(prelude, mocker)], report_step=report_step)


class _Prelude(Replay):
    """Answers from the recording until that ends or no longer fits, and then sends."""

    diverged: Callable[[], None]

    def __init__(self, stored: list[Exchange], *others: Any) -> None:
        super().__init__(stored, *others)
        self.is_over = not stored

    def answer(self, exchange: Exchange) -> Any:
        try:
            return None if self.is_over else super().answer(exchange)
        except NotRecordedError:
            self.is_over, self.mismatch = True, None
            self.diverged()
            return None


class _Person:
    """Extends the script of ADK's static user each time that it runs out."""

    def __init__(self, simulators: Any, channel: Channel, prelude: _Prelude) -> None:
        self._simulators = simulators
        self._channel = channel
        self._prelude = prelude
        self.turns_finished = 0
        self._events_reported = self._exchanges_reported = 0
        self._one_at_a_time = threading.Lock()  # parallel calls each have a question

    async def ask(self, question: Question) -> Answer:
        answer: Answer | None = await self._listen(question=question)
        return False if answer is None else answer

    async def _listen(self, **about: Any) -> Any:
        def wait() -> Any:
            with self._one_at_a_time:
                self._channel.send("listening", **about)
                return self._channel.receive_reply()

        # In a thread, so that the agent's connections stay served meanwhile.
        return await asyncio.to_thread(wait)

    def provide(self, case: Any) -> Any:
        simulator = self._simulators.provide(case)
        scripted, script = simulator.get_next_user_message, simulator.static_conversation

        async def next_message(events: list[Any]) -> Any:
            if simulator.invocation_idx:
                self._report(events[self._events_reported :])
            if simulator.invocation_idx == len(script):
                self._prelude.is_over = True
                if (text := await self._listen()) is not None:
                    content = types.Content(role="user", parts=[types.Part(text=text)])
                    script.append(eval_case.Invocation(user_content=content))
            return await scripted(events)

        simulator.get_next_user_message = next_message
        return simulator

    def _report(self, events: list[Any]) -> None:
        invocations = EvaluationGenerator.convert_events_to_eval_invocations(events)
        if not invocations:
            raise RuntimeError("The agent did nothing at all, and this ADK drops such a turn.")
        turn: TurnReport = {
            "invocation": plain(invocations[-1]),
            "events": [plain(each) for each in events],
            "steps": tracing.current().turns[-1]["steps"],
            "results": tracing.current().results[-1],
            "exchanges": self._prelude.exchanges[self._exchanges_reported :],
            "ignored_calls": internals.IGNORED_CALLS,
            "release": release.INSTALLED,
        }
        self.turns_finished += 1
        self._events_reported += len(events)
        self._exchanges_reported += len(turn["exchanges"])
        self._channel.send("turn", turn=turn)
