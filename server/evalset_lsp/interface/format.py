"""One vendor's family of files."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from evalset_lsp.core.findings import Rule
from evalset_lsp.interface.evalfile import EvalFile
from evalset_lsp.interface.source import Source


class Format(ABC):
    title: str
    rules: Sequence[Rule]
    # A file with none of these strings near its start is not parsed, unless its name suggests one.
    markers: Sequence[str]

    @abstractmethod
    def suggests(self, path: Path) -> bool:
        """Whether the name is a conventional one."""

    @abstractmethod
    def by_content(self, source: Source) -> EvalFile | None: ...

    @abstractmethod
    def by_name(self, source: Source) -> EvalFile | None:
        """For an empty or broken file that no format knows by content."""
