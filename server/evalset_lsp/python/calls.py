"""Follows calls into the project's functions and classes."""

import ast
from collections.abc import Callable, Hashable

from evalset_lsp.python import expressions, library, objects, statements, unfollowed
from evalset_lsp.python.machine import Condition, Frame, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import (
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
    Mutable,
    Probe,
    Scope,
    Value,
    as_key,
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
            escape(callee)
    return give_away(machine, arguments)


def give_away(machine: Machine, arguments: Arguments) -> Value:
    """Call something that cannot be followed."""
    machine.step(sum(1 for _ in reachable(arguments.values)) // 4)
    escape(*arguments.values)
    return UNKNOWN


def _call_function(machine: Machine, function: Function, arguments: Arguments) -> Value:
    given = arguments
    arguments = Arguments(
        (*function.bound, *arguments.positional),
        function.keywords | arguments.keywords,
        arguments.open,
    )
    if machine.probes_only and not _may_touch_probe(function, arguments):
        return skip(machine, function, given)
    recursion = sum(each.node is function.node for each in machine.stack)
    if len(machine.stack) >= _MAX_DEPTH or recursion >= _MAX_RECURSION:
        return skip(machine, function, given)
    if function.scope.source.summary(function.node).yields and not machine.is_running:
        skip(machine, function, given)  # a generator goes on at times that are not followed
    if function.results is None:
        return _run(machine, function, arguments)
    return _cached(machine, function, function.results, arguments)


def skip(machine: Machine, function: Function, arguments: Arguments) -> Value:
    """Call `function` without following it."""
    unfollowed.release_call(machine, function, arguments)
    return UNKNOWN


def _cached(
    machine: Machine, function: Function, results: dict[Hashable, Value], arguments: Arguments
) -> Value:
    """A cache hands out the same object again, with whatever was done to it since."""
    keys = [each if isinstance(each, Mutable) else as_key(each) for each in arguments.values]
    key = None if arguments.open or None in keys else (*keys, *arguments.keywords)
    if key is None or key not in results:
        result = _run(machine, function, arguments)
        results[key] = join(result, results.get(key, result))
    if key is None:
        return join(*results.values())
    return join(results[key], results.get(None, results[key]))


def _run(machine: Machine, function: Function, arguments: Arguments) -> Value:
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
        escape(cls)
        return give_away(machine, arguments)
    instance = Instance(cls, at)
    unfollowed.adopt(machine, instance)
    if objects.class_member(cls.lineage, "__init__"):
        call(machine, objects.get_attribute(machine, instance, "__init__", at), arguments, at)
    else:
        objects.initialise(machine, instance, arguments, at)
    for hook, given in (("__post_init__", ()), ("model_post_init", (UNKNOWN,))):
        if objects.class_member(cls.lineage, hook):
            call(machine, objects.get_attribute(machine, instance, hook, at), Arguments(given), at)
    return instance
