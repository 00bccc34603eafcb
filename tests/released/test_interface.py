"""A program written against the released version keeps working. Additions are free."""

import inspect

import pytest

from tests.released.release import Release, snapshot
from tests.released.signatures import MISSING


def test_flags_rules_settings_and_commands_remain(tmp_path):
    today = Release().names(tmp_path)
    released = snapshot("names")
    assert [name for kind in released for name in released[kind] if name not in today[kind]] == []


def test_json_keeps_its_keys_and_types(tmp_path):
    today = Release().outputs(tmp_path)
    broken = [
        f"{output} {path}: was {types}, is {now}"
        for output, paths in snapshot("outputs").items()
        for path, types in paths.items()
        if not keeps_type(types, now := today[output].get(path, MISSING))
    ]
    assert not broken, "\n".join(broken)


def keeps_type(released, today):
    """A value that was only ever seen as null may be of any type, and a null may be filled in."""
    before, now = set(released.split("|")), set(today.split("|"))
    return today != MISSING if released == "null" else before - {"null"} <= now <= before


def test_functions_and_classes_take_the_same_calls():
    released = snapshot("signatures")
    today = Release().signatures(list(released))
    broken = [
        f"{name}: was {was}, is {today[name]}"
        for name, was in released.items()
        if not takes_same_calls(was, today[name])
    ]
    assert not broken, "\n".join(broken)


def parsed(text):
    return inspect.signature(eval(f"lambda {text.removeprefix('async ')[1:-1]}: None"))


def takes_same_calls(released, today):
    if released == today:
        return True
    if "(" not in released or "(" not in today or released[0] != today[0]:
        return False
    old, new = parsed(released).parameters.values(), parsed(today)
    positional = [p.name for p in old if p.kind <= p.POSITIONAL_OR_KEYWORD]
    keywords = {p.name: p.name for p in old if p.kind == p.KEYWORD_ONLY}
    only = [p.name for p in old if p.kind == p.POSITIONAL_ONLY]
    named = {p.name: p for p in old if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    variadic = {p.kind for p in old if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    try:
        new.bind(*positional, **keywords)
        new.bind(*only, **named)
        new.bind(*only, **{name: p for name, p in named.items() if p.default is p.empty})
    except TypeError:
        return False
    in_place = list(new.parameters)[len(only) : len(positional)] == positional[len(only) :]
    return in_place and variadic <= {p.kind for p in new.parameters.values()}


@pytest.mark.parametrize(
    ("today", "is_kept"),
    [
        ("(a, b=None, d=None, *, c=None, e=None)", True),
        ("(a=None, b=None, c=None)", True),
        ("(b, a=None, *, c=None)", False),
        ("(a, d=None, b=None, *, c=None)", False),
        ("(a, b, *, c=None)", False),
        ("(a, *, b=None, c=None)", False),
        ("(a, b=None)", False),
        ("(a, b=None, *, c=None, d)", False),
        ("async (a, b=None, *, c=None)", False),
        (MISSING, False),
    ],
)
def test_what_counts_as_the_same_calls(today, is_kept):
    assert takes_same_calls("(a, b=None, *, c=None)", today) == is_kept
