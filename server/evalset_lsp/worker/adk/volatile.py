"""Values that differ from run to run although nothing changed: random ids and clocks."""

import re
import time
from datetime import datetime, timezone
from typing import NamedTuple

from ..protocol import Exchange

UUID = r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
TIMESTAMP = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?"
_DATE = r"\d{4}-\d\d-\d\d"
_TIME = r"\d\d:\d\d:\d\d(?:\.\d+)?"
_HEX_OR_EPOCH = r"\d{10}\.\d+|[0-9a-fA-F]{8,64}"
_CANDIDATE = re.compile(
    rf"(?<![0-9A-Za-z])({UUID}|{TIMESTAMP}|{_DATE}|{_TIME}|{_HEX_OR_EPOCH})(?![0-9A-Za-z])"
)
_DAY = 86400
_ZONE = re.compile(r"(?:Z|([+-])(\d\d):?(\d\d))$")
_LONGEST_HELD = 600
_FURTHEST_EPOCH = 400 * _DAY
_SETTING_UP_SECONDS = 5


class Since(NamedTuple):
    """From a recorded request to today's. Offsets are the local time's from UTC."""

    then: float
    offset_then: int
    now: float
    offset_now: int
    # A tool may have read the clock at any time between the case's start and the request.
    slack: float

    @classmethod
    def of(cls, request: Exchange, recording_began: float, replay_began: float) -> "Since":
        then, now = request["at"], time.time()
        offset = request.get("utc_offset", time.localtime(then).tm_gmtoff)
        slack = max(then - recording_began, now - replay_began) + _SETTING_UP_SECONDS
        return cls(then, offset, now, time.localtime(now).tm_gmtoff, slack)


def swaps(recorded: str, now: str, since: Since, written: str = "") -> dict[str, str] | None:
    """Each volatile value of `recorded` with today's, or `None` if more than those differ.

    A value in `written`, the case's own text, is deliberate whatever its shape.
    """
    old, new = _CANDIDATE.split(recorded), _CANDIDATE.split(now)
    if old[::2] != new[::2]:
        return None
    pairs = [(a, b) for a, b in zip(old[1::2], new[1::2], strict=True) if a != b]
    if all(b not in written and (_are_ids(a, b) or _are_clocks(a, b, since)) for a, b in pairs):
        return dict(pairs)
    return None


def swapped(text: str, values: dict[str, str]) -> str:
    return _CANDIDATE.sub(lambda match: values.get(match[0], match[0]), text) if values else text


def _are_ids(old: str, new: str) -> bool:
    is_id = re.compile(rf"{UUID}|[0-9a-fA-F]+").fullmatch
    return bool(len(old) == len(new) and is_id(old) and is_id(new) and not (old + new).isdigit())


def _are_clocks(old: str, new: str, since: Since) -> bool:
    """A clock, or a time derived from it, has moved by as much as has passed."""
    try:
        before, moved = _seconds(old), _seconds(new) - _seconds(old)
    except ValueError:
        return False
    is_epoch = re.fullmatch(r"[\d.]+", old)
    if is_epoch and abs(before - since.then) > _FURTHEST_EPOCH:
        return False  # an order's number, say
    is_absolute = is_epoch or _ZONE.search(old)
    offsets = [(0, 0)] if is_absolute else [(0, 0), (since.offset_then, since.offset_now)]
    return any(_has_moved(old, moved, since.then + a, since.now + b, since) for a, b in offsets)


def _has_moved(old: str, moved: float, then: float, now: float, since: Since) -> bool:
    """By a clock that showed `then`, and shows `now`."""
    if re.fullmatch(_DATE, old):
        return moved == (now // _DAY - then // _DAY) * _DAY
    drift, age = moved - (now - then), then - _seconds(old)
    if re.fullmatch(_TIME, old):
        drift, age = ((each + _DAY / 2) % _DAY - _DAY / 2 for each in (drift, age))
    step = 60 if re.fullmatch(TIMESTAMP, old) and not re.search(_TIME, old[11:19]) else 1
    # The time of day itself may have been read long before, as the agent was imported.
    is_reading = -step < age < _LONGEST_HELD and step == 1
    return -(since.slack + step) < drift < since.slack + step + (age if is_reading else 0)


def _seconds(text: str) -> float:
    zone = _ZONE.search(text)
    numbers = [int(each) for each in re.findall(r"\d+", text[: zone.start()] if zone else text)]
    if re.fullmatch(_TIME, text):
        return numbers[0] * 3600 + numbers[1] * 60 + numbers[2]
    if re.match(_DATE, text):
        year, month, day, hour, minute, second = [*numbers, 0, 0, 0][:6]
        ahead = int(f"{zone[1]}1") * (int(zone[2]) * 60 + int(zone[3])) if zone and zone[1] else 0
        moment = datetime(year, month, day, hour, minute, second, tzinfo=timezone.utc)
        return moment.timestamp() - ahead * 60
    whole = text.partition(".")[0]
    if len(whole) not in (10, 13, 16, 19):
        raise ValueError(text)
    return int(whole[:10])  # since 1970, in seconds or a finer unit
