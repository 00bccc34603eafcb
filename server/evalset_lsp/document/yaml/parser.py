"""Parsing that never fails: the first fault is reported, and the lines around it are kept."""

import re

import yaml

from evalset_lsp.document.nodes import Problem, Repair, Tree
from evalset_lsp.document.scanner import NOT_UTF8
from evalset_lsp.document.text import Edit, line_start, starts_line
from evalset_lsp.document.yaml.composer import Composer, RefusedError, refusal
from evalset_lsp.document.yaml.nodes import YamlNode, line_end

MAX_LENGTH = 256 * 1024
_MAX_SKIPPED_LINES = 3
_BARE_WORD = re.compile(r"[ \ufeff]*(\w+) *")
_TABS = re.compile(r"[ \t]+")
_UNCLOSED = {
    "while scanning a quoted scalar": "This quote is not closed",
    "while parsing a flow sequence": "This [ lacks a comma or its closing ]",
    "while parsing a flow mapping": "This { lacks a comma or its closing }",
    "while scanning a simple key": "This key has no colon and space after it",
}


def parse(text: str) -> Tree:
    whole = [(0, len(text))]
    nothing = YamlNode("missing", len(text), len(text), "plain")
    if len(text) > MAX_LENGTH:
        message = f"YAML past {MAX_LENGTH >> 10} KB is not checked. Move code into files."
        return Tree(nothing, [Problem(0, 1, message, kind="limit")], whole)
    root, problems, fault = _attempt(text)
    if fault is None:
        if root is None or root.is_empty:
            return Tree(nothing, [refusal(0, min(len(text), 1), "The file is empty")], whole)
        return Tree(root, problems)
    first = fault
    for _ in range(_MAX_SKIPPED_LINES):
        if fault is None or fault.kind == "limit":
            break
        start, end = line_start(text, fault.start), line_end(text, fault.start)
        text = text[:start] + " " * (end - start) + text[end:]
        root, _, fault = _attempt(text)
    return Tree(root or nothing, [first], whole)


def _attempt(text: str) -> tuple[YamlNode | None, list[Problem], Problem | None]:
    try:
        composer = Composer(text)
    except yaml.reader.ReaderError as error:
        start = error.position
        if "\ud800" <= text[start] <= "\udfff":
            return None, [], Problem(start, start + 1, NOT_UTF8, reason="not-utf8")
        return None, [], refusal(start, start + 1, f"YAML does not allow U+{ord(text[start]):04X}")
    try:
        composer.compose()
    except RefusedError as error:
        return composer.root, [], error.problem
    except yaml.MarkedYAMLError as error:
        return composer.root, [], _explained(text, error)
    except (
        ValueError,
        OverflowError,
    ):  # PyYAML lets these through
        return composer.root, [], refusal(0, 1, "A number or an escape is out of range")
    return composer.root, composer.problems, None


def _explained(text: str, error: yaml.MarkedYAMLError) -> Problem:
    start, problem = error.problem_mark.index if error.problem_mark else 0, error.problem or ""
    if text[start : start + 1] == "\t" and (blanks := _TABS.match(text, start)):
        repair = Repair("Use spaces", Edit(start, blanks.end(), blanks[0].replace("\t", "  ")))
        return refusal(start, blanks.end(), "YAML allows no tab here")._replace(repair=repair)
    if error.context in _UNCLOSED and error.context_mark:
        return _to_line_end(text, error.context_mark.index, _UNCLOSED[error.context])
    if problem == "mapping values are not allowed here":
        above = len(text[: line_start(text, start)].rstrip())
        if word := _BARE_WORD.fullmatch(text, line_start(text, above), above):
            return refusal(*word.span(1), _UNCLOSED["while scanning a simple key"])
        cause = "This colon needs its text quoted, or its line indented like its neighbours"
        return refusal(start, start + 1, cause)
    if problem.startswith("expected <block end>") and starts_line(text, start):
        return _to_line_end(text, start, "This line does not fit the indentation above it")
    start = min(start, max(len(text.rstrip()) - 1, 0))
    return _to_line_end(text, start, f"This is not valid YAML ({problem})")


def _to_line_end(text: str, start: int, cause: str) -> Problem:
    return refusal(start, line_end(text, start), cause)
