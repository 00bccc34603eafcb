"""A metric's scale, from what it is or says and never from a score, and its pass mark."""

import math
import re
from typing import NamedTuple

from evalset_lsp.core.settings import Settings
from evalset_lsp.formats.agents_cli.built_ins import STORED, built_in, is_computed
from evalset_lsp.formats.agents_cli.code import read_code
from evalset_lsp.formats.agents_cli.config import Metric
from evalset_lsp.formats.interface.pass_marks import USUAL_MARK, WHERE, YES, thresholds_line

_STATED = re.compile(
    r"(?<![\w.])[01](?:\.0)?\b(?: ?\([^)\n]{0,30}\))? ?(?:-|–|to|and) ?"
    r"([1-9]|10|100)(?:\.0)?\b(?!\.\d)"
)
_GRADE = re.compile(r"(?<![\w.-])([2-9]|10|100)\b(?!\.\d)")
_UNIT_BUILT_INS = ("groundedness", "multi_turn_safety")
# What to offer where the scale is not known.
_USUAL_SCALES = {"from 0 to 1": USUAL_MARK, "from 1 to 5": 4}


class Scale(NamedTuple):
    highest: float | None = None
    is_yes_or_no: bool = False

    @property
    def is_unit(self) -> bool:
        """Or else 1 may be its worst score, which any `threshold` would pass."""
        return self.highest == 1

    @property
    def suggestions(self) -> dict[str, float]:
        """Pass marks, by the scale that each fits."""
        if self.highest is None:
            return _USUAL_SCALES
        return {f"up to {self.highest:g}": round(USUAL_MARK * self.highest, 2)}


def scale_of(metric: Metric, code: str | None) -> Scale:
    name = metric.name.lower()
    if code is not None:
        read = read_code(code)
        if read.scores.highest <= 1 or read.scores.is_yes_or_no:
            return Scale(1, read.scores.is_yes_or_no)
        if math.isfinite(read.scores.highest):
            return Scale(read.scores.highest)
        comments = re.findall(r"#.*", code)
        return _stated("\n".join([*read.strings, *comments]))
    if metric.kind != "built-in":
        return _stated(str(metric.definition.value).replace("\\n", "\n"))
    if name in STORED and name not in _UNIT_BUILT_INS:
        return Scale(None if name == "verbosity" else 5)  # its best score is in the middle
    return Scale(1, name == "exact_match") if built_in(name) or is_computed(name) else Scale()


def _stated(text: str) -> Scale:
    """By words such as "from 1 to 5", if they agree."""
    stated = set(_STATED.findall(text))
    if stated == {"1"} and _GRADE.search(text):
        return Scale()  # as in "5 for 0-1 mistakes"
    return Scale(int(stated.pop())) if len(stated) == 1 else Scale()


def own_mark(name: str, settings: Settings) -> float | None:
    marks = {each.lower(): mark for each, mark in (settings.thresholds or {}).items()}
    return marks.get(name.lower())


def pass_mark(name: str, scale: Scale, settings: Settings) -> float | None:
    """The mark that lets it pass."""
    if (own := own_mark(name, settings)) is not None:
        return own
    if settings.threshold is not None and scale.is_unit:
        return settings.threshold
    return YES if scale.is_yes_or_no else None


def how_to_mark(name: str, scale: Scale, settings: Settings) -> str:
    (first, mark), *others = scale.suggestions.items()
    line = thresholds_line({**(settings.thresholds or {}), name: mark})
    if not others:
        return f"Write `{line}`, or your own mark, {WHERE}."
    instead = "".join(f" For scores {each}, write {mark:g}." for each, mark in others)
    return f"If it scores {first}, write `{line}` {WHERE}.{instead}"
