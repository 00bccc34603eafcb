"""Python's text and syntax tree, and places in it."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.document.nodes import Span
from evalset_lsp.python.syntax import Definition, parse
from evalset_lsp.python.uses import Summary, summarise

_MAX_SOURCE_CHARACTERS = 2_000_000
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


class Code:
    """From a file, or from a string in a config. A broken text has no tree."""

    def __init__(self, text: str, tree: ast.Module | None = None) -> None:
        self.text = text
        self.tree = tree

    @property
    def body(self) -> list[ast.stmt]:
        return self.tree.body if self.tree else []

    def walk(self) -> list[ast.AST]:
        return list(ast.walk(self.tree)) if self.tree else []

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_BREAK.split(self.text)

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

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(each.end() for each in _LINE_BREAK.finditer(self.text))]

    def line_span(self, number: int) -> Span:
        """Of a line, counted from 1, without the blanks around it."""
        starts = [*self._line_starts, len(self.text)]
        index = max(min(number, len(starts) - 1), 1) - 1
        text = self.text[starts[index] : starts[index + 1]]
        start = starts[index] + len(text) - len(text.lstrip())
        return start, start + len(text.strip())

    def span(self, node: ast.expr | ast.stmt) -> Span:
        """Of a function, only the first line."""
        if isinstance(node, Definition):
            return self.line_span(node.lineno)
        end = self._offset((node.end_lineno or node.lineno) - 1, node.end_col_offset or 0)
        return self._offset(node.lineno - 1, node.col_offset), end

    def _offset(self, line: int, utf8_offset: int) -> int:
        return self._line_starts[line] + self.column(line, utf8_offset)


class CodeFile(Code):
    def __init__(self, path: Path, text: str) -> None:
        super().__init__(text)
        self.path = path


@dataclass(frozen=True, slots=True)
class Site:
    """A node in its file. Most are never shown, so positions are worked out on demand."""

    source: CodeFile
    node: ast.expr | ast.stmt | ast.arg

    @property
    def location(self) -> Location:
        node, source = self.node, self.source
        line = node.lineno - 1
        column = source.column(line, node.col_offset)
        if isinstance(node, Definition | ast.ClassDef):
            keyword = re.compile(r"(async\s+)?\w+\s+").match(source.lines[line], column)
            column = keyword.end() if keyword else column
            return Location(source.path, line, column, line, column + len(node.name))
        if isinstance(node, ast.arg):
            return Location(source.path, line, column, line, column + len(node.arg))
        return self.extent

    @property
    def extent(self) -> Location:
        """All of the node, where `location` is only the name of a definition."""
        node, source = self.node, self.source
        line, end_line = node.lineno - 1, (node.end_lineno or node.lineno) - 1
        end_column = source.column(end_line, node.end_col_offset or 0)
        return Location(
            source.path, line, source.column(line, node.col_offset), end_line, end_column
        )

    @property
    def text(self) -> str:
        """The node as written, on one line."""
        at = self.location
        lines = self.source.lines[at.line : at.end_line + 1]
        lines[-1] = lines[-1][: at.end_column]
        lines[0] = lines[0][at.column :]
        return " ".join(line.strip() for line in lines)

    def find(self, pattern: re.Pattern[str]) -> Location | None:
        return next(self.matches(pattern), None)

    def matches(self, pattern: re.Pattern[str]) -> Iterator[Location]:
        """Within the node's text."""
        at = self.location
        for line, text in enumerate(self.source.lines[at.line : at.end_line + 1], at.line):
            start = at.column if line == at.line else 0
            end = at.end_column if line == at.end_line else len(text)
            for match in pattern.finditer(text, start, end):
                yield Location(at.path, line, match.start(), line, match.end())


def read_source(files: Files, path: Path) -> CodeFile | None:
    text = files.text(path)
    if text is None or len(text) > _MAX_SOURCE_CHARACTERS:
        return None
    return CodeFile(path, text)


@tracked
def parse_python(files: Files, path: Path) -> CodeFile:
    """The tree is `None` when the file is unreadable or broken."""
    source = read_source(files, path)
    if source is None:
        return CodeFile(path, "")
    source.tree = parse(source.text)
    return source
