"""The range of an evaluator's scores, from what it is or declares and never from a score."""

import re
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.formats.uipath.project import Evaluator, Project, custom_code
from evalset_lsp.python.scores import scores_of
from evalset_lsp.python.source import parse_python
from evalset_lsp.python.syntax import classes_among, functions_among, last_name

RANGE_KEY = "scoreRange"
_TRUE = 100  # what UiPath records for a `BooleanEvaluationResult`
_RATING = re.compile(
    r"\b(?:scale|score|rate|rating)\b[^\d.]{0,40}\b([01]) ?(?:-|\u2013|to|and) ?(5|10)\b", re.I
)
_BUILT_IN = re.compile(r"(ExactMatch|Contains|JsonSimilarity|LLMJudge\w+|ToolCall\w+)Evaluator")


class ScoreRange(NamedTuple):
    low: float
    high: float
    has_booleans: bool = False
    is_yes_or_no: bool = False  # it gives only its lowest or its highest score

    def fraction(self, score: float) -> float | None:
        """`None` for a score outside the range, which proves it wrong."""
        if self.has_booleans and score == _TRUE:
            return 1
        if not self.low <= score <= self.high:
            return None
        return (score - self.low) / (self.high - self.low)

    @property
    def is_usual(self) -> bool:
        return self.low == 0 and self.high in (1, 100)


UNIT, PERCENT = ScoreRange(0, 1), ScoreRange(0, 100)


def score_range(files: Files, project: Project, evaluator: Evaluator) -> ScoreRange | None:
    """`None` for a custom evaluator whose range is neither declared nor plain from its code."""
    if evaluator.source is None:
        return built_in_range(evaluator)
    match evaluator.option(RANGE_KEY).value:
        case [int() | float() as low, int() | float() as high] if -1e15 < low < high < 1e15:
            return ScoreRange(low, high)
    path = custom_code(files, project, evaluator)
    return _range_in_code(files, path, evaluator.source[1]) if path else None


def built_in_range(evaluator: Evaluator) -> ScoreRange:
    method, prompt = evaluator.kind and evaluator.kind.method, evaluator.option("prompt").text or ""
    if method in ("exact", "csv") and evaluator.is_line_by_line:
        return UNIT  # the share of lines that match
    is_whole = method in ("exact", "csv", "contains", "class") and not evaluator.is_line_by_line
    if is_whole or (method == "tools" and evaluator.is_on("strict")):
        return (UNIT if evaluator.flavour == "coded" else PERCENT)._replace(is_yes_or_no=True)
    if evaluator.flavour == "coded":
        return UNIT
    asked = set(_RATING.findall(prompt))
    if method in ("judge", "trajectory") and len(asked) == 1 and "100" not in prompt:
        low, high = asked.pop()
        return ScoreRange(int(low), int(high))
    return PERCENT


@tracked
def _range_in_code(files: Files, path: Path, class_name: str) -> ScoreRange | None:
    body = parse_python(files, path).body
    classes = classes_among(body)
    lineage: list[str] = [class_name]
    for name in lineage:
        bases = (last_name(each) for each in classes[name].bases) if name in classes else ()
        lineage += [each for each in bases if each and each not in lineage]
    members = [each for name in reversed(lineage) if name in classes for each in classes[name].body]
    functions = functions_among([*body, *members])
    is_derived = any(_BUILT_IN.fullmatch(each) for each in lineage if each not in classes)
    if "evaluate" not in functions:
        return UNIT if is_derived else None
    scores = scores_of(functions["evaluate"], functions)
    return (
        ScoreRange(0, 1, scores.has_booleans, scores.is_yes_or_no) if scores.highest <= 1 else None
    )
