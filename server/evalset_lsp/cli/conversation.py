"""A conversation in a terminal."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api.conversation import Conversation
from evalset_lsp.api.drafts import Draft
from evalset_lsp.api.questions import Answers
from evalset_lsp.cli.manage import change_set
from evalset_lsp.cli.options import open_workspace
from evalset_lsp.cli.output import Output, note
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import printable
from evalset_lsp.engine.engine import Engine
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.plan import ManageError
from evalset_lsp.reports.tables import transcript
from evalset_lsp.results.model import TurnResult


@dataclass
class Talk:
    shown: Output
    path: Path
    set_key: str
    flags: dict[str, Any]
    literal: bool
    answers: Answers
    _keyboard: "_Keyboard" = field(default_factory=lambda: _Keyboard())
    _is_echoed: bool = False  # the terminal already shows the message

    def hold(self, name: str, state: Any, messages: Sequence[str]) -> bool:
        """Whether it came to its end."""
        return asyncio.run(self._hold(name, state, messages))

    def turn_finished(self, turn: TurnResult) -> None:
        click.echo(transcript(turn, with_message=not self._is_echoed), err=self.shown.is_json)

    def stepped(self) -> None:
        """A terminal shows a turn when it has ended."""

    def output(self, text: str) -> None:
        click.echo(printable(text), err=True, nl=False)

    def notice(self, message: str) -> None:
        note(message)

    async def _hold(self, name: str, state: Any, messages: Sequence[str]) -> bool:
        workspace = open_workspace(**self.flags)
        catalogue = Catalogue(workspace, self.path)
        file = catalogue.find_set(self.set_key)
        async with Engine(Results(note, workspace), reused=False) as engine:
            talk = Conversation(engine, file, self, Draft(name, state), self.answers)
            for message in messages:
                talk.check(message)
            start = partial(talk.start, catalogue.manager_of(file), file)
            turns = asyncio.create_task(self._turns(talk, start, messages))
            loop = asyncio.get_running_loop()
            # Until the turns are saved, a signal only ends the talking.
            for signal_name in ("SIGINT", "SIGTERM", "SIGHUP"):
                if number := getattr(signal, signal_name, None):
                    signal.signal(number, lambda *_: loop.call_soon_threadsafe(turns.cancel))
            await asyncio.wait((turns,))
            error = None if turns.cancelled() else turns.exception()
            # Ctrl-C at the prompt cuts nothing short.
            is_cut_short = turns.cancelled() and (bool(messages) or not talk.is_listening)
            if turns.cancelled():
                note("")
            await talk.end()
            if error and not (talk.draft.before or talk.draft.turns):
                raise error
            if error:
                note(str(error))
            await self._save(talk)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            saved = Catalogue(open_workspace(**self.flags), self.path).find_set(self.set_key)
            if obstacle := await talk.score(saved):
                note(obstacle)
        return not (error or is_cut_short)

    async def _save(self, talk: Conversation) -> None:
        plan = partial(talk.plan, literal=self.literal)
        while True:
            try:
                return change_set(self.shown, self.path, self.set_key, plan, self.flags)
            except ManageError as error:
                if not (talk.draft.turns and sys.stdin.isatty()):
                    raise
                note(str(error))
                again = await self._keyboard.answer("Try to save again? [Y/n]: ")
                if again is None or again.lower().startswith("n"):
                    raise click.Abort from None

    async def _turns(
        self, talk: Conversation, start: Callable[[], Awaitable[None]], messages: Sequence[str]
    ) -> None:
        await start()
        for message in messages:
            await self._say(talk, message)
        if messages:
            return
        self._is_echoed = sys.stdin.isatty()
        if self._is_echoed:
            note("Type a message. An empty line saves the conversation.")
        while typed := await self._keyboard.line("you: " if self._is_echoed else ""):
            try:
                await self._say(talk, typed)
            except ManageError as error:
                if not talk.is_listening:
                    raise RunError(str(error)) from None
                note(str(error))

    async def _say(self, talk: Conversation, message: str) -> None:
        talk.say(message)
        await talk.go_on()
        while question := talk.question:
            note(f"{question.text} {question.how}")
            typed = await self._keyboard.answer("answer: ")
            try:
                talk.answer(question.choices[-1]["answer"] if typed is None else typed)
            except ManageError as error:
                note(str(error))
            await talk.go_on()


class _Keyboard:
    """Lines that were typed ahead stay messages, so that no stray "yes" approves a call."""

    def __init__(self) -> None:
        self._lines = asyncio.Queue[str | None]()  # `None` is the end of the input
        self._ahead: list[str | None] = []
        self._is_reading = False

    async def line(self, prompt: str) -> str | None:
        return self._ahead.pop(0) if self._ahead else await self._next(prompt)

    async def answer(self, prompt: str) -> str | None:
        while not self._lines.empty():
            self._ahead.append(self._lines.get_nowait())
        return None if None in self._ahead else await self._next(prompt)

    async def _next(self, prompt: str) -> str | None:
        if not self._is_reading:
            self._is_reading = True
            loop = asyncio.get_running_loop()
            threading.Thread(target=self._read, args=(loop,), daemon=True).start()
        click.echo(prompt, nl=False, err=True)
        if (line := await self._lines.get()) is None:
            self._ahead.append(None)
        return line

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        # Unbuffered, since a thread that holds the lock of `sys.stdin` would abort the exit.
        stream = os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
        with contextlib.suppress(RuntimeError):  # the loop has closed
            with contextlib.suppress(OSError):  # the terminal has gone
                for line in stream:
                    text = line.decode("utf-8-sig", "replace").strip()
                    loop.call_soon_threadsafe(self._lines.put_nowait, text)
            loop.call_soon_threadsafe(self._lines.put_nowait, None)
