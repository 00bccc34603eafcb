"""Parses a user's Python, and answers what its syntax alone can answer."""

import ast
import warnings
from collections.abc import Callable, Iterable, Iterator

Definition = ast.FunctionDef | ast.AsyncFunctionDef
DottedName = tuple[str, ...]
SUPER = "super"  # stands for `super()`, and so for the receiver


def parse(text: str) -> ast.Module | None:
    """The tree, or `None` if the text is broken. It may be newer than our own Python."""
    try:
        with warnings.catch_warnings(action="ignore"):
            try:
                return ast.parse(text)
            except SyntaxError:
                from evalset_lsp.python.newer_syntax import parse_newer

                return parse_newer(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def walk(node: ast.AST, enters: Callable[[ast.AST], bool]) -> Iterator[ast.AST]:
    """What is below `node`, in the order of the text."""
    pending = list(ast.iter_child_nodes(node))[::-1]
    while pending:
        yield (each := pending.pop())
        if enters(each):
            pending += list(ast.iter_child_nodes(each))[::-1]


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    return walk(scope, lambda node: not isinstance(node, Definition | ast.Lambda | ast.ClassDef))


def functions_among(nodes: Iterable[ast.AST]) -> dict[str, Definition]:
    """By name. As in Python, the last of a name wins."""
    return {each.name: each for each in nodes if isinstance(each, Definition)}


def classes_among(nodes: Iterable[ast.AST]) -> dict[str, ast.ClassDef]:
    return {each.name: each for each in nodes if isinstance(each, ast.ClassDef)}


def dotted_name(node: ast.AST) -> DottedName:
    """`a.b.c` as its parts. Anything else has none."""
    names = []
    while isinstance(node, ast.Attribute):
        names.append(node.attr)
        node = node.value
    if names and isinstance(node, ast.Call) and dotted_name(node.func) == (SUPER,):
        node = node.func
    return (node.id, *reversed(names)) if isinstance(node, ast.Name) else ()


def last_name(node: ast.AST | None) -> str | None:
    """The `c` of `c`, `a.b.c`, `c(...)` or `c[...]`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Call(func=inner) | ast.Subscript(value=inner):
            return last_name(inner)
    return None


def bound_name(node: ast.AST) -> str | None:
    if isinstance(node, Definition | ast.ClassDef):
        return node.name
    if isinstance(node, ast.alias):
        return node.asname or node.name
    if isinstance(node, ast.arg):
        return node.arg
    return node.id if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store) else None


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


def positional(function: Definition) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args]


def parameters_of(signature: ast.arguments) -> list[tuple[ast.arg, ast.expr | None]]:
    """Each named parameter with its default."""
    positional = [*signature.posonlyargs, *signature.args]
    defaults = [None] * (len(positional) - len(signature.defaults)) + signature.defaults
    return [
        *zip(positional, defaults, strict=True),
        *zip(signature.kwonlyargs, signature.kw_defaults, strict=True),
    ]


def argument(call: ast.expr | None, position: int | None, name: str) -> ast.expr | None:
    """What a call passes for one parameter. `position` is `None` if only a keyword will do."""
    if not isinstance(call, ast.Call):
        return None
    placed = [] if position is None else call.args[position : position + 1]
    return next(
        (each.value for each in call.keywords if each.arg == name), next(iter(placed), None)
    )


def assigned_values(name: ast.Name, scope: Definition) -> list[ast.AST]:
    """What may have set a variable above this use. A plain assignment gives its value."""
    found: list[tuple[int, ast.AST]] = []
    since = 0
    for node in ast.walk(scope):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.arg) and child.arg == name.id:
                found.append((0, child))
            elif (
                isinstance(child, ast.Name)
                and child.id == name.id
                and isinstance(child.ctx, ast.Store)
            ):
                if not isinstance(node, ast.Assign | ast.AnnAssign):
                    found.append((child.lineno, node))
                elif node.value and (node.end_lineno or 0) < name.lineno:
                    found.append((child.lineno, node.value))
                    if node in scope.body:  # it always runs, so earlier values are gone
                        since = max(since, child.lineno)
    return [value for line, value in found if since <= line < name.lineno]
