"""All the code that a call of a function may run, and what it names outside the project.

It goes by syntax, helped by the values that the interpreter has found, so it also sees the
branches and helpers that the interpreter would skip.
"""

import ast
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from evalset_lsp.python import modules, objects
from evalset_lsp.python.machine import GAVE_UP, Frame, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.syntax import dotted_name, parameters_of
from evalset_lsp.python.values import (
    Class,
    External,
    Function,
    Instance,
    Module,
    Scope,
    Text,
    Value,
    options,
)

_MAX_FUNCTIONS = 200
_MAX_DEPTH = 32
_MAX_VALUES = 8
_STEPS_PER_IMPORT = 60_000


class Mention(NamedTuple):
    """A name or an attribute in the code."""

    site: Site
    libraries: tuple[str, ...]  # what it may be outside the project: "httpx.Client().post"
    is_own: bool  # it is known to be the project's
    call: ast.Call | None  # if it is called


@dataclass
class Reached:
    mentions: list[Mention] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # literals, and constants that it names


class Reach:
    def __init__(self, machine: Machine) -> None:
        # Its own, so that an import inside a function changes nothing that is known of the agent.
        self._machine = Machine(
            machine.files,
            machine.framework,
            machine.roots,
            machine.agent_folder,
            list(machine.added_roots),
            dict(machine.modules),
        )
        self._bodies: dict[tuple[ast.AST, Scope, Value | None], _Body] = {}

    def of(self, start: Function) -> Iterator[Reached]:
        """For `start`, and then for each function that it may lead to."""
        bodies = [self.body(start)]
        for body in bodies:
            self._machine.files.pause()
            reached, functions = body.read()
            yield reached
            new = dict.fromkeys(map(self.body, functions))
            bodies += [each for each in new if each not in bodies][: _MAX_FUNCTIONS - len(bodies)]

    def body(self, function: Function) -> "_Body":
        key = function.node, function.scope, next(iter(function.bound), None)
        if key not in self._bodies:
            self._bodies[key] = _Body(self, self._machine, function)
        return self._bodies[key]


class _Body:
    def __init__(self, reach: Reach, machine: Machine, function: Function) -> None:
        self._reach, self._function = reach, function
        node = function.node
        self._scope = Scope(function.scope.source, function.scope)
        code = node.body if isinstance(node.body, list) else [node.body]
        self._nodes = [each for statement in code for each in ast.walk(statement)]
        self._given: dict[tuple[str, ...], list[ast.expr]] = {}  # by the name that is assigned
        self._read: tuple[Reached, list[Function]] | None = None
        self._known: dict[ast.AST, list[Value]] = {}
        names = [each.arg for each, _ in parameters_of(node.args)]
        self._scope.names |= function.defaults | function.keywords
        if function.owner and function.binding != "staticmethod" and names:
            self._scope.names[names[0]] = function.owner
        self._scope.names |= dict(zip(names, function.bound, strict=False))
        for parameter, _ in parameters_of(node.args):
            # An object of a class has what the class has.
            made = [ast.Call(parameter.annotation, [], [])] if parameter.annotation else []
            self._given[parameter.arg,] = [*made]
        for each in self._nodes:
            self._bind(each, machine)

    def _bind(self, node: ast.AST, machine: Machine) -> None:
        match node:
            case ast.Import() | ast.ImportFrom():
                machine.steps, frame = _STEPS_PER_IMPORT, Frame(machine, self._scope)
                with suppress(*GAVE_UP):
                    if isinstance(node, ast.Import):
                        modules.run_import(frame, node)
                    else:
                        modules.run_import_from(frame, node)
            case ast.Assign(targets=[target, *_], value=value):
                self._given.setdefault(dotted_name(target), []).append(value)
            case (
                ast.AnnAssign(target=target, value=ast.expr() as value)
                | ast.NamedExpr(target=target, value=value)
                | ast.For(target=target, iter=value)
                | ast.withitem(optional_vars=ast.expr() as target, context_expr=value)
            ):
                self._given.setdefault(dotted_name(target), []).append(value)

    def read(self) -> tuple[Reached, list[Function]]:
        if self._read is None:
            reached, functions = Reached(), [*filter(None, [self._function.wrapped])]
            calls = {each.func: each for each in self._nodes if isinstance(each, ast.Call)}
            prose = {each.value for each in self._nodes if isinstance(each, ast.Expr)}
            for node in self._nodes:
                if isinstance(node, ast.Constant) and isinstance(node.value, str):
                    reached.texts += [] if node in prose else [node.value]
                elif isinstance(node, ast.JoinedStr):
                    parts = (getattr(each, "value", None) for each in node.values)
                    reached.texts.append("".join(p if isinstance(p, str) else "x" for p in parts))
                elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
                    values, call = self.values(node, 0), calls.get(node)
                    functions += (f for each in values for f in _code_of(each, bool(call)))
                    reached.texts += [each.value for each in values if isinstance(each, Text)]
                    libraries = tuple(each.name for each in values if isinstance(each, External))
                    is_own = any(isinstance(each, Function | Class) for each in values)
                    site = Site(self._scope.source, node)
                    reached.mentions.append(Mention(site, libraries, is_own, call))
            self._read = reached, functions
        return self._read

    def values(self, node: ast.AST, depth: int) -> list[Value]:
        if depth > _MAX_DEPTH:
            return []
        if node not in self._known:
            self._known[node] = []  # for a name that is assigned from itself
            found = (each for value in self._values(node, depth + 1) for each in options(value))
            self._known[node] = list(dict.fromkeys(found))[:_MAX_VALUES]
        return self._known[node]

    def _values(self, node: ast.AST, depth: int) -> Iterator[Value]:
        name = dotted_name(node)
        for given in self._given.get(name, ()) if name else ():
            yield from self.values(given, depth)
        match node:
            case ast.Name(id=word) if name in self._given:
                yield from filter(None, [self._scope.names.get(word)])
            case ast.Name(id=word):
                yield self._scope.holder(word).names.get(word, External(f"builtins.{word}"))
            case ast.Attribute(value=owner, attr=attribute):
                for each in self.values(owner, depth):
                    yield from self._attribute(each, attribute, depth)
            case ast.Call(func=ast.Name(id="list" | "next" | "sorted"), args=[inner, *_]):
                yield from self.values(inner, depth)
            case ast.Call(func=callee):
                for each in self.values(callee, depth):
                    yield from self._result(each, depth)
            case ast.Await(value=inner) | ast.Subscript(value=inner) | ast.BinOp(left=inner):
                yield from self.values(inner, depth)
            case ast.IfExp(body=one, orelse=other) | ast.BoolOp(values=[one, other, *_]):
                yield from (*self.values(one, depth), *self.values(other, depth))

    def _attribute(self, owner: Value, name: str, depth: int) -> Iterator[Value]:
        if isinstance(owner, External):
            yield External(f"{owner.name}.{name}")
        elif isinstance(owner, Module):
            yield from filter(None, [owner.scope.names.get(name)])
        elif isinstance(owner, Instance) and isinstance(owner.type, External):
            yield owner.attributes.get(name) or External(f"{owner.type.name}().{name}")
        elif isinstance(cls := owner.type if isinstance(owner, Instance) else owner, Class):
            if isinstance(owner, Instance) and name in owner.attributes:
                yield owner.attributes[name]
            for member in options(objects.class_member(cls.lineage, name) or Value()):
                is_property = isinstance(member, Function) and member.binding == "property"
                yield from self._result(member, depth) if is_property else [member]
            for start in _code_of(cls, is_called=True):
                yield from self._reach.body(start).assigned(name, depth)

    def _result(self, callee: Value, depth: int) -> Iterator[Value]:
        if isinstance(callee, External):
            yield External(f"{callee.name}()")
        elif isinstance(callee, Class):
            yield callee
        elif isinstance(callee, Function):
            yield from self._reach.body(callee.wrapped or callee).returned(depth)

    def assigned(self, attribute: str, depth: int) -> Iterator[Value]:
        for value in self._given.get(("self", attribute), ()):
            yield from self.values(value, depth)

    def returned(self, depth: int) -> Iterator[Value]:
        for node in self._nodes:
            if isinstance(node, ast.Return | ast.Yield) and node.value:
                yield from self.values(node.value, depth)


def _code_of(value: Value, is_called: bool) -> Iterator[Function]:
    if isinstance(value, Function):
        yield value
    elif is_called and isinstance(
        cls := value.type if isinstance(value, Instance) else value, Class
    ):
        member = objects.class_member(cls.lineage, "__init__" if cls is value else "__call__")
        yield from (each for each in options(member or Value()) if isinstance(each, Function))
