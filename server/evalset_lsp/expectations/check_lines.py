"""The one-line checks that a rubric of type CHECK holds."""

import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from . import patterns
from .matchers import match_type_of

RUBRIC_TYPE = "CHECK"
WITHOUT_ERROR = "without error"  # may end a `calls TOOL` line

Kind = Literal[
    "never",
    "calls",
    "at most",
    "before",
    "contains",
    "lacks",
    "matches",
    "match type",
    "mocks",
    "approves",
    "rejects",
]
PROHIBITIONS: tuple[Kind, ...] = ("never", "at most", "before", "lacks")
DECISIONS: tuple[Kind, ...] = ("approves", "rejects")
# The run itself carries these out, whichever metrics are in force.
FOR_THE_RUN: tuple[Kind, ...] = ("mocks", *DECISIONS)
# As people are shown them.
FORMS: dict[Kind, str] = {
    "never": "never calls TOOL",
    "calls": f"calls TOOL [{WITHOUT_ERROR}]",
    "at most": "calls TOOL at most N times",
    "before": "calls A before B",
    "contains": 'reply contains "text"',
    "lacks": 'reply does not contain "text"',
    "matches": 'reply matches "regex"',
    "match type": "match_type IN_ORDER",
    "mocks": "mocks TOOL",
    "approves": "approves TOOL",
    "rejects": "rejects TOOL",
}
_TOOL = r"[\w.:-]+"
_GRAMMAR: dict[Kind, str] = {
    "never": rf"never calls (?P<tool>{_TOOL})",
    "calls": rf"calls (?P<tool>{_TOOL})(?: (?P<text>{WITHOUT_ERROR})s?)?",
    "at most": rf"calls (?P<tool>{_TOOL}) at most (?P<text>[0-9]{{1,9}}) times?",
    "before": rf"calls (?P<tool>{_TOOL}) before (?P<later>{_TOOL})",
    "contains": r'reply contains "(?P<text>.+)"',
    "lacks": r'reply does not contain "(?P<text>.+)"',
    "matches": r'reply matches "(?P<text>.+)"',
    "match type": r"match_type (?P<text>\w+)",
    **{kind: rf"{kind} (?P<tool>{_TOOL})" for kind in FOR_THE_RUN},
}
_PATTERNS = {k: re.compile(v.replace(" ", "[ \t]+"), re.IGNORECASE) for k, v in _GRAMMAR.items()}
_AFTER_KEYWORD = re.compile(rf"(?i)(?:calls|before|{'|'.join(FOR_THE_RUN)})[ \t]+([\w.:-]*[\w:-])")


class CheckError(ValueError):
    """A line is no check. The message is for the user."""


class Check(NamedTuple):
    kind: Kind
    tools: tuple[str, ...] = ()
    text: str = ""  # what is between the quotes as it stands, or else the rest of the line

    @property
    def is_for_checks(self) -> bool:
        """Whether the `checks` metric holds the agent to it."""
        return self.kind not in ("match type", *FOR_THE_RUN)

    def requires(self, tool: str) -> bool:
        """Whether it can only hold if the agent calls that tool."""
        return self.kind in ("calls", "before", *DECISIONS) and tool == self.tools[0]


class Turn(NamedTuple):
    calls: Sequence[str]  # at any depth
    shown: Sequence[str]  # every text that reached the user
    replies: Sequence[str]  # those of them that are no drafts
    failed: Sequence[str] = ()  # the tools whose last result was an error


def is_tool_name(name: str) -> bool:
    return bool(re.fullmatch(_TOOL, name))


def parse(line: str) -> Check:
    """Raises `CheckError`."""
    for kind, pattern in _PATTERNS.items():
        if match := pattern.fullmatch(line.strip()):
            found = match.groupdict()
            # With a sentence's full stop, the name would be that of no tool.
            tools = tuple(found[key].rstrip(".") for key in ("tool", "later") if key in found)
            return _validated(Check(kind, tools, found.get("text") or ""))
    raise CheckError(f"This line is no check. A check is one of: {'; '.join(FORMS.values())}.")


def tool_spans(line: str) -> list[tuple[int, int]]:
    """Where a line that is a check names its tools."""
    return [each.span(1) for each in _AFTER_KEYWORD.finditer(line)]


def parsed(line: str) -> Check | None:
    try:
        return parse(line)
    except CheckError:
        return None


def is_for_checks(line: str) -> bool:
    """A line that is no check is one that `checks` fails."""
    return (check := parsed(line)) is None or check.is_for_checks


def chosen_match_type(line: str) -> str | None:
    check = parsed(line)
    return check.text if check and check.kind == "match type" else None


def _validated(check: Check) -> Check:
    if check.kind == "calls":
        return check._replace(text=check.text and WITHOUT_ERROR)
    if check.kind == "match type":
        if not (name := match_type_of(check.text)):
            raise CheckError("The match types are EXACT, IN_ORDER and ANY_ORDER.")
        return check._replace(text=name)
    try:
        if check.kind == "matches":
            patterns.parsed(check.text)
    except patterns.PatternError as error:
        raise CheckError(f"The pattern {error}.") from None
    return check


def violations(check: Check, turns: Sequence[Turn]) -> dict[int, str]:
    """Why the check fails, by the turn to blame. What never happened is the last turn's fault."""
    last, tool = len(turns) - 1, check.tools[0] if check.tools else ""
    made = [(number, name) for number, turn in enumerate(turns) for name in turn.calls]
    own = [number for number, name in made if name == tool]
    if check.kind == "never":
        return dict.fromkeys(own, f'The agent called "{tool}".')
    if check.kind == "at most":
        times = "once" if len(own) == 1 else f"{len(own)} times"
        return dict.fromkeys(own[int(check.text) :], f'The agent called "{tool}" {times}.')
    if check.kind == "before":
        first = next(((number, name) for number, name in made if name in check.tools), None)
        if first and first[1] != tool:
            return {first[0]: f'The agent called "{first[1]}" without calling "{tool}" first.'}
    if check.kind == "calls" and check.text and own and tool in turns[own[-1]].failed:
        return {own[-1]: f'"{tool}" gave an error.'}
    if check.kind in ("calls", "before"):
        return {} if own else {last: f'The agent did not call "{tool}".'}
    return _reply_violations(check, turns) if check.is_for_checks else {}


def _reply_violations(check: Check, turns: Sequence[Turn]) -> dict[int, str]:
    last = len(turns) - 1
    try:
        is_in = patterns.search if check.kind == "matches" else lambda text, reply: text in reply
        read = (turn.shown if check.kind == "lacks" else turn.replies for turn in turns)
        found = [
            n for n, texts in enumerate(read) if any(is_in(check.text, t) for t in texts or [""])
        ]
    except patterns.PatternError as error:
        return {last: f"The pattern {error}."}
    if check.kind == "lacks":
        return dict.fromkeys(found, f'The reply contains "{check.text}".')
    verb = "match" if check.kind == "matches" else "contain"
    lead = (
        f"No reply {verb}{'es' if verb == 'match' else 's'}"
        if last
        else f"The reply does not {verb}"
    )
    return {} if found else {last: f'{lead} "{check.text}".'}
