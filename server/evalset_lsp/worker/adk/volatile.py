"""Values that differ from run to run although nothing changed: random ids and clocks."""

import re
from datetime import datetime, timezone

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d(?:\.\d+)?"
_HEX_OR_EPOCH = r"\d{10}\.\d+|[0-9a-fA-F]{8,64}"
_CANDIDATE = re.compile(
    rf"(?<![0-9A-Za-z])({UUID}|{TIMESTAMP}|{_DATE}|{_TIME}|{_HEX_OR_EPOCH})(?![0-9A-Za-z])"
)
_DAY = 86400
# A tool may have read the clock some turns before the request that carries its result.
_SLACK_SECONDS = 600


def swaps(recorded: str, now: str, elapsed: float, written: str = "") -> dict[str, str] | None:
    """Each volatile value of `recorded` with today's, or `None` if more than those differ.

    A value in `written`, the case's own text, is deliberate whatever its shape.
    """
    old, new = _CANDIDATE.split(recorded), _CANDIDATE.split(now)
    if old[::2] != new[::2]:
        return None
    pairs = [(a, b) for a, b in zip(old[1::2], new[1::2], strict=True) if a != b]
    if all(b not in written and (_are_ids(a, b) or _are_clocks(a, b, elapsed)) for a, b in pairs):
        return dict(pairs)
    return None


def swapped(text: str, values: dict[str, str]) -> str:
    return _CANDIDATE.sub(lambda match: values.get(match[0], match[0]), text) if values else text


def _are_ids(old: str, new: str) -> bool:
    is_id = re.compile(rf"{UUID}|[0-9a-fA-F]+").fullmatch
    return bool(len(old) == len(new) and is_id(old) and is_id(new) and not (old + new).isdigit())


def _are_clocks(old: str, new: str, elapsed: float) -> bool:
    """A clock, or a time derived from it, has moved by as much as has passed."""
    try:
        drift = _seconds(new) - _seconds(old) - elapsed
    except ValueError:
        return False
    if re.fullmatch(_TIME, old):
        drift = (drift + _DAY / 2) % _DAY - _DAY / 2
    return abs(drift) < (_DAY if re.fullmatch(_DATE, old) else _SLACK_SECONDS)


def _seconds(text: str) -> float:
    numbers = [int(each) for each in re.findall(r"\d+", text)]
    if re.fullmatch(_TIME, text):
        return numbers[0] * 3600 + numbers[1] * 60 + numbers[2]
    if re.match(_DATE, text):
        year, month, day, hour, minute = [*numbers, 0, 0][:5]
        return datetime(year, month, day, hour, minute, tzinfo=timezone.utc).timestamp()
    whole = text.partition(".")[0]
    if len(whole) not in (10, 13, 16, 19):
        raise ValueError(text)
    return int(whole[:10])  # since 1970, in seconds or a finer unit
