"""Code that expects the case in another shape than agents-cli gives it."""

import ast
from collections import Counter
from collections.abc import Iterator

from evalset_lsp.core.findings import Rule
from evalset_lsp.document.spelling import snake
from evalset_lsp.formats.agents_cli.code import MetricCode
from evalset_lsp.formats.agents_cli.needs import CAMEL_CASE_KEYS
from evalset_lsp.formats.agents_cli.rules.examples import code_config, config_example
from evalset_lsp.formats.agents_cli.rules.faults import Fault
from evalset_lsp.python.syntax import bound_name, lookup, string_of

_TEXT = '["parts"][0]["text"]'
# The case's keys that hold dicts, each with its own keys and the way to its text.
_DICTS = {
    "response": (("role", "parts"), _TEXT),
    "prompt": (("role", "parts"), _TEXT),
    "reference": (("response",), f'["response"]{_TEXT}'),
}
_STRING_METHODS = frozenset(dir(str)) - frozenset(dir(dict))
_SEARCHES = ("search", "match", "fullmatch", "findall", "finditer", "split")
_TYPE_TESTS = ("isinstance", "type", "hasattr")

METRIC_INSTANCE = Rule(
    "metric-instance",
    "warning",
    what="`evaluate` takes `response`, `prompt` or `reference` for a string, or reads `responses` "
    "or a camelCase key.",
    why='Those three are dicts. `"x" not in response` is then always true, and `.lower()` raises. '
    "The case has `response` in place of `responses`, and its keys are in snake_case.",
    remedy='Read the reply as `instance["response"]["parts"][0]["text"]`.',
    example=config_example(code_config('return "sorry" not in instance["response"]')),
)


def instance_faults(code: MetricCode) -> Iterator[Fault]:
    yield from _wrong_keys(code)
    if code.evaluate and code.instance:
        yield from _Uses(code, list(ast.walk(code.evaluate))).faults()


def _wrong_keys(code: MetricCode) -> Iterator[Fault]:
    """Code that tries the right key as well is being careful, and is left alone."""
    for node in (each for function in code.called for each in ast.walk(function)):
        key = _key_in(node)
        name = string_of(key) or ""
        if key and name in CAMEL_CASE_KEYS and snake(name) not in code.strings:
            message = f'The case is given in snake_case, so "{name}" is never there.'
            yield Fault(METRIC_INSTANCE, code.span(key), message, None, (name, snake(name)))
        elif key and code.case_key(node) == "responses" and "response" not in code.case_keys:
            message = '"responses" is never there. The reply is under "response", with no list.'
            yield Fault(METRIC_INSTANCE, code.span(key), message)


def _key_in(node: ast.AST) -> ast.expr | None:
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        return node.left
    return lookup(node)[1]


class _Uses:
    """Of the case's dicts within `evaluate`, directly or through a variable that is set once."""

    def __init__(self, code: MetricCode, nodes: list[ast.AST]) -> None:
        self._code, self._nodes = code, nodes
        self._variables: dict[str, str] = {}
        bindings = Counter(map(bound_name, nodes))
        for node in nodes:
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=value)
                    | ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value)
                ) if bindings[name] == 1 and (key := self._key(value)):
                    self._variables[name] = key

    def _key(self, node: ast.AST | None) -> str | None:
        match node:
            case ast.Name(id=name):
                return self._variables.get(name)
            case ast.BoolOp(op=ast.Or(), values=[first, *_]):
                return self._key(first)
        key = self._code.case_key(node) if node else None
        return key if key in _DICTS else None

    def faults(self) -> Iterator[Fault]:
        known_as_dicts = set(map(self._treated_as_dict, self._nodes))
        for node in self._nodes:
            subject, outcome = self._as_text(node)
            key = self._key(subject)
            if key and key not in known_as_dicts and isinstance(node, ast.expr):
                known_as_dicts.add(key)  # one finding for each
                message = f'"{key}" is a dict, so {outcome}. Its text is at {_DICTS[key][1]}.'
                yield Fault(METRIC_INSTANCE, self._code.span(node), message)

    def _treated_as_dict(self, node: ast.AST) -> str | None:
        match node:
            case ast.Call(func=ast.Name(id=name), args=[subject, *_]) if name in _TYPE_TESTS:
                return self._key(subject)
        owner, member = lookup(node)
        key = self._key(owner)
        return key if key and string_of(member) in _DICTS[key][0] else None

    def _as_text(self, node: ast.AST) -> tuple[ast.expr | None, str]:
        """What `node` takes for a string, and what comes of that."""
        match node:
            case ast.Attribute(value=subject, attr=name) if name in _STRING_METHODS:
                return subject, f".{name}() raises"
            case ast.Subscript(value=subject, slice=ast.Slice()):
                return subject, "slicing it raises"
            case ast.Call(func=ast.Name(id="len"), args=[subject]):
                return subject, "len() counts its keys"
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id="re"), attr=name), args=[_, subject, *_]
            ) if name in _SEARCHES:
                return subject, f"re.{name}() raises"
            case ast.Call(func=ast.Attribute(ast.Name(id="json"), "loads"), args=[subject]):
                return subject, "json.loads() raises"
            case ast.Compare(left=word, ops=[ast.In() | ast.NotIn()], comparators=[subject]):
                if string_of(word) not in ("role", "parts", "response"):
                    return subject, '"in" looks only at its keys, whatever was said'
            case ast.Compare(left=subject, ops=[ast.Eq() | ast.NotEq()], comparators=[other]):
                if string_of(other):
                    return subject, "it never equals a string"
        owner, member = lookup(node)
        if string_of(member) in ("text", "content") and "parts" not in self._code.strings:
            return owner, f'"{string_of(member)}" is not among its keys'
        return None, ""
