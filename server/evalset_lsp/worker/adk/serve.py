"""The worker's life: import ADK once, then give each run a process that no run has used."""

import atexit
import contextlib
import faulthandler
import gc
import importlib
import os
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from ..callers import users_modules
from ..errors import RefusedError, describe
from ..fingerprints import packages_in
from ..protocol import Channel, Request
from . import deferring
from .environment import Environment


def serve(agent: Path) -> None:
    channel = Channel()
    faulthandler.enable()
    gc.set_threshold(20_000)  # a run keeps most of what it makes
    packages = _installed_packages()
    try:
        with _importing(), deferring.deferring():
            environment = _prepare_adk(agent)
    except RefusedError as error:
        channel.send("refused", text=str(error))
        return
    except Exception as error:
        channel.send("unusable", error=describe(error))
        return
    while (request := channel.receive()) is not None:
        # Leaving without a `started` event makes the server start a new worker.
        if _installed_packages(packages) != packages:
            return
        if isinstance(request, list):
            with _importing(), environment.importing():
                for library in request:
                    importlib.import_module(library)
            continue
        if not environment.change_to(Path(request.agent)):
            return
        if request.task == "rescore in place":
            from .run import rescore_in_place

            rescore_in_place(request, channel)
            channel.send("exited", code=0)
            continue
        if not _can_fork():
            _run(request, channel, forked=False)
        if (pid := os.fork()) == 0:
            os.setsid()
            _run(request, channel, forked=True)
        channel.send("exited", code=os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))


def _prepare_adk(agent: Path) -> Environment:
    """Refuses an ADK that the worker does not fit. Any other error means it is not installed."""
    from . import release

    try:
        environment = Environment(agent)  # as in `adk eval`, before the imports that read it
        warnings.filterwarnings("ignore", message=r"\[EXPERIMENTAL\]")
        with environment.importing():
            from . import logs, models, run, verdicts  # noqa: F401 - so that no run has to
            from .self_test import self_test

            logs.take_notes()
            models.install()
            verdicts.install()
            self_test()
    except RefusedError:
        raise
    except release.IncompatibleError as error:
        raise RefusedError(str(error)) from error
    except Exception as error:
        lacks_a_library = isinstance(error, ImportError) and not (error.name or "").startswith(
            ("google.adk", "google.genai")
        )
        if lacks_a_library or not release.is_from(*release.OLDEST_SUPPORTED):
            raise
        fault = f"its evaluation cannot be loaded ({describe(error)['text']})"
        raise RefusedError(str(release.IncompatibleError(fault))) from error
    return environment


def _can_fork() -> bool:
    # macOS's system libraries are not safe to use after a fork, nor is another thread's lock.
    return sys.platform == "linux" and threading.active_count() == 1


def _run(request: Request, channel: Channel, *, forked: bool) -> NoReturn:
    try:
        channel.send("started", pid=os.getpid(), forked=forked)
        from .run import run

        run(request, channel)
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        channel.send("done", libraries=deferring.in_use())
        # While this process lives, the server can still find everything it started.
        channel.receive()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def _installed_packages(known: dict[str, list[str]] | None = None) -> dict[str, list[str]]:
    """What is installed in each folder of `sys.path`, or of an earlier answer."""
    return {folder: packages_in(folder) for folder in known or sys.path}


@contextlib.contextmanager
def _importing() -> Iterator[None]:
    gc.disable()  # imports make little garbage, and looking for it is a quarter of their time
    with _silenced():
        yield
    users_modules()  # so that no run has to tell these apart from its own
    gc.freeze()  # collections in a run then skip these objects, and leave their pages shared
    gc.enable()


@contextlib.contextmanager
def _silenced() -> Iterator[None]:
    """Keeps the libraries' start-up warnings out of the first run's output."""
    output = os.dup(2)
    with Path(os.devnull).open("wb") as nothing:
        for fd in (1, 2):
            os.dup2(nothing.fileno(), fd)
    try:
        yield
    finally:
        for fd in (1, 2):
            os.dup2(output, fd)
        os.close(output)
