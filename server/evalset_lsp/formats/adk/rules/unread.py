"""Expected replies that no metric reads."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Fix
from evalset_lsp.core.settings import Severity
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.criteria import reply_metric
from evalset_lsp.formats.adk.editing.enabling import in_force, listing
from evalset_lsp.formats.adk.metrics import CHECKS, REPLY_METRICS
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.matchers import NOT_IN_FORCE


def reply_lines(turn: TurnView) -> list[str]:
    """The checks that together hold a reply to the expected one."""
    lines = filter(None, map(str.strip, turn.response_text.splitlines()))
    return [f'reply contains "{line}"' for line in dict.fromkeys(lines)]


def has_reply_check(turn: TurnView, project: Project) -> bool:
    checks = (line.check for line in check_lines(turn.ref))
    kinds = {check.kind for check in checks if check}
    return bool(project.config.own(CHECKS) and kinds & {"contains", "matches"})


def unread_reply(view: CaseView, project: Project) -> Iterator[Finding]:
    config = project.config
    # A metric that is not known may read anything, and one that cannot fail has its own finding.
    known = (c.metric or c.own for c in config.criteria.values())
    if not config.criteria or not all(known):
        return
    replies = (t for t in view.turns if t.response_text.strip() and not has_reply_check(t, project))
    if not any(name in config.criteria for name in REPLY_METRICS) and (turn := next(replies, None)):
        name = reply_metric(project.judge)
        edit = listing(project, name)
        yield NOT_IN_FORCE.finding(
            turn.response.path,
            "No metric reads this expected reply, so any reply passes. "
            f'Add "{name}" to the config, or a `reply contains` check to the turn.',
            edit.fix() if edit else None,
            _as_check(view, turn, project),
            severity=_severity(view, project),
            part="key",
        )


def _severity(view: CaseView, project: Project) -> Severity:
    """Only information where the case may be about something else."""
    has_calls = project.trajectory and any(turn.calls for turn in view.turns)
    judges = (c.metric and c.metric.judge for c in project.config.criteria.values())
    has_lines = any(not (line.check and line.check.kind == "mocks") for line in view.check_lines)
    return "information" if has_calls or has_lines or any(judges) else "warning"


def _as_check(view: CaseView, turn: TurnView, project: Project) -> Fix | None:
    edit = in_force(project, CHECKS) if view.turn_type is TurnView else None
    lines = reply_lines(turn)
    if edit is None or lines[1:]:
        return None
    return edit.fix("Check only this reply, word for word", view.add_check(turn.ref, lines[0]))
