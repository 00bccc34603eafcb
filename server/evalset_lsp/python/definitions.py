"""Turns `def`, `lambda` and `class` into values, decorators applied."""

import ast
from dataclasses import replace

from evalset_lsp.python import calls, expressions, statements, unfollowed
from evalset_lsp.python.machine import Frame
from evalset_lsp.python.syntax import Definition, parameters_of
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    Function,
    Instance,
    Scope,
    Text,
    Value,
    escape,
    join,
    options,
)


def define_function(frame: Frame, node: Definition | ast.Lambda) -> Value:
    defaults = {
        parameter.arg: expressions.evaluate(frame, default)
        for parameter, default in parameters_of(node.args)
        if default
    }
    if isinstance(node, ast.Lambda):
        return Function(node, frame.closure, Text("<lambda>"), defaults)
    doc = ast.get_docstring(node)
    function = Function(node, frame.closure, Text(node.name), defaults, Text(doc) if doc else NONE)
    return _decorate(frame, function, node.decorator_list)


def define_class(frame: Frame, node: ast.ClassDef) -> Value:
    scope = Scope(frame.scope.source, frame.closure)
    result = Class(node, scope, [], [UNKNOWN] if node.keywords else [])
    lineage = [result]
    for expression in node.bases:
        base = expressions.evaluate(frame, expression)
        if isinstance(base, Class):
            lineage = [each for each in lineage if each not in base.lineage] + base.lineage
            result.foreign_bases += [b for b in base.foreign_bases if b not in result.foreign_bases]
        else:
            result.foreign_bases += options(base)
    result.lineage = lineage
    for base in lineage[1:]:
        base.subclasses.append(result)
    escape(*(expressions.evaluate(frame, keyword.value) for keyword in node.keywords))
    released = len(frame.machine.released)
    with frame.machine.under():
        statements.execute(Frame(frame.machine, scope, in_class=True), node.body)
    for name, member in list(scope.names.items()):
        if isinstance(member, Function):
            for function in filter(None, (member, member.wrapped)):
                function.owner = function.owner or result
        elif result.is_enum and not name.startswith("_"):
            attributes = {"name": Text(name), "value": member}
            scope.names[name] = Instance(result, frame.site(node), attributes)
    unfollowed.adopt_class(frame.machine, result, len(frame.machine.released) > released)
    return _decorate(frame, result, node.decorator_list)


def _decorate(frame: Frame, value: Value, decorators: list[ast.expr]) -> Value:
    for expression in reversed(decorators):
        decorator = expressions.evaluate(frame, expression)
        result = calls.call(frame.machine, decorator, Arguments((value,)), frame.site(expression))
        if not any(isinstance(each, Function | Class | Instance) for each in options(result)):
            # Most decorators keep the name, so it is worth offering; none is sure to.
            result = join(*map(_disguised, options(value)), UNKNOWN)
        value = result
    return value


def _disguised(value: Value) -> Value:
    return replace(value, signature_known=False) if isinstance(value, Function) else value
