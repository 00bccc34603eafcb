"""Puts matchers in place of the ids and times that will differ in the next run.

A matcher needs the `calls` metric: `enabling.in_force` gives the edit to the config.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, name_of
from evalset_lsp.expectations import matchers
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.mocks import served
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.worker import made_ids
from evalset_lsp.worker.adk.volatile import TIMESTAMP, UUID

if TYPE_CHECKING:
    from evalset_lsp.results.model import ToolCall, TurnResult

_SHAPES = {  # in the order in which they are tried
    "uuid": ("a UUID", UUID),
    "time": ("a timestamp", TIMESTAMP),
    "epoch": ("a time since 1970", r"\d{10}(?:\d{3}|\.\d+)?"),
    "hex": ("a long hexadecimal id", r"[0-9a-fA-F]{12,}"),
}
_ALTERNATIVES = "|".join(f"(?P<{name}>{pattern})" for name, (_, pattern) in _SHAPES.items())
_SHAPED = re.compile(rf"(?<![0-9A-Za-z])(?:{_ALTERNATIVES})(?![0-9A-Za-z])")
_PREFIXED_ID = re.compile(r"([A-Za-z]{1,10}[-_])(\d{4,}|(?=.*\d)[0-9A-Za-z]{8,})")
_DATE = r"(?<!\d)\d{4}-\d\d-\d\d(?!\d)"
_DAY = 86400


class Volatile(NamedTuple):
    path: JsonPath  # from the call's arguments
    value: Any
    matcher: dict[str, Any]
    why: str  # follows the name: "is a UUID"

    @property
    def name(self) -> str:
        return name_of(self.path)


class Loosened(NamedTuple):
    args: dict[str, Any]
    replaced: list[Volatile]
    unsteady: Sequence[str] = ()  # the names of values that vary, but may well be wrong


class Origins(NamedTuple):
    """Where the values in a case's calls and replies may come from."""

    written: str  # all that the case itself gives the agent. A value in it is deliberate.
    made: Mapping[str, str]  # the ids that tools made up in this run, each with its tool

    @classmethod
    def of(cls, case: CaseView, project: Project, turns: Iterable[TurnResult]) -> Origins:
        results = (e.response.value for turn in case.turns for e in served(case, turn, project))
        given = [*(t.user_text for t in case.turns), case.state.value, case.history.value, *results]
        written = "\n".join(str(each.value) for each in _leaves(Ref(given)))
        made, seen = dict[str, str](), written
        for step in (step for turn in turns for step in turn.trace):
            if step.kind == "result" and (tool := step.name):
                conduct = project.every_tool.get(tool, ANY_TOOL).conduct
                is_maker = bool(conduct.effect or conduct.is_random)
                ids = made_ids.ids_in(_as_json(step.text), is_maker=is_maker)
                made |= {each: tool for each in ids if not _holds(seen, each)}
            seen += f"\n{step.text}"
        return cls(written, made)

    def caveat(self, what: str, value: Any) -> str | None:
        """Why a value that is written as it is may not hold in a later run."""
        text = json.dumps(value, ensure_ascii=False).replace("\\n", " ")
        if made := next((each for each in self.made if _holds(text, each)), None):
            return (
                f"{what} holds {made}, an id that {self.made[made]} makes anew in each run. "
                "Mock that tool to keep it the same."
            )
        days = (each for each in re.findall(_DATE, text) if each not in self.written)
        if day := next(filter(_is_near, days), None):
            return (
                f"{what} holds {day}, which the case does not give. If that follows from today's "
                "date, the case will fail on another day: mock the tool that tells the date, or "
                "put the date in the state."
            )
        return None


def _as_json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):  # it is a plain text, or was shortened
        return text


def _is_near(day: str) -> bool:
    try:
        return abs(datetime.fromisoformat(day).timestamp() - time.time()) < 366 * _DAY
    except (ValueError, OverflowError, OSError):
        return False


def loosened(
    call: ToolCall,
    earlier_calls: Sequence[ToolCall],
    project: Project,
    origins: Origins,
    with_free_text: bool,
) -> Loosened:
    """`earlier_calls` is this call as other runs of the same case and the same agent made it."""
    written = origins.written
    others = [Ref(each.args or {}) for each in earlier_calls if each.name == call.name]
    tool = project.tool(call.name)
    replaced, unsteady = [], []
    for leaf in _leaves(Ref(call.args or {})):
        earlier = [ref.value for each in others if (ref := each.at(leaf.path)).present]
        is_free_text = tool and tool.kind == "agent" and leaf.path == ("request",) and leaf.text
        found: tuple[dict[str, Any], str] | None
        if is_free_text and with_free_text:
            found = {"$any": True}, "is free text for an agent"
        else:
            found = _by_shape(leaf.value, written) or _fresh_id(leaf.value, earlier, written)
            found = found or _made_id(leaf.value, origins.made)
        if found:
            replaced.append(Volatile(leaf.path, leaf.value, *found))
        elif is_free_text or any(each != leaf.value for each in earlier):
            unsteady.append(f"{call.name}.{Volatile(leaf.path, leaf.value, {}, '').name}")
    args = _with(Ref(call.args or {}), {each.path: each.matcher for each in replaced})
    return Loosened(args, replaced, unsteady)


def loosened_turn(
    calls: Sequence[ToolCall],
    earlier_turns: Sequence[Sequence[ToolCall]],
    project: Project,
    origins: Origins,
    with_free_text: bool,
) -> list[Loosened]:
    """Each call of a turn, held against its counterpart in the other runs of that turn."""
    found = []
    for index, call in enumerate(calls):
        own = [each for each in calls if each.name == call.name]
        nth = sum(each.name == call.name for each in calls[:index])
        runs = ([each for each in turn if each.name == call.name] for turn in earlier_turns)
        # The same call in another place is a matter of order, and shows nothing about its values.
        earlier = [run[nth] for run in runs if len(run) == len(own) and call not in run]
        found.append(loosened(call, earlier, project, origins, with_free_text))
    return found


def _leaves(ref: Ref) -> Iterator[Ref]:
    if not isinstance(ref.value, (dict, list)):
        yield ref
    elif not matchers.matcher_name(ref.value):
        for child in (*ref.members(), *ref.items()):
            yield from _leaves(child)


def _with(ref: Ref, values: dict[JsonPath, Any]) -> Any:
    if ref.path in values:
        return values[ref.path]
    if ref.is_object:
        return {each.name: _with(each, values) for each in ref.members()}
    return [_with(each, values) for each in ref.items()] if ref.items() else ref.value


def _holds(written: str, text: str) -> bool:
    return bool(text and re.search(rf"(?<!\w){re.escape(text)}(?!\w)", written, re.IGNORECASE))


def _by_shape(value: Any, written: str) -> tuple[dict[str, Any], str] | None:
    if isinstance(value, (int, float)) and not _holds(written, str(value)):
        unit = next((unit for unit in (1, 10**3, 10**6, 10**9) if _is_recent(value, unit)), None)
        return ({"$range": [unit * 10**9, unit * 10**10]}, "is a time since 1970") if unit else None
    if not isinstance(value, str):
        return None
    shaped = [each for each in _SHAPED.finditer(value) if _is_volatile(each, written)]
    if not shaped:
        return None
    pattern, end = "^", 0
    for each in shaped:
        pattern += _escaped(value[end : each.start()]) + _SHAPES[each.lastgroup or ""][1]
        end = each.end()
    matcher = {"$regex": f"{pattern}{_escaped(value[end:])}$"}
    why = f"{'is' if shaped[0][0] == value else 'holds'} {_SHAPES[shaped[0].lastgroup or ''][0]}"
    return None if matchers.fault(matcher) else (matcher, why)


def _fresh_id(
    value: Any, earlier: Sequence[Any], written: str
) -> tuple[dict[str, Any], str] | None:
    """Such as `T-39058`, which could name a real thing unless each run makes another."""
    found = [_PREFIXED_ID.fullmatch(each) for each in (value, *earlier) if isinstance(each, str)]
    ids = [each for each in found if each and not _holds(written, each[0])]
    if len({each[0] for each in ids}) < 2 or len(ids) <= len(earlier):
        return None
    if len({each[1] for each in ids}) > 1:
        return None
    rest = r"\d+" if all(each[2].isdigit() for each in ids) else "[0-9A-Za-z]+"
    return {"$regex": f"^{ids[0][1]}{rest}$"}, "is an id that differs between runs"


def _made_id(value: Any, made: Mapping[str, str]) -> tuple[dict[str, Any], str] | None:
    ids = [each for each in made if isinstance(value, str) and _holds(value, each)]
    if not ids:
        return None
    pieces = re.split(f"({'|'.join(sorted(ids, key=len, reverse=True))})", value)
    pattern = "".join(made_ids.pattern(e) if e in ids else _escaped(e) for e in pieces)
    matcher = {"$regex": f"^{pattern}$"}
    why = f"{'is' if value in ids else 'holds'} an id that {made[ids[0]]} made"
    return None if matchers.fault(matcher) else (matcher, why)


def _escaped(text: str) -> str:
    """`re.escape` also escapes spaces and hyphens, which is harder to read."""
    return re.sub(r"[\\.^$*+?{}\[\]|()]", r"\\\g<0>", text)


def _is_volatile(match: re.Match[str], written: str) -> bool:
    text = match[0]
    if text.lower() in written.lower():
        return False
    if match.lastgroup == "epoch":
        return _is_recent(int(text[:10]), 1)
    if match.lastgroup == "hex":
        return not text.isdigit() and not text.isalpha()
    return match.lastgroup == "uuid" or not _is_appointment(text)


def _is_recent(value: float, unit: int) -> bool:
    """Other long numbers are more likely those of a phone or an account."""
    return (time.time() - 365 * _DAY) * unit < value < (time.time() + 365 * _DAY) * unit


def _is_appointment(timestamp: str) -> bool:
    """A round time on another day was chosen, and not read off a clock."""
    if not re.fullmatch(r"[05](:00(\.0+)?)?(Z|[+-].*)?", timestamp[15:]):
        return False
    try:
        return abs(datetime.fromisoformat(timestamp[:16]).timestamp() - time.time()) > _DAY
    except (ValueError, OverflowError, OSError):
        return True
