"""How a module calls functions, which decides whether a mock of one can work."""

import ast
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evalset_lsp.python.syntax import last_name, own_nodes


class Use(NamedTuple):
    name: str
    # How many arguments it passes by position, and which by name. `None` if that cannot be told.
    shape: tuple[int, frozenset[str]] | None
    caught: frozenset[str] = frozenset()  # by the `try` statements around it


def uses_in(nodes: Sequence[ast.AST]) -> frozenset[Use]:
    """`nodes` are all of a module's."""
    caught: dict[ast.AST, set[str]] = {}
    for block in (each for each in nodes if isinstance(each, ast.Try)):
        names = {name for handler in block.handlers for name in _caught_by(handler)}
        for node in (each for line in block.body for each in own_nodes(line)):
            caught.setdefault(node, set()).update(names)
    calls = {each.func: each for each in nodes if isinstance(each, ast.Call)}
    found = {Use(each.name, None) for each in nodes if isinstance(each, ast.alias) and each.asname}
    for node in (each for each in nodes if isinstance(each, ast.Name | ast.Attribute)):
        shape = _shape(calls[node]) if node in calls else None
        found.add(Use(last_name(node) or "", shape, frozenset(caught.get(node, ()))))
    return frozenset(found)


def _caught_by(handler: ast.ExceptHandler) -> Iterator[str]:
    kinds = handler.type.elts if isinstance(handler.type, ast.Tuple) else [handler.type]
    return ((last_name(each) or "" if each else "BaseException") for each in kinds)


def _shape(call: ast.Call) -> tuple[int, frozenset[str]] | None:
    names = [each.arg for each in call.keywords]
    if None in names or any(isinstance(each, ast.Starred) for each in call.args):
        return None
    return len(call.args), frozenset(filter(None, names))
