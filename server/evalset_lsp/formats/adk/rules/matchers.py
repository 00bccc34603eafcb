"""Matchers that can match nothing, or that a metric would compare to the letter."""

import re
from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.findings import Finding, Fix, Rule, did_you_mean, fix
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.edits import Put, Rename
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest
from evalset_lsp.expectations.matchers import MATCHERS, fault, matcher_name
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.criteria import runs_own_metrics
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.metrics import CALLS, PARAMETER_MATCH, TRAJECTORY
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, own_metrics_example, turn
from evalset_lsp.formats.adk.versions import upgrade_advice


def _searching(destination: Any) -> dict[str, Any]:
    return case(turn({"name": "search_flights", "args": {"destination": destination}}))


BAD_MATCHER = Rule(
    "bad-matcher",
    "error",
    what="A matcher's value is of the wrong kind, or its pattern is refused. It is a warning for "
    "a key that is only near a matcher's name, and for a matcher with other keys beside it.",
    why="It matches nothing, or is compared to the letter, so the call never matches.",
    remedy='Write `{"$any": true}`, `{"$regex": "..."}`, `{"$oneOf": [...]}` or '
    '`{"$range": [low, high]}`.',
    example=own_metrics_example(_searching({"$regex": "LHR("})),
)
NOT_IN_FORCE = Rule(
    "metric-not-in-force",
    "warning",
    what="A case has a matcher or a `match_type` line and `calls` is not in force, or it has a "
    "check and `checks` is not. A matcher is also reported while a built-in metric compares it. "
    "So is an expected reply that no metric reads, as information if the case checks something "
    "else.",
    why="ADK compares the matcher to the letter, so the call fails. It skips the rest, and can "
    "pass a case that breaks it.",
    remedy="Apply the fix, which adds the metric to the config.",
    example=evalset_example(_searching({"$any": True})),
)


def way_in(project: Project) -> str:
    if runs_own_metrics(project.version):
        return "Add it to the config."
    return upgrade_advice("passes the metric to custom code")


def meant_matcher(value: Any) -> str | None:
    """The matcher that an object is, or is a slip for."""
    for key, given in value.items() if isinstance(value, dict) else ():
        if key in MATCHERS:
            return str(key)
        if key.startswith("$") and len(value) == 1:
            fitting = [name for name in MATCHERS if not fault({name: given})]
            return nearest(key, fitting, cutoff=0.65) or nearest(key, MATCHERS, cutoff=0.8)
    return None


def wrong_matchers(view: CaseView, project: Project) -> Iterator[Finding]:
    calls = (call for each in view.turns for call in each.calls)
    found = [ref for call in calls for ref in _attempts(call.args)]
    is_read = project.config.own(CALLS) is not None
    for ref in found:
        yield from _bad(ref, "error" if is_read else "warning")
    if first := next((ref for ref in found if matcher_name(ref.value)), None):
        yield from _unread(first, project)
    for value in view.final_state.members() if project.compares_state else ():
        for ref in _attempts(value):
            yield from _bad(ref, "error")


def has_matcher(ref: Ref) -> bool:
    return any(matcher_name(each.value) for each in _attempts(ref))


def _attempts(ref: Ref) -> Iterator[Ref]:
    if "'$" not in repr(ref.value):  # far quicker than the walk, and nearly always so
        return
    pending = [ref]
    for each in pending:
        if meant_matcher(each.value):
            yield each
            pending += each.key("$oneOf").items()
        else:
            pending += (*each.members(), *each.items())


def _bad(ref: Ref, severity: Severity) -> Iterator[Finding]:
    name = meant_matcher(ref.value) or ""
    if len(ref.value) > 1:
        message = (
            f'With other keys beside it, "{name}" is no matcher and is compared to the letter.'
        )
        yield BAD_MATCHER.finding(ref.key(name).path, message, part="key", severity="warning")
    elif (given := ref.members()[0]).name != name:
        yield BAD_MATCHER.finding(
            given.path,
            f"{quoted(given.name)} is no matcher, so it is compared to the letter."
            + did_you_mean(name),
            fix(f"Rename to {quoted(name)}", Rename(given.path, name)),
            part="key",
            severity="warning",
        )
    elif why := fault(ref.value):
        message = f"{why} As it is, it matches nothing."
        yield BAD_MATCHER.finding(given.path, message, _repair(given), severity=severity)


def _repair(given: Ref) -> Fix | None:
    value = given.value
    mended: Any
    if given.name == "$any":
        title, mended = f"Replace {one_line(str(value), 40)} with true", True
    elif given.name == "$regex" and isinstance(value, str):
        title, mended = "Replace with a pattern for exactly this text", re.escape(value)
    elif given.name == "$range" and isinstance(value, list):
        title, mended = "Swap the bounds", value[::-1]
    else:
        title, mended = "Put the value in a list", value if isinstance(value, list) else [value]
    return None if fault({given.name: mended}) else fix(title, Put(given.path, mended))


def _unread(matcher: Ref, project: Project) -> Iterator[Finding]:
    config, edit = project.config, in_force(project, CALLS)
    literal = config.scoring(TRAJECTORY) or config.scoring(PARAMETER_MATCH)
    if literal and literal.ref.field("ignore_args").value:
        literal = None
    if config.own(CALLS) and literal is None:
        return
    if literal is None:
        outcome = "nothing compares it"
    else:
        outcome = f"{literal.name}{config.by_default} compares it to the letter and fails the call"
    advice = f"It is not in force. {way_in(project)}"
    yield NOT_IN_FORCE.finding(
        matcher.path,
        f'Only the metric "{CALLS}" reads a matcher, so {outcome}. '
        + ("Remove that other metric." if config.own(CALLS) else advice),
        edit.fix() if edit and edit.summary else None,
        related=config.source_of(literal) if literal else (),
    )
