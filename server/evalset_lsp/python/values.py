"""What an expression may evaluate to."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evalset_lsp.python.source import CodeFile, Site

HOLE = "\0"  # stands for an unknown stretch of a string
_MAX_OPTIONS = 16
_MAX_ITEMS = 1000
_MAX_TEXT = 500_000
_MAX_SITES = 64

next_serial = itertools.count().__next__


class Value:
    """On its own, a value about which nothing is known."""


UNKNOWN = Value()


@dataclass(frozen=True)
class Const(Value):
    value: bool | int | float | None


NONE = Const(None)


@dataclass(frozen=True)
class Text(Value):
    value: str
    sites: tuple[Site, ...] = field(default=(), compare=False)  # the literals it was made of


@dataclass(frozen=True)
class FilePath(Value):
    path: Path


@dataclass(frozen=True)
class External(Value):
    """Something from outside the project, by dotted name. `()` in the name marks a call."""

    name: str

    @property
    def last(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def is_adk(self) -> bool:
        return self.name.startswith("google.adk.")


@dataclass(frozen=True, eq=False)
class Generic(Value):
    """A subscripted type, such as `list[str]`."""

    origin: str
    arguments: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Either(Value):
    options: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Method(Value):
    """An attribute of a value whose behaviour is built in here."""

    receiver: Value
    name: str


@dataclass(eq=False)
class Mutable(Value):
    # Orders objects against branches: changing one that is older than the branch is a maybe.
    serial: int = field(default_factory=next_serial, init=False)


@dataclass(eq=False)
class Namespace(Mutable):
    # By name, what code that was not followed may do to each value that the name is given.
    watchers: dict[str, dict[Hashable, Callable[[Value], Value]]] = field(
        default_factory=dict, init=False
    )

    def admit(self, name: str, value: Value) -> Value:
        for watcher in list(self.watchers.get(name, {}).values()):
            value = watcher(value)
        return value


@dataclass(eq=False)
class Items(Mutable):
    """A list, tuple or set. Unless `exact`, it may lack some of these and hold others."""

    items: list[Value] = field(default_factory=list)
    exact: bool = True
    bounded: bool = False  # though not exact, it holds no others

    @classmethod
    def of(cls, *sources: Value) -> Items:
        """A new list of what iterating over each of `sources` gives."""
        result = cls()
        for source in sources:
            result.add(*members(source), is_bounded(source))
        return result

    def add(self, items: list[Value], exact: bool, bounded: bool = False) -> None:
        fits = len(self.items) + len(items) <= _MAX_ITEMS
        self.bounded = is_bounded(self) and (exact or bounded) and fits
        self.exact = self.exact and exact and fits
        if not fits:
            escape(*items)
        self.items.extend(items[: max(0, _MAX_ITEMS - len(self.items))])


@dataclass(eq=False)
class Entries(Mutable):
    """A dict. Unless `exact`, it may have other keys and other values."""

    entries: dict[Hashable, Value] = field(default_factory=dict)
    exact: bool = True

    def get(self, key: Hashable, default: Value) -> Value:
        value = self.entries.get(key, default)
        return value if self.exact else join(value, UNKNOWN)


@dataclass(eq=False)
class Scope(Namespace):
    source: CodeFile
    parent: Scope | None = None
    names: dict[str, Value] = field(default_factory=dict)
    open: bool = False  # may hold names that were not seen
    # Of a module: told when code that was defined in it escapes.
    on_escape: Callable[[Value], None] | None = None

    def holder(self, name: str) -> Scope:
        """Where `name` is looked up from here. The module may yet define it."""
        *inner, module = self.chain()
        return next((scope for scope in inner if name in scope.names), module)

    def release(self, value: Value) -> None:
        *_, module = self.chain()
        if module.on_escape:
            module.on_escape(value)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.parent


@dataclass(eq=False)
class Module(Value):
    scope: Scope
    package: Path | None  # the folder of its submodules


@dataclass(eq=False)
class Function(Mutable):
    node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda
    scope: Scope
    name: Value
    defaults: dict[str, Value]
    doc: Value = NONE
    owner: Class | None = None
    binding: str = "method"  # or the decorator: "staticmethod", "classmethod", "property"
    bound: tuple[Value, ...] = ()
    keywords: dict[str, Value] = field(default_factory=dict)
    wrapped: Function | None = None  # by functools.wraps, which lends its signature
    signature_known: bool = True
    results: dict[Hashable, Value] | None = None  # of a cache, by arguments; `None` for unknown

    @property
    def site(self) -> Site:
        return Site(self.scope.source, self.node)


@dataclass(eq=False)
class Class(Mutable):
    node: ast.ClassDef
    scope: Scope
    lineage: list[Class]  # itself, then its bases within the project
    foreign_bases: list[Value]
    subclasses: list[Class] = field(default_factory=list)
    intercepts: bool = False  # code that is not followed has a say in its attributes

    def extends(self, *names: str) -> bool:
        return any(isinstance(b, External) and b.last in names for b in self.foreign_bases)

    @property
    def is_enum(self) -> bool:
        return self.extends("Enum", "StrEnum", "IntEnum")

    def fields(self) -> dict[str, tuple[Class, ast.AnnAssign]]:
        return {
            statement.target.id: (each, statement)
            for each in reversed(self.lineage)
            for statement in each.node.body
            if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name)
        }


@dataclass(eq=False)
class Instance(Namespace):
    type: Class | External
    site: Site
    attributes: dict[str, Value] = field(default_factory=dict)
    open: bool = False  # may have attributes that were not seen, as from `**options`
    escaped: bool = False  # code that was not followed holds it

    @property
    def adk_type(self) -> str | None:
        """The ADK class that this is, or derives from."""
        bases = self.type.foreign_bases if isinstance(self.type, Class) else [self.type]
        return next((b.last for b in bases if isinstance(b, External) and b.is_adk), None)


@dataclass(frozen=True)
class Arguments:
    positional: tuple[Value, ...] = ()
    keywords: dict[str, Value] = field(default_factory=dict)
    open: bool = False  # `*` or `**` of something unknown

    def get(self, index: int, name: str = "", default: Value = UNKNOWN) -> Value:
        if index < len(self.positional):
            return self.positional[index]
        return self.keywords.get(name, UNKNOWN if self.open else default)

    @property
    def entries(self) -> Entries:
        """The keywords as `**kwargs` would hold them."""
        return Entries(dict(self.keywords.items()), exact=not self.open)

    @property
    def values(self) -> list[Value]:
        return [*self.positional, *self.keywords.values()]


class Probe(Value):
    """Stands for an object that exists only at run time, and notes what is done with it."""

    def attribute(self, name: str, at: Site) -> Value:
        return Method(self, name)

    def set_attribute(self, name: str) -> None:
        pass

    def call(self, name: str, arguments: Arguments, at: Site) -> Value:
        return UNKNOWN

    def operate(self, operator: str, other: Value, at: Site) -> Value:
        """`operator` is an `ast` class name, such as `Add`, `In`, `Subscript` or `Not`."""
        return UNKNOWN

    def set_item(self, key: Value, value: Value, at: Site) -> None:
        pass

    def inspect(self, *, for_type: bool) -> None:
        """The code tested it: for its type, or else for its truth."""

    def escape(self) -> None:
        pass


class Handle(Probe):
    """A probe for an object that is always there, so it is true and never `None`."""


def options(value: Value) -> tuple[Value, ...]:
    return value.options if isinstance(value, Either) else (value,)


def join(*values: Value) -> Value:
    """Any one of `values`."""
    distinct = list(dict.fromkeys(each for value in values for each in options(value)))
    if len(distinct) > _MAX_OPTIONS:
        escape(*distinct)
        distinct = list(dict.fromkeys([*distinct[: _MAX_OPTIONS - 1], UNKNOWN]))
    if len(distinct) > 1:
        return Either(tuple(distinct))
    return distinct[0] if distinct else UNKNOWN


def reachable(
    values: Iterable[Value], stop: Callable[[Value], bool] | None = None
) -> Iterator[Value]:
    """`values` and everything they hold, without looking inside those that `stop` picks."""
    pending, seen = list(values), set()
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        yield value
        if stop and stop(value):
            continue
        match value:
            case Either():
                pending += value.options
            case Items():
                pending += value.items
            case Entries():
                pending += value.entries.values()
            case Instance():
                pending += value.attributes.values()
            case Method() if not isinstance(value.receiver, Instance):
                pending.append(value.receiver)


def escape(*values: Value) -> None:
    """Code that cannot be followed got hold of `values`, and may change or call them."""
    for value in list(reachable(values)):
        match value:
            case Items():
                value.exact = value.bounded = False
            case Entries():
                value.exact = False
            case Instance():
                value.escaped = True
                if isinstance(value.type, Class):
                    value.type.scope.release(value)
            case Function() | Class() | Module():
                value.scope.release(value)
            case Probe():
                value.escape()


def truth(value: Value) -> bool | None:
    match value:
        case Const():
            return bool(value.value)
        case Text():
            return bool(value.value) if value.value.strip(HOLE) or not value.value else None
        case Items() if value.exact:
            return bool(value.items)
        case Entries() if value.exact:
            return bool(value.entries)
        case Function() | Class() | Module() | FilePath() | Handle():
            return True
        case Instance() if value.adk_type:
            return True
        case Either():
            answers = {truth(each) for each in value.options}
            return answers.pop() if len(answers) == 1 else None
        case Probe():
            value.inspect(for_type=False)
    return None


def string(value: Value) -> str | None:
    """The one string that `value` is, if that is certain."""
    if isinstance(value, Instance) and isinstance(value.type, Class):
        is_text = value.type.is_enum and value.type.extends("str", "StrEnum")
        value = value.attributes.get("value", UNKNOWN) if is_text else UNKNOWN
    return value.value if isinstance(value, Text) and HOLE not in value.value else None


def as_key(value: Value) -> Hashable | None:
    """What `value` is filed under in `Entries`: a string as itself, a constant as its `Const`."""
    return value if isinstance(value, Const) else string(value)


def from_key(key: Hashable) -> Value:
    return key if isinstance(key, Value) else Text(str(key))


def concatenate(parts: Iterable[Value]) -> Value:
    """The parts as `str()` shows them, with a hole for each unknown one."""
    pieces: list[str] = []
    sites: list[Site] = []
    size = 0
    for part in parts:
        match part:
            case Text():
                pieces.append(part.value)
                sites += part.sites
            case Const():
                pieces.append(str(part.value))
            case FilePath():
                pieces.append(str(part.path))
            case _:
                pieces.append(HOLE)
        size += len(pieces[-1])
        if size > _MAX_TEXT:
            return UNKNOWN
    return Text("".join(pieces), tuple(dict.fromkeys(sites))[:_MAX_SITES])


def members(value: Value) -> tuple[list[Value], bool]:
    """What iterating over `value` may give, and whether it gives exactly that."""
    match value:
        case Items():
            return list(value.items), value.exact
        case Entries():
            return [from_key(key) for key in value.entries], value.exact
        case Either():
            found = (item for each in value.options for item in members(each)[0])
            return list(dict.fromkeys(found)), False
        case Class():
            escape(value)  # an enum's members
    return [], False


def is_bounded(value: Value) -> bool:
    """Whether iterating over `value` gives nothing besides its `members`."""
    match value:
        case Items():
            return value.exact or value.bounded
        case Entries():
            return value.exact
        case Either():
            return all(map(is_bounded, value.options))
    return value == NONE
