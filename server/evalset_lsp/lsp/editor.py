"""The state of one editor's connection: its buffers, settings and abilities."""

import asyncio
import time
from collections.abc import Callable, Coroutine, Iterable, Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from lsprotocol import types
from pygls.lsp.server import LanguageServer
from pygls.uris import from_fs_path, to_fs_path

from evalset_lsp import __version__
from evalset_lsp.analysis.workspace import Workspace
from evalset_lsp.core.audience import with_short_paths
from evalset_lsp.core.configuration import Layer, merged, parse_layer, project_layers
from evalset_lsp.core.files import BOM
from evalset_lsp.core.markup import printable, without_links
from evalset_lsp.core.project import project_root
from evalset_lsp.document.document import Document
from evalset_lsp.document.reading import SUFFIXES, is_yaml
from evalset_lsp.document.text import NOTHING_KEPT, Edit, Encoding, Kept, Text
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.lsp.pacing import Pace, Pacing
from evalset_lsp.lsp.structuring import make_converter
from evalset_lsp.lsp.transport import Protocol

SETTINGS_SECTION = "evalset"
_SELECTED_PYTHON = "selected_python"
_CLIENT_SETTINGS = ("server", "trace", "trusted", _SELECTED_PYTHON)
_SETTINGS_TOPIC = "settings"

_T = TypeVar("_T")


@dataclass
class Buffer:
    uri: str
    path: Path
    text: Text
    version: int
    is_json: bool
    document: Document | None = None  # of the text last analysed
    kept: Kept = NOTHING_KEPT  # of that text

    def edit(self, edit: Edit) -> None:
        self.kept = self.kept.after(edit, len(self.text.value))
        self.text = self.text.edited(edit)

    def analysed(self, document: Document | None) -> None:
        value = self.text.value
        is_current = document and document.text is value
        self.document = document
        self.kept = Kept(len(value), len(value)) if is_current else NOTHING_KEPT

    @property
    def is_data(self) -> bool:
        """Whether it could be an eval file."""
        return self.is_json or is_yaml(self.path)


@dataclass(frozen=True)
class View:
    """An eval file, with what it takes to speak of it in the editor's terms."""

    uri: str
    file: EvalFile
    text: Text

    def range(self, start: int, end: int) -> types.Range:
        return types.Range(self.position(start), self.position(end))

    def position(self, offset: int) -> types.Position:
        return types.Position(*self.text.position(offset))

    def offset(self, position: types.Position) -> int:
        return self.text.offset(position.line, position.character)


def _ours(raw: object) -> object:
    if isinstance(raw, dict):
        return {name: value for name, value in raw.items() if name not in _CLIENT_SETTINGS}
    return raw


class Editor(LanguageServer):
    def __init__(self, paces: Mapping[object, Pace]) -> None:
        super().__init__(
            "evalset-lsp", __version__, protocol_cls=Protocol, converter_factory=make_converter
        )
        self.analysis = Workspace(self._overrides, self.warn_once)
        self.files = self.analysis.files
        self.pacing = Pacing(self.files.cache, paces)
        self.scores = Results(self.warn_once, self.analysis)
        self.buffers: dict[Path, Buffer] = {}
        self.fetching_settings: asyncio.Task[None] | None = None
        self.is_trusted = True
        self.typing_until = 0.0  # by the monotonic clock
        # Weakest first: at start-up, then sent by the client, then asked for by folder.
        self._raw_settings: dict[str | Path, object] = {}
        self._layers: dict[Path, tuple[Layer, ...]] = {}
        self._paths: dict[str, Path] = {}
        self._warned: set[str] = set()
        self.chosen: dict[Path, dict[str, str | None]] = {}
        self.unreached: dict[Path, set[str]] = {}  # the cases that a stopped run still owed
        self.waits: set[asyncio.Task[Any]] = set()  # for other programs, apart from runs
        self.on_user_left: list[Callable[[], None]] = []
        self.on_exit = AsyncExitStack()
        self._shared: dict[object, Any] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    def start_with(self, options: object) -> None:
        if isinstance(options, dict):
            self.is_trusted = options.get("trusted") is not False
            options = options.get(SETTINGS_SECTION, options)
        self.set_settings("start", options)

    def shared(self, kind: Callable[["Editor"], _T]) -> _T:
        """What handlers keep between messages, such as the runs: one of each, made on first use."""
        if kind not in self._shared:
            self._shared[kind] = kind(self)
        return cast(_T, self._shared[kind])

    @property
    def is_typing(self) -> bool:
        return time.monotonic() < self.typing_until

    @property
    def encoding(self) -> Encoding:
        encoding = self.workspace.position_encoding or "utf-16"
        return cast(Encoding, getattr(encoding, "value", encoding))

    @property
    def folders(self) -> list[Path]:
        uris = list(self.workspace.folders) or [self.workspace.root_uri or ""]
        return [Path(path) for uri in uris if (path := to_fs_path(uri))]

    def can(self, capability: str) -> Any:
        """A client capability by its dotted path, or `None`."""
        found: Any = self.client_capabilities
        for name in capability.split("."):
            found = getattr(found, name, None)
        return found

    def path(self, uri: str) -> Path:
        """A buffer that is not a file is treated as lying in the first workspace folder."""
        if uri not in self._paths:
            name = "".join(each if each.isalnum() else "_" for each in uri[-100:])
            path = to_fs_path(uri) or (self.folders or [Path.cwd()])[0] / name
            self._paths[uri] = Path(path).absolute()
        return self._paths[uri]

    def uri(self, path: Path) -> str:
        buffer = self.buffers.get(path)
        return buffer.uri if buffer else from_fs_path(str(path)) or path.as_uri()

    def has_unsaved_edits(self, path: Path) -> bool:
        """Line ends aside, which an editor may even out as it opens a file."""
        buffer = self.buffers.get(path)
        saved = self.files.saved_text(path).splitlines() if buffer else []
        return buffer is not None and buffer.text.value.removeprefix(BOM).splitlines() != saved

    def view(self, uri: str) -> View | None:
        """`None` for what is no eval file, or cannot be read."""
        try:
            return self.open(self.path(uri))
        except OSError:
            return None

    def views(self, paths: Iterable[Path]) -> list[View]:
        return [view for path in paths if (view := self.view(self.uri(path)))]

    def open(self, path: Path) -> View | None:
        buffer = self.buffers.get(path)
        if not (buffer.is_data if buffer else path.suffix in SUFFIXES):
            return None
        # Both at once, since an edit may come in while the file is being opened.
        text = self.files.read(path, keep_mark=buffer is not None)
        shown = buffer.text if buffer else None
        if buffer and buffer.text.value is text:
            file = self.analysis.open(path, text, previous=buffer.document, kept=buffer.kept)
            buffer.analysed(file.document if file else None)
        else:
            file = self.analysis.open(path, text)
        if file is None:
            return None
        return View(self.uri(path), file, Text(text, self.encoding) if shown is None else shown)

    def set_settings(self, source: str | Path, raw: object) -> None:
        if (raw or None) != (self._raw_settings.get(source) or None):
            self._raw_settings[source] = raw
            self._layers.clear()
            self._warned.clear()
            self.files.announce(_SETTINGS_TOPIC)

    def choose(self, path: Path, values: dict[str, str | None]) -> None:
        """Settings for one set, until they are saved. `None` leaves one to discovery."""
        self.chosen.pop(path, None)
        if values:
            self.chosen[path] = values
        self.files.announce(_SETTINGS_TOPIC)

    def _overrides(self, path: Path) -> tuple[Layer, ...]:
        self.files.depend_on(_SETTINGS_TOPIC)
        if chosen := self.chosen.get(path):
            given = parse_layer(chosen, path.parent, "Editor").values
            return (*self._editors_layers(path), Layer({name: given.get(name) for name in chosen}))
        return self._editors_layers(path)

    def _editors_layers(self, path: Path) -> tuple[Layer, ...]:
        if not self._raw_settings:
            return ()
        holders = [folder for folder in self.folders if path.is_relative_to(folder)]
        folder = max(holders or self.folders[:1] or [Path.cwd()], key=lambda each: len(each.parts))
        sources = [self._raw_settings.get(each) for each in ("start", "sent", folder)]
        if folder not in self._layers:
            self._layers[folder] = tuple(
                parse_layer(_ours(s), folder, "Editor", is_saved=True) for s in sources
            )
        # The interpreter that the editor has selected yields to any that the user has set.
        selected = [raw.get(_SELECTED_PYTHON) for raw in sources if isinstance(raw, dict)]
        if any(selected) and not merged(*project_layers(self.files, path)).python:
            weaker = (
                parse_layer({"python": each}, folder, "Editor", is_saved=True) for each in selected
            )
            return (*weaker, *self._layers[folder])
        return self._layers[folder]

    def warn_once(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            self.tell(message, types.MessageType.Warning)

    def tell(self, message: str, kind: types.MessageType = types.MessageType.Info) -> None:
        shown = without_links(self.shortened(message))
        self.window_show_message(types.ShowMessageParams(kind, shown))

    def log(self, text: str) -> None:
        message = types.LogMessageParams(types.MessageType.Log, printable(text).rstrip("\n"))
        self.window_log_message(message)

    def shortened(self, message: str) -> str:
        """With paths from the workspace folder, or from the project of a file outside any."""
        folders = self.folders
        outside = (path for path in self.buffers if not any(map(path.is_relative_to, folders)))
        roots = [project_root(self.files, path.parent) for path in outside]
        return with_short_paths(message, [*folders, *roots])

    @property
    def takes_notifications(self) -> bool:
        return self._announced("evalset")

    @property
    def has_panel(self) -> bool:
        return self._announced("evalsetPanel")

    def _announced(self, capability: str) -> bool:
        experimental = self.client_capabilities.experimental
        return isinstance(experimental, dict) and experimental.get(capability) not in (None, False)

    def notify(self, event: str, params: dict[str, Any]) -> bool:
        """Send one of our own notifications, if the client asked for them."""
        if self.takes_notifications:
            self.protocol.notify(f"evalset/{event}", params)
        return self.takes_notifications

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._tasks.add(task)  # the loop itself holds tasks only weakly
        task.add_done_callback(self._tasks.discard)
        return task
