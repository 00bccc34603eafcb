"""Attributes and methods of modules, classes, instances and functions."""

from dataclasses import dataclass, replace

from evalset_lsp.python import calls, containers, modules, strings
from evalset_lsp.python.machine import Condition, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import (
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
    options,
)

# Bases that leave attributes as the class and its constructor set them.
_PLAIN_BASES = frozenset({"object", "ABC", "BaseModel", "NamedTuple", "Protocol"})
_MAX_EXTERNAL_NAME = 200
# Attributes through which nothing can be changed, and those that open up all the others.
HARMLESS_ATTRIBUTES = ("__name__", "__qualname__", "__module__", "__doc__", "__file__", "__path__")
NAMESPACES = ("__dict__", "__class__", "__setattr__", "__getattribute__", "__globals__")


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
        case Instance(type=Class()) if name == "__class__":
            return owner.type
        case Module() | Instance() | Class() if name in NAMESPACES:
            open_up(owner, changes=True)
        case Module():
            return _module_attribute(machine, owner, name, at)
        case Instance():
            return _instance_attribute(machine, owner, name, at)
        case Class() if name == "__name__":
            return Text(owner.node.name)
        case Class():
            member = class_member(owner.lineage, name) or UNKNOWN
            if member is UNKNOWN and name not in HARMLESS_ATTRIBUTES:
                escape(owner)  # as to `__subclasses__`, or a library's class method
            if owner.intercepts and not isinstance(member, Function):
                member = join(member, UNKNOWN)
            return join(*(_bound(machine, each, owner, at) for each in options(member)))
        case Parent(receiver=Instance(type=Class() as cls) as instance) if (
            owner.owner in cls.lineage
        ):
            inherited = class_member(cls.lineage[cls.lineage.index(owner.owner) + 1 :], name)
            return _bound(machine, inherited, instance, at) if inherited else Method(instance, name)
        case Parent():
            escape(owner.receiver)
        case Function():
            if name not in HARMLESS_ATTRIBUTES:
                escape(owner)
            return {"__name__": owner.name, "__doc__": owner.doc}.get(name, UNKNOWN)
        case FilePath():
            return strings.path_attribute(owner, name)
        case Probe():
            return owner.attribute(name, at)
        case Text() | Items() | Entries():
            return Method(owner, name)
        case Method(receiver=Instance() as instance) if (
            owner.name in machine.framework.leads_to_agents
        ):
            machine.lost_track |= name in machine.framework.list_fields
            escape(instance)
    return UNKNOWN


def open_up(owner: Value, *, changes: bool) -> None:
    """An attribute with a computed name is read or written."""
    escape(owner)
    for each in options(owner) if changes else ():
        if isinstance(each, Instance):
            each.open = True
            each.attributes = {k: join(v, UNKNOWN) for k, v in each.attributes.items()}
        elif isinstance(each, Function):
            each.name, each.signature_known = join(each.name, UNKNOWN), False
        elif isinstance(each, Module | Class):
            each.scope.open = True
            each.scope.names = {k: join(v, UNKNOWN) for k, v in each.scope.names.items()}


def _module_attribute(machine: Machine, module: Module, name: str, at: Site) -> Value:
    if name in module.scope.names:
        return module.scope.names[name]
    if found := modules.submodule(machine, module, name):
        return found
    fallback = module.scope.names.get("__getattr__", UNKNOWN)
    # A module that is still being imported may yet define it, and it is in unknown hands then.
    module.scope.watchers.setdefault(name, {})[None] = _escaped
    return calls.call(machine, fallback, Arguments((Text(name),)), at)


def _escaped(value: Value) -> Value:
    escape(value)
    return value


def _instance_attribute(machine: Machine, instance: Instance, name: str, at: Site) -> Value:
    cls = instance.type
    value = instance.attributes.get(name)
    if value is None and isinstance(cls, Class) and (member := class_member(cls.lineage, name)):
        value = join(*(_bound(machine, each, instance, at) for each in options(member)))
        if instance.open and not isinstance(member, Function):
            value = join(value, UNKNOWN)
    intercepts = isinstance(cls, Class) and cls.intercepts and not isinstance(value, Function)
    if value and (intercepts or (instance.escaped and name in machine.loose_attributes)):
        value = join(value, UNKNOWN)
    if value is None and instance.adk_type and name in machine.framework.list_fields:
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
            if owner.escaped:
                escape(value)
            owner.attributes[name] = machine.updated(owner, old, owner.admit(name, value))
        case Module() | Class():
            value, names = owner.scope.admit(name, value), owner.scope.names
            names[name] = machine.updated(owner.scope, names.get(name, value), value)
        case Function() if name == "__name__":
            owner.name = machine.updated(owner, owner.name, value)
        case Function() if name == "__doc__":
            owner.doc = value
        case Function():
            owner.signature_known &= name not in ("__signature__", "__annotations__", "__wrapped__")
            escape(value)
        case Probe() if value is owner:
            pass  # a part of it is put back, as by `request.config = request.config or Config()`
        case Probe():
            owner.set_attribute(name)
            escape(value)
        case _:
            # It could be one of the agents.
            machine.lost_track |= name in machine.framework.list_fields
            machine.loose_attributes.add(name)
            escape(value)


def initialise(machine: Machine, instance: Instance, arguments: Arguments, at: Site) -> None:
    """Do what the constructor of a dataclass, a pydantic model or an ADK class does."""
    cls, adk_type = instance.type, instance.adk_type
    if adk_type:
        order = [machine.framework.wrapped_fields.get(adk_type, "name")]
    else:
        order = list(cls.fields()) if isinstance(cls, Class) else []
    given = dict(zip(order, arguments.positional, strict=False)) | arguments.keywords
    instance.open |= arguments.open
    if isinstance(cls, Class) and not _is_plain(cls):
        instance.open = True
        escape(instance, *arguments.values)
        given = {name: join(value, UNKNOWN) for name, value in given.items()}
    for name, value in given.items():
        # pydantic copies a list, so later changes to the original do not reach the agent.
        copies = adk_type and name in machine.framework.list_fields and value != NONE
        instance.attributes[name] = instance.admit(name, Items.of(value) if copies else value)
    if adk_type and (source := machine.framework.wrapped_fields.get(adk_type)):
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
        case Instance() if receiver.adk_type and name in machine.framework.harmless_methods:
            pass
        case Instance() if name != "model_post_init":
            escape(receiver)
    return calls.give_away(machine, arguments)


def lend_identity(original: Value, wrapper: Value) -> Value:
    """`functools.wraps`."""
    if not isinstance(wrapper, Function):
        escape(original, wrapper)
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
