"""How a file is laid out, so that what is added to it looks the same."""

import json
import re
from dataclasses import dataclass
from typing import Any

_SAMPLE = 20_000
_FIRST_INDENT = re.compile(r"[\r\n]([ \t]+)\S")
_LINE_BREAK = re.compile(r"\r\n|\r|\n")


@dataclass(frozen=True)
class Style:
    indent: str = "  "
    newline: str = "\n"
    minified: bool = False

    @classmethod
    def of(cls, text: str) -> "Style":
        sample = text[:_SAMPLE]
        indent, newline = _FIRST_INDENT.search(sample), _LINE_BREAK.search(sample)
        return cls(
            indent[1] if indent else cls.indent,
            newline[0] if newline else cls.newline,
            minified=not indent and '":' in sample and '": ' not in sample,
        )

    @property
    def comma(self) -> str:
        return "," if self.minified else ", "

    @property
    def colon(self) -> str:
        return ":" if self.minified else ": "

    def render(self, value: Any, indent: str | None = "") -> str:
        """JSON whose later lines continue from `indent`; on one line if that is `None`."""
        if indent is None or self.minified:
            return json.dumps(value, ensure_ascii=False, separators=(self.comma, self.colon))
        text = json.dumps(value, ensure_ascii=False, indent=self.indent)
        return text.replace("\n", self.newline + indent)
