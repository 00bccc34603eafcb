"""The one way analysis reads a project: the disk, with unsaved buffers laid over it.

`Files` tells its cache what each computation looked at, so a result is reused until one of those
things changes. What is not a file has a topic, which its owner must `announce` when it changes.
"""

import functools
import os
import stat
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Concatenate, Literal, NamedTuple, ParamSpec, TypeVar, cast

from evalset_lsp.core.cache import Cache

BOM = "\ufeff"
MAX_FILE_BYTES = 128 * 1024 * 1024
# More files than this are not looked at on the disk again for every request.
_CHEAP_TO_CHECK = 300
_DUE_SECONDS = 1.0

_P = ParamSpec("_P")
_T = TypeVar("_T")
_Probe = tuple[Literal["kind", "content", "saved", "topic"], str]


class FileTooLargeError(OSError):
    """The file is past `MAX_FILE_BYTES`."""


class Listing(NamedTuple):
    """Sorted names in a folder. Links to folders are left out, so no walk can loop."""

    folders: tuple[str, ...]
    files: tuple[str, ...]


class Files:
    def __init__(self) -> None:
        self._buffers: dict[str, tuple[int, str]] = {}
        self._buffer_revision = 0
        self._stamps: dict[_Probe, Hashable] = {}
        self._stamped_at = 0.0
        self._topics: Counter[str] = Counter()
        self.cache = Cache(self._stamp)
        self._observe: Callable[[_Probe], Hashable] = self.cache.observe

    def set_buffer(self, path: Path, text: str | None) -> None:
        """Lay an editor's text over the file, or lift it with `None`."""
        name, is_edit = str(path), text is not None and str(path) in self._buffers
        self._buffer_revision += 1
        if text is None:
            self._buffers.pop(name, None)
        else:
            self._buffers[name] = (self._buffer_revision, text)
        self._stamps.pop(("content", name), None)
        if is_edit:
            self.cache.advance(only=("content", name))
        else:
            self._stamps.pop(("kind", name), None)
            self.cache.advance()
            self.refresh(changed=text is None)

    def overlaid(self, texts: Mapping[Path, str]) -> "Files":
        """The project as it would be with these texts."""
        other = Files()
        other._buffers, other._buffer_revision = dict(self._buffers), self._buffer_revision
        for path, text in texts.items():
            other.set_buffer(path, text)
        return other

    def refresh(self, *, changed: bool = False) -> None:
        """Look at the disk anew. `changed` says something did change, so skip no check."""
        is_cheap = len(self._stamps) <= _CHEAP_TO_CHECK
        if not (changed or is_cheap or self.is_refresh_due):
            return
        self._stamped_at = time.monotonic()
        # Many stamps are dropped rather than compared, since most may be of no more use.
        if changed or not is_cheap or not self._stamps_hold():
            self._stamps.clear()
            self.cache.advance()

    @property
    def is_refresh_due(self) -> bool:
        """However many files there are, and however busy the caller is."""
        return time.monotonic() - self._stamped_at >= _DUE_SECONDS

    def depend_on(self, topic: str) -> None:
        """Tie the result being computed to something that is not a file."""
        self._observe(("topic", topic))

    def announce(self, topic: str) -> None:
        """Discard the results that depend on `topic`."""
        self._topics[topic] += 1
        self.refresh(changed=True)

    def is_file(self, path: Path) -> bool:
        return self._observe(("kind", str(path))) == "file"

    def is_dir(self, path: Path) -> bool:
        return self._observe(("kind", str(path))) == "folder"

    def listing(self, folder: Path) -> Listing:
        self._observe(("content", str(folder)))
        folders, files = [], []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        folders.append(entry.name)
                    elif not entry.is_symlink() or Path(entry.path).is_file():
                        files.append(entry.name)
        except OSError:
            pass
        return Listing(tuple(sorted(folders)), tuple(sorted(files)))

    def read(self, path: Path, *, keep_mark: bool = False) -> str:
        """The text, with bytes that are not UTF-8 kept as lone surrogates. Raises `OSError`.

        As in an editor, a byte order mark is no part of it. `keep_mark` is for text that a runner
        reads with its mark, or that is written back.
        """
        self._observe(("content", str(path)))
        buffer = self._buffers.get(str(path))
        text = buffer[1] if buffer else _read_bytes(path).decode("utf-8", "surrogateescape")
        return text if keep_mark else text.removeprefix(BOM)

    def text(self, path: Path, *, keep_mark: bool = False) -> str | None:
        """Like `read`, for callers to whom an unreadable file is simply unknown."""
        try:
            return self.read(path, keep_mark=keep_mark)
        except OSError:
            return None

    def saved_bytes(self, path: Path) -> bytes:
        """The file on disk, which is what a runner sees whatever the editor holds."""
        self._observe(("saved", str(path)))
        try:
            return _read_bytes(path)
        except OSError:
            return b""

    def saved_text(self, path: Path) -> str:
        """The file on disk as an editor would show it; empty if it cannot be read."""
        return self.saved_bytes(path).decode("utf-8-sig", "replace")

    def has_buffer(self, path: Path) -> bool:
        self._observe(("content", str(path)))
        return str(path) in self._buffers

    def saved_at(self, path: Path) -> float:
        """When the file on disk was last written; 0 if it is not there."""
        stamp = self._observe(("saved", str(path)))
        return stamp[0] / 1e9 if isinstance(stamp, tuple) else 0.0

    def changed_at(self, path: Path) -> float:
        """As `saved_at`, but a file that was moved here counts as new."""
        stamp = self._observe(("saved", str(path)))
        return max(stamp[:2]) / 1e9 if isinstance(stamp, tuple) else 0.0

    def cached(self, key: Hashable, compute: Callable[[], _T]) -> _T:
        """`compute()`, reused until something it read through this object changes."""
        return cast(_T, self.cache.get(key, compute))

    def pause(self) -> None:
        """Long work calls this often, to let the editor's urgent questions in."""
        self.cache.pause()

    def _stamp(self, probe: _Probe) -> Hashable:
        if probe not in self._stamps:
            self._stamps[probe] = self._measure(*probe)
        return self._stamps[probe]

    def _stamps_hold(self) -> bool:
        return all(self._measure(*probe) == stamp for probe, stamp in self._stamps.items())

    def _measure(self, aspect: str, path: str) -> Hashable:
        if aspect == "topic":
            return self._topics[path]
        if aspect != "saved" and (buffer := self._buffers.get(path)):
            return "file" if aspect == "kind" else buffer[0]
        try:
            status = os.stat(path)  # noqa: PTH116 - on the keystroke path, where Path is too slow
        except (OSError, ValueError):
            return None
        if aspect == "kind":
            return "folder" if stat.S_ISDIR(status.st_mode) else "file"
        return (status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino)


def _read_bytes(path: Path) -> bytes:
    status = path.stat()
    if not stat.S_ISREG(status.st_mode):
        raise OSError("it is not a regular file")
    if status.st_size > MAX_FILE_BYTES:
        raise FileTooLargeError(f"it is larger than {MAX_FILE_BYTES >> 20} MB")
    return path.read_bytes()


def tracked(
    function: Callable[Concatenate[Files, _P], _T],
) -> Callable[Concatenate[Files, _P], _T]:
    """Cache a function of `Files` and hashable arguments until what it read changes."""

    @functools.wraps(function)
    def cached(files: Files, /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        key = (function, args, tuple(kwargs.items()))
        return files.cached(key, lambda: function(files, *args, **kwargs))

    return cached
