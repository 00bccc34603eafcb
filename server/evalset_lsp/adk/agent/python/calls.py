"""Follows calls into the project's functions and classes."""

import ast
from collections.abc import Callable

from evalset_lsp.adk.agent.python import expressions, library, objects, statements
from evalset_lsp.adk.agent.python.machine import Condition, Frame, Machine
from evalset_lsp.adk.agent.python.source import Site
from evalset_lsp.adk.agent.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    Either,
    External,
    Function,
    Instance,
    Items,
    Method,
    Probe,
    Scope,
    Value,
    escape,
    join,
    reachable,
)

_MAX_DEPTH = 24
_MAX_RECURSION = 3


def each_option(machine: Machine, value: Either, follow: Callable[[Value], Value]) -> Value:
    """What `follow` gives for any option. Whatever it changes is only perhaps changed."""
    results = []
    for option in value.options:
        with machine.under(Condition()):
            results.append(follow(option))
    return join(*results)


def call(machine: Machine, callee: Value, arguments: Arguments, at: Site) -> Value:
    machine.step()
    match callee:
        case Either():
            return each_option(machine, callee, lambda each: call(machine, each, arguments, at))
        case Function():
            return _call_function(machine, callee, arguments)
        case Class():
            return _instantiate(machine, callee, arguments, at)
        case Method():
            return objects.call_method(machine, callee.receiver, callee.name, arguments, at)
        case objects.Wraps():
            return objects.lend_identity(callee.original, arguments.get(0))
        case External():
            return library.call(machine, callee, arguments, at)
        case Instance(type=Class()):
            method = objects.get_attribute(machine, callee, "__call__", at)
            if isinstance(method, Function):
                return call(machine, method, arguments, at)
    return give_away(machine, arguments)


def give_away(machine: Machine, arguments: Arguments) -> Value:
    """Call something that cannot be followed."""
    held = list(reachable(arguments.values))
    machine.step(len(held) // 4)
    escape(*arguments.values)
    for value in held:
        if isinstance(value, Function):
            # It may be called back, as by a thread pool, and use what it closed over.
            scopes = [scope for scope in value.scope.chain() if scope.parent]
            closed_over = [each for scope in scopes for each in scope.names.values()]
            shared = [*closed_over, *value.bound, *value.keywords.values()]
            escape(*(each for each in shared if isinstance(each, Probe)))
    return UNKNOWN


def _call_function(machine: Machine, function: Function, arguments: Arguments) -> Value:
    arguments = Arguments(
        (*function.bound, *arguments.positional),
        function.keywords | arguments.keywords,
        arguments.open,
    )
    if machine.probes_only and not _may_touch_probe(function, arguments):
        return UNKNOWN
    recursion = sum(each.node is function.node for each in machine.stack)
    if len(machine.stack) >= _MAX_DEPTH or recursion >= _MAX_RECURSION:
        machine.lost_track |= not recursion
        return give_away(machine, arguments)
    scope = Scope(function.scope.source, function.scope, _bind(function, arguments))
    frame = Frame(machine, scope, function, arguments.get(0))
    machine.stack.append(function)
    try:
        with machine.under():
            if isinstance(function.node, ast.Lambda):
                return expressions.evaluate(frame, function.node.body)
            if statements.execute(frame, function.node.body):
                frame.returns.append(NONE)
    finally:
        machine.stack.pop()
    return join(*frame.returns)


def _may_touch_probe(function: Function, arguments: Arguments) -> bool:
    is_closure = function.scope.parent is not None
    return is_closure or any(isinstance(each, Probe) for each in reachable(arguments.values))


def _bind(function: Function, arguments: Arguments) -> dict[str, Value]:
    signature = function.node.args
    positional = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    names = dict(zip(positional, arguments.positional, strict=False))
    keywords = dict(arguments.keywords)
    for name in (*positional, *(each.arg for each in signature.kwonlyargs)):
        if name in keywords:
            names[name] = keywords.pop(name)
        elif name not in names:
            default = function.defaults.get(name, UNKNOWN)
            names[name] = join(default, UNKNOWN) if arguments.open else default
    if signature.vararg:
        rest = list(arguments.positional[len(positional) :])
        names[signature.vararg.arg] = Items(rest, exact=not arguments.open)
    if signature.kwarg:
        names[signature.kwarg.arg] = Arguments((), keywords, arguments.open).entries
    return names


def _instantiate(machine: Machine, cls: Class, arguments: Arguments, at: Site) -> Value:
    if cls.is_enum or objects.class_member(cls.lineage, "__new__"):
        return give_away(machine, arguments)
    instance = Instance(cls, at)
    if objects.class_member(cls.lineage, "__init__"):
        call(machine, objects.get_attribute(machine, instance, "__init__", at), arguments, at)
    else:
        objects.initialise(machine, instance, arguments, at)
    for hook, given in (("__post_init__", ()), ("model_post_init", (UNKNOWN,))):
        if objects.class_member(cls.lineage, hook):
            call(machine, objects.get_attribute(machine, instance, hook, at), Arguments(given), at)
    return instance
