"""A recording holds a mark for each secret that its run met. A replay puts today's in its place."""

import json
from typing import Any

from .. import credentials
from ..protocol import Exchange
from ..redaction import MASK, MET, MET_MARK, NUMBER, spellings, stem

_NUMBER_END = f"{NUMBER}#{MET}]"


def filled(stored: Exchange, request: Any) -> Exchange:
    """With the secrets that `request` has where the stored one has marks."""
    values: dict[str, str] = {}
    whole: Exchange = {**stored, "request": _filled(stored["request"], request, values)}
    if values:
        # A model repeats a token from a tool's result, and the next tool needs the real one.
        responses = json.dumps(stored["responses"], ensure_ascii=False)
        for mark, value in values.items():
            if mark.endswith(_NUMBER_END):
                responses = responses.replace(f'"{mark}"', value)
            responses = responses.replace(mark, json.dumps(value)[1:-1])
        whole["responses"] = json.loads(responses)
    return whole


def lacks_a_secret(stored: Exchange) -> bool:
    """Whether its answer would hand a mark to a tool or a metric."""
    return bool(MASK.search(json.dumps(stored["responses"], ensure_ascii=False)))


def _filled(old: Any, new: Any, values: dict[str, str]) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _filled(each, new.get(key), values) for key, each in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_filled(a, b, values) for a, b in zip(old, new, strict=True)]
    if isinstance(old, str) and type(new) is int and old.endswith(_NUMBER_END):
        return new if values.setdefault(old, str(new)) == str(new) else old
    if isinstance(old, str) and isinstance(new, str) and (found := _behind_marks(old, new)):
        # One secret in the recording is one today, or the agent has begun to mix two up.
        for mark, value in found:
            if not _is_same(values.setdefault(mark, value), value):
                return old
        return new
    return old


def _is_same(a: str, b: str) -> bool:
    return a in spellings(b) or b in spellings(a)


def _behind_marks(old: str, new: str) -> list[tuple[str, str]]:
    """Nothing, unless the two differ only in their secrets."""
    marks, (first, *others) = MET_MARK.findall(old), MET_MARK.split(old)
    if not (marks and new.startswith(first) and new.endswith(others[-1])):
        return []
    found, start = [], len(first)
    for number, (mark, after) in enumerate(zip(marks, others, strict=True), 1):
        end = len(new) - len(after) if number == len(marks) else new.find(after, start + 1)
        name = stem(mark.removeprefix(credentials.MARK).partition("#")[0])
        value = new[start : max(end, 0)]
        is_known_kind = any(each.value == value for each in credentials.in_text(value))
        if not (is_known_kind or any(credentials.holds(n, value) for n in (name, "token"))):
            return []
        found.append((mark, value))
        start = end + len(after)
    return found
