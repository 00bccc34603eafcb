"""Asking an agent for its tools, which executes the project's code but calls no model."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from evalset_lsp.processes.workers import Workers


class Listener(Protocol):
    def output(self, text: str) -> None: ...

    def notice(self, message: str) -> None: ...


class Inspection(ABC):
    """Equal for all sets of one agent."""

    @abstractmethod
    async def run(self, workers: Workers, listener: Listener) -> list[str]:
        """Stores what it learns. Returns what could not be listed, or raises `RunError`."""
