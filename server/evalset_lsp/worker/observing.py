"""Watches what a run reads, so that its results go stale when any of that changes.

A path is noted as it was when the run began, because that is what the next run has to find.
"""

import contextlib
import contextvars
import functools
import importlib.machinery
import os
import re
import shlex
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from types import FrameType
from typing import Any
from urllib.parse import urlsplit
from urllib.request import url2pathname

from . import auditing, model_versions
from .callers import (
    asker,
    is_for_user,
    is_importing,
    is_users,
    is_users_file,
    module_of,
    names_in,
    stack,
    users_modules,
)
from .databases import DatabaseUse
from .fingerprints import (
    ABSENT,
    STATE_FOLDERS,
    Aspect,
    fingerprint,
    last_write,
    library_fingerprint,
    listing_without,
    packages_in,
)
from .protocol import Observed
from .variables import VariableReads

MAX_PATHS = 2000
_KERNEL_FOLDERS = ("/proc/", "/sys/", "/dev/")
_SYSTEM_FOLDERS = ("/etc/", "/usr/", "/run/", "/var/run/")
_STARTS = ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn", "os.fork")
_AUDITED = (
    *(
        "open",
        "os.listdir",
        "os.scandir",
        "sqlite3.connect",
        "tempfile.mkdtemp",
        "tempfile.mkstemp",
    ),
    *("os.mkdir", "os.rename", "os.remove", "os.rmdir", "os.truncate", *_STARTS),
)
_ANOTHER_PROGRAM = "started another program"
# These start programs to learn about the machine or the login, not to read the project.
_PROBING_MODULES = ("platform", "ctypes.util", "uuid", "google.auth")
# These are imported in order to start a process, which raises no audit event.
_SILENT_STARTERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")
# These open files in native code, where no hook sees it.
_NATIVE_READERS = re.compile(
    rb"^\s*(?:import|from)\s+(pyarrow|polars|duckdb|h5py|cv2|lxml|faiss|chromadb|lancedb|fitz"
    rb"|pymupdf|onnxruntime|safetensors|tokenizers|torch|tensorflow|llama_cpp|netCDF4|dbm|shelve"
    rb"|apsw|lmdb|pypdfium2|rasterio|soundfile)\b|[\"'](ATTACH|attach(?= database)) ",
    re.MULTILINE,
)
_IMPORTED = re.compile(rb"^[ \t]*(?:from (\w+)[\w.]* import |import ([\w., ]+))", re.MULTILINE)
# An added row's number tells how many there were.
_ROW_NUMBER = re.compile(rb"lastrowid|last_insert_rowid")

is_in_a_model = contextvars.ContextVar("is_in_a_model", default=False)


class Observer:
    """One for the life of a process, since an audit hook cannot be taken back."""

    def __init__(self, root: str, ignored: Sequence[str] = ()) -> None:
        self._root = _as_folder(os.path.realpath(root))
        self._repository = _as_folder(_repository_of(Path(self._root)))
        self._ignored = tuple(_as_folder(os.path.realpath(each)) for each in ignored)
        self._seen: dict[tuple[Aspect, str], str] = {}
        # Looks that say nothing once the run writes there, as a logger's at its own file.
        self._incidental: set[tuple[Aspect, str]] = set()
        self._by_models: set[str] = set()
        self._written: set[str] = set()
        self._created: set[str] = set()
        self._logs: set[str] = set()  # opened to append, and never emptied
        self._scratch: set[str] = set()  # temporary files and folders, which no other run knows
        # Files that were written without being emptied, as they were before that.
        self._amended: dict[str, str] = {}
        self._last_writes: dict[str, str] = {}  # of each file, before it was read
        self._databases: dict[str, DatabaseUse] = {}
        self._reads_row_numbers = False
        self._imported: set[str] = set()  # by the project's code
        self._libraries: dict[str, str] = {}
        self._packages_in = functools.cache(packages_in)
        self._variables = VariableReads()
        self._unobserved: str | None = None
        self._own = threading.local()

    def start(self) -> "Observer":
        _distrust_users_bytecode()
        model_versions.forget()
        auditing.listen(_AUDITED, self._audit)
        sys.meta_path.append(self)
        # Neither looking for a file nor reading a variable raises an audit event.
        self._watch(os, "stat", self._examined)
        self._watch(os, "access", self._looked_for)
        for name in ("exists", "lexists", "isfile", "isdir"):
            self._watch(os.path, name, self._looked_for)
        for name in ("getsize", "getmtime"):
            self._watch(os.path, name, self._measured)
        if hasattr(Path, "_accessor"):  # Python 3.10's, which keeps the real `os.stat`
            self._watch(Path, "stat", self._examined)
        self._watch_databases()
        self._variables.start()
        return self

    @property
    def extent(self) -> object:
        """Differs once `observed` has more to say, and is far cheaper."""
        seen = (self._seen, self._incidental, self._by_models, self._written, self._amended)
        uses = [(each.is_read, each.unwatched > 0) for each in list(self._databases.values())]
        others = (uses, self._variables.extent, model_versions.seen(), self._unobserved)
        return [*(len(each) for each in (sys.modules, *seen)), *others]

    def observed(self) -> Observed:
        with self._unwatched():
            for path in users_modules():
                self._see("content", os.path.abspath(path))  # noqa: PTH100
            if any(each in sys.modules for each in _SILENT_STARTERS):
                self._unobserved = self._unobserved or _ANOTHER_PROGRAM
            libraries = (each for each in sys.path if not is_users_file(os.path.abspath(each)))  # noqa: PTH100
            paths, rewritten = self._paths()
            return {
                "paths": paths,
                "rewritten": rewritten,
                "by_models": sorted(self._by_models),
                "variables": self._variables.asked(),
                "packages": {
                    each: found for each in libraries if (found := self._packages_in(each))
                },
                "libraries": self._imported_libraries(),
                "model_versions": model_versions.seen(),
                "unobserved": self._unobserved,
            }

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        """The last finder, so it hears of each import that found nothing."""
        with self._unwatched():
            if is_users(asker(sys._getframe(1), skipped=frozenset({"importlib"}))):
                for folder in path or sys.path:
                    stem = os.path.join(folder, name.rpartition(".")[2])  # noqa: PTH118
                    for each in (stem, stem + ".py"):
                        self._see("presence", self._counted(each))

    def _paths(self) -> tuple[dict[Aspect, dict[str, str]], list[str]]:
        """All that counts, and those of them that the run has changed."""
        paths: dict[Aspect, dict[str, str]] = {"content": {}, "listing": {}, "presence": {}}
        written_in = {os.path.dirname(path) for path in self._written | self._scratch}  # noqa: PTH120
        rewritten = set()
        for (aspect, path), first in self._seen.copy().items():  # other threads may be reading
            is_incidental, is_written = (aspect, path) in self._incidental, path in self._written
            if self._is_logged_to(aspect, path) or (is_incidental and is_written):
                continue
            if aspect == "content":
                may_differ = is_incidental or is_written
                differs = may_differ and last_write(path) != self._last_writes.get(path)
            else:
                may_differ = is_written or (aspect == "listing" and path in written_in)
                differs = may_differ and fingerprint(aspect, path) != first
            if not (differs and is_incidental):
                paths[aspect][path] = first
                rewritten.update([path] if differs else [])
            elif aspect == "listing":
                paths[aspect][path] = fingerprint(aspect, path)
        # A file that is there vouches for its folders, which only some runs happen to look at.
        for path in (path for path, found in paths["content"].items() if found):
            for each in set(_with_parents(path)) - rewritten:
                paths["presence"].pop(each, None)
        return paths, sorted(rewritten)

    def _is_logged_to(self, aspect: Aspect, path: str) -> bool:
        if use := self._databases.get(path):
            return not self._reads_row_numbers and use.is_log
        return aspect == "presence" and path in self._logs

    def _imported_libraries(self) -> dict[str, str]:
        """An edit to an installed package changes no version."""
        for name in self._imported.difference(sys.stdlib_module_names):
            file = names_in(sys.modules.get(name)).get("__file__")
            if isinstance(file, str) and "-packages" in file and not is_users_file(file):
                path = file.removesuffix(os.sep + "__init__.py")
                if path not in self._libraries:
                    self._libraries[path] = library_fingerprint(path)
        return {path: found for path, found in self._libraries.items() if found}

    def _audit(self, frame: FrameType, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._handle(self._opened, frame, arguments[0], arguments[2])
        elif event in ("os.listdir", "os.scandir"):
            self._handle(self._listed, frame, arguments[0])
        elif event == "sqlite3.connect":
            self._handle(self._connecting, frame, arguments[0])
        elif event == "os.mkdir":
            self._handle(self._made_folder, frame, arguments[0])
        elif event in ("tempfile.mkdtemp", "tempfile.mkstemp"):
            self._handle(self._made_scratch, frame, arguments[0])
        elif event == "os.rename":
            self._handle(self._moved, frame, *arguments[:2])
        elif event in ("os.remove", "os.rmdir") and arguments[1] in (-1, None):  # no `dir_fd`
            self._handle(self._replaced, frame, arguments[0])
        elif event == "os.truncate":
            self._handle(self._opened, frame, arguments[0], os.O_WRONLY)
        elif event in _STARTS:
            self._handle(self._started, frame, event, arguments)

    def _watch(self, owner: Any, name: str, listener: Callable[..., None]) -> None:
        original = getattr(owner, name)

        @functools.wraps(original)
        def watched(*arguments: Any, **options: Any) -> Any:
            self._handle(listener, sys._getframe(1), *arguments)
            return original(*arguments, **options)

        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if original in able:
                able.add(watched)
        setattr(owner, name, watched)

    def _watch_databases(self) -> None:
        """The audit event comes before a connection can be used."""
        try:
            import sqlite3
        except ImportError:
            return
        connect = sqlite3.connect

        @functools.wraps(connect)
        def watched(database: Any, *arguments: Any, **options: Any) -> Any:
            connection = connect(database, *arguments, **options)
            self._handle(self._connected, sys._getframe(1), database, connection)
            return connection

        vars(sqlite3)["connect"] = watched

    def _handle(self, listener: Callable[..., None], frame: FrameType, *arguments: Any) -> None:
        own = self._own
        if not getattr(own, "busy", False):
            own.busy = True  # not by `_unwatched`, which would take most of the time
            try:
                listener(frame, *arguments)
            except (OSError, TypeError, ValueError):
                pass  # a descriptor or a wrong argument is for the call itself to judge
            finally:
                own.busy = False

    @contextlib.contextmanager
    def _unwatched(self) -> Iterator[None]:
        before, self._own.busy = getattr(self._own, "busy", False), True
        try:
            yield
        finally:
            self._own.busy = before

    def _opened(self, frame: FrameType, given: Any, flags: int) -> None:
        if (path := self._counted(given, frame)) is None:
            return
        is_append = bool(flags & os.O_APPEND)
        can_read = not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL)
        if can_read and (not is_append or _may_seek(asker(frame))):
            self._see("content", path)
        if not flags & (os.O_WRONLY | os.O_RDWR) or fingerprint("presence", path) == "folder":
            return
        if flags & os.O_TRUNC:
            self._replaced(frame, path)
        elif path not in self._written:
            self._last_writes.setdefault(path, last_write(path))
            self._amended[path] = self._seen.get(("content", path)) or fingerprint("content", path)
            self._logs.update([path] if is_append else [])
            self._note_written(path)

    def _replaced(self, frame: FrameType, given: Any) -> None:
        """Whatever is there from now on is the run's own work."""
        if path := self._counted(given, frame):
            self._amended.pop(path, None)
            self._logs.discard(path)
            self._note_written(path)

    def _note_written(self, path: str) -> None:
        if path not in self._written and not fingerprint("presence", path):
            self._created.add(path)
        self._written.add(path)

    def _connecting(self, frame: FrameType, name: Any) -> None:
        if path := self._counted(_database_path(name), frame):
            self._databases.setdefault(path, DatabaseUse(path)).unwatched += 1
            self._opened(frame, path, os.O_RDWR)

    def _connected(self, frame: FrameType, name: Any, connection: Any) -> None:
        if is_users(frame) and (path := self._counted(_database_path(name), frame)):
            self._databases.setdefault(path, DatabaseUse(path)).watch(connection)

    def _moved(self, frame: FrameType, source: Any, target: Any) -> None:
        if is_for_user(frame):  # what was in it may be read under its new name
            self._see("content", self._counted(source, frame))
        for each in (source, target):
            self._replaced(frame, each)

    def _made_folder(self, frame: FrameType, given: Any) -> None:
        if not fingerprint("presence", given):  # or `exist_ok` would hide what is in it
            self._replaced(frame, given)
            self._incidental.add(("presence", os.path.abspath(os.fsdecode(given))))  # noqa: PTH100

    def _made_scratch(self, frame: FrameType, given: Any) -> None:
        self._scratch.add(os.path.abspath(os.fsdecode(given)))  # noqa: PTH100

    def _listed(self, frame: FrameType, given: Any) -> None:
        if (path := self._counted(given or ".", frame)) and not is_importing(frame):
            self._see("listing", path, is_incidental=not is_for_user(frame))

    def _looked_for(self, frame: FrameType, given: Any, *mode: Any) -> None:
        if (path := self._counted(given, frame)) and not is_importing(frame):
            self._see("presence", path, is_incidental=not is_users(asker(frame)))

    def _examined(self, frame: FrameType, given: Any) -> None:
        """Who calls `stat` wants a size or a time. `Path.exists` and its like do not."""
        self._looked_for(frame, given)
        callers = (each for each in stack(frame) if each.f_code.co_name not in ("stat", "lstat"))
        self._measured(frame if is_users(frame) else next(callers, frame), given)

    def _measured(self, frame: FrameType, given: Any) -> None:
        if is_users(frame):
            self._see("content", self._counted(given, frame), is_incidental=True)

    def _started(self, frame: FrameType, event: str, arguments: tuple[Any, ...]) -> None:
        if any(module_of(each).startswith(_PROBING_MODULES) for each in stack(frame)):
            return
        self._unobserved = self._unobserved or _ANOTHER_PROGRAM
        # Every file of the project counts from here on. Of the others, we know those it is given.
        for each in _files_given(event, arguments):
            path = self._counted(each)
            if path and not path.startswith(self._root) and fingerprint("presence", path) == "file":
                self._see("content", path, is_incidental=True)

    def _see(self, aspect: Aspect, path: str | None, *, is_incidental: bool = False) -> None:
        if path is None:
            return
        if is_in_a_model.get():
            self._by_models.add(path)
        if (aspect, path) in self._seen:
            is_own_work = path in self._written and path not in self._amended
            if not (is_incidental or is_own_work):
                self._incidental.discard((aspect, path))
            return
        if len(self._seen) >= MAX_PATHS:
            self._unobserved = f"read more than {MAX_PATHS} paths"
            return
        if (found := self._at_start(aspect, path)) is None:
            return
        self._seen[aspect, path] = found
        if is_incidental:
            self._incidental.add((aspect, path))
        if aspect == "content" and found and path.endswith(".py"):
            self._read_source(Path(path).read_bytes())

    def _read_source(self, source: bytes) -> None:
        self._reads_row_numbers |= bool(_ROW_NUMBER.search(source))
        for names in _IMPORTED.findall(source):
            self._imported.update(re.findall(r"(?:^|,) *(\w+)", b"".join(names).decode()))
        if reader := _NATIVE_READERS.search(source):
            name = reader[1].decode() if reader[1] else "SQLite's ATTACH"
            self._unobserved = f"used {name}, which reads files in native code"

    def _at_start(self, aspect: Aspect, path: str) -> str | None:
        """`None` where the run sees only what it has put there itself."""
        if aspect == "listing" and path in self._created:
            return ABSENT
        if path in self._written:
            if aspect == "content":
                # The next run may find the folder there, and so not write the file.
                self._incidental -= {("presence", each) for each in _with_parents(path)[1:]}
            return self._amended.get(path) if aspect == "content" else None
        if aspect == "listing" and fingerprint("presence", path) == "folder":
            made = (os.path.split(each) for each in self._created | self._scratch)
            return listing_without(path, [name for folder, name in made if folder == path])
        if aspect == "content":
            self._last_writes[path] = last_write(path)
        return fingerprint(aspect, path)

    def _counted(self, given: Any, frame: FrameType | None = None) -> str | None:
        """The absolute path, unless it is a library's, the system's or a tool's own."""
        path = os.path.abspath(os.fsdecode(given))  # noqa: PTH100
        folder = path + os.sep
        if folder.startswith(self._ignored) or not is_users_file(path):
            return None
        if self._scratch and not self._scratch.isdisjoint(_with_parents(path)):
            return None
        parts = _parts_beyond(self._root, path)
        if STATE_FOLDERS.intersection(parts):
            return None
        if folder.startswith(self._repository):
            return path
        if folder.startswith(_KERNEL_FOLDERS):
            return None
        # There libraries keep caches and logins. What the project itself asks for is neither.
        is_system = path.startswith(_SYSTEM_FOLDERS) and not self._root.startswith(_SYSTEM_FOLDERS)
        if is_system or any(part[:1] == "." for part in parts):
            return path if frame and is_users(asker(frame)) else None
        return path


def _as_folder(path: str | Path) -> str:
    return os.path.join(path, "")  # noqa: PTH118


def _repository_of(root: Path) -> Path:
    """Not a home folder that is kept in Git, which is full of caches."""
    home = Path(os.path.realpath(os.path.expanduser("~")))  # noqa: PTH111
    above = (each for each in (root, *root.parents) if not home.is_relative_to(each))
    return next((each for each in above if os.path.exists(each / ".git")), root)  # noqa: PTH110


def _parts_beyond(root: str, path: str) -> list[str]:
    """The folders that the project itself lies in say nothing about a path, even hidden ones."""
    parts, ours = path.split(os.sep), root.split(os.sep)  # noqa: PTH206
    shared = 0
    while shared < min(len(parts), len(ours)) and parts[shared] == ours[shared]:
        shared += 1
    return parts[shared:]


def _with_parents(path: str) -> list[str]:
    found = [path]
    while parent := found[-1].rpartition(os.sep)[0]:
        found.append(parent)
    return found


def _may_seek(frame: FrameType) -> bool:
    """A file opened as "a+" is a log, unless the code goes back in it to read."""
    try:
        return b"seek" in Path(frame.f_code.co_filename).read_bytes()
    except OSError:
        return True


def _files_given(event: str, arguments: tuple[Any, ...]) -> Iterator[str]:
    """Each word of a command, as a path."""
    if event not in ("subprocess.Popen", "os.system"):
        return
    command, folder = arguments[1:3] if event == "subprocess.Popen" else (arguments[0], None)
    for each in command if isinstance(command, (list, tuple)) else [command]:
        words = [text := os.fsdecode(each)]
        with contextlib.suppress(ValueError):
            words += shlex.split(text, posix=os.name != "nt")
        for word in words:
            if word != sys.executable:
                yield os.path.join(os.fsdecode(folder or ""), word.rpartition("=")[2])  # noqa: PTH118


def _database_path(name: Any) -> Any:
    is_uri = isinstance(name, str) and name.startswith("file:")
    return url2pathname(urlsplit(name).path) if is_uri else name


def _distrust_users_bytecode() -> None:
    """A `.pyc` records whole seconds and a size, so it hides a quick edit of equal length."""
    loader = importlib.machinery.SourceFileLoader
    stats = loader.path_stats

    def path_stats(self: Any, path: str) -> Any:
        if is_users_file(path):
            raise OSError  # a loader's way to say that bytecode is neither read nor written
        return stats(self, path)

    loader.path_stats = path_stats  # type: ignore[method-assign]
