"""Where a stretch of a string's value stands in the text, however the string is written."""

import re

from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Span

# Folding and indenting change only blanks, so the other characters correspond one to one.
_VISIBLE = re.compile(r"(\S)")
_BY_QUOTE = {
    '"': re.compile(
        r"\\[fnrtvNLP_\s]"
        r"|(\\u[dD][89abAB]..\\u....|\\U.{8}|\\u....|\\x..|\\.|\S)"
    ),
    "'": re.compile(r"(''|\S)"),
}
_BLOCK_HEADER = re.compile(r"[|>][^\r\n]*|")


def span_within(document: Document, path: JsonPath, inner: Span) -> Span | None:
    """`inner` counts in the value at `path`. `None` if it has no place of its own."""
    node = document.node(path)
    if node is None or not isinstance(node.scalar, str):
        return None
    text, (start, end) = document.text, node.span("value")
    if pattern := _BY_QUOTE.get(text[start : start + 1]):
        start, end = start + 1, end - 1
    elif header := _BLOCK_HEADER.match(text, start, end):
        start = header.end()
    written = [each.span() for each in (pattern or _VISIBLE).finditer(text, start, end) if each[1]]
    first, last, total = (len("".join(node.scalar[:stop].split())) for stop in (*inner, None))
    if total != len(written) or not written:
        return None
    first = min(first, total - 1)
    return written[first][0], written[max(first, last - 1)][1]
