"""One vendor's family of files."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Rule
from evalset_lsp.formats.interface.evalfile import EvalFile, Source

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.manager import Manager, Scope


class Format(ABC):
    title: str  # the heading of its rules
    name: str  # in a sentence
    kinds: Sequence[str] = ()  # what `--kind` calls its files, if it has a manager
    # A file with none of these strings near its start is not parsed, unless its name suggests one.
    markers: Sequence[str]
    reads_yaml = False  # or else it is shown only JSON

    @property
    @abstractmethod
    def rules(self) -> Sequence[Rule]: ...

    @abstractmethod
    def suggests(self, path: Path) -> bool:
        """Whether the name is a conventional one."""

    @abstractmethod
    def by_content(self, source: Source) -> EvalFile | None: ...

    @abstractmethod
    def by_name(self, source: Source) -> EvalFile | None:
        """For an empty or broken file that no format knows by content."""

    def manager(self, scope: Scope) -> Manager | None:
        """What adds, lists and removes its sets, cases and evaluators, if anything does."""
        return None
