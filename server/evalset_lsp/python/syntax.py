"""Parses a user's Python, which may be newer than the server's own."""

import ast
import warnings


def parse(text: str) -> ast.Module | None:
    """The tree, or `None` if the text is broken."""
    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                return ast.parse(text)
            except SyntaxError:
                from evalset_lsp.python.newer_syntax import parse_newer

                return parse_newer(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
