"""Whether one expectation lets more through than another."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from evalset_lsp.expectations import matchers, patterns
from evalset_lsp.expectations.check_lines import Check

_UNRELATED = ("x", "0", "zz 00 zz")
_WORD = re.compile(r"\d+|[^\W\d]+")
_MAX_SAMPLES, _MAX_WORDS, _MAX_TEXT = 5, 40, 1000


def is_looser(old: Any, new: Any, seen: Sequence[Any] = ()) -> bool:
    """Whether something is no longer compared, or more values would do. `seen` are real values."""
    if old == new or matchers.matcher_name(old) == "$any":
        return False
    if matchers.matcher_name(new):
        return _is_looser_matcher(old, new, seen)
    if matchers.matcher_name(old):
        return False
    if isinstance(old, dict) and isinstance(new, dict):
        return any(key not in new or is_looser(v, new[key], seen) for key, v in old.items())
    if isinstance(old, list) and isinstance(new, list):
        pairs = zip(old, new, strict=True) if len(new) == len(old) else ()
        return len(new) < len(old) or any(is_looser(*pair, seen) for pair in pairs)
    return False


def is_comparable(old: Check, new: Check) -> bool:
    return old.kind == new.kind or {old.kind, new.kind} == {"contains", "matches"}


def is_looser_check(old: Check, new: Check, seen: Sequence[Any]) -> bool:
    """A prohibition has to go on forbidding all that it did."""
    if old.kind == "calls" and old.tools == new.tools:
        return bool(old.text) and not new.text
    if old.tools != new.tools:
        return old.kind != "calls"
    if old.kind == "at most":
        return int(new.text) > int(old.text)
    if old.kind == "lacks":
        return new.text not in old.text
    first, second = (re.escape(c.text) if c.kind == "contains" else c.text for c in (old, new))
    return is_looser({"$regex": first}, {"$regex": second}, seen)


def _is_looser_matcher(old: Any, new: dict[str, Any], seen: Sequence[Any]) -> bool:
    ((kind, given),) = new.items()
    if kind == "$any" or matchers.fault(new):
        return True
    if not matchers.matcher_name(old) or matchers.fault(old):
        return not (kind == "$oneOf" and len(given) == 1 and not is_looser(old, given[0], seen))
    if kind == "$oneOf" and kind in old and len(given) > len(old[kind]):
        return True
    if kind == "$range" and kind in old:
        return bool(given[1] - given[0] > old[kind][1] - old[kind][0])
    return _admits_all_and_more(old, new, seen)


def _admits_all_and_more(old: dict[str, Any], new: dict[str, Any], seen: Sequence[Any]) -> bool:
    """Patterns cannot be compared as such, so both are tried on right values and near misses."""
    with contextlib.suppress(patterns.PatternError):
        right = [each for each in (*seen, *_examples(old)) if matchers.matches(old, each)]
        misses = (miss for each in right[:_MAX_SAMPLES] for miss in _near_misses(each))
        tried = (*right, *misses, *_examples(new), *_UNRELATED)
        outcomes = {(matchers.matches(old, each), matchers.matches(new, each)) for each in tried}
        return (False, True) in outcomes and (True, False) not in outcomes
    return True


def _examples(matcher: dict[str, Any]) -> list[Any]:
    ((kind, given),) = matcher.items()
    if kind == "$regex":
        return re.sub(r"\\(.)|[$^()]", r"\1", given).split("|")
    return [v for each in given for v in (_examples(each) if _is_sound(each) else [each])]


def _is_sound(value: Any) -> bool:
    return matchers.matcher_name(value) not in (None, "$any") and not matchers.fault(value)


def _near_misses(value: Any) -> Iterator[str]:
    if isinstance(value, str) and len(value) <= _MAX_TEXT:
        yield from (f"{value}0", f"x{value}", value[:-1], value.swapcase())
        for word in list(_WORD.finditer(value))[:_MAX_WORDS]:
            other = "".join("7" if c.isdigit() else "Q" if c.isupper() else "q" for c in word[0])
            yield value[: word.start()] + other + value[word.end() :]
