"""What the text of a code metric shows. It is never run."""

import ast
import functools
from functools import cached_property

from evalset_lsp.core.files import BOM
from evalset_lsp.python.scores import Scores, scores_of
from evalset_lsp.python.source import Code
from evalset_lsp.python.syntax import (
    Definition,
    bound_name,
    functions_among,
    is_name,
    lookup,
    own_nodes,
    parse,
    positional,
    string_of,
    walk,
)

_MAX_LENGTH = 500_000
_STRAIGHT = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.Import, ast.ImportFrom)
_CONDITIONAL = (
    *(ast.IfExp, ast.BoolOp, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


class MetricCode(Code):
    def __init__(self, text: str) -> None:
        self.has_mark = text.startswith(BOM)
        self.is_too_long = len(text) > _MAX_LENGTH
        text = text.removeprefix(BOM)
        super().__init__(text, None if self.is_too_long else parse(text))

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return self.walk()

    @cached_property
    def strings(self) -> frozenset[str]:
        return frozenset(filter(None, map(string_of, self.nodes)))

    @cached_property
    def functions(self) -> dict[str, Definition]:
        return functions_among(self.body)

    @cached_property
    def docstring(self) -> str:
        owners = filter(None, (self.evaluate, self.tree))
        return next(filter(None, map(ast.get_docstring, owners)), "")

    @cached_property
    def top_level(self) -> list[ast.AST]:
        return list(own_nodes(self.tree)) if self.tree else []

    @cached_property
    def evaluate(self) -> Definition | None:
        """Only if it is certain that this very function is called."""
        function = self.functions.get("evaluate")
        bindings = [each for each in self.top_level if bound_name(each) == "evaluate"]
        is_plain = function and not function.decorator_list and bindings[-1] is function
        return function if is_plain else None

    @cached_property
    def called(self) -> list[Definition]:
        """`evaluate`, and the functions that it refers to."""
        found = [self.evaluate] if self.evaluate else []
        for function in found:
            names = (each.id for each in ast.walk(function) if isinstance(each, ast.Name))
            referred = filter(None, map(self.functions.get, dict.fromkeys(names)))
            found += [each for each in referred if each not in found]
        return found

    @cached_property
    def instance(self) -> str | None:
        """The name of the parameter, if it stays the dict that agents-cli made."""
        parameters = positional(self.evaluate) if self.evaluate else []
        if not (self.evaluate and parameters):
            return None
        name = parameters[0].arg
        for node in (each for line in self.evaluate.body for each in ast.walk(line)):
            is_stored = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            is_filled = isinstance(node, ast.Attribute) and node.attr in ("update", "setdefault")
            owner = getattr(node, "value", None)
            if bound_name(node) == name or ((is_stored or is_filled) and is_name(owner, name)):
                return None
        return name

    def case_key(self, node: ast.AST) -> str | None:
        """The key that `node` reads from the case."""
        owner, key = lookup(node)
        return string_of(key) if self.instance and is_name(owner, self.instance) else None

    @cached_property
    def case_keys(self) -> list[str]:
        nodes = ast.walk(self.evaluate) if self.evaluate else ()
        return list(dict.fromkeys(filter(None, map(self.case_key, nodes))))

    def may_read(self, key: str) -> bool:
        """Unless the case is only ever asked for other keys."""
        if key in self.strings or not (self.evaluate and self.instance):
            return True
        holders = [(self.evaluate, self.instance)]
        for function, name in holders:
            known: set[ast.AST | None] = set()
            for node in ast.walk(function):
                owner, asked = lookup(node)
                if string_of(asked) is not None:
                    known.add(owner)
                elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                    called = self.functions.get(node.func.id)
                    parameters = positional(called) if called else []
                    for given, parameter in zip(node.args, parameters, strict=False):
                        if called and is_name(given, name):
                            known.add(given)
                            holders += {(called, parameter.arg)}.difference(holders)
            if any(is_name(node, name) and node not in known for node in ast.walk(function)):
                return True
        return False

    @cached_property
    def scores(self) -> Scores:
        return scores_of(self.evaluate, self.functions) if self.evaluate else Scores()

    @cached_property
    def required_keys(self) -> list[str]:
        """Those without which every call raises."""
        keys = []
        for line in self.evaluate.body if self.evaluate else ():
            if not isinstance(line, _STRAIGHT):
                break
            nodes = walk(line, lambda node: not isinstance(node, _CONDITIONAL))
            keys += [self.case_key(node) for node in nodes if isinstance(node, ast.Subscript)]
        return list(dict.fromkeys(filter(None, keys)))


@functools.lru_cache(maxsize=64)
def read_code(text: str) -> MetricCode:
    return MetricCode(text)
