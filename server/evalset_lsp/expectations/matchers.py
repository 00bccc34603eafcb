"""Compares expected calls, whose arguments may hold matchers, with the calls that were made."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from . import patterns

MATCHERS = ("$any", "$regex", "$oneOf", "$range")
MATCH_TYPES = ("EXACT", "IN_ORDER", "ANY_ORDER")
# ADK leaves these out of trajectories from 2.15, and our metrics do in every release.
FRAMEWORK_CALLS = ("adk_request_confirmation", "adk_request_credential")


class Call(NamedTuple):
    name: str
    args: dict[str, Any]


def matcher_name(value: Any) -> str | None:
    is_single = isinstance(value, dict) and len(value) == 1
    return next(iter(value)) if is_single and next(iter(value)) in MATCHERS else None


def fault(matcher: dict[str, Any]) -> str | None:
    """Why a matcher can match nothing."""
    ((name, given),) = matcher.items()
    if name == "$any":
        return None if given is True else '"$any" takes true.'
    if name == "$oneOf":
        return None if isinstance(given, list) and given else '"$oneOf" takes a list of values.'
    if name == "$range":
        is_pair = isinstance(given, list) and len(given) == 2 and all(map(_is_number, given))
        return None if is_pair and given[0] <= given[1] else '"$range" takes [low, high].'
    if not isinstance(given, str):
        return '"$regex" takes a string.'
    try:
        patterns.parsed(given)
    except patterns.PatternError as error:
        return f"The pattern {error}."
    return None


def matches(expected: Any, actual: Any) -> bool:
    """Outside matchers, values must be equal in full, as in ADK."""
    if name := matcher_name(expected):
        return not fault(expected) and _satisfies(name, expected[name], actual)
    if isinstance(expected, dict) and isinstance(actual, dict):
        is_alike = expected.keys() == actual.keys()
        return is_alike and all(matches(expected[key], actual[key]) for key in expected)
    if isinstance(expected, list) and isinstance(actual, list):
        return len(expected) == len(actual) and all(map(matches, expected, actual))
    return bool(expected == actual)


def match_type_of(given: Any) -> str | None:
    """In any spelling that ADK takes."""
    if isinstance(given, str):
        name = given.strip().upper().replace("-", "_").replace(" ", "_")
        return name if name in MATCH_TYPES else None
    return MATCH_TYPES[int(given)] if given in (0, 1, 2) else None


def is_true(option: Any) -> bool:
    """As pydantic reads a flag."""
    return str(option).lower() in ("true", "1", "1.0", "yes", "on", "t", "y")


def unmatched(
    expected: Sequence[Call], actual: Sequence[Call], match_type: str
) -> tuple[list[Call], list[Call]]:
    """The expected and the actual calls that keep a turn from matching."""
    fits = [
        [
            j
            for j, made in enumerate(actual)
            if made.name == call.name and matches(call.args, made.args)
        ]
        for call in expected
    ]
    paired = in_any_order(fits) if match_type == "ANY_ORDER" else _in_order(fits)
    missing = [call for i, call in enumerate(expected) if i not in paired.values()]
    extra = [call for j, call in enumerate(actual) if j not in paired]
    return missing, extra if missing or match_type == "EXACT" else []


def _in_order(fits: list[list[int]]) -> dict[int, int]:
    paired: dict[int, int] = {}
    for i, candidates in enumerate(fits):
        if later := [j for j in candidates if j > max(paired, default=-1)]:
            paired[later[0]] = i
    return paired


def in_any_order(fits: list[list[int]]) -> dict[int, int]:
    """For each actual call, the expected one. A loose one gives way to a stricter one."""
    paired: dict[int, int] = {}

    def place(i: int, tried: set[int]) -> bool:
        for j in sorted(fits[i], key=paired.__contains__):
            if j not in tried:
                tried.add(j)
                if j not in paired or place(paired[j], tried):
                    paired[j] = i
                    return True
        return False

    for i in range(len(fits)):
        place(i, set())
    return paired


def _satisfies(name: str, given: Any, actual: Any) -> bool:
    if name == "$oneOf":
        return any(matches(each, actual) for each in given)
    if name == "$range":
        return _is_number(actual) and bool(given[0] <= actual <= given[1])
    return name == "$any" or (isinstance(actual, str) and _is_found(given, actual))


@functools.lru_cache(maxsize=256)  # a result's hints, hovers and diagnostics all ask again
def _is_found(pattern: str, text: str) -> bool:
    try:
        return patterns.search(pattern, text)
    except patterns.PatternError:
        return False


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)
