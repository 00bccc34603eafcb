"""Talks to an agent, and saves the conversation as a case that already has its result."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Protocol

from evalset_lsp.api.drafts import Draft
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
from evalset_lsp.formats.interface.conversation import Played, Transcript
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Earlier, Job, RunOptions
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError, NewCase, Plan
from evalset_lsp.results.failures import failures
from evalset_lsp.results.model import Evidence, Spend, TurnResult
from evalset_lsp.store.history import Stored
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.worker.protocol import Answer, Question, ToolResult

_WORDS_IN_NAME = 5
_ENDING_SECONDS = 30


class Audience(Protocol):
    def stepped(self) -> None: ...
    def turn_finished(self, turn: TurnResult) -> None: ...
    def output(self, text: str) -> None: ...
    def notice(self, message: str) -> None: ...


class Conversation:
    """`start`, then `say` and `go_on` any number of times, `end`, write the `plan`, and `score`.

    While a turn has a `question`, it takes an `answer` to go on. All that was said is in the
    `draft`, which outlives the agent's process: after an error, `start` takes it up again.
    """

    def __init__(
        self,
        engine: Engine,
        file: EvalFile,
        audience: Audience,
        draft: Draft,
        answers: Answers | None = None,
    ) -> None:
        """Raises `ManageError`."""
        NewCase(name=draft.name)  # refuses what is no name
        self.draft, self.secrets = draft, Secrets(file)
        if draft.state is not None and not isinstance(draft.state, dict):
            raise ManageError('The state is an object, such as {"customer": "C-7"}.')
        self.secrets.refuse("The state", draft.state)
        if (index := file.index_of(draft.name)) is not None and not draft.turns:
            draft.continues = file.running.asked_digest(index)
        self._engine, self._audience = engine, audience
        self._side = _AgentSide(draft, audience, self.secrets, answers or Answers())
        self._session: Session | None = None
        self._task: asyncio.Task[None] | None = None
        self._spent = Spend()
        self._timeout = file.settings.timeout or None
        self._setup = self._context = self._saved_as = ""
        self._is_as_asked = False

    @property
    def underway(self) -> TurnResult | None:
        """What the agent has done about the first unanswered message."""
        return self._side.underway

    @property
    def is_alive(self) -> bool:
        return self._task is not None and not self._task.done()

    @property
    def is_listening(self) -> bool:
        return self.is_alive and self._side.say is not None

    @property
    def question(self) -> Prompt | None:
        return self._side.asked[0] if self._side.asked and self.is_alive else None

    async def start(self, manager: Manager, file: EvalFile) -> None:
        """The turns so far are played again first. Raises `ManageError` and `RunError`."""
        job = self._job(manager, file)
        self._setup, self._context = file.running.setup_digest, file.running.context_digest()
        side = self._side
        self._session = self._engine.session([job], side, instead_of_storing=side.keep)
        self._task = asyncio.create_task(self._talk(self._session))
        await self._until_listening()

    def _job(self, manager: Manager, file: EvalFile) -> Job:
        draft, index = self.draft, self._index_in(file)
        known = 0 if index is None else len(file.cases[index].turns)
        if index is not None and draft.continues != (asked := file.running.asked_digest(index)):
            draft.continues, draft.before = asked, []
        taken = {case.id for case in file.cases}
        name = draft.name if index is not None else None
        start = self._transcript(name or free_name(draft.name or "recording", taken, "_"))
        earlier = {}
        if draft.before or draft.turns or draft.effects:
            before = draft.before or [Played(TurnResult())] * known
            unfinished = Played(TurnResult(), draft.effects)
            start = replace(start, played=[*before, *draft.turns, unfinished])
        elif index is not None and (found := current_evidence(self._engine.results, file, index)):
            earlier[start.name] = Earlier(found)
        job = manager.talk(file, start, self._side)
        if known and not draft.before:
            turns = counted(known, "earlier turn")
            self._audience.notice(
                f"Replaying {turns} from the recording. No model is asked, and no effect repeated."
                if earlier
                else f"The case has no current recording, so {turns} must run again."
            )
        self._side.begin(known)
        return replace(job, earlier=earlier, is_conversation=True, secrets=self.secrets.redactor)

    def _index_in(self, file: EvalFile) -> int | None:
        """Of the case that is being continued. Raises `ManageError`."""
        if not self.draft.continues:
            return None
        if (index := file.index_of(self.draft.name)) is None:
            raise ManageError(f"The case {quoted(self.draft.name or '')} is no longer in the set.")
        return index

    def _transcript(self, name: str) -> Transcript:
        draft = self.draft
        return Transcript(
            name,
            turns=[each.turn for each in draft.turns],
            state=draft.state,
            user_id=draft.user_id,
            results=[each.results for each in draft.turns],
            before=[each.turn for each in draft.before],
        )

    def check(self, message: str) -> None:
        """Raises `ManageError` for a message that could not be saved."""
        NewCase(messages=(message,))  # refuses what JSON cannot hold
        if not message.strip():
            raise ManageError("The message is empty.")
        self.secrets.refuse("This message", message)

    def say(self, message: str) -> None:
        """It waits behind those that have no answer yet. Raises `ManageError`."""
        self.check(message)
        self.draft.unanswered.append(message)

    def answer(self, text: str) -> None:
        """Raises `ManageError` for what is no answer to the `question`, which then stays."""
        if not (question := self.question):
            raise ManageError(self._side.error or "The agent is not waiting for an answer.")
        answer = question.read(text)
        self.secrets.refuse("This result", answer)
        self._side.reply(answer)

    async def go_on(self) -> None:
        """Until each message has its answer, or there is a `question`. Raises `RunError`."""
        await self._until_listening()
        while self.draft.unanswered and not self.question:
            self._side.send(self.draft.unanswered[0])
            await self._until_listening()

    def forget_the_answer(self) -> None:
        """Makes the last turn's message unanswered again. The process must have ended."""
        last = self.draft.turns.pop()
        self.draft.unanswered.insert(0, last.turn.user_text)
        self.draft.effects = _effects(last.results)
        self._side.underway = self._side.evidence = None

    def take_back(self, position: int) -> str:
        """An unanswered message. If the agent was at work on it, the process must have ended."""
        if position == 0:
            self.draft.effects, self._side.underway = [], None
        return self.draft.unanswered.pop(position)

    async def end(self) -> None:
        """A turn that is under way is given up."""
        if self._task and self.is_listening:
            self._side.send(None)
            await asyncio.wait((self._task,), timeout=_ENDING_SECONDS)
        await self.stop()

    async def stop(self) -> None:
        if self._task and self._session:
            self._session.cancel()
            await asyncio.wait((self._task,))

    def plan(
        self, manager: Manager, file: EvalFile, name: str | None = None, *, literal: bool = False
    ) -> Plan:
        """For the set as it is now. `name` is for a new case. Raises `ManageError`."""
        draft, index = self.draft, self._index_in(file)
        if not draft.turns:
            raise ManageError("No turn was finished, so there is nothing to save.")
        if index is not None:
            self._saved_as = draft.name or ""
        else:
            taken = {case.id for case in file.cases}
            self._saved_as = free_name(name or self.suggested_name, taken, "_")
        notes = [
            f"The agent did not answer {quoted(each)}, so that is left out."
            for each in draft.unanswered
        ]
        spoken = self._transcript(self._saved_as)
        transcript = replace(
            spoken,
            # Again, since a later turn may have shown a value to be a secret.
            turns=[
                _saying(each.user_text, self.secrets.hidden_turn(each)) for each in spoken.turns
            ],
            results=self.secrets.results_for_a_set(spoken.results, notes),
            notes=notes,
        )
        plan = manager.record(file, transcript, literal=literal)
        self._is_as_asked = self._would_go_alike(transcript.results) and (
            index is None or draft.continues == file.running.asked_digest(index)
        )
        return with_personal_data_noted(plan, transcript)

    @property
    def suggested_name(self) -> str:
        return self.draft.name or name_for(self.draft.turns[0].turn.user_text)

    def _would_go_alike(self, kept: Sequence[Sequence[ToolResult]]) -> bool:
        """In a run: if each mock is what the agent got, and every other tool did run."""
        real = [each for played in self.draft.turns for each in played.results]
        mocked = self._side.asked_for | {e["name"] for e in real if e.get("source") == "mock"}
        saved = [each for turn in kept for each in turn if each["name"] in mocked]
        whole = (*real, *(each for played in self.draft.before for each in played.results))
        is_served = any(each.get("source") == "earlier" for each in whole)
        return saved == [each for each in real if each["name"] in mocked] and not is_served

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
        session.run.usage.agent, session.run.is_conversation = self._spent, True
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
            before, now = self._spent, session.run.usage.agent
            self._spent = Spend(calls=before.calls + now.calls, tokens=before.tokens + now.tokens)
            self._side.error = self._side.error or "The conversation has ended."
            self._side.changed.set()

    async def _until_listening(self) -> None:
        side, seconds = self._side, self._timeout
        while not (self.is_listening or self.question or side.error):
            side.changed.clear()
            try:
                await asyncio.wait_for(side.changed.wait(), seconds)
            except TimeoutError:
                wait = self._session and self._session.last_wait
                side.error = f"The agent did not answer in {seconds:g} s. {wait or ''}".strip()
                await self.stop()
        if side.error:
            assert self._task
            await asyncio.wait((self._task,))
            raise RunError(side.error)


def name_for(message: str) -> str:
    return "_".join(re.findall(r"[^\W_]{1,20}", message.lower())[:_WORDS_IN_NAME]) or "recording"


def _saying(message: str, turn: TurnResult) -> TurnResult:
    """A case needs its messages as they were typed."""
    return turn.model_copy(update={"user_text": message})


def _effects(results: Sequence[ToolResult]) -> list[ToolResult]:
    return [each for each in results if each.get("has_effect") and each.get("source") != "mock"]


class _AgentSide(Listener):
    """The `Partner` of the job's step, and the listener of its session. It keeps the draft."""

    def __init__(
        self, draft: Draft, audience: Audience, secrets: Secrets, answers: Answers
    ) -> None:
        self.changed = asyncio.Event()
        self.asked_for: set[str] = set()  # the mocked tools
        self._draft = draft
        self._audience = audience
        self._secrets = secrets
        self._answers = answers
        self.begin(0)

    def begin(self, known: int) -> None:
        """For a new process, which first plays that many turns of the case, and the draft's."""
        self.asked: tuple[Prompt, Callable[[Answer], None]] | None = None
        self.say: Callable[[str | None], None] | None = None
        self.underway: TurnResult | None = None
        self.error: str | None = None
        self.evidence: Evidence | None = None
        self.inputs: Inputs | None = None
        self._known, self._due = known, known + len(self._draft.turns)
        self._again: list[Played] = []

    def send(self, message: str | None) -> None:
        say, self.say = self.say, None
        assert say
        self.underway = None if message is None else TurnResult(user_text=message)
        say(message)
        self._audience.stepped()

    def listening(self, say: Callable[[str | None], None]) -> None:
        self.say = say
        self.changed.set()

    def asking(self, question: Question, answer: Callable[[Answer], None]) -> None:
        self.asked_for |= {question["tool"]} if question["about"] == "result" else set()
        if (given := self._answers.to(question, self.notice)) is None:
            self.asked = Prompt(self._secrets.hidden(question)), answer
            self.changed.set()
        else:
            answer(given)

    def reply(self, answer: Answer) -> None:
        asked, self.asked = self.asked, None
        assert asked
        asked[1](answer)

    def stepped(self, so_far: Played) -> None:
        if self.underway:
            self.underway = _saying(self.underway.user_text, self._secrets.hidden_turn(so_far.turn))
            # An earlier try may have got further.
            self._draft.effects = max(self._draft.effects, _effects(so_far.results), key=len)
            self._audience.stepped()

    def turn_finished(self, played: Played) -> None:
        draft, shown = self._draft, self._secrets.hidden_turn(played.turn)
        if self.underway:
            draft.turns.append(played._replace(turn=_saying(draft.unanswered.pop(0), shown)))
            draft.effects, self.underway = [], None
            self._audience.turn_finished(shown)
        else:
            self._played_again(played._replace(turn=shown))
        self.changed.set()

    def _played_again(self, played: Played) -> None:
        """The turns take the place of the draft's only once all are there."""
        draft, again = self._draft, self._again
        again.append(played)
        if not draft.before and len(again) <= self._known:
            self._audience.turn_finished(played.turn)
        if len(again) == self._due:
            pairs = zip(draft.turns, again[self._known :], strict=True)
            draft.before = again[: self._known]
            draft.turns = [b._replace(turn=_saying(a.turn.user_text, b.turn)) for a, b in pairs]

    def keep(self, job: Job, stored: Stored, evidence: Evidence | None) -> None:
        self.error, self.inputs = self.error or stored.result.error, stored.inputs
        self.evidence = evidence or self.evidence

    def output(self, text: str) -> None:
        self._audience.output(text)

    def notice(self, message: str) -> None:
        self._audience.notice(message)
