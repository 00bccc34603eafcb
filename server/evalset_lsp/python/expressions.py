"""Evaluates expressions."""

import ast
from collections.abc import Callable

from evalset_lsp.python import calls, containers, definitions, library, objects, statements
from evalset_lsp.python.machine import Condition, Frame
from evalset_lsp.python.values import (
    UNKNOWN,
    Arguments,
    Const,
    Entries,
    External,
    Items,
    Probe,
    Scope,
    Text,
    Value,
    concatenate,
    escape,
    is_bounded,
    join,
    members,
    options,
    truth,
)

_Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp
_MAX_INTEGER_BITS = 64


def evaluate(frame: Frame, node: ast.expr) -> Value:
    machine = frame.machine
    machine.step()
    match node:
        case ast.Name():
            return _look_up(frame, node.id)
        case ast.Constant(value=str() as text):
            return Text(text, (frame.site(node),))
        case ast.Constant(value=int() as number) if number.bit_length() > _MAX_INTEGER_BITS:
            return UNKNOWN
        case ast.Constant(value=(None | int() | float()) as constant):
            return Const(constant)
        case ast.Attribute():
            owner = evaluate(frame, node.value)
            return objects.get_attribute(machine, owner, node.attr, frame.site(node))
        case ast.Call():
            return _call(frame, node)
        case ast.JoinedStr():
            return _f_string(frame, node)
        case ast.List() | ast.Tuple() | ast.Set():
            return _items(frame, node.elts)
        case ast.Dict():
            return _entries(frame, node)
        case ast.Subscript():
            owner, key = evaluate(frame, node.value), evaluate(frame, node.slice)
            if owner == External("sys.modules"):
                return library.import_module(machine, key, frame.site(node))
            return containers.get_item(owner, key, frame.site(node))
        case ast.Slice():
            ends = [evaluate(frame, each) for each in (node.lower, node.upper, node.step) if each]
            return containers.PARTIAL_SLICE if ends else containers.WHOLE_SLICE
        case ast.BinOp():
            left, right = evaluate(frame, node.left), evaluate(frame, node.right)
            result = containers.operate(type(node.op).__name__, left, right, frame.site(node))
            machine.step(containers.weight(result))
            return result
        case ast.Compare():
            left, *others = (evaluate(frame, each) for each in (node.left, *node.comparators))
            operator = type(node.ops[0]).__name__
            result = containers.compare(operator, left, others[0], frame.site(node))
            return result if len(others) == 1 else UNKNOWN
        case ast.BoolOp():
            return _short_circuit(frame, node)
        case ast.UnaryOp():
            return _unary(frame, node)
        case ast.IfExp():
            return _choose(frame, node)
        case ast.Lambda():
            return definitions.define_function(frame, node)
        case ast.ListComp() | ast.SetComp() | ast.DictComp():
            return _comprehend(frame, node)
        case ast.GeneratorExp():
            result = _comprehend(frame, node)
            if not machine.is_running:
                escape(result)  # it is worked out later, from whatever its sources hold by then
            return result
        case ast.Await():
            return evaluate(frame, node.value)
        case ast.NamedExpr():
            value = evaluate(frame, node.value)
            statements.assign(frame, node.target, value)
            return value
        case ast.Yield() | ast.YieldFrom():
            frame.returns.append(UNKNOWN)
            if node.value:
                escape(evaluate(frame, node.value))
    return UNKNOWN


def _look_up(frame: Frame, name: str) -> Value:
    for scope in frame.scope.chain():
        if name in scope.names:
            return scope.names[name]
    return External(f"builtins.{name}")


def _call(frame: Frame, node: ast.Call) -> Value:
    callee = evaluate(frame, node.func)
    if callee == External("builtins.super"):
        return objects.Parent(frame.receiver, frame.function.owner if frame.function else None)
    if callee == External("builtins.locals") and frame.function:
        escape(*frame.scope.names.values())
        return UNKNOWN
    positional: list[Value] = []
    keywords: dict[str, Value] = {}
    is_open = False
    for argument in node.args:
        if isinstance(argument, ast.Starred):
            items, exact = members(evaluate(frame, argument.value))
        elif isinstance(argument, ast.GeneratorExp):
            items, exact = [_comprehend(frame, argument)], True
        else:
            items, exact = [evaluate(frame, argument)], True
        is_open |= not exact
        if is_open:
            escape(*items)  # nobody knows which parameters these reach
        else:
            positional += items
    for keyword in node.keywords:
        value = evaluate(frame, keyword.value)
        if keyword.arg:
            keywords[keyword.arg] = value
            continue
        spread = Entries()
        containers.merge_entries(frame.machine, spread, value)
        is_open |= not spread.exact
        keywords |= {str(key): spread.get(key, UNKNOWN) for key in spread.entries}
    arguments = Arguments(tuple(positional), keywords, is_open)
    result = calls.call(frame.machine, callee, arguments, frame.site(node))
    frame.machine.step(containers.weight(result))
    return result


def _f_string(frame: Frame, node: ast.JoinedStr) -> Value:
    # Before Python 3.12 the pieces of an f-string have no positions of their own.
    parts: list[Value] = [Text("", (frame.site(node),))]
    for piece in node.values:
        if isinstance(piece, ast.FormattedValue):
            value = evaluate(frame, piece.value)
            if piece.format_spec:
                evaluate(frame, piece.format_spec)
            parts.append(UNKNOWN if piece.format_spec or piece.conversion != -1 else value)
        elif isinstance(piece, ast.Constant):
            parts.append(Text(str(piece.value)))
    result = concatenate(parts)
    frame.machine.step(containers.weight(result))
    return result


def _items(frame: Frame, elements: list[ast.expr]) -> Items:
    result = Items()
    for element in elements:
        if isinstance(element, ast.Starred):
            source = evaluate(frame, element.value)
            result.add(*members(source), is_bounded(source))
        else:
            result.add([evaluate(frame, element)], exact=True)
    return result


def _entries(frame: Frame, node: ast.Dict) -> Entries:
    result = Entries()
    for key, expression in zip(node.keys, node.values, strict=True):
        value = evaluate(frame, expression)
        if key is None:
            containers.merge_entries(frame.machine, result, value)
        else:
            containers.set_entry(frame.machine, result, evaluate(frame, key), value)
    return result


def _short_circuit(frame: Frame, node: ast.BoolOp) -> Value:
    stops_at = isinstance(node.op, ast.Or)
    results: list[Value] = []
    with frame.machine.under():
        for operand in node.values[:-1]:
            value = evaluate(frame, operand)
            results += [each for each in options(value) if truth(each) in (None, stops_at)]
            if truth(value) is stops_at:
                return join(*results)
            if truth(value) is None:
                frame.machine.conditions.append(Condition(value, holds=not stops_at))
        return join(*results, evaluate(frame, node.values[-1]))


def _unary(frame: Frame, node: ast.UnaryOp) -> Value:
    value = evaluate(frame, node.operand)
    if isinstance(node.op, ast.Not):
        if (answer := truth(value)) is not None:
            return Const(not answer)
        if isinstance(value, Probe):
            return value.operate("Not", UNKNOWN, frame.site(node))
    elif isinstance(node.op, ast.USub) and isinstance(value, Const) and value.value is not None:
        return Const(-value.value)
    return UNKNOWN


def _choose(frame: Frame, node: ast.IfExp) -> Value:
    test = evaluate(frame, node.test)
    if (answer := truth(test)) is not None:
        return evaluate(frame, node.body if answer else node.orelse)
    results = []
    for holds, expression in ((True, node.body), (False, node.orelse)):
        with frame.machine.under(Condition(test, holds)):
            results.append(evaluate(frame, expression))
    return join(*results)


def _comprehend(outer: Frame, node: _Comprehension) -> Value:
    frame = Frame(outer.machine, Scope(outer.scope.source, outer.scope))
    for name in outer.scope.source.summary(node).own_names:  # those of `:=`
        frame.outer_names[name] = outer.outer_names.get(name, outer.scope)
    machine = frame.machine
    items, entries = Items(), Entries()

    def emit() -> None:
        if isinstance(node, ast.DictComp):
            key, value = evaluate(frame, node.key), evaluate(frame, node.value)
            containers.set_entry(machine, entries, key, value)
        else:
            items.add([evaluate(frame, node.elt)], machine.is_certain(items), bounded=True)

    _generate(frame, node.generators, emit)
    return entries if isinstance(node, ast.DictComp) else items


def _generate(frame: Frame, clauses: list[ast.comprehension], emit: Callable[[], None]) -> None:
    if not clauses:
        emit()
        return
    source = evaluate(frame, clauses[0].iter)
    items, exact = members(source)
    for item in items if is_bounded(source) else [*items, UNKNOWN]:
        statements.assign(frame, clauses[0].target, item)
        answers = [truth(evaluate(frame, test)) for test in clauses[0].ifs]
        if False not in answers:
            doubts = [] if exact and all(answers) else [Condition()]
            with frame.machine.under(*doubts):
                _generate(frame, clauses[1:], emit)
