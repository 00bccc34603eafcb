"""A conversation in a terminal."""

import asyncio
import contextlib
import os
import signal
import sys
import threading
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api.conversation import Conversation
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
    _is_echoed: bool = False  # the terminal already shows the message

    def hold(self, name: str, state: Any, messages: Sequence[str]) -> bool:
        """Whether it came to its end."""
        return asyncio.run(self._hold(name, state, messages))

    def turn_finished(self, turn: TurnResult) -> None:
        click.echo(transcript(turn, with_message=not self._is_echoed), err=self.shown.is_json)

    def output(self, text: str) -> None:
        click.echo(printable(text), err=True, nl=False)

    def notice(self, message: str) -> None:
        note(message)

    async def _hold(self, name: str, state: Any, messages: Sequence[str]) -> bool:
        workspace = open_workspace(**self.flags)
        catalogue = Catalogue(workspace, self.path)
        file = catalogue.find_set(self.set_key)
        async with Engine(Results(note, workspace), reused=False) as engine:
            talk = Conversation(engine, catalogue.manager_of(file), file, self, name, state)
            for message in messages:
                talk.check(message)
            turns = asyncio.create_task(self._turns(talk, messages))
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
            if error and not talk.turns:
                raise error
            if error:
                note(str(error))
            self._save(talk)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            saved = Catalogue(open_workspace(**self.flags), self.path).find_set(self.set_key)
            if obstacle := await talk.score(saved):
                note(obstacle)
        return not (error or is_cut_short)

    def _save(self, talk: Conversation) -> None:
        plan = partial(talk.plan, literal=self.literal)
        while True:
            try:
                return change_set(self.shown, self.path, self.set_key, plan, self.flags)
            except ManageError as error:
                if not (talk.new_turns and sys.stdin.isatty()):
                    raise
                note(str(error))
                click.confirm("Try to save again?", default=True, abort=True, err=True)

    async def _turns(self, talk: Conversation, messages: Sequence[str]) -> None:
        await talk.start()
        for message in messages:
            await talk.say(message)
        if messages:
            return
        self._is_echoed = sys.stdin.isatty()
        async for message in _typed(prompting=self._is_echoed):
            try:
                await talk.say(message)
            except ManageError as error:
                if not talk.is_listening:
                    raise RunError(str(error)) from None
                note(str(error))


async def _typed(*, prompting: bool) -> AsyncIterator[str]:
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[bytes]()

    def read(stream: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(lines.put_nowait, stream.readline())

    if prompting:
        note("Type a message. An empty line saves the conversation.")
    # Unbuffered, since a thread that holds the lock of `sys.stdin` would abort the exit.
    stream = os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
    while True:
        if prompting:
            click.echo("you: ", nl=False, err=True)
        threading.Thread(target=read, args=(stream,), daemon=True).start()
        if not (line := (await lines.get()).decode("utf-8-sig", "replace").strip()):
            return
        yield line
