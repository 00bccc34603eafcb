"""Watches what a run reads, so that its results go stale when any of that changes."""

import contextlib
import functools
import importlib.machinery
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from .errors import is_users_code
from .fingerprints import STATE_FOLDERS, Aspect, fingerprint, packages_in
from .protocol import Observed

MAX_PATHS = 2000
_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/run/", "/var/run/")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
_WRITES = ("os.remove", "os.rmdir", "os.truncate")
# These start programs to learn about the machine or the login, not to read the project.
_PROBING_MODULES = ("platform", "ctypes.util", "uuid", "google.auth")
# These open files in native code, where no hook sees it.
_NATIVE_READERS = re.compile(
    rb"^\s*(?:import|from)\s+(pyarrow|polars|duckdb|h5py|cv2|lxml|faiss|chromadb|lancedb|fitz"
    rb"|pymupdf|onnxruntime|safetensors|tokenizers|torch|tensorflow|llama_cpp|netCDF4|dbm|shelve)\b",
    re.MULTILINE,
)


class Observer:
    """One for the life of a process, since an audit hook cannot be taken back."""

    def __init__(self, root: str, ignored: Sequence[str] = ()) -> None:
        self._root = os.path.join(os.path.realpath(root), "")  # noqa: PTH118
        self._ignored = tuple(os.path.join(os.path.realpath(each), "") for each in ignored)  # noqa: PTH118
        self._seen: dict[tuple[Aspect, str], str] = {}
        self._written: set[str] = set()
        # Files opened for appending, as they were. One that stays so and is read is an input.
        self._appended: dict[str, str] = {}
        self._variables: set[str] = set()
        self._unobserved: str | None = None
        self._own = threading.local()

    def start(self) -> "Observer":
        _distrust_users_bytecode()
        sys.addaudithook(self._audit)
        sys.meta_path.append(self)
        # Neither looking for a file nor reading a variable raises an audit event.
        for name in ("stat", "access"):
            self._watch(os, name, self._looked_for)
        for name in ("exists", "lexists", "isfile", "isdir"):
            self._watch(os.path, name, self._looked_for)
        self._watch(type(os.environ), "__getitem__", self._read_variable)
        return self

    @property
    def extent(self) -> object:
        """Differs once `observed` has more to say, and is far cheaper."""
        seen = (sys.modules, self._seen, self._written, self._appended, self._variables)
        return [*(len(each) for each in seen), self._unobserved]

    def observed(self) -> Observed:
        with self._unwatched():
            for module in list(sys.modules.values()):
                if isinstance(path := _names_in(module).get("__file__"), str) and is_users_code(
                    path
                ):
                    self._see("content", path)
            paths: dict[Aspect, dict[str, str]] = {"content": {}, "listing": {}, "presence": {}}
            written_in = {os.path.dirname(path) for path in self._written}  # noqa: PTH120
            for (aspect, path), first in list(self._seen.items()):
                if aspect == "listing" and (path in written_in or path in self._written):
                    paths[aspect][path] = fingerprint(aspect, path)
                elif path not in self._written or fingerprint(aspect, path) == first:
                    paths[aspect][path] = first
            libraries = (each for each in sys.path if not is_users_code(os.path.abspath(each)))  # noqa: PTH100
            return {
                "paths": paths,
                "variables": sorted(self._variables),
                "packages": {each: found for each in libraries if (found := packages_in(each))},
                "unobserved": self._unobserved,
            }

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        """The last finder, so it hears of each import that found nothing."""
        with self._unwatched():
            if _is_called_by_user(sys._getframe(1), skipped=("importlib",)):
                for folder in path or sys.path:
                    stem = os.path.join(folder, name.rpartition(".")[2])  # noqa: PTH118
                    self._see("presence", stem)
                    self._see("presence", stem + ".py")

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._handle(self._opened, arguments[0], arguments[2])
        elif event in ("os.listdir", "os.scandir"):
            self._handle(self._listed, arguments[0])
        elif event == "sqlite3.connect":
            self._handle(self._opened, _database_path(arguments[0]), os.O_RDWR)
        elif event == "os.mkdir":
            self._handle(self._made_folder, arguments[0])
        elif event in _WRITES or event == "os.rename":
            for path in arguments[: 2 if event == "os.rename" else 1]:
                self._handle(self._opened, path, os.O_WRONLY)
        elif event in _STARTS:
            self._handle(self._started)

    def _watch(self, owner: Any, name: str, listener: Callable[..., None]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def watched(*arguments: Any, **options: Any) -> Any:
            self._handle(listener, *arguments)
            return original(*arguments, **options)

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in able:
                able.add(watched)
        setattr(owner, name, watched)

    def _handle(self, listener: Callable[..., None], *arguments: Any) -> None:
        if not getattr(self._own, "busy", False):
            # A descriptor or a wrong argument in place of a path is for the call itself to judge.
            with self._unwatched(), contextlib.suppress(OSError, TypeError, ValueError):
                listener(sys._getframe(2), *arguments)

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        before, self._own.busy = getattr(self._own, "busy", False), True
        try:
            yield
        finally:
            self._own.busy = before

    def _opened(self, frame: FrameType, path: Any, flags: int) -> None:
        if not flags & (os.O_WRONLY | os.O_TRUNC):
            self._see("content", path)
        if flags & (os.O_WRONLY | os.O_RDWR) and (counted := self._counted(path)):
            if flags & os.O_APPEND and counted not in self._written:
                self._appended[counted] = fingerprint("content", counted)
            self._written.add(counted)

    def _made_folder(self, frame: FrameType, path: Any) -> None:
        if not fingerprint("presence", path):  # or `exist_ok` would hide what is in it
            self._opened(frame, path, os.O_WRONLY)

    def _listed(self, frame: FrameType, path: Any) -> None:
        if not _is_importing(frame):
            self._see("listing", path or ".")

    def _looked_for(self, frame: FrameType, path: Any, *mode: Any) -> None:
        if not _is_importing(frame):
            self._see("presence", path)

    def _read_variable(self, frame: FrameType, environment: Any, name: str) -> None:
        if _is_called_by_user(frame, skipped=("os", "collections.abc", "_collections_abc")):
            self._variables.add(name)

    def _started(self, frame: FrameType) -> None:
        if not any(_module(each).startswith(_PROBING_MODULES) for each in _stack(frame)):
            self._unobserved = self._unobserved or "started another program"

    def _see(self, aspect: Aspect, given: Any) -> None:
        path = self._counted(given)
        if path is None or (aspect, path) in self._seen:
            return
        if path in self._written:
            if aspect == "content" and path in self._appended:
                self._seen[aspect, path] = self._appended[path]
            return
        if len(self._seen) >= MAX_PATHS:
            self._unobserved = f"read more than {MAX_PATHS} paths"
            return
        self._seen[aspect, path] = found = fingerprint(aspect, path)
        if (
            aspect == "content"
            and found
            and path.endswith(".py")
            and (reader := _NATIVE_READERS.search(Path(path).read_bytes()))
        ):
            self._unobserved = f"used {reader[1].decode()}, which reads files in native code"

    def _counted(self, given: Any) -> str | None:
        """The absolute path, unless it is a library's, the system's or a tool's own."""
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
        inside = (path + os.sep).startswith(self._root)
        parts = path.removeprefix(self._root).split(os.sep)  # noqa: PTH206
        if STATE_FOLDERS.intersection(parts) or (path + os.sep).startswith(self._ignored):
            return None
        # Hidden folders elsewhere hold caches and logins.
        if not inside and (path.startswith(_SYSTEM_FOLDERS) or any(p[:1] == "." for p in parts)):
            return None
        return path if is_users_code(path) else None


def _names_in(module: Any) -> dict[str, Any]:
    """Without waking a lazy module."""
    try:
        names: dict[str, Any] = object.__getattribute__(module, "__dict__")
    except AttributeError:
        return {}
    return names


def _database_path(name: Any) -> Any:
    is_uri = isinstance(name, str) and name.startswith("file:")
    return url2pathname(urlsplit(name).path) if is_uri else name


def _stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))


def _is_called_by_user(frame: FrameType, skipped: tuple[str, ...]) -> bool:
    """Whether the nearest frame outside the `skipped` modules is the user's code."""
    for each in _stack(frame):
        if not any((_module(each) + ".").startswith(name + ".") for name in skipped):
            return is_users_code(each.f_code.co_filename)
    return False


def _is_importing(frame: FrameType) -> bool:
    """Imports look into every folder on the path, and a new file there changes no result."""
    for each in _stack(frame):
        if is_users_code(each.f_code.co_filename):
            return False
        if _module(each).startswith(("importlib", "linecache", "pkgutil")):
            return not _module(each).startswith("importlib.resources")
    return False


def _distrust_users_bytecode() -> None:
    """A `.pyc` records whole seconds and a size, so it hides a quick edit of equal length."""
    loader = importlib.machinery.SourceFileLoader
    stats = loader.path_stats

    def path_stats(self: Any, path: str) -> Any:
        if is_users_code(path):
            raise OSError  # a loader's way to say that bytecode is neither read nor written
        return stats(self, path)

    loader.path_stats = path_stats  # type: ignore[method-assign]
