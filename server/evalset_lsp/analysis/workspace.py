"""Opens files as whatever format they are, under the settings in force."""

from collections.abc import Callable, Mapping
from pathlib import Path

from evalset_lsp.analysis.formats import FORMATS, rule_codes
from evalset_lsp.core.configuration import Layer, for_file, merged, project_layers
from evalset_lsp.core.files import MAX_FILE_BYTES, Files, FileTooLargeError
from evalset_lsp.core.findings import did_you_mean
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.project import project_root
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.document.reading import is_yaml, parse
from evalset_lsp.document.spelling import nearest
from evalset_lsp.document.text import NOTHING_KEPT, Kept
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.format import Format

_SNIFFED = 64 * 1024
_YAML_FORMATS = tuple(each for each in FORMATS if each.reads_yaml)


class UnknownFile(EvalFile):
    """Expected to be an eval file, but in no format we know."""


class Workspace:
    """`overrides` gives, for a file, the settings that outrank its project's, weakest first."""

    def __init__(
        self,
        overrides: Callable[[Path], tuple[Layer, ...]],
        complain: Callable[[str], None],
        files: Files | None = None,
    ) -> None:
        self.files = files or Files()
        self._overrides = overrides
        self._complain = complain

    def overridden(self, layer: Layer) -> "Workspace":
        """For one command."""
        return Workspace(lambda path: (*self._overrides(path), layer), self._complain, self.files)

    def saved(self) -> "Workspace":
        """As other programs find it now, with no editor's text laid over it."""
        return Workspace(self._overrides, lambda complaint: None)

    def overlaid(self, texts: Mapping[Path, str]) -> "Workspace":
        """To see what an edit would lead to."""
        return Workspace(self._overrides, self._complain, self.files.overlaid(texts))

    def settings(self, path: Path) -> Settings:
        layers = (*project_layers(self.files, path), *self._overrides(path))
        for layer in layers:
            for complaint in layer.complaints:
                self._complain(complaint)
        settings = merged(*for_file(layers, path))
        for code in settings.rules:
            if code not in rule_codes():
                advice = did_you_mean(nearest(code, rule_codes()))
                self._complain(f'The "rules" setting names no rule {quoted(code)}.{advice}')
        return settings

    def open(
        self,
        path: Path,
        text: str | None = None,
        *,
        previous: Document | None = None,
        kept: Kept = NOTHING_KEPT,
        expected: bool = False,
    ) -> EvalFile | None:
        """`None` for an unrelated file, unless an eval file is `expected`. Raises `OSError`.

        Work done on `previous`, an earlier version of the text, is reused. `kept` is what
        the two are known to share.
        """
        text = self.files.read(path, keep_mark=True) if text is None else text
        if len(text) > MAX_FILE_BYTES:
            raise FileTooLargeError(path)
        formats = _YAML_FORMATS if is_yaml(path) else FORMATS
        if not (expected or is_conventional(path) or _has_marker(text, formats)):
            return None
        document = (
            previous if previous and previous.text is text else parse(path, text, previous, kept)
        )
        root = project_root(self.files, path.parent)
        source = Source(path, document, self.files, root, self.settings(path))
        for format_ in formats:
            if file := format_.by_content(source):
                return file
        if not document.root.children or not document.is_valid():
            for format_ in formats:
                if file := format_.by_name(source):
                    return file
        return UnknownFile(source) if expected or path.name.endswith(".evalset.json") else None


def is_conventional(path: Path) -> bool:
    return any(format_.suggests(path) for format_ in FORMATS)


def is_missed(path: Path, error: OSError) -> bool:
    """Whether a file that could not be opened is there, and is named like an eval file."""
    return not isinstance(error, FileNotFoundError) and is_conventional(path)


def _has_marker(text: str, formats: tuple[Format, ...]) -> bool:
    start = text[:_SNIFFED]
    return any(marker in start for format_ in formats for marker in format_.markers)
