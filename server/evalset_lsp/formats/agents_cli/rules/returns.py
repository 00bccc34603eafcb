"""Code whose result agents-cli cannot take as a score."""

import ast
from collections.abc import Iterator

from evalset_lsp.core.findings import Rule
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.spelling import nearest
from evalset_lsp.formats.agents_cli.code import MetricCode
from evalset_lsp.formats.agents_cli.rules.examples import code_config, config_example
from evalset_lsp.formats.agents_cli.rules.faults import Fault
from evalset_lsp.python.syntax import own_nodes, string_of

_WANTED = 'Return a number, or a dict with "score".'
_EXPLANATIONS = ("reason", "reasoning", "rationale", "message", "feedback", "comment", "details")
_NO_SCORES = (ast.JoinedStr, ast.Tuple, ast.List, ast.ListComp, ast.Set)

METRIC_RETURN = Rule(
    "metric-return",
    "error",
    what="`evaluate` is `async`, or returns neither a number nor a dict with `score`. It is a "
    "warning if only some ways through it do, and for an explanation under another key.",
    why="The case counts as an error and is left out of the mean, and agents-cli exits with 0. "
    "Of a dict, only `score` and `explanation` are kept.",
    remedy=_WANTED.replace('"', "`"),
    example=config_example(code_config('return {"scor": 1}')),
)


def return_faults(code: MetricCode) -> Iterator[Fault]:
    function = code.evaluate
    if function is None:
        return
    returns = [each for each in own_nodes(function) if isinstance(each, ast.Return)]
    if isinstance(function, ast.AsyncFunctionDef):
        message = "evaluate is never awaited, so it fails on every case. Make it a plain function."
        yield Fault(METRIC_RETURN, code.span(function), message)
    elif not returns:
        message = f"evaluate returns nothing, so it fails on every case. {_WANTED}"
        yield Fault(METRIC_RETURN, code.span(function), message)
    else:
        unscored = [each for each in returns if _is_no_score(each.value)]
        for each in returns:
            if each in unscored:
                yield _unscored(code, each, is_always=unscored == returns)
            elif key := _lost_explanation(each.value):
                name = string_of(key) or ""
                message = f'{quoted(name)} is dropped. Results keep only "score" and "explanation".'
                yield Fault(
                    METRIC_RETURN, code.span(key), message, "warning", (name, "explanation")
                )


def _keys(value: ast.expr | None) -> dict[str, ast.expr] | None:
    """Of a dict whose keys are all written out."""
    if not isinstance(value, ast.Dict):
        return None
    keys = {name: key for key in value.keys if key and (name := string_of(key))}
    return keys if len(keys) == len(value.keys) else None


def _is_no_score(value: ast.expr | None) -> bool:
    if isinstance(value, ast.Constant):
        return not isinstance(value.value, int | float)
    keys = _keys(value)
    return value is None or isinstance(value, _NO_SCORES) or not (keys is None or "score" in keys)


def _unscored(code: MetricCode, statement: ast.Return, *, is_always: bool) -> Fault:
    keys = _keys(statement.value) or {}
    slip = nearest("score", keys, cutoff=0.7)
    cases = "every case" if is_always else "a case that gets here"
    return Fault(
        METRIC_RETURN,
        code.span(keys[slip] if slip else statement),
        f"This is no score, so {cases} counts as an error and is left out of the mean. {_WANTED}",
        None if is_always else "warning",
        (slip, "score") if slip else None,
    )


def _lost_explanation(value: ast.expr | None) -> ast.expr | None:
    keys = _keys(value) or {}
    if "explanation" in keys:
        return None
    slip = next((key for key in keys if key in _EXPLANATIONS), None) or nearest("explanation", keys)
    return keys[slip] if slip else None
