"""Reads JSON's tokens, and names what people type in their place."""

import json
import re

from evalset_lsp.document.nodes import Encoding, Node, Problem, Repair, Span
from evalset_lsp.document.text import Edit, line_start, starts_line

_BLANKS = re.compile(r"[ \t\r\n]*")
_COMMENT = re.compile(r"(?://|#)[^\r\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_FENCE = re.compile(r"```\w*")
_ODD_BLANKS = re.compile(r"(?:[^\S \t\r\n]|[\u200b\ufeff])+")
_STRING = re.compile(r'"[^"\\\r\n]*(?:\\[^\r\n][^"\\\r\n]*)*("?)')
_FOREIGN_STRING = re.compile(
    r"""'((?:[^'\\\r\n]|\\.)*)'|[“”„]([^“”"\r\n]*)[“”"]|[‘’]([^‘’\r\n]*)[‘’]"""
)
_CURLY_ENDED = re.compile(r'"([^"“”\r\n]*)[“”](?=\s*(?:[:}\]]|,\s*(?:["\r\n])|[\r\n]))')
_WORD = re.compile(r"""(?:(?!//|/\*)[^\s,:\[\]{}"#])+""")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_BAD_IN_STRING = re.compile(r'\\["\\/bfnrt]|\\u[0-9a-fA-F]{4}|(\\|[\x00-\x1f])')
_SURROGATES = re.compile("[\ud800-\udfff]+")
_LITERALS = {"true": True, "false": False, "null": None}
_SAME_SLIP = 20  # characters
_MAX_INTEGER_DIGITS = 4000  # int() refuses more


class Scanner:
    def __init__(self, text: str, start: int, end: int) -> None:
        self.text = text
        self.position = start
        self.end = end
        self.problems: list[Problem] = []
        self.damage: list[Span] = []
        self.lost = False  # after a fault that makes later ones mere consequences

    def report(
        self,
        start: int,
        end: int,
        message: str,
        repair: Repair | None = None,
        reason: Encoding | None = None,
    ) -> None:
        if not self.lost:
            self.problems.append(Problem(start, end, message, repair, reason=reason))

    def lose_track(
        self,
        start: int,
        end: int,
        message: str,
        *,
        damaged_from: int = 0,
        reason: Encoding | None = None,
    ) -> None:
        if self.lost:
            return
        self.report(start, end, message, reason=reason)
        # Complaints just before this one are about the same slip, and their repairs are guesses.
        near = max(line_start(self.text, start), start - _SAME_SLIP)
        first = len(self.problems) - 1
        while first and (earlier := self.problems[first - 1]) is not BYTE_ORDER_MARK:
            if earlier.kind != "syntax" or not near <= earlier.start <= start:
                break
            first -= 1
        self.problems[first:] = [self.problems[first]._replace(repair=None)]
        self.damage.append((damaged_from, self.end))
        self.lost = True

    def peek(self) -> str:
        """The next significant character, or "" at the end."""
        while True:
            if blanks := _BLANKS.match(self.text, self.position, self.end):
                self.position = blanks.end()
            if self.position >= self.end:
                return ""
            character = self.text[self.position]
            if character in '"{}[],:' or not self._skip_filler():
                return character

    def _skip_filler(self) -> bool:
        start = self.position
        if comment := _COMMENT.match(self.text, start, self.end):
            self.position = comment.end()
            repair = Repair("Remove the comment", self._removal(start, comment.end()))
            message = "JSON has no comments, so the runner refuses this file."
            self.report(start, comment.end(), message, repair)
        elif fence := _FENCE.match(self.text, start, self.end):
            self.position = fence.end()
            repair = Repair("Remove the fence", self._removal(start, fence.end()))
            message = "This Markdown code fence is not JSON, so the runner refuses this file."
            self.report(start, fence.end(), message, repair)
        elif start == 0 and self.text.startswith("\ufeff"):
            self.position = 1
            self.problems.append(BYTE_ORDER_MARK)
        elif blanks := _ODD_BLANKS.match(self.text, start, self.end):
            self.position = blanks.end()
            repair = Repair("Use plain spaces", Edit(start, blanks.end(), " " * len(blanks[0])))
            message = f"U+{ord(blanks[0][0]):04X} looks like a space, but JSON does not allow it."
            self.report(start, blanks.end(), message, repair)
        return self.position > start

    def _removal(self, start: int, end: int) -> Edit:
        """Remove a stretch with the blanks before it, or its whole line if it stands alone."""
        if starts_line(self.text, start):
            for line_break in ("\r\n", "\n"):
                if self.text.startswith(line_break, end, self.end):
                    return Edit(line_start(self.text, start), end + len(line_break), "")
            return Edit(start, end, "")
        while self.text[start - 1] in " \t":
            start -= 1
        return Edit(start, end, "")

    def atom(self, *, is_key: bool = False) -> Node:
        """The string, number or word at the current position."""
        start = self.position
        if self.text[start] == '"' and (close := self.text.find('"', start + 1, self.end)) > 0:
            # Most strings need no decoding, and a pattern is slow on megabytes of base64.
            content = self.text[start + 1 : close]
            if "\\" not in content and "”" not in content and content.isprintable():
                self.position = close + 1
                return Node("string", start, self.position, content)
        if string := _STRING.match(self.text, start, self.end):
            if string[1] and ("”" not in string[0] or self._ends_well(string.end())):
                return self._string(string)
            if curly := _CURLY_ENDED.match(self.text, start, self.end):
                return self._foreign_string(curly)
            return self._string(string) if string[1] else self._open_string(string)
        if foreign := _FOREIGN_STRING.match(self.text, start, self.end):
            return self._foreign_string(foreign)
        word = _WORD.match(self.text, start, self.end)
        self.position = word.end() if word else start + 1
        return self._word(start, self.text[start : self.position], is_key)

    def _ends_well(self, offset: int) -> bool:
        return offset >= self.end or self.text[offset] in " \t\r\n,:]}"

    def _string(self, match: re.Match[str]) -> Node:
        start, self.position = match.span()
        try:
            value = json.loads(match[0])
        except ValueError:
            mended = _BAD_IN_STRING.sub(
                lambda m: json.dumps(m[1])[1:-1] if m[1] else m[0], match[0]
            )
            bad = next(m for m in _BAD_IN_STRING.finditer(match[0]) if m[1])
            cause = (
                "This backslash starts no JSON escape"
                if bad[1] == "\\"
                else ("A tab or other control character must be escaped in JSON")
            )
            repair = Repair("Escape it", Edit(start, self.position, mended))
            message = f"{cause}, so the runner refuses this file."
            self.report(start + bad.start(), start + bad.end(), message, repair)
            value = json.loads(mended)
        if not value.isascii() and _SURROGATES.search(value):
            self._report_surrogates(match)
            value = _SURROGATES.sub("\ufffd", value)
        return Node("string", start, self.position, value)

    def _report_surrogates(self, string: re.Match[str]) -> None:
        if raw := _SURROGATES.search(self.text, *string.span()):
            self.report(*raw.span(), NOT_UTF8, reason="not-utf8")
        else:
            message = "This string escapes half of a surrogate pair, which is not valid Unicode."
            self.report(*string.span(), message)

    def _open_string(self, match: re.Match[str]) -> Node:
        # Brackets and commas at the end of the line most likely belong to the structure.
        content = match[0][1:].rstrip(" \t,]}")
        self.position = match.start() + 1 + len(content)
        message = "This string has no closing quote on its line. Write a line break as \\n."
        self.lose_track(match.start(), self.position, message, damaged_from=match.start())
        node = Node("string", match.start(), self.position, _SURROGATES.sub("\ufffd", content))
        node.closed = False
        return node

    def _foreign_string(self, match: re.Match[str]) -> Node:
        start, self.position = match.span()
        single = match[0][0] == "'"
        value = _SURROGATES.sub("\ufffd", match[match.lastindex or 0].replace("\\'", "'"))
        escaped = _BAD_IN_STRING.sub(lambda m: json.dumps(m[1])[1:-1] if m[1] else m[0], value)
        literal = '"' + re.sub(r'(\\.)|"', lambda m: m[1] or '\\"', escaped) + '"'
        repair = Repair("Use double quotes", Edit(start, self.position, literal))
        message = (
            f"JSON takes straight double quotes, not {'single' if single else 'curly'} quotes."
        )
        self.report(start, self.position, message, repair)
        return Node("string", start, self.position, _SURROGATES.sub("\ufffd", json.loads(literal)))

    def _word(self, start: int, word: str, is_key: bool) -> Node:
        end = self.position
        if not is_key:
            if word in _LITERALS:
                return Node("scalar", start, end, _LITERALS[word])
            if number := _NUMBER.fullmatch(word):
                exact = not number.lastindex and len(word) < _MAX_INTEGER_DIGITS
                return Node("scalar", start, end, int(word) if exact else float(word))
            if word in ("NaN", "Infinity", "-Infinity"):
                message = f"{word} is not JSON. Python's loaders take it, but other tools do not."
                self.problems.append(Problem(start, end, message, kind="lenient"))
                self.damage.append((start, end))  # no rule may take the stand-in at its word
                return Node("scalar", start, end, 0.0)
            if (literal := {"none": "null"}.get(word.lower(), word.lower())) in _LITERALS:
                repair = Repair(f"Write {literal}", Edit(start, end, literal))
                self.report(start, end, f"JSON spells {word} as {literal}.", repair)
                return Node("scalar", start, end, _LITERALS[literal])
        if _SURROGATES.search(word):
            self.lose_track(start, end, NOT_UTF8, reason="not-utf8")
            word = _SURROGATES.sub("\ufffd", word)
        elif word[0] in "+-.0123456789" and not is_key:
            self.report(start, end, "This is not a JSON number. Write it as in 0.5, 12 or -3e2.")
        else:
            quote = Repair("Add quotes", Edit(start, end, json.dumps(word, ensure_ascii=False)))
            self.report(start, end, "JSON needs double quotes around keys and text.", quote)
        if not is_key:
            self.damage.append((start, end))
        return Node("string", start, end, word)


NOT_UTF8 = "The file has bytes that are not UTF-8, so the runner refuses it. Save it as UTF-8."
BYTE_ORDER_MARK = Problem(
    0,
    1,
    "The file starts with a byte order mark (BOM), so the runner refuses it. "
    "Save it as UTF-8 without BOM.",
    Repair("Remove the BOM", Edit(0, 1, ""), safe=True),
    reason="byte-order-mark",
)
