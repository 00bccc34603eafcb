"""What runs through a vendor's own program have in common."""

import asyncio
import contextlib
import json
import os
import shlex
import subprocess
import tempfile
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.processes.workers import START_SCRIPT

_T = TypeVar("_T")
# The width keeps a program from breaking a line inside a secret, where we would not know it.
OUTPUT_STYLE = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8",
    "NO_COLOR": "1",
    "COLUMNS": "8000",
}


# As with a runner's own script, the project's files must not shadow its imports.
_LOAD = (
    "import runpy, sys; sys.path[:] = filter(None, sys.path); "
    "runpy.run_path(sys.argv.pop(1))['load'](sys.argv.pop(1)).main()"
)
_POLL_SECONDS = 0.05


def worker_arguments(module: str, *arguments: str | Path) -> list[str | Path]:
    """For the project's interpreter, to run the `main` of one of the worker's modules."""
    return ["-c", _LOAD, START_SCRIPT, module, *arguments]


async def following(path: Path, on_event: Callable[[Any], None], work: Awaitable[_T]) -> _T:
    """Await `work`, and pass on what its process adds to an `EventFile`, however it ends."""
    task = asyncio.ensure_future(work)
    with path.open("a+b") as file:
        file.seek(0)

        def pass_on() -> None:
            while (line := file.readline()).endswith(b"\n"):
                on_event(json.loads(line))
            file.seek(-len(line), os.SEEK_CUR)

        try:
            while not (await asyncio.wait((task,), timeout=_POLL_SECONDS))[0]:
                pass_on()
            return task.result()
        finally:
            task.cancel()
            await asyncio.wait((task,))
            pass_on()


@contextlib.contextmanager
def own_folder() -> Iterator[Path]:
    """For the copies that a program is given, and all that it writes."""
    with tempfile.TemporaryDirectory(prefix="evalset-", ignore_cleanup_errors=True) as name:
        yield Path(name).resolve()


def new_folder(parent: Path) -> Path:
    return Path(tempfile.mkdtemp(dir=parent))


def written_json(path: Path) -> Any:
    """`None` if the program did not get as far as writing it."""
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError):
        return None


def command_line(words: Sequence[str], folder: Path, start: Path) -> str:
    """For a shell in `start`, to run `words` in `folder`."""
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    if folder == start:
        return join(words)
    return f"{join(['cd', os.path.relpath(folder, start)])} && {join(words)}"


def refuse_repeated(ids: Iterable[str]) -> None:
    case_id, uses = Counter(ids).most_common(1)[0]
    if uses > 1:
        raise RunError(
            f"{uses} cases have the id {quoted(case_id)}, so their results could not be told "
            "apart. Make the ids unique."
        )
