"""The range of an evaluator's scores, from what it is or declares and never from a score."""

import ast
import math
import re
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.formats.uipath.project import Evaluator, Project, custom_code
from evalset_lsp.python.source import parse_python
from evalset_lsp.python.syntax import (
    Definition,
    argument,
    assigned_values,
    classes_among,
    functions_among,
    last_name,
)

RANGE_KEY = "scoreRange"
_TRUE = 100  # what UiPath records for a `BooleanEvaluationResult`
_MAX_STEPS = 2000
_RATING = re.compile(
    r"\b(?:scale|score|rate|rating)\b[^\d.]{0,40}\b([01]) ?(?:-|\u2013|to|and) ?(5|10)\b", re.I
)
_BUILT_IN = re.compile(r"(ExactMatch|Contains|JsonSimilarity|LLMJudge\w+|ToolCall\w+)Evaluator")


class ScoreRange(NamedTuple):
    low: float
    high: float
    has_booleans: bool = False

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
    if evaluator.flavour == "coded":
        return UNIT
    method, prompt = evaluator.kind and evaluator.kind.method, evaluator.option("prompt").text or ""
    if method in ("exact", "csv") and evaluator.is_line_by_line:
        return UNIT  # the share of lines that match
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
    bounds = _Bounds(functions)
    try:
        ceiling = bounds.returned(functions["evaluate"])
    except RecursionError:
        return None
    return ScoreRange(0, 1, bounds.has_booleans) if round(ceiling, 9) <= 1 else None


class _Bounds:
    """The most that a score can be. A share of something counted is taken to be at most 1."""

    def __init__(self, functions: dict[str, Definition]) -> None:
        self._functions = functions
        self._steps = 0
        self.has_booleans = False

    def returned(self, function: Definition) -> float:
        values = (each.value for each in ast.walk(function) if isinstance(each, ast.Return))
        return max((self._of(each, function) for each in values if each), default=math.inf)

    def _of(self, node: ast.AST | None, scope: Definition) -> float:
        self._steps += 1
        match node if self._steps < _MAX_STEPS else None:
            case ast.Constant(value=int() | float() as number):
                return number if number < 1e15 else math.inf
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return 1
            case ast.Await(value=inner):
                return self._of(inner, scope)
            case ast.IfExp(body=one, orelse=other):
                return max(self._of(one, scope), self._of(other, scope))
            case ast.BoolOp(values=values):
                return max(self._of(each, scope) for each in values)
            case ast.Name() as name:
                return max(
                    (self._of(e, scope) for e in assigned_values(name, scope)), default=math.inf
                )
            case ast.BinOp() as operation:
                return self._of_operation(operation, scope)
            case ast.Call() as call:
                return self._of_call(call, scope)
        return math.inf

    def _of_operation(self, node: ast.BinOp, scope: Definition) -> float:
        match node.op, node.right:
            case ast.Div(), ast.Constant(value=100):
                return 1
            case ast.Div(), ast.Constant(value=int() | float() as divisor) if 0 < divisor < 1e15:
                return self._of(node.left, scope) / divisor
            case ast.Div(), _:
                return 1 if self._is_count(node.left, scope) else math.inf
            case ast.Sub(), _:
                return self._of(node.left, scope)
            case ast.Add(), _:
                return self._of(node.left, scope) + self._of(node.right, scope)
            case ast.Mult(), _:
                product = self._of(node.left, scope) * self._of(node.right, scope)
                return math.inf if math.isnan(product) else product
        return math.inf

    def _of_call(self, call: ast.Call, scope: Definition) -> float:
        name = last_name(call) or ""
        if name in self._functions and name != "evaluate":
            return self.returned(self._functions[name])
        if name == "BooleanEvaluationResult":
            self.has_booleans = True
            return 1
        if name == "ErrorEvaluationResult":
            return 0
        if name == "NumericEvaluationResult":
            return self._of(argument(call, None, "score"), scope)
        if name in ("bool", "all", "any", "isinstance", "startswith", "endswith", "ratio"):
            return 1
        if name in ("float", "int", "round") and call.args:
            return self._of(call.args[0], scope)
        if name in ("min", "max") and len(call.args) > 1:
            return (min if name == "min" else max)(self._of(each, scope) for each in call.args)
        return math.inf

    def _is_count(self, node: ast.AST, scope: Definition) -> bool:
        match node:
            case ast.Call(func=ast.Name(id="len")) | ast.Constant(value=0):
                return True
            case (
                ast.Call(
                    func=ast.Name(id="sum"),
                    args=[ast.GeneratorExp(elt=term) | ast.ListComp(elt=term)],
                )
                | ast.AugAssign(op=ast.Add(), value=term)
            ):
                return self._of(term, scope) <= 1
            case ast.Name():
                values = assigned_values(node, scope)
                return bool(values) and all(self._is_count(each, scope) for each in values)
        return False
