"""Stand-ins for the session state, and the ledger of what code does with it."""

import re
from dataclasses import dataclass, field, replace

from evalset_lsp.core.location import Location
from evalset_lsp.formats.adk.agent.facts import JsonKind, StateKey, StateUse
from evalset_lsp.formats.adk.agent.signatures import kind_of
from evalset_lsp.python.machine import Condition, Machine
from evalset_lsp.python.source import Site
from evalset_lsp.python.values import (
    NONE,
    UNKNOWN,
    Arguments,
    Entries,
    Probe,
    Text,
    Value,
    from_key,
    options,
    string,
)

_NUMBERS: tuple[JsonKind, ...] = ("integer", "number", "boolean")
_METHOD_KINDS: dict[str, JsonKind] = {
    **dict.fromkeys(("append", "extend", "insert", "remove", "sort", "reverse"), "array"),
    **dict.fromkeys(("get", "items", "keys", "values", "setdefault", "update"), "object"),
    **dict.fromkeys(("lower", "upper", "strip", "split", "replace", "title"), "string"),
    **dict.fromkeys(("startswith", "endswith"), "string"),
}
_SYMBOLS = {"Add": "+", "Sub": "-", "Div": "/", "Lt": "<", "LtE": "<=", "Gt": ">", "GtE": ">="}
# A default such as "unknown" is shown in place of a value of any type.
_STAND_IN_TEXT = re.compile(r"(?i)^\W+$|\b(unknown|n/a|none|no|not|unset|missing)\b")


@dataclass
class _Record:
    writes: list[Location] = field(default_factory=list)
    reads: list[Location] = field(default_factory=list)
    initial: list[tuple[JsonKind, Location]] = field(default_factory=list)
    written_kinds: set[JsonKind] = field(default_factory=set)
    uses: list[StateUse] = field(default_factory=list)
    early: bool = False
    overwritten_first: bool = False
    replaced: bool = False  # somewhere gets a value that owes nothing to the old one
    type_tested: bool = False
    null_tested: bool = False


@dataclass
class Ledger:
    machine: Machine
    records: dict[str, _Record] = field(default_factory=dict)
    # Describe the code being followed: it may run before the first prompt is built, and
    # it is sure to run before anything else.
    early: bool = False
    first: bool = False
    replaced_here: set[str] = field(default_factory=set)
    tested_here: set[str] = field(default_factory=set)
    all_early_known: bool = True
    all_writes_known: bool = True

    def record(self, key: str) -> _Record:
        return self.records.setdefault(key, _Record())

    def begin_call(self) -> None:
        self.replaced_here.clear()
        self.tested_here.clear()

    def lose_track(self) -> None:
        """Any key may have been set."""
        self.all_writes_known = False
        self.all_early_known &= not self.early

    def read(self, key: Value, at: Site, default: Value = NONE) -> Value:
        name = string(key)
        if name is None:
            return UNKNOWN
        record = self.record(name)
        record.reads.append(at.location)
        if not (isinstance(default, Text) and _STAND_IN_TEXT.search(default.value)):
            self._initialise(record, default, at)
        return UNKNOWN if name in self.replaced_here else Stored(self, name)

    def write(self, key: Value, value: Value, at: Site, *, if_absent: bool = False) -> None:
        name = string(key)
        if name is None:
            self.lose_track()
            return
        record, conditions = self.record(name), self.machine.conditions
        record.writes.append(at.location)
        record.early |= self.early
        if if_absent or any(_says_absent(each, name) for each in conditions):
            self._initialise(record, value, at)
            # A test of the value, unlike `in`, also replaces an empty one of the wrong type.
            record.replaced |= name in self.tested_here
        elif any(isinstance(each, Stored) and each.key == name for each in options(value)):
            record.replaced |= not isinstance(value, Stored)  # as in `old or []`
        else:
            record.replaced = True
            record.written_kinds |= {kind for each in options(value) if (kind := kind_of(each))}
            # The outermost condition is only that the code is called at all.
            if all(each.catches for each in conditions[1:]):
                self.replaced_here.add(name)
                record.overwritten_first |= self.first and not record.reads

    def _initialise(self, record: _Record, value: Value, at: Site) -> None:
        for each in options(value):
            if (kind := kind_of(each)) and kind != "null":
                record.initial.append((kind, at.location))

    def keys(self) -> dict[str, StateKey]:
        return {name: self._key(name, record) for name, record in self.records.items()}

    def _key(self, name: str, record: _Record) -> StateKey:
        key = StateKey(
            name,
            list(dict.fromkeys([*record.writes, *record.reads])),
            written=bool(record.writes),
            set_before_model=record.early,
            overwritten_first=record.overwritten_first,
            expects_null=record.null_tested,
        )
        if record.type_tested:
            return key  # the code is ready for more than one type
        kinds = {kind for kind, _ in record.initial} | (record.written_kinds - {"null"})
        if record.initial and (len(kinds) == 1 or kinds == {"integer", "number"}):
            written = [each for each in record.initial if each[1] in record.writes]
            key.initial_kind, key.initial_location = (written or record.initial)[0]
        sure = self.all_writes_known and not record.replaced
        uses = (replace(use, certain=use.certain and sure) for use in record.uses)
        key.uses = list(dict.fromkeys(uses))
        return key


@dataclass(eq=False)
class Presence(Probe):
    """The answer to whether the state has `key`, or lacks it."""

    key: str
    has: bool

    def operate(self, operator: str, other: Value, at: Site) -> Value:
        return Presence(self.key, not self.has) if operator == "Not" else UNKNOWN


def _says_absent(condition: Condition, key: str) -> bool:
    return any(
        (test.has if isinstance(test, Presence) else True) != condition.holds
        for test in options(condition.test)
        if isinstance(test, Presence | Stored) and test.key == key
    )


@dataclass(eq=False)
class State(Probe):
    ledger: Ledger

    def call(self, name: str, arguments: Arguments, at: Site) -> Value:
        key, default = arguments.get(0, "key"), arguments.get(1, "default", NONE)
        match name:
            case "get" | "pop":
                return self.ledger.read(key, at, default)
            case "setdefault":
                self.ledger.write(key, default, at, if_absent=True)
                return self.ledger.read(key, at)
            case "update":
                for source in (*arguments.positional, arguments.entries):
                    self.update(source, at)
            case "to_dict" | "copy" | "keys" | "values" | "items" | "has_delta":
                pass
            case _:
                self.ledger.lose_track()
        return UNKNOWN

    def update(self, source: Value, at: Site) -> None:
        if not isinstance(source, Entries) or not source.exact:
            self.ledger.lose_track()
        if isinstance(source, Entries):
            for key, value in source.entries.items():
                self.ledger.write(from_key(key), value, at)

    def attribute(self, name: str, at: Site) -> Value:
        return self if name in ("_value", "_delta") else super().attribute(name, at)

    def operate(self, operator: str, other: Value, at: Site) -> Value:
        if operator == "Subscript":
            return self.ledger.read(other, at)
        if operator in ("In", "NotIn") and (key := string(other)) is not None:
            self.ledger.record(key).reads.append(at.location)
            return Presence(key, has=operator == "In")
        if operator == "BitOr":
            self.ledger.lose_track()
        return UNKNOWN

    def set_item(self, key: Value, value: Value, at: Site) -> None:
        self.ledger.write(key, value, at)

    def escape(self) -> None:
        self.ledger.lose_track()


@dataclass(eq=False)
class Stored(Probe):
    """The value that the session started with, or one computed from it."""

    ledger: Ledger
    key: str
    computed: bool = False

    def _use(self, operation: str, kinds: tuple[JsonKind, ...], at: Site) -> None:
        if not self.computed:
            caught = any(each.catches for each in self.ledger.machine.conditions)
            certain = not caught and self.key not in self.ledger.tested_here
            use = StateUse(operation, frozenset(kinds), at.location, certain)
            self.ledger.record(self.key).uses.append(use)

    def call(self, name: str, arguments: Arguments, at: Site) -> Value:
        if name in _METHOD_KINDS:
            self._use(f".{name}()", (_METHOD_KINDS[name],), at)
        return Stored(self.ledger, self.key, computed=True)

    def operate(self, operator: str, other: Value, at: Site) -> Value:
        kind = kind_of(other)
        if operator == "Not":
            return Presence(self.key, has=False)
        if operator in ("Is", "IsNot", "Eq", "NotEq", "In", "NotIn"):
            if kind == "null" and not self.computed:
                self.inspect(for_type=False)
                return Presence(self.key, has="Not" in operator)
            self.escape()
            return UNKNOWN
        if operator == "Subscript":
            self.set_item(other, UNKNOWN, at)
        elif operator in _SYMBOLS and kind in _NUMBERS:
            self._use(f"{_SYMBOLS[operator]} with a number", _NUMBERS, at)
        elif operator == "Add" and kind == "string":
            # `+=` also extends a list by a string's characters.
            extends = "+=" in at.text
            self._use("+ with a string", ("string", "array") if extends else ("string",), at)
        elif operator == "Add" and kind == "array":
            self._use("+ with a list", ("array",), at)
        return Stored(self.ledger, self.key, computed=True)

    def set_item(self, key: Value, value: Value, at: Site) -> None:
        if isinstance(key, Text):
            self._use("a lookup by key", ("object",), at)

    def inspect(self, *, for_type: bool) -> None:
        self.escape()
        if not self.computed:
            record = self.ledger.record(self.key)
            record.type_tested |= for_type
            record.null_tested = True

    def escape(self) -> None:
        if not self.computed:
            self.ledger.tested_here.add(self.key)
