"""Talks to an agent, and saves the conversation as a case that already has its result."""

from __future__ import annotations

import asyncio
import contextlib
import re
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Protocol

from evalset_lsp.api.past_conversations import current_evidence
from evalset_lsp.api.privacy import Secrets, with_personal_data_noted
from evalset_lsp.api.questions import Answers, Prompt
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import counted, quoted
from evalset_lsp.core.naming import free_name
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.freshness import judge_calls
from evalset_lsp.engine.planning import Selection
from evalset_lsp.engine.session import Listener, Session
from evalset_lsp.formats.interface.conversation import Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Earlier, Job, RunOptions
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError, NewCase, Plan
from evalset_lsp.results.failures import failures
from evalset_lsp.results.model import Evidence, TurnResult, Usage
from evalset_lsp.store.history import Stored
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.worker.protocol import Answer, Question, ToolResult

_WORDS_IN_NAME = 5
_ENDING_SECONDS = 30


class Audience(Protocol):
    def turn_finished(self, turn: TurnResult) -> None: ...
    def output(self, text: str) -> None: ...
    def notice(self, message: str) -> None: ...


class Conversation:
    """`start`, `say` any number of times, `end`, write what `plan` gives, and then `score`.

    While a turn has a `question`, it takes an `answer` to go on. A step raises `RunError` if the
    agent cannot go on. The turns so far can still be saved.
    """

    def __init__(
        self,
        engine: Engine,
        manager: Manager,
        file: EvalFile,
        audience: Audience,
        name: str | None = None,
        state: Any = None,
        answers: Answers | None = None,
    ) -> None:
        """Without a name, the case is called after the first message. Raises `ManageError`."""
        NewCase(name=name)  # refuses what is no name
        self.name, self.path = name, file.path
        self._engine, self._settings = engine, file.settings
        self._secrets = Secrets(file)
        if state is not None and not isinstance(state, dict):
            raise ManageError('The state is an object, such as {"customer": "C-7"}.')
        self._secrets.refuse("The state", state)
        index = file.index_of(name)
        self._asked = None if index is None else file.running.asked_digest(index)
        self._setup, self._context = file.running.setup_digest, file.running.context_digest()
        self._known = 0 if index is None else len(file.cases[index].turns)
        prelude = None if index is None else current_evidence(engine.results, file, index)
        self._side = _AgentSide(audience, self._secrets, answers or Answers())
        working_name = name or free_name("recording", {case.id for case in file.cases}, "_")
        # Cases that share a user also share what the agent stores for that user.
        self._start = Transcript(working_name, state=state, user_id=f"user_{uuid.uuid4().hex[:6]}")
        earlier = {working_name: Earlier(prelude)} if prelude else {}
        job = manager.talk(file, self._start, self._side)
        self._job = replace(
            job, earlier=earlier, is_conversation=True, secrets=self._secrets.redactor
        )
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._messages: list[str] = []
        self._saved_as, self._is_as_asked = working_name, False
        if self._known:
            known = counted(self._known, "earlier turn")
            audience.notice(
                f"Replaying {known} from the recording. No model is asked, and no effect repeated."
                if prelude
                else f"The case has no current recording, so {known} must run again."
            )

    @property
    def turns(self) -> Sequence[TurnResult]:
        """Those of a continued case too."""
        return self._side.turns

    @property
    def new_turns(self) -> Sequence[TurnResult]:
        return self.turns[self._known :]

    @property
    def usage(self) -> Usage:
        return self._session.run.usage if self._session else Usage()

    @property
    def is_listening(self) -> bool:
        return self._side.say is not None and not (self._task and self._task.done())

    @property
    def question(self) -> Prompt | None:
        asked = self._side.asked
        return asked[0] if asked and not (self._task and self._task.done()) else None

    async def start(self) -> None:
        side = self._side
        self._session = self._engine.session([self._job], side, instead_of_storing=side.keep)
        self._task = asyncio.create_task(self._talk(self._session))
        await self._until_listening()

    def check(self, message: str) -> None:
        """Raises `ManageError` for a message that could not be saved."""
        NewCase(messages=(message,))  # refuses what JSON cannot hold
        if not message.strip():
            raise ManageError("The message is empty.")
        self._secrets.refuse("This message", message)

    async def say(self, message: str) -> None:
        """Raises `ManageError` for a message that is not sent."""
        self.check(message)
        if not self.is_listening:
            raise ManageError(self._side.error or "The agent is still busy with the last message.")
        self._messages.append(message)
        self._side.send(message)
        await self._until_listening()

    async def answer(self, text: str) -> None:
        """Raises `ManageError` for what is no answer to the `question`, which then stays."""
        if not (question := self.question):
            raise ManageError(self._side.error or "The agent is not waiting for an answer.")
        answer = question.read(text)
        self._secrets.refuse("This result", answer)
        self._side.reply(answer)
        await self._until_listening()

    async def end(self) -> None:
        """A turn that is under way is given up."""
        if self._task and self.is_listening:
            self._side.send(None)
            await asyncio.wait((self._task,), timeout=_ENDING_SECONDS)
        await self.discard()

    async def discard(self) -> None:
        if self._task and self._session:
            self._session.cancel()
            await asyncio.wait((self._task,))

    def plan(self, manager: Manager, file: EvalFile, *, literal: bool = False) -> Plan:
        """For the set as it is now. Raises `ManageError`."""
        if not self.new_turns:
            raise ManageError("No turn was finished, so there is nothing to save.")
        index, taken = file.index_of(self.name), {case.id for case in file.cases}
        self._is_as_asked = self._asked == (
            None if index is None else file.running.asked_digest(index)
        )
        if self._asked is None:
            self._saved_as = free_name(self.name or name_for(self.turns[0].user_text), taken, "_")
            self._is_as_asked = True
        elif index is None:
            raise ManageError(f"The case {quoted(self.name or '')} is no longer in the set.")
        else:
            self._saved_as = self.name or ""
        unanswered = self._messages[len(self.new_turns) :]
        notes = [f"The agent did not answer {quoted(m)}, so that is left out." for m in unanswered]
        turns = [
            # Again, since a later turn may have shown a value to be a secret.
            self._secrets.hidden_turn(turn).model_copy(update={"user_text": message})
            for turn, message in zip(self.new_turns, self._messages, strict=False)
        ]
        real = self._side.results[self._known :]
        transcript = replace(
            self._start,
            name=self._saved_as,
            turns=turns,
            results=(results := self._secrets.results_for_a_set(real, notes)),
            before=self.turns[: self._known],
            notes=notes,
        )
        plan = manager.record(file, transcript, literal=literal)
        self._is_as_asked &= self._side.would_go_alike(real, results)
        return with_personal_data_noted(plan, transcript)

    async def score(self, file: EvalFile) -> str | None:
        """Store the conversation as the saved case's run, and say what keeps it from passing.

        No model is asked. A pass is no news, since the conversation is compared with itself.
        """
        side, name = self._side, self._saved_as
        is_its_run = self._is_as_asked and file.running.setup_digest == self._setup
        if not (side.evidence and side.inputs and is_its_run) or file.running.repetitions > 1:
            return "Run the case to get its result."
        earlier = {name: Earlier(side.evidence, None, side.inputs)}
        try:
            job = file.running.job(RunOptions((name,), origin="rescore", mode="offline"))
            # It is scored like a stored run, but is a new sample of the agent, with its cost.
            session = self._engine.session([replace(job, earlier=earlier, origin="run")])
        except RunError as error:
            return f"It could not be scored. {error}"
        session.run.usage.agent, session.run.is_conversation = self.usage.agent, True
        run = await self._engine.execute(session)
        if file.running.context_digest() != self._context:
            await self._rescore_others(file)
        if not run.cases:
            return f"It could not be scored. {run.error or ''}".strip()
        (result,) = run.cases
        if result.says_nothing:
            return "Run the case to get its result."
        if result.has_no_failure:
            return None
        if result.needs == "rescore":
            return "No judge has been asked. A re-score does that, without running the agent."
        return f"It does not pass: {failures(result)[0].located_message}"

    async def _rescore_others(self, file: EvalFile) -> None:
        """Putting a metric in force changes the criteria, which would leave them stale."""
        ids = tuple(
            each.result.id
            for index, each in self._engine.results.of(file, drafts=False).items()
            if each.stale and each.needs == "rescore" and not judge_calls(file, index, each)
        )
        if ids:
            with contextlib.suppress(RunError):
                await self._engine.run([file], Selection(ids, origin="rescore", mode="offline"))

    async def _talk(self, session: Session) -> None:
        try:
            run = await self._engine.execute(session)
            self._side.error = self._side.error or run.error
        finally:
            self._side.error = self._side.error or "The conversation has ended."
            self._side.changed.set()

    async def _until_listening(self) -> None:
        side, seconds = self._side, self._settings.timeout or None
        while not (self.is_listening or self.question or side.error):
            side.changed.clear()
            try:
                await asyncio.wait_for(side.changed.wait(), seconds)
            except TimeoutError:
                wait = self._session and self._session.last_wait
                side.error = f"The agent did not answer in {seconds:g} s. {wait or ''}".strip()
                await self.discard()
        if side.error:
            assert self._task
            await asyncio.wait((self._task,))
            raise RunError(side.error)


def name_for(message: str) -> str:
    return "_".join(re.findall(r"[^\W_]{1,20}", message.lower())[:_WORDS_IN_NAME]) or "recording"


class _AgentSide(Listener):
    """The `Partner` of the job's step, and the listener of its session."""

    def __init__(self, audience: Audience, secrets: Secrets, answers: Answers) -> None:
        self.turns: list[TurnResult] = []
        self.results: list[list[ToolResult]] = []  # with their secrets
        self.asked: tuple[Prompt, Callable[[Answer], None]] | None = None
        self.say: Callable[[str | None], None] | None = None
        self.changed = asyncio.Event()
        self.error: str | None = None
        self.evidence: Evidence | None = None
        self.inputs: Inputs | None = None
        self._audience = audience
        self._secrets = secrets
        self._answers = answers
        self._mocked: set[str] = set()

    def would_go_alike(self, real: list[list[ToolResult]], kept: list[list[ToolResult]]) -> bool:
        """In a run: if each mock is what the agent got, and every other tool did run."""
        mocks = [
            [e for turn in own for e in turn if e["name"] in self._mocked] for own in (real, kept)
        ]
        is_served = any(each.get("source") == "earlier" for turn in self.results for each in turn)
        return mocks[0] == mocks[1] and not is_served

    def send(self, message: str | None) -> None:
        say, self.say = self.say, None
        assert say
        say(message)

    def listening(self, say: Callable[[str | None], None]) -> None:
        self.say = say
        self.changed.set()

    def asking(self, question: Question, answer: Callable[[Answer], None]) -> None:
        self._mocked |= {question["tool"]} if question["about"] == "result" else set()
        if (given := self._answers.to(question, self.notice)) is None:
            self.asked = Prompt(self._secrets.hidden(question)), answer
            self.changed.set()
        else:
            answer(given)

    def reply(self, answer: Answer) -> None:
        asked, self.asked = self.asked, None
        assert asked
        asked[1](answer)

    def turn_finished(self, turn: TurnResult, results: Sequence[ToolResult] = ()) -> None:
        self.results.append(list(results))
        shown = self._secrets.hidden_turn(turn)
        self.turns.append(shown)
        self._audience.turn_finished(shown)
        self.changed.set()

    def keep(self, job: Job, stored: Stored, evidence: Evidence | None) -> None:
        self.error, self.inputs = self.error or stored.result.error, stored.inputs
        self.evidence = evidence or self.evidence

    def output(self, text: str) -> None:
        self._audience.output(text)

    def notice(self, message: str) -> None:
        self._audience.notice(message)
