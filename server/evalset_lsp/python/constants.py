"""The strings and paths that a script passes in its calls, worked out from its syntax alone."""

import ast
import itertools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from evalset_lsp.python.syntax import Definition

_MAX_NESTING, _MAX_SCOPES, _MAX_LENGTH, _MAX_STEPS = 16, 64, 4000, 50_000


class Bound(NamedTuple):
    """An expression, and the names that it sees."""

    node: ast.expr
    scope: "Scope"


Scope = Mapping[str, Bound | None]  # `None` is a name whose value is unknown
_UNKNOWN_ITEM: list[Bound | None] = [None]


class Script:
    def __init__(self, tree: ast.Module, path: Path) -> None:
        self._parents = {
            child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)
        }
        self.calls = [node for node in self._parents if isinstance(node, ast.Call)]
        self._steps = _MAX_STEPS
        self._globals = _assigned(tree, {"__file__": Bound(ast.Constant(str(path)), {})})

    def scopes(self, node: ast.AST, depth: int = 0) -> list[Scope]:
        """One for each way to reach `node`: by loop, by test parameter, or from a caller."""
        parent = self._parents.get(node)
        self._steps -= 1
        if parent is None or self._steps < 0 or depth > 2 * _MAX_NESTING:
            return [{}] if parent else [self._globals]
        found: Iterator[Scope]
        if isinstance(parent, Definition):
            outer = self.scopes(parent, depth + 1)
            entries = (each for scope in outer for each in self._entries(parent, scope, depth))
            found = (_assigned(parent, each) for each in entries)
        elif isinstance(parent, ast.For) and node is not parent.iter:
            found = (
                _assigned(parent, {**scope, **self._unpacked(parent.target, item)})
                for scope in self.scopes(parent, depth + 1)
                for item in [*self.items(Bound(parent.iter, scope))] or _UNKNOWN_ITEM
            )
        else:
            return self.scopes(parent, depth + 1)
        return list(itertools.islice(found, _MAX_SCOPES))

    def _entries(self, function: Definition, outer: Scope, depth: int) -> Iterator[Scope]:
        signature = function.args
        names = [each.arg for each in signature.args if each.arg != "self"]
        start: dict[str, Bound | None] = {**outer, **dict.fromkeys(names)}
        for name, default in zip(names[::-1], signature.defaults[::-1], strict=False):
            start[name] = Bound(default, outer)
        callers = [
            call
            for call in self.calls
            if function.name in (getattr(call.func, "id", ""), getattr(call.func, "attr", ""))
            and not function.lineno <= call.lineno <= (function.end_lineno or 0)
        ]
        for call in callers:
            given = dict(zip(names, call.args, strict=False))
            given |= {each.arg: each.value for each in call.keywords if each.arg}
            for scope in self.scopes(call, depth + 1):
                yield start | {name: Bound(node, scope) for name, node in given.items()}
        if not callers:
            tables = [self._parameters(each, outer) for each in function.decorator_list]
            for rows in itertools.product(*filter(None, tables)):
                yield start | {name: value for row in rows for name, value in row.items()}

    def _parameters(self, decorator: ast.expr, scope: Scope) -> list[Scope]:
        match decorator:
            case ast.Call(ast.Attribute(attr="parametrize"), [names, rows, *_]):
                listed = self.items(Bound(names, scope)) or [Bound(names, scope)]
                words = ",".join(self.text(each) or "" for each in listed).split(",")
                targets: list[ast.expr] = [ast.Name(each.strip()) for each in words]
                target = ast.Tuple(targets) if targets[1:] else targets[0]
                return [self._unpacked(target, row) for row in self.items(Bound(rows, scope))]
        return []

    def _unpacked(self, target: ast.expr, value: Bound | None) -> Scope:
        if isinstance(target, ast.Name):
            return {target.id: value}
        parts = getattr(target, "elts", [])
        values = self.items(value) if value else []
        pairs = itertools.zip_longest(parts, values[: len(parts)])
        return {k: v for part, each in pairs for k, v in self._unpacked(part, each).items()}

    def items(self, value: Bound, depth: int = 0) -> list[Bound]:
        """Of a list that is written out. A search for files gives its pattern as the one item."""
        node, scope = value
        self._steps -= 1
        match node if depth < _MAX_NESTING and self._steps > 0 else None:
            case ast.Name(name) if known := scope.get(name):
                return self.items(known, depth + 1)
            case ast.List(parts) | ast.Tuple(parts) | ast.Call(ast.Attribute(attr="param"), parts):
                return [Bound(each, scope) for each in parts]
            case ast.Call(ast.Name("sorted" | "list" | "tuple"), [inner]):
                return self.items(Bound(inner, scope), depth + 1)
            case ast.Call(ast.Attribute(ast.Name("glob"), "glob"), [pattern]):
                return [Bound(pattern, scope)]
            case ast.Call(ast.Attribute(folder, "glob"), [pattern]):
                return [Bound(ast.BinOp(folder, ast.Div(), pattern), scope)]
            case ast.Call(ast.Attribute(table, "items"), []):
                known = scope.get(table.id) if isinstance(table, ast.Name) else Bound(table, scope)
                if known and isinstance(known.node, ast.Dict):
                    pairs = zip(known.node.keys, known.node.values, strict=True)
                    return [Bound(ast.Tuple([k, v]), known.scope) for k, v in pairs if k]
        return []

    def text(self, value: Bound | None, depth: int = 0) -> str | None:
        """A string or path, if it is built from constants and `__file__` in a usual way."""
        self._steps -= 1
        if value is None or depth > _MAX_NESTING or self._steps < 0:
            return None
        node, scope = value

        def texts(*parts: ast.expr) -> list[str]:
            found = [self.text(Bound(part, scope), depth + 1) for part in parts]
            known = [each for each in found if each is not None and len(each) < _MAX_LENGTH]
            return known if len(known) == len(parts) else []

        def joined(*parts: ast.expr) -> str | None:
            return str(Path(*known)) if (known := texts(*parts)) else None

        def above(child: ast.expr, levels: int = 1) -> str | None:
            text = joined(child)
            return text and os.path.normpath(Path(text, *[".."] * min(levels, _MAX_NESTING)))

        match node:
            case ast.Constant(str(text)):
                return text
            case ast.Name(name):
                return self.text(scope.get(name), depth + 1)
            case ast.FormattedValue(inner, -1, None) | ast.Call(ast.Name("str"), [inner]):
                return "".join(texts(inner)) or None
            case ast.JoinedStr(parts):
                return "".join(texts(*parts)) or None
            case ast.BinOp(left, ast.Add(), right):
                return "".join(texts(left, right)) or None
            case ast.BinOp(left, ast.Div(), right):
                return joined(left, right)
            case ast.Attribute(child, "parent") | ast.Call(ast.Attribute(attr="dirname"), [child]):
                return above(child)
            case ast.Subscript(ast.Attribute(child, "parents"), ast.Constant(int(index))):
                return above(child, index + 1)
            case ast.Call(ast.Attribute(child, "resolve" | "absolute" | "as_posix"), []):
                return joined(child)
            case ast.Call(ast.Attribute(child, "with_name"), [other]):
                return joined(ast.Attribute(child, "parent"), other)
            case ast.Call(
                ast.Name("Path") | ast.Attribute(attr="Path" | "abspath" | "realpath"), parts
            ) | ast.Call(ast.Attribute(ast.Attribute(attr="path"), "join"), parts):
                return joined(*parts)
        return None


def _assigned(block: ast.AST, outer: Scope) -> Scope:
    """With the names that `block` sets. One that it sets twice is unknown."""
    scope, own = dict(outer), set()
    pending = list(ast.iter_child_nodes(block))
    for node in pending:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, value):
                scope[name] = None if name in own or value is None else Bound(value, scope)
                own.add(name)
            case ast.AugAssign(ast.Name(name)):
                scope[name] = None
                own.add(name)
            case ast.stmt() if not isinstance(node, Definition | ast.ClassDef):
                pending += ast.iter_child_nodes(node)
    return scope
