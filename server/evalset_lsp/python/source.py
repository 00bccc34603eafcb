"""A project file's text and syntax tree, and places in it."""

import ast
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.python.syntax import parse
from evalset_lsp.python.uses import Summary, summarise

__all__ = ["Site", "Source", "parse", "parse_python", "read_source"]

_MAX_SOURCE_CHARACTERS = 2_000_000


@dataclass(eq=False)
class Source:
    path: Path
    text: str
    tree: ast.Module | None = None

    @cached_property
    def lines(self) -> list[str]:
        return re.split(r"\r\n|\r|\n", self.text)

    @cached_property
    def _summaries(self) -> dict[ast.AST, Summary]:
        return {}

    def summary(self, node: ast.AST) -> Summary:
        if node not in self._summaries:
            self._summaries[node] = summarise(node)
        return self._summaries[node]

    def column(self, line: int, utf8_offset: int) -> int:
        text = self.lines[line] if line < len(self.lines) else ""
        return len(text.encode(errors="replace")[:utf8_offset].decode(errors="ignore"))


@dataclass(frozen=True, slots=True)
class Site:
    """A node in its file. Most are never shown, so positions are worked out on demand."""

    source: Source
    node: ast.expr | ast.stmt | ast.arg

    @property
    def location(self) -> Location:
        node, source = self.node, self.source
        line, end_line = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        column = source.column(line, node.col_offset)
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            keyword = re.compile(r"(async\s+)?\w+\s+").match(source.lines[line], column)
            column = keyword.end() if keyword else column
            return Location(source.path, line, column, line, column + len(node.name))
        if isinstance(node, ast.arg):
            return Location(source.path, line, column, line, column + len(node.arg))
        end_column = source.column(end_line, node.end_col_offset or 0)
        return Location(source.path, line, column, end_line, end_column)

    @property
    def text(self) -> str:
        """The node as written, on one line."""
        at = self.location
        lines = self.source.lines[at.line : at.end_line + 1]
        lines[-1] = lines[-1][: at.end_column]
        lines[0] = lines[0][at.column :]
        return " ".join(line.strip() for line in lines)

    def find(self, pattern: re.Pattern[str]) -> Location | None:
        """The first match within the node's text."""
        at = self.location
        for line, text in enumerate(self.source.lines[at.line : at.end_line + 1], at.line):
            start = at.column if line == at.line else 0
            end = at.end_column if line == at.end_line else len(text)
            if match := pattern.search(text, start, end):
                return Location(at.path, line, match.start(), line, match.end())
        return None


def read_source(files: Files, path: Path) -> Source | None:
    text = files.text(path)
    if text is None or len(text) > _MAX_SOURCE_CHARACTERS:
        return None
    return Source(path, text)


@tracked
def parse_python(files: Files, path: Path) -> Source:
    """The tree is `None` when the file is unreadable or broken."""
    source = read_source(files, path)
    if source is None:
        return Source(path, "")
    source.tree = parse(source.text)
    return source
