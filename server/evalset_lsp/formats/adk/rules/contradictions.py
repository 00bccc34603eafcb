"""Cases that expect what one of their own checks forbids."""

from collections.abc import Iterable, Iterator, Sequence

from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.core.markup import one_line
from evalset_lsp.document.edits import Remove
from evalset_lsp.expectations.check_lines import Turn, violations
from evalset_lsp.expectations.mocks import RAISE
from evalset_lsp.formats.adk.conversation import CaseView, CheckLine, TurnView, check_lines
from evalset_lsp.formats.adk.metrics import CHECKS
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, check, own_metrics_example, turn
from evalset_lsp.worker.trace import is_error

CONTRADICTION = Rule(
    "contradictory-check",
    "error",
    what="A case expects or requires a call, or expects a reply, that one of its checks forbids. "
    "It is a warning unless both are scored, and for a reply.",
    why="Whatever the agent does, one of the two fails.",
    remedy="Remove the expectation, or the check if that is out of date.",
    example=own_metrics_example(case(turn(SEARCH), rubrics=[check("never calls search_flights")])),
)


def as_checked(calls: Iterable[str], reply: str) -> Turn:
    return Turn(list(calls), [reply], [reply])


def as_expected(each: TurnView) -> Turn:
    last = {result.name.text or "": result.response for result in each.results}
    failed = [k for k, given in last.items() if is_error(given.value) or given.key(RAISE).present]
    names = (call.name.text or "" for call in each.calls)
    return as_checked(names, each.response_text)._replace(failed=failed)


def broken_prohibitions(view: CaseView, turns: Sequence[Turn]) -> Iterator[tuple[int, CheckLine]]:
    """Each line that forbids something in these turns of the case, with that turn."""
    scopes = [(view.ref, 0, turns)]
    scopes += [(each.ref, n, turns[n : n + 1]) for n, each in enumerate(view.turns)]
    for owner, first, own in scopes:
        for line in check_lines(owner):
            found = line.check
            if found is None or found.kind not in ("never", "at most", "lacks", "before"):
                continue
            if found.kind != "before" or any(found.tools[1] in each.calls for each in own):
                yield from ((first + number, line) for number in violations(found, own))


def contradictions(view: CaseView, project: Project) -> Iterator[Finding]:
    if not view.check_lines:
        return
    is_scored = project.config.own(CHECKS) is not None
    for number, line in broken_prohibitions(view, [*map(as_expected, view.turns)]):
        found, each = line.check, view.turns[number]
        assert found
        if found.kind == "before" and project.match_type(view, each) != "EXACT":
            continue  # another call may come first
        what = "the reply that is expected" if found.kind == "lacks" else "a call that is expected"
        calls = [call for call in each.calls if call.name.text in found.tools]
        is_removable = found.kind == "never" and each.call_list.present
        rest = [call.ref.value for call in each.calls if call not in calls]
        yield CONTRADICTION.finding(
            line.text.path,
            f"This check forbids {what} in turn {number + 1}, so the two cannot both hold. "
            "Remove one of them.",
            fix("Remove the expected call", each.put_calls(rest)) if is_removable else None,
            fix("Remove this check", Remove(line.rubric.path)),
            severity=None if is_scored and project.trajectory and calls else "warning",
        )
    yield from _required_and_forbidden(view, is_scored)


def _required_and_forbidden(view: CaseView, is_scored: bool) -> Iterator[Finding]:
    for owner in (view.ref, *(each.ref for each in view.turns)):
        bans = (line.check for line in (*check_lines(view.ref), *check_lines(owner)))
        forbidden = {each.tools[0] for each in bans if each and each.kind == "never"}
        for line in check_lines(owner):
            found = line.check
            if found and found.kind in ("calls", "before") and found.tools[0] in forbidden:
                yield CONTRADICTION.finding(
                    line.text.path,
                    f"This check requires a call that `never calls {one_line(found.tools[0])}` "
                    "forbids, so the two cannot both hold. Remove one of them.",
                    fix("Remove this check", Remove(line.rubric.path)),
                    severity=None if is_scored else "warning",
                )
