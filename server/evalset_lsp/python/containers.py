"""Lists, dicts and the operators."""

from evalset_lsp.python import strings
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
    Generic,
    Handle,
    Instance,
    Items,
    Method,
    Module,
    Probe,
    Text,
    Value,
    as_key,
    concatenate,
    escape,
    from_key,
    is_bounded,
    join,
    members,
    options,
    string,
)

WHOLE_SLICE = Value()
PARTIAL_SLICE = Value()
_NEVER_NONE = Text | Items | Entries | Function | Class | Instance | Module | FilePath | Handle


def weight(value: Value) -> int:
    """The steps to charge for building `value`, so that the budget also bounds memory."""
    match value:
        case Text():
            return len(value.value) // 500
        case Items():
            return len(value.items) // 16
        case Entries():
            return len(value.entries) // 16
    return 0


def get_item(owner: Value, key: Value, at: Site) -> Value:
    match owner, key:
        case Either(), _:
            for each in owner.options:
                if isinstance(each, Probe):
                    each.inspect(for_type=False)
            return join(*(get_item(each, key, at) for each in owner.options))
        case Probe(), _:
            return owner.operate("Subscript", key, at)
        case Entries(), _:
            return _entry(owner, key, UNKNOWN)
        case Items(), _ if key is WHOLE_SLICE or key is PARTIAL_SLICE:
            return Items(list(owner.items), owner.exact and key is WHOLE_SLICE, is_bounded(owner))
        case Items(exact=True, items=items), Const(value=int() as i) if abs(i + 0.5) < len(items):
            return items[i]
        case Items(), _:
            return _any_item(owner)
        case Method(receiver=FilePath(path=path), name="parents"), Const(value=int() as index):
            return FilePath(path.parents[index]) if 0 <= index < len(path.parents) else UNKNOWN
        case External(), _ if owner.name.startswith(("typing", "builtins.", "collections.")):
            return Generic(owner.last, tuple(key.items) if isinstance(key, Items) else (key,))
        case Class() | Instance(), _:
            escape(owner, key)
    return UNKNOWN


def _any_item(owner: Items) -> Value:
    return join(*owner.items) if is_bounded(owner) else join(*owner.items, UNKNOWN)


def _entry(owner: Entries, key: Value, default: Value) -> Value:
    if (known := as_key(key)) is not None:
        return owner.get(known, default)
    return join(*owner.entries.values(), default, UNKNOWN)


def set_item(machine: Machine, owner: Value, key: Value, value: Value, at: Site) -> None:
    match owner:
        case Either():
            for each in owner.options:
                with machine.under(Condition()):
                    set_item(machine, each, key, value, at)
        case Entries():
            set_entry(machine, owner, key, value)
        case Items():
            owner.add([value, *members(value)[0]], exact=False)
        case Probe():
            owner.set_item(key, value, at)
        case _:
            escape(key, value)


def set_entry(machine: Machine, owner: Entries, key: Value, value: Value) -> None:
    known = as_key(key)
    if known is None:
        owner.exact = False
        escape(key, value)
    elif known in owner.entries:
        owner.entries[known] = machine.updated(owner, owner.entries[known], value)
    else:
        owner.exact &= machine.is_certain(owner)
        owner.entries[known] = value


def merge_entries(machine: Machine, target: Entries, source: Value) -> None:
    for option in options(source):
        entries = option.entries if isinstance(option, Entries) else {}
        machine.step(len(entries) // 4)
        doubts = [] if option is source else [Condition()]
        with machine.under(*doubts):
            for key, value in list(entries.items()):
                set_entry(machine, target, from_key(key), value)
    target.exact &= isinstance(source, Entries) and source.exact and machine.is_certain(target)


def call_on_items(machine: Machine, owner: Items, name: str, arguments: Arguments) -> Value:
    certain = machine.is_certain(owner) and not arguments.open
    match name:
        case "append":
            owner.add([arguments.get(0)], certain, bounded=True)
        case "insert":
            index, item = arguments.get(0), arguments.get(1)
            owner.add([item], certain and index == Const(0), bounded=True)
            if owner.exact:
                owner.items.insert(0, owner.items.pop())
        case "extend":
            items, exact = members(arguments.get(0))
            owner.add(items, exact and certain, is_bounded(arguments.get(0)))
        case "copy":
            return Items.of(owner)
        case "index" | "count":
            return UNKNOWN
        case "pop" | "remove" | "discard" | "clear" | "reverse" | "sort":
            escape(*arguments.keywords.values())
            owner.add([], exact=False, bounded=True)
            return _any_item(owner)
        case _:
            owner.add(arguments.values, exact=False)
            return join(*owner.items, UNKNOWN)
    return NONE


def call_on_entries(machine: Machine, owner: Entries, name: str, arguments: Arguments) -> Value:
    key, default = arguments.get(0), arguments.get(1, default=NONE)
    match name:
        case "get":
            return _entry(owner, key, default)
        case "keys":
            return Items(*members(owner))
        case "values":
            return Items([owner.get(each, UNKNOWN) for each in owner.entries], owner.exact)
        case "items":
            pairs = (Items([from_key(each), owner.get(each, UNKNOWN)]) for each in owner.entries)
            return Items(list(pairs), owner.exact)
        case "copy":
            return Entries(dict(owner.entries), owner.exact)
        case "update":
            for source in (*arguments.positional, arguments.entries):
                merge_entries(machine, owner, source)
            return NONE
        case "setdefault":
            if as_key(key) not in owner.entries:
                set_entry(machine, owner, key, default)
            return _entry(owner, key, default)
        case "pop" if as_key(key) is not None and machine.is_certain(owner):
            value = _entry(owner, key, default)
            owner.entries.pop(as_key(key), None)
            return value
    owner.exact = False
    escape(*arguments.values)
    return join(*owner.entries.values(), UNKNOWN)


def operate(operator: str, left: Value, right: Value, at: Site) -> Value:
    """A binary operator, by the name of its `ast` class."""
    sides = (*options(left), *options(right))
    if isinstance(left, Probe):
        return left.operate(operator, right, at)
    if operator == "Add" and any(isinstance(each, Items) for each in sides):
        return Items.of(left, right)
    if operator == "Add" and any(isinstance(each, Text) for each in sides):
        return concatenate((left, right))
    match operator, left, right:
        case "Div", FilePath(), _:
            return strings.call_on_path(left, "joinpath", Arguments((right,)))
        case "BitOr", Entries(), Entries():
            return Entries(left.entries | right.entries, left.exact and right.exact)
        case "BitOr", External() | Class() | Generic() | Const(value=None), _:
            return Generic("Union", (left, right))
    escape(*(each for each in sides if not isinstance(each, Probe)))
    return UNKNOWN


def compare(operator: str, left: Value, right: Value, at: Site) -> Value:
    if operator in ("In", "NotIn") and isinstance(right, Probe):
        return right.operate(operator, left, at)
    if isinstance(left, Probe) and not isinstance(left, Handle):
        return left.operate(operator, right, at)
    if any(isinstance(each, Instance) and not each.adk_type for each in (left, right)):
        escape(*(each for each in (left, right) if isinstance(each, Function | Items | Entries)))
    answer = None
    if operator in ("Eq", "NotEq") or (operator in ("Is", "IsNot") and right == NONE):
        answer = _equal(left, right)
    elif operator in ("In", "NotIn"):
        items, exact = members(right)
        answers = {_equal(left, item) for item in items}
        if exact and (True in answers or None not in answers):
            answer = True in answers
    return UNKNOWN if answer is None else Const(answer != ("Not" in operator))


def _equal(left: Value, right: Value) -> bool | None:
    if isinstance(left, Either):
        answers = {_equal(each, right) for each in left.options}
        return answers.pop() if len(answers) == 1 else None
    if left == External("__name__") and string(right) == "__main__":
        return False
    if right == NONE and isinstance(left, _NEVER_NONE):
        return False
    keys = as_key(left), as_key(right)
    return None if None in keys else keys[0] == keys[1]


def inspect_type(value: Value) -> None:
    for each in options(value):
        if isinstance(each, Probe):
            each.inspect(for_type=True)
