"""Values as YAML text, laid out like the file that they go into."""

import re
import sys
from dataclasses import dataclass
from typing import Any

import yaml

_NESTED = re.compile(r"^( *)(- +)?[\w-]+: *\r?\n(?: *(?:#.*)?\r?\n)*( *)(-?)", re.MULTILINE)
_SAMPLE = 20_000


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Any other style would spread a string with breaks over lines of its own choosing.
        style = '"' if re.search("[\n\x85\u2028\u2029]", data) else None
        is_literal = re.fullmatch(r"\S[^\x85\u2028\u2029]*", data) and not data.endswith("\n\n")
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, "|" if style and is_literal else style
        )


_Dumper.add_representer(str, _Dumper.represent_str)


class _IndentingDumper(_Dumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


@dataclass(frozen=True)
class Layout:
    newline: str
    indents_lists: bool = True

    @classmethod
    def of(cls, text: str, newline: str) -> "Layout":
        first = next((each for each in _NESTED.finditer(text, 0, _SAMPLE) if each[4]), None)
        return cls(newline, not first or len(first[3]) > len(first[1]) + len(first[2] or ""))

    def block(self, value: Any, column: int) -> str:
        """Its later lines continue from `column`."""
        if not (value and isinstance(value, dict | list)):
            return inline(value)
        dumper = _IndentingDumper if self.indents_lists else _Dumper
        first, *rest = _dump(value, dumper, flow=False).removesuffix("\n").split("\n")
        return self.newline.join([first, *(line and " " * column + line for line in rest)])

    def after_key(self, value: Any, column: int) -> str:
        """What follows the colon of a key at `column`."""
        return self.block({"k": value}, column).removeprefix("k:")


def inline(value: Any) -> str:
    """On one line, and fit to stand between brackets."""
    return _dump([value], _Dumper, flow=True).strip()[1:-1]


def _dump(value: Any, dumper: type[_Dumper], *, flow: bool) -> str:
    return yaml.dump(
        value,
        Dumper=dumper,
        default_flow_style=flow,
        allow_unicode=True,
        sort_keys=False,
        width=sys.maxsize,
    )
