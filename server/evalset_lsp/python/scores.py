"""What the text of a scoring function shows about its scale. It is never run."""

import ast
import math
from collections.abc import Iterable
from typing import NamedTuple

from evalset_lsp.python.syntax import (
    Definition,
    argument,
    assigned_values,
    last_name,
    own_nodes,
    string_of,
)

_MAX_STEPS = 2000
_TESTS = (
    *("bool", "all", "any", "isinstance", "startswith", "endswith"),
    *("issubset", "issuperset", "isdisjoint"),
)
_YES_OR_NO = frozenset[float]({0, 1})
_ANYTHING = frozenset({math.inf})


class Scores(NamedTuple):
    highest: float = math.inf
    is_yes_or_no: bool = False  # it can be 0, it can be 1, and it can be nothing else
    has_booleans: bool = False  # UiPath's `BooleanEvaluationResult`


def scores_of(function: Definition, functions: dict[str, Definition]) -> Scores:
    """`functions` are those that it may call."""
    bounds = _Bounds(functions)
    try:
        highest = round(bounds.returned(function), 9)
        values = _Values(functions).returned(function)
    except RecursionError:
        return Scores()
    return Scores(highest, values == _YES_OR_NO, bounds.has_booleans)


def _score_in(result: ast.Dict, scope: Definition) -> ast.AST | None:
    """Unless it may be replaced later."""
    for node in ast.walk(scope):
        match node:
            case ast.Subscript(ctx=ast.Store(), slice=key) if string_of(key) == "score":
                return None
            case ast.Attribute(attr="update"):
                return None
    written = dict(zip(map(string_of, result.keys), result.values, strict=True))
    return None if None in written else written.get("score")


class _Values:
    """Each value that a score can have."""

    def __init__(self, functions: dict[str, Definition]) -> None:
        self._functions = functions
        self._steps = 0

    def returned(self, function: Definition) -> frozenset[float]:
        returns = (each for each in own_nodes(function) if isinstance(each, ast.Return))
        return self._of_any((each.value for each in returns), function)

    def _of_any(self, nodes: Iterable[ast.AST | None], scope: Definition) -> frozenset[float]:
        found = [self._of(each, scope) for each in nodes]
        return frozenset().union(*found) if found else _ANYTHING

    def _of(self, node: ast.AST | None, scope: Definition) -> frozenset[float]:
        self._steps += 1
        match node if self._steps < _MAX_STEPS else None:
            case ast.Constant(value=int() | float() as number):
                return frozenset({number})
            case ast.Compare() | ast.UnaryOp(op=ast.Not()):
                return _YES_OR_NO
            case ast.Await(value=inner):
                return self._of(inner, scope)
            case ast.Dict() as result:
                return self._of(_score_in(result, scope), scope)
            case ast.IfExp(body=one, orelse=other):
                return self._of_any((one, other), scope)
            case ast.BoolOp(values=values):
                return self._of_any(values, scope)
            case ast.Name() as name:
                return self._of_any(assigned_values(name, scope), scope)
            case ast.Call() as call:
                return self._of_call(call, scope)
        return _ANYTHING

    def _of_call(self, call: ast.Call, scope: Definition) -> frozenset[float]:
        name = last_name(call) or ""
        if name in self._functions and name != "evaluate":
            return self.returned(self._functions[name])
        if name in (*_TESTS, "BooleanEvaluationResult"):
            return _YES_OR_NO
        if name == "ErrorEvaluationResult":
            return frozenset()
        if name == "NumericEvaluationResult":
            return self._of(argument(call, None, "score"), scope)
        if name in ("float", "int") and call.args:
            return self._of(call.args[0], scope)
        return _ANYTHING


class _Bounds:
    """A share of something counted is taken to be at most 1."""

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
            case ast.Dict() as result:
                return self._of(_score_in(result, scope), scope)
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
        if name in (*_TESTS, "ratio"):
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
