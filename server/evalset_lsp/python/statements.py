"""Follows statements. Where a test is unknown, both ways are taken and the names joined."""

import ast
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial

from evalset_lsp.python import containers, definitions, expressions, modules, objects, unfollowed
from evalset_lsp.python.machine import GAVE_UP, Condition, Frame, Loop
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Entries,
    Instance,
    Items,
    Text,
    Value,
    escape,
    is_bounded,
    join,
    members,
    options,
    truth,
)

_STEPS_PER_MODULE_STATEMENT = 60_000

Names = dict[str, Value]
# Runs a piece of code, and says whether what follows it is reached.
Way = Callable[[], bool]


def run_module(frame: Frame, tree: ast.Module) -> None:
    """A statement that is too much to follow loses its own names, not the whole module."""
    machine = frame.machine
    with machine.under():
        for statement in tree.body:
            imports = isinstance(statement, ast.Import | ast.ImportFrom)
            finished = False
            allowed = machine.steps if imports else _STEPS_PER_MODULE_STATEMENT
            with suppress(*GAVE_UP), machine.budget(allowed):
                _execute(frame, statement)
                finished = True
            if not finished:
                frame.scope.open = True
                machine.lost_track |= imports or machine.steps <= 0
                with suppress(*GAVE_UP):
                    unfollowed.abandon(frame, statement)
                _forget_names(frame, statement)
                if machine.steps <= 0:
                    frame.scope.names.clear()
                    return


def execute(frame: Frame, body: Iterable[ast.stmt]) -> bool:
    """Whether the end of `body` can be reached."""
    return all(_execute(frame, statement) for statement in body)


def _execute(frame: Frame, node: ast.stmt) -> bool:
    frame.machine.step()
    evaluate = partial(expressions.evaluate, frame)
    match node:
        case ast.Expr():
            evaluate(node.value)
        case ast.Assign():
            value = evaluate(node.value)
            for target in node.targets:
                assign(frame, target, value)
        case ast.AnnAssign(value=ast.expr() as expression):
            assign(frame, node.target, evaluate(expression))
        case ast.AugAssign():
            _augment(frame, node)
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            frame.bind(node.name, definitions.define_function(frame, node))
        case ast.ClassDef():
            frame.bind(node.name, definitions.define_class(frame, node))
        case ast.Import():
            modules.run_import(frame, node)
        case ast.ImportFrom():
            modules.run_import_from(frame, node)
        case ast.If():
            return _branch(frame, node)
        case ast.For() | ast.AsyncFor() | ast.While():
            return _loop(frame, node)
        case ast.Try() | ast.TryStar():
            return _try(frame, node)
        case ast.With() | ast.AsyncWith():
            return _with(frame, node)
        case ast.Match():
            return _match(frame, node)
        case ast.Return() | ast.Break() | ast.Continue():
            _jump(frame, node)
            return False
        case ast.Raise():
            if node.exc and any(each.catches for each in frame.machine.conditions):
                escape(evaluate(node.exc))
            return False
        case ast.Global() | ast.Nonlocal():
            _share_names(frame, node)
        case ast.Delete():
            for target in node.targets:
                if isinstance(target, ast.Subscript):
                    key = Arguments((evaluate(target.slice),))
                    objects.call_method(
                        frame.machine, evaluate(target.value), "pop", key, frame.site(target)
                    )
        case ast.Assert():
            truth(evaluate(node.test))
        case ast.Pass() | ast.AnnAssign():
            pass
        case _:
            _forget_names(frame, node)
    return True


def assign(frame: Frame, target: ast.expr, value: Value) -> None:
    machine = frame.machine
    match target:
        case ast.Name():
            frame.bind(target.id, value)
        case ast.Attribute():
            owner = expressions.evaluate(frame, target.value)
            objects.set_attribute(machine, owner, target.attr, value)
        case ast.Subscript():
            owner = expressions.evaluate(frame, target.value)
            key = expressions.evaluate(frame, target.slice)
            containers.set_item(machine, owner, key, value, frame.site(target))
        case ast.Tuple() | ast.List():
            starred = any(isinstance(each, ast.Starred) for each in target.elts)
            rows = [_unpack(each, len(target.elts), starred) for each in options(value)]
            for each, column in zip(target.elts, zip(*rows, strict=True), strict=True):
                assign(frame, each, join(*column))
        case ast.Starred():
            assign(frame, target.value, UNKNOWN)


def _unpack(value: Value, count: int, starred: bool) -> list[Value]:
    items, exact = members(value)
    if exact and len(items) == count and not starred:
        return items
    escape(*items)
    return [UNKNOWN] * count


def _augment(frame: Frame, node: ast.AugAssign) -> None:
    machine, at = frame.machine, frame.site(node)
    left = expressions.evaluate(frame, node.target)
    right = expressions.evaluate(frame, node.value)
    in_place = "extend" if isinstance(node.op, ast.Add) else "update"
    if any(isinstance(each, Items | Entries) for each in options(left)):
        objects.call_method(machine, left, in_place, Arguments((right,)), at)
    else:
        assign(frame, node.target, containers.operate(type(node.op).__name__, left, right, at))


def _jump(frame: Frame, node: ast.Return | ast.Break | ast.Continue) -> None:
    frame.jumps += 1
    if isinstance(node, ast.Return):
        frame.returns.append(expressions.evaluate(frame, node.value) if node.value else NONE)
    elif frame.loops:
        loop = frame.loops[-1]
        exits = loop.breaks if isinstance(node, ast.Break) else loop.continues
        exits.append(dict(frame.scope.names))


def _share_names(frame: Frame, node: ast.Global | ast.Nonlocal) -> None:
    outer = list(frame.scope.chain())[1:]
    for name in node.names if outer else ():
        holders = [s for s in outer if name in s.names and isinstance(node, ast.Nonlocal)]
        frame.outer_names[name] = holders[0] if holders else outer[-1]


def _forget_names(frame: Frame, node: ast.AST) -> None:
    for each in ast.walk(node):
        if isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            frame.bind(each.id, UNKNOWN)
        elif isinstance(each, ast.MatchAs | ast.MatchStar) and each.name:
            frame.bind(each.name, UNKNOWN)


def _merge(frame: Frame, outcomes: list[Names]) -> bool:
    """Go on with any of `outcomes`. A name that one lacks could not be used after that one."""
    if outcomes:
        merged = dict(outcomes[0])
        for names in outcomes[1:]:
            frame.machine.step(len(names) // 16)
            for name, value in names.items():
                if merged.setdefault(name, value) is not value:
                    merged[name] = join(merged[name], value)
        frame.scope.names = merged
    return bool(outcomes)


def _fork(frame: Frame, ways: list[tuple[Condition, Way]]) -> bool:
    before, jumps = frame.scope.names, frame.jumps
    outcomes, survivors = [], []
    for condition, way in ways:
        frame.scope.names = dict(before)
        with frame.machine.under(Condition(condition.test, condition.holds, condition.catches)):
            if way():
                outcomes.append(frame.scope.names)
                survivors.append(condition)
    if frame.jumps != jumps:
        # Some path has left, so what follows is no longer sure to run.
        reason = survivors[0] if len(survivors) == 1 else Condition()
        frame.machine.conditions.append(Condition(reason.test, reason.holds))
    return _merge(frame, outcomes)


def _branch(frame: Frame, node: ast.If) -> bool:
    test = expressions.evaluate(frame, node.test)
    if (answer := truth(test)) is not None:
        return execute(frame, node.body if answer else node.orelse)
    return _fork(
        frame,
        [
            (Condition(test, holds=True), partial(execute, frame, node.body)),
            (Condition(test, holds=False), partial(execute, frame, node.orelse)),
        ],
    )


def _match(frame: Frame, node: ast.Match) -> bool:
    subject = expressions.evaluate(frame, node.subject)
    containers.inspect_type(subject)
    escape(subject)
    ways: list[tuple[Condition, Way]] = [(Condition(), lambda: True)]
    for case in node.cases:
        _forget_names(frame, case.pattern)
        guard = [ast.Expr(case.guard)] if case.guard else []
        ways.append((Condition(), partial(execute, frame, [*guard, *case.body])))
    return _fork(frame, ways)


def _with(frame: Frame, node: ast.With | ast.AsyncWith) -> bool:
    catches = False
    for item in node.items:
        manager = expressions.evaluate(frame, item.context_expr)
        is_own = isinstance(manager, Instance) and not manager.adk_type
        catches |= is_own or "suppress" in frame.site(item.context_expr).text
        if item.optional_vars:
            assign(frame, item.optional_vars, UNKNOWN)
    body = partial(execute, frame, node.body)
    if catches:
        return _fork(frame, [(Condition(catches=True), body), (Condition(), lambda: True)])
    return body()


def _try(frame: Frame, node: ast.Try | ast.TryStar) -> bool:
    partway = [dict(frame.scope.names)]

    def attempt() -> bool:
        reached = execute(frame, node.body)
        partway.append(dict(frame.scope.names))
        return reached and execute(frame, node.orelse)

    def handle(handler: ast.ExceptHandler) -> bool:
        _merge(frame, partway)
        if handler.name:
            frame.bind(handler.name, UNKNOWN)
        return execute(frame, handler.body)

    if node.handlers and not all(_cannot_raise(frame, each) for each in node.body):
        handlers = [(Condition(), partial(handle, each)) for each in node.handlers]
        reached = _fork(frame, [(Condition(catches=True), attempt), *handlers])
    else:
        reached = attempt()
    return execute(frame, node.finalbody) and reached


def _cannot_raise(frame: Frame, node: ast.stmt) -> bool:
    match node:
        case ast.ImportFrom():
            there = frame.machine.framework.always_there.get(node.module or "", ())
            return not node.level and all(alias.name in there for alias in node.names)
        case ast.Assign(targets=[ast.Name()], value=ast.Constant()):
            return True
    return False


def _widen(frame: Frame, before: Names) -> None:
    """A text that one round of a loop changes may become anything in further rounds."""
    for name, old in before.items():
        new = frame.scope.names.get(name, old)
        if new is not old and any(isinstance(each, Text) for each in options(old)):
            frame.scope.names[name] = join(new, UNKNOWN)


def _loop(frame: Frame, node: ast.For | ast.AsyncFor | ast.While) -> bool:
    if isinstance(node, ast.While):
        truth(expressions.evaluate(frame, node.test))
        source = UNKNOWN
    else:
        source = expressions.evaluate(frame, node.iter)
    items, exact = members(source)
    # A second round sees what the first one left behind.
    others = [] if is_bounded(source) else [UNKNOWN] * (1 if frame.machine.is_running else 2)
    loop, returns = Loop(), len(frame.returns)

    def iterate(item: Value) -> bool:
        if not isinstance(node, ast.While):
            assign(frame, node.target, item)
        loop.continues.clear()
        ends = [frame.scope.names] if execute(frame, node.body) else []
        return _merge(frame, [*ends, *loop.continues])

    frame.loops.append(loop)
    with frame.machine.under():
        reached = not exact or all(iterate(item) for item in items)
        # The body may also have added to the list that it goes through.
        added = members(source)[0][len(items) :]
        for item in (*([] if exact else items), *([*added, UNKNOWN] if added else others)):
            before = frame.scope.names
            _fork(frame, [(Condition(), partial(iterate, item)), (Condition(), lambda: True)])
            if item is UNKNOWN:
                _widen(frame, before)
        frame.loops.pop()
        reached = reached and execute(frame, node.orelse)
    if len(frame.returns) != returns:
        frame.machine.conditions.append(Condition())
    return _merge(frame, [*([frame.scope.names] if reached else []), *loop.breaks])
