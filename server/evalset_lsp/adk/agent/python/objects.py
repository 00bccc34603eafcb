"""Attributes and methods of modules, classes, instances and functions."""

from dataclasses import dataclass, replace

from evalset_lsp.adk.agent.python import calls, containers, modules, strings
from evalset_lsp.adk.agent.python.machine import Condition, Machine
from evalset_lsp.adk.agent.python.source import Site
from evalset_lsp.adk.agent.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Class,
    Const,
    Either,
    Entries,
    External,
    FilePath,
    Function,
    Instance,
    Items,
    Method,
    Module,
    Probe,
    Text,
    Value,
    escape,
    join,
    members,
    options,
)

# Bases that leave attributes as the class and its constructor set them.
_PLAIN_BASES = frozenset({"object", "ABC", "BaseModel", "NamedTuple", "Protocol"})
_ADK_LISTS = ("tools", "sub_agents", "plugins")
_ADK_FIRST_ARGUMENT = {
    "AgentTool": "agent",
    "FunctionTool": "func",
    "LongRunningFunctionTool": "func",
    "AuthenticatedFunctionTool": "func",
}
_MAX_EXTERNAL_NAME = 200


@dataclass(frozen=True, eq=False)
class Parent(Value):
    """What `super()` gives inside a method of `owner`."""

    receiver: Value
    owner: Class | None


@dataclass(frozen=True, eq=False)
class Wraps(Value):
    """The decorator that `functools.wraps(original)` gives."""

    original: Value


def class_member(lineage: list[Class], name: str) -> Value | None:
    return next((each.scope.names[name] for each in lineage if name in each.scope.names), None)


def get_attribute(machine: Machine, owner: Value, name: str, at: Site) -> Value:
    match owner:
        case Either():
            return calls.each_option(
                machine, owner, lambda each: get_attribute(machine, each, name, at)
            )
        case External() if len(owner.name) < _MAX_EXTERNAL_NAME:
            return External(f"{owner.name}.{name}")
        case Module():
            return _module_attribute(machine, owner, name, at)
        case Instance():
            return _instance_attribute(machine, owner, name, at)
        case Class() if name == "__name__":
            return Text(owner.node.name)
        case Class():
            member = class_member(owner.lineage, name) or UNKNOWN
            return join(*(_bound(machine, each, owner, at) for each in options(member)))
        case Parent(receiver=Instance(type=Class() as cls) as instance) if (
            owner.owner in cls.lineage
        ):
            inherited = class_member(cls.lineage[cls.lineage.index(owner.owner) + 1 :], name)
            return _bound(machine, inherited, instance, at) if inherited else Method(instance, name)
        case Parent():
            escape(owner.receiver)
        case Function():
            return {"__name__": owner.name, "__doc__": owner.doc}.get(name, UNKNOWN)
        case FilePath():
            return strings.path_attribute(owner, name)
        case Probe():
            return owner.attribute(name, at)
        case Text() | Items() | Entries():
            return Method(owner, name)
    return UNKNOWN


def _module_attribute(machine: Machine, module: Module, name: str, at: Site) -> Value:
    if name in module.scope.names:
        return module.scope.names[name]
    if found := modules.submodule(machine, module, name):
        return found
    fallback = module.scope.names.get("__getattr__", UNKNOWN)
    return calls.call(machine, fallback, Arguments((Text(name),)), at)


def _instance_attribute(machine: Machine, instance: Instance, name: str, at: Site) -> Value:
    cls = instance.type
    value = instance.attributes.get(name)
    if value is None and isinstance(cls, Class) and (member := class_member(cls.lineage, name)):
        value = join(*(_bound(machine, each, instance, at) for each in options(member)))
        if instance.open and not isinstance(member, Function):
            value = join(value, UNKNOWN)
    if value is None and instance.adk_type and name in _ADK_LISTS:
        value = instance.attributes[name] = Items(exact=not instance.open)
        value.serial = instance.serial
    return value or Method(instance, name)


def _bound(machine: Machine, member: Value, receiver: Instance | Class, at: Site) -> Value:
    if not isinstance(member, Function) or member.binding == "staticmethod":
        return member
    first: Value = receiver
    if member.binding == "classmethod":
        first = receiver.type if isinstance(receiver, Instance) else receiver
    elif isinstance(receiver, Class):
        return member
    method = replace(member, bound=(first, *member.bound))
    return calls.call(machine, method, Arguments(), at) if member.binding == "property" else method


def set_attribute(machine: Machine, owner: Value, name: str, value: Value) -> None:
    match owner:
        case Either():
            for each in owner.options:
                with machine.under(Condition()):
                    set_attribute(machine, each, name, value)
        case Instance():
            cls = owner.type
            inherited = class_member(cls.lineage, name) if isinstance(cls, Class) else None
            old = owner.attributes.get(name) or inherited or (NONE if owner.adk_type else value)
            owner.attributes[name] = machine.updated(owner, old, value)
        case Module() | Class():
            names = owner.scope.names
            names[name] = machine.updated(owner.scope, names.get(name, value), value)
        case Function() if name == "__name__":
            owner.name = machine.updated(owner, owner.name, value)
        case Function() if name == "__doc__":
            owner.doc = value
        case Function():
            owner.signature_known &= name not in ("__signature__", "__annotations__", "__wrapped__")
        case Probe():
            owner.set_attribute(name)
            escape(value)
        case _:
            # It could be one of the agents.
            machine.lost_track |= name in _ADK_LISTS
            escape(value)


def initialise(machine: Machine, instance: Instance, arguments: Arguments, at: Site) -> None:
    """Do what the constructor of a dataclass, a pydantic model or an ADK class does."""
    cls, adk_type = instance.type, instance.adk_type
    if adk_type:
        order = [_ADK_FIRST_ARGUMENT.get(adk_type, "name")]
    else:
        order = list(cls.fields()) if isinstance(cls, Class) else []
    given = dict(zip(order, arguments.positional, strict=False)) | arguments.keywords
    instance.open |= arguments.open
    if isinstance(cls, Class) and not _is_plain(cls):
        instance.open = True
        escape(*arguments.values)
        given = {name: join(value, UNKNOWN) for name, value in given.items()}
    for name, value in given.items():
        # pydantic copies a list, so later changes to the original do not reach the agent.
        copies = adk_type and name in _ADK_LISTS and value != NONE
        instance.attributes[name] = Items(*members(value)) if copies else value
    if adk_type and (source := _ADK_FIRST_ARGUMENT.get(adk_type)):
        name = "name" if source == "agent" else "__name__"
        instance.attributes["name"] = get_attribute(machine, given.get(source, UNKNOWN), name, at)


def _is_plain(cls: Class) -> bool:
    """Whether fields keep what they are given: no settings from the environment, no validator."""
    decorators = (
        Site(each.scope.source, decorator).text
        for each in cls.lineage
        for statement in each.node.body
        for decorator in getattr(statement, "decorator_list", ())
    )
    return not any("validator" in text for text in decorators) and all(
        isinstance(base, External) and (base.is_adk or base.last in _PLAIN_BASES)
        for base in cls.foreign_bases
    )


def call_method(
    machine: Machine, receiver: Value, name: str, arguments: Arguments, at: Site
) -> Value:
    match receiver:
        case Either():
            return calls.each_option(
                machine, receiver, lambda each: call_method(machine, each, name, arguments, at)
            )
        case Items():
            return containers.call_on_items(machine, receiver, name, arguments)
        case Entries():
            return containers.call_on_entries(machine, receiver, name, arguments)
        case Text():
            return strings.call_on_text(receiver, name, arguments)
        case FilePath():
            return strings.call_on_path(receiver, name, arguments)
        case Probe():
            return receiver.call(name, arguments, at)
        case Const():
            return UNKNOWN
        case Instance() if name == "__init__":
            initialise(machine, receiver, arguments, at)
            return NONE
        case Instance() if name in ("clone", "model_copy"):
            return _copy(machine, receiver, arguments.get(0, "update", NONE), at)
        case Instance() if name != "model_post_init":
            escape(receiver)
    return calls.give_away(machine, arguments)


def lend_identity(original: Value, wrapper: Value) -> Value:
    """`functools.wraps`."""
    if not isinstance(wrapper, Function):
        return UNKNOWN
    if isinstance(original, Function):
        wrapper.name, wrapper.doc = original.name, original.doc
        wrapper.wrapped = replace(original)
    else:
        names = (each.name if isinstance(each, Function) else UNKNOWN for each in options(original))
        wrapper.name, wrapper.signature_known = join(*names, UNKNOWN), False
    return wrapper


def _copy(machine: Machine, original: Instance, update: Value, at: Site) -> Instance:
    changes = Entries()
    if update != NONE:
        containers.merge_entries(machine, changes, update)
    copy = Instance(original.type, at, open=original.open, escaped=original.escaped)
    given = original.attributes | {str(key): value for key, value in changes.entries.items()}
    if not changes.exact:
        given = {name: join(value, UNKNOWN) for name, value in given.items()}
    initialise(machine, copy, Arguments((), given, not changes.exact), at)
    return copy
