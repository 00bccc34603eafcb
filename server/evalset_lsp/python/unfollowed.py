"""Project code that may run without being followed, and what it makes unknown.

A function, class or module that `escape`s is *released*: from then on it may run at any time.
Whatever its text could change escapes in turn, now and whenever that name is bound again.
"""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from evalset_lsp.python import library, modules, objects
from evalset_lsp.python.machine import GAVE_UP, Condition, Frame, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.syntax import SUPER, DottedName
from evalset_lsp.python.uses import Effect, Summary, Use
from evalset_lsp.python.values import (
    UNKNOWN,
    Arguments,
    Class,
    Const,
    Entries,
    External,
    Function,
    Instance,
    Items,
    Module,
    Probe,
    Scope,
    Text,
    Value,
    escape,
    join,
    options,
)

# Python calls every other special method out of sight.
_FOLLOWED = ("__init__", "__post_init__", "__call__")
_DESCRIPTOR_METHODS = ("__get__", "__set__", "__set_name__")
_INTERCEPTING = ("__getattribute__", "__setattr__")
_READING_METHODS = ("get", "keys", "values", "items", "copy", "index", "count", "to_dict")
_STEPS_PER_IMPORT = 60_000


def release(machine: Machine, value: Value) -> None:
    match value:
        case Function():
            _later(machine, value, partial(_release_function, machine, value))
        case Class():
            _later(machine, value, partial(_release_class, machine, value))
        case Instance():
            _later(machine, value, partial(_release_instance, machine, value))
        case Module():
            _later(machine, value, lambda: escape(*value.scope.names.values()))


def release_call(machine: Machine, function: Function, arguments: Arguments) -> None:
    """Its arguments escape only as far as its text has a use for them."""
    if arguments.open:
        escape(*arguments.values)
    bound, keywords = (*function.bound, *arguments.positional), arguments.keywords
    call = replace(function, bound=bound, keywords=function.keywords | keywords)
    changeable = [
        each for each in (*bound, *keywords.values()) if not isinstance(each, Const | Text)
    ]
    _later(
        machine,
        (function.node, function.scope, *changeable),
        partial(_release_function, machine, call),
    )


def abandon(frame: Frame, statement: ast.stmt) -> None:
    """Following `statement` was given up part of the way."""
    at = frame.site(statement)
    _later(frame.machine, statement, partial(_release_code, frame.machine, frame.scope, at))


def adopt_class(machine: Machine, cls: Class, released_in_body: bool) -> None:
    """Release what Python may call for this class: special methods, descriptors, a metaclass."""
    held = (each for member in cls.scope.names.values() for each in options(member))
    cls.intercepts = (
        released_in_body  # as by `@name.setter`, or a validator
        or bool(cls.node.keywords)
        or any(name in cls.scope.names for name in _INTERCEPTING)
        or any(base.intercepts for base in cls.lineage)
        or any(map(_is_descriptor, held))
    )
    adopt(machine, cls)


def adopt(machine: Machine, receiver: Class | Instance) -> None:
    cls = receiver if isinstance(receiver, Class) else receiver.type
    if isinstance(cls, Class):
        if cls.intercepts:
            escape(receiver)
        _release_methods(machine, cls, receiver, lambda name: cls.is_enum or _is_implicit(name))


def _is_implicit(name: str) -> bool:
    return name.startswith("__") and name.endswith("__") and name not in _FOLLOWED


def _is_descriptor(value: Value) -> bool:
    cls = value.type if isinstance(value, Instance) else None
    return isinstance(cls, Class) and any(
        objects.class_member(cls.lineage, name) for name in _DESCRIPTOR_METHODS
    )


def _later(machine: Machine, key: object, work: Callable[[], None]) -> None:
    """Do `work` once for `key`. A queue keeps a long chain of helpers off the stack."""
    if key in machine.released:
        return
    machine.released.add(key)
    machine.releasing.append(work)
    if len(machine.releasing) > 1:
        return
    try:
        while machine.releasing:
            machine.check_time()
            machine.releasing[0]()
            machine.releasing.popleft()
    finally:
        machine.lost_track |= bool(machine.releasing)
        machine.releasing.clear()


def _release_class(machine: Machine, cls: Class) -> None:
    _release_methods(machine, cls, cls, lambda _: True)
    held = (value for each in cls.lineage for value in each.scope.names.values())
    escape(*held, *cls.subclasses)


def _release_instance(machine: Machine, instance: Instance) -> None:
    if isinstance(cls := instance.type, Class):
        _release_methods(machine, cls, instance, lambda name: name != "__init__")
        held = (value for each in cls.lineage for value in each.scope.names.values())
        escape(*(value for value in held if not isinstance(value, Function)))


def _release_methods(
    machine: Machine, cls: Class, receiver: Class | Instance, wanted: Callable[[str], bool]
) -> None:
    for each in cls.lineage:
        for name, member in list(each.scope.names.items()):
            if wanted(name):
                _release_method(machine, member, receiver)


def _release_method(machine: Machine, member: Value, receiver: Class | Instance) -> None:
    for function in options(member):
        if isinstance(function, Function):
            bound = () if function.binding == "staticmethod" else (receiver,)
            method = replace(function, bound=(*bound, *function.bound))
            _later(machine, (function, receiver), partial(_release_function, machine, method))


def _release_function(machine: Machine, function: Function) -> None:
    signature = function.node.args
    parameters = [each.arg for each in (*signature.posonlyargs, *signature.args)]
    given = function.defaults | dict(zip(parameters, function.bound, strict=False))
    given |= function.keywords | dict(zip([SUPER], function.bound, strict=False))
    named = [*parameters, *(each.arg for each in signature.kwonlyargs)]
    rest = [value for name, value in function.keywords.items() if name not in named]
    escape(*function.bound[len(parameters) :], *rest, *(function.results or {}).values())
    if function.results is not None:
        function.results[None] = UNKNOWN
    _release_code(machine, function.scope, function.site, given)


def _release_code(
    machine: Machine, outer: Scope, at: Site, given: dict[str, Value] | None = None
) -> None:
    summary = at.source.summary(at.node)
    local = dict.fromkeys(summary.own_names if given is not None else (), UNKNOWN)
    scope = Scope(at.source, outer, local | (given or {}))
    _import(Frame(machine, scope), summary)
    for root, name in summary.attributes_set:
        if not root or scope.names.get(root) is UNKNOWN:
            machine.loose_attributes.add(name)
    for use in summary.uses:
        holder = scope.holder(use.path[0])
        callee = _external(scope, use.given_to) if use.given_to else None
        if callee and callee.name in library.SETS_ATTRIBUTES:
            _touch_name(machine, holder, Use((*use.path, "__dict__"), Effect.HOLDS), at)
        elif not (callee and library.only_reads(callee)):
            _touch_name(machine, holder, replace(use, given_to=()), at)
        if use.effect is not Effect.READS and (called := _external(scope, use.path)):
            if called.name == "builtins.locals" and given is not None:
                escape(*given.values())  # whatever else it holds came from a name that it uses
            else:
                library.reflect(machine, called.name, at)


def _import(frame: Frame, summary: Summary) -> None:
    machine = frame.machine
    for node in summary.imports:
        finished = False
        with suppress(*GAVE_UP), machine.budget(_STEPS_PER_IMPORT), machine.under(Condition()):
            if isinstance(node, ast.Import):
                modules.run_import(frame, node)
            else:
                modules.run_import_from(frame, node)
            finished = True
        machine.lost_track |= not finished


def _external(scope: Scope, path: DottedName) -> External | None:
    """The library's object that `path` names, if it surely does."""
    value = scope.holder(path[0]).names.get(path[0], External(f"builtins.{path[0]}"))
    return External(".".join((value.name, *path[1:]))) if isinstance(value, External) else None


def _touch_name(machine: Machine, holder: Scope | Instance, use: Use, at: Site) -> None:
    name, rest = use.path[0], replace(use, path=use.path[1:])
    watchers = holder.watchers.setdefault(name, {})
    if rest in watchers:
        return
    watchers[rest] = watcher = partial(_touch, machine, rest, at)
    names = holder.names if isinstance(holder, Scope) else holder.attributes
    if name in names:
        names[name] = watcher(names[name])
    elif not rest.path and use.effect is Effect.REBINDS and isinstance(holder, Scope):
        names[name] = UNKNOWN


def _touch(machine: Machine, use: Use, at: Site, value: Value) -> Value:
    """Apply `use`, whose path starts below `value`. Returns what its name holds from now on."""
    for each in options(value):
        if use.path:
            _touch_attribute(machine, each, use, at)
        elif use.effect is Effect.HOLDS or isinstance(each, Function):
            escape(each)
        elif use.effect is Effect.TAKES_MEMBERS:
            _take_members(each)
    return join(value, UNKNOWN) if use.effect is Effect.REBINDS and not use.path else value


def _take_members(value: Value) -> None:
    if isinstance(value, Items):
        escape(*value.items)
    elif isinstance(value, Entries):
        escape(*value.entries.values())
    elif isinstance(value, Class):
        escape(value)


def _touch_attribute(machine: Machine, owner: Value, use: Use, at: Site) -> None:
    name, rest = use.path[0], replace(use, path=use.path[1:])
    is_set = use.effect is Effect.REBINDS and not rest.path
    match owner:
        case Items() | Entries() | Probe() if name in _READING_METHODS:
            _take_members(owner)
        case Probe() if is_set:
            owner.set_attribute(name)
        case Probe():
            _touch(machine, rest, at, owner.attribute(name, at))
        case Function() if is_set:
            objects.set_attribute(machine, owner, name, join(owner.name, UNKNOWN))
        case _ if name in objects.HARMLESS_ATTRIBUTES:
            pass
        case Instance(type=Class() as cls) if name == "__class__":
            _touch(machine, rest, at, cls)
        case _ if name in objects.NAMESPACES:
            objects.open_up(owner, changes=True)
        case Module():
            _touch_name(machine, owner.scope, use, at)
        case Instance() | Class():
            _touch_member(machine, owner, use, at)
        case _:
            escape(owner)


def _touch_member(machine: Machine, owner: Instance | Class, use: Use, at: Site) -> None:
    name = use.path[0]
    cls = owner if isinstance(owner, Class) else owner.type
    lineage = cls.lineage if isinstance(cls, Class) else []
    member = objects.class_member(lineage, name)
    for each in lineage:
        definition = each.scope.names.get(name, UNKNOWN)
        if any(isinstance(option, Function) for option in options(definition)):
            _release_method(machine, definition, owner)
        else:
            _touch_name(machine, each.scope, use, at)
    if isinstance(owner, Instance):
        if owner.adk_type and not member:
            # This makes the list that ADK gives an agent by default.
            objects.get_attribute(machine, owner, name, at)
        _touch_name(machine, owner, use, at)
        if name in machine.framework.leads_to_agents:
            escape(owner)
