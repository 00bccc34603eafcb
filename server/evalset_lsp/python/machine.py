"""The state of one reading: its budget, the branches it is in and the modules it has seen."""

import ast
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import (
    UNKNOWN,
    Arguments,
    External,
    Function,
    Module,
    Mutable,
    Scope,
    Value,
    join,
    next_serial,
)

_STEPS = 300_000
# Steps differ in cost, as on deeply shared data. Real agents take a fraction of a second.
_CPU_SECONDS = 8.0


class OutOfStepsError(Exception):
    """The code does more than is worth following."""


GAVE_UP = (OutOfStepsError, RecursionError, MemoryError)


@dataclass(frozen=True)
class Condition:
    """Why the code being followed may not run."""

    test: Value = UNKNOWN
    holds: bool = True
    catches: bool = False  # the body of a `try`
    serial: int = field(default_factory=next_serial)


@dataclass(frozen=True)
class Framework:
    """What the interpreter is told about the library that agents are built with."""

    call: Callable[["Machine", External, Arguments, Site], Value]  # one of its functions or classes
    package_name: str  # under which its loader imports an agent's folder
    always_there: Mapping[str, Collection[str]]  # by module, the names that cannot fail to import
    changes_agent: re.Pattern[str]  # text that may give an agent that is already built more tools
    list_fields: Collection[str]  # copied by a constructor, and empty by default
    wrapped_fields: Mapping[str, str]  # by class, the first argument, which also names the object
    harmless_methods: Collection[str]  # they leave their object as it is
    leads_to_agents: Collection[str]  # attributes and methods that give another agent


@dataclass
class Machine:
    files: Files
    framework: Framework
    roots: list[Path]  # where top-level modules may lie
    agent_folder: Path | None
    added_roots: list[Path] = field(default_factory=list)  # by the code, to sys.path
    modules: dict[Path, Module] = field(default_factory=dict)
    listings: dict[Path, frozenset[str]] = field(default_factory=dict)
    sources: dict[Path, None] = field(default_factory=dict)
    conditions: list[Condition] = field(default_factory=list)
    stack: list[Function] = field(default_factory=list)
    steps: int = _STEPS
    deadline: float = 0.0
    # Code was skipped that could have changed any object.
    lost_track: bool = False
    # Follow only the calls that are handed a probe. Run-time code does much else.
    probes_only: bool = False
    is_running: bool = False  # the agent is built, and the framework is calling its code
    # Code that may run without being followed, and the part of it still to be looked at.
    released: set[object] = field(default_factory=set)
    releasing: deque[Callable[[], None]] = field(default_factory=deque)
    loose_attributes: set[str] = field(default_factory=set)  # set on objects that are unknown

    def __post_init__(self) -> None:
        self.deadline = self.deadline or self.files.cache.clock() + _CPU_SECONDS

    def step(self, count: int = 1) -> None:
        self.steps -= count
        if self.steps < 0:
            raise OutOfStepsError
        if self.steps % 16 == 0:
            self.check_time()

    def check_time(self) -> None:
        if self.files.cache.clock() > self.deadline:
            raise OutOfStepsError
        self.files.pause()

    @contextmanager
    def budget(self, steps: int) -> Iterator[None]:
        """Spend at most `steps` of what is left."""
        reserve = max(0, self.steps - steps)
        self.steps -= reserve
        try:
            yield
        finally:
            self.steps = max(0, self.steps) + reserve

    @contextmanager
    def under(self, *conditions: Condition) -> Iterator[None]:
        """Assume `conditions`; afterwards drop them and any that were added meanwhile."""
        depth = len(self.conditions)
        self.conditions += conditions
        try:
            yield
        finally:
            del self.conditions[depth:]

    def is_certain(self, target: Mutable) -> bool:
        """Whether a change made now happens on every path on which `target` exists."""
        return not self.conditions or target.serial > self.conditions[-1].serial

    def updated(self, target: Mutable, old: Value, new: Value) -> Value:
        return new if self.is_certain(target) else join(old, new)


@dataclass
class Loop:
    """The local names at each `break` and `continue`."""

    breaks: list[dict[str, Value]] = field(default_factory=list)
    continues: list[dict[str, Value]] = field(default_factory=list)


@dataclass
class Frame:
    machine: Machine
    scope: Scope
    function: Function | None = None
    receiver: Value = UNKNOWN  # its first argument, for super()
    in_class: bool = False
    outer_names: dict[str, Scope] = field(default_factory=dict)  # global and nonlocal
    returns: list[Value] = field(default_factory=list)
    loops: list[Loop] = field(default_factory=list)
    jumps: int = 0  # how many `return`, `break` and `continue` were met

    def site(self, node: ast.expr | ast.stmt) -> Site:
        return Site(self.scope.source, node)

    @property
    def closure(self) -> Scope:
        """The scope that a function defined here sees: methods do not see their class's."""
        return (self.in_class and self.scope.parent) or self.scope

    def bind(self, name: str, value: Value) -> None:
        value = self.outer_names.get(name, self.scope).admit(name, value)
        if scope := self.outer_names.get(name):
            scope.names[name] = self.machine.updated(scope, scope.names.get(name, value), value)
        else:
            self.scope.names[name] = value
