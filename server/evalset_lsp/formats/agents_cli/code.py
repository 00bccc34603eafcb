"""What the text of a code metric shows. It is never run."""

import ast
import functools
import re
from collections.abc import Callable, Iterator
from functools import cached_property

from evalset_lsp.core.files import BOM
from evalset_lsp.python.syntax import parse

Function = ast.FunctionDef | ast.AsyncFunctionDef

_MAX_LENGTH = 500_000
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_STRAIGHT = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.Import, ast.ImportFrom)
_CONDITIONAL = (
    *(ast.IfExp, ast.BoolOp, ast.Lambda),
    *(ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp),
)


class Code:
    def __init__(self, text: str) -> None:
        self.text = text
        self.start = int(text.startswith(BOM))  # a place in a file does not count the mark
        self.is_too_long = len(text) > _MAX_LENGTH
        self.tree = None if self.is_too_long else parse(text[self.start :])

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(ast.walk(self.tree)) if self.tree else []

    @cached_property
    def strings(self) -> frozenset[str]:
        return frozenset(filter(None, map(string_of, self.nodes)))

    @cached_property
    def functions(self) -> dict[str, Function]:
        body = self.tree.body if self.tree else ()
        return {each.name: each for each in body if isinstance(each, Function)}

    @cached_property
    def docstring(self) -> str:
        owners = filter(None, (self.evaluate, self.tree))
        return next(filter(None, map(ast.get_docstring, owners)), "")

    @cached_property
    def top_level(self) -> list[ast.AST]:
        return list(own_nodes(self.tree)) if self.tree else []

    @cached_property
    def evaluate(self) -> Function | None:
        """Only if it is certain that this very function is called."""
        function = self.functions.get("evaluate")
        bindings = [each for each in self.top_level if bound_name(each) == "evaluate"]
        is_plain = function and not function.decorator_list and bindings[-1] is function
        return function if is_plain else None

    @cached_property
    def called(self) -> list[Function]:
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

    @cached_property
    def _line_starts(self) -> list[int]:
        return [self.start, *(each.end() for each in re.finditer(r"\r\n|\r|\n", self.text))]

    def line(self, number: int) -> tuple[int, int]:
        """The stretch of a line, counted from 1, without the blanks around it."""
        starts = [*self._line_starts, len(self.text)]
        index = max(min(number, len(starts) - 1), 1) - 1
        text = self.text[starts[index] : starts[index + 1]]
        start = starts[index] + len(text) - len(text.lstrip())
        return start, start + len(text.strip())

    def span(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        """Of a function, only the first line."""
        if isinstance(node, Function):
            return self.line(node.lineno)
        end = self._offset(node.end_lineno or node.lineno, node.end_col_offset or 0)
        return self._offset(node.lineno, node.col_offset), end

    def _offset(self, line: int, utf8_column: int) -> int:
        start = self._line_starts[line - 1]
        before = self.text[start : start + utf8_column].encode()[:utf8_column]
        return start + len(before.decode(errors="ignore"))


@functools.lru_cache(maxsize=64)
def read_code(text: str) -> Code:
    return Code(text)


def walk(node: ast.AST, enters: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
    """What is below `node`, in the order of the text."""
    pending = list(ast.iter_child_nodes(node))[::-1]
    while pending:
        yield (each := pending.pop())
        if enters(each):
            pending += list(ast.iter_child_nodes(each))[::-1]


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    return walk(scope, lambda node: not isinstance(node, _SCOPES))


def bound_name(node: ast.AST) -> str | None:
    if isinstance(node, Function | ast.ClassDef):
        return node.name
    if isinstance(node, ast.alias):
        return node.asname or node.name
    if isinstance(node, ast.arg):
        return node.arg
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None


def positional(function: Function) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def is_name(node: ast.AST | None, name: str) -> bool:
    return isinstance(node, ast.Name) and node.id == name


def string_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def lookup(node: ast.AST) -> tuple[ast.expr, ast.expr] | tuple[None, None]:
    """The owner and the key of `owner[key]` or `owner.get(key)`."""
    match node:
        case ast.Subscript(value=owner, slice=key, ctx=ast.Load()):
            return owner, key
        case ast.Call(func=ast.Attribute(value=owner, attr="get"), args=[key, *_]):
            return owner, key
    return None, None
