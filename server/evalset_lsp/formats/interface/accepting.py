"""What a format gives back when behaviour is to become a case's expectation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.markup import listed
from evalset_lsp.document.edits import Change
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.interface.part import File, Part
from evalset_lsp.formats.interface.plan import ConfigEdit

if TYPE_CHECKING:
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult


PLEASE_REVIEW = "It expects what the agent did, right or wrong, so review it."


class Difference(NamedTuple):
    """Between what a case expects and what the agent did."""

    subject: Literal["calls", "response", "output", "confirmation"]
    turn: int | None
    changes: tuple[Change, ...]  # that accept it, from the case; none if nothing can be
    loosened: tuple[tuple[str, str], ...] = ()  # each value that gets a matcher, and why
    remark: str | None = None  # why it, or a part of it, is not accepted as it is


@dataclass(frozen=True)
class Enforcement:
    """What it takes for a metric to read the expectations that a command writes."""

    changes: Mapping[int, Sequence[Change]] = field(default_factory=dict)  # more, for each case
    config: ConfigEdit = field(default_factory=ConfigEdit)
    notes: Sequence[str] = ()


class Accepting(Part[File]):
    """Holds a result against the text of its case."""

    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        """Where in a case to show a failure; on its id by default."""
        return None

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        """Fixes that make what the agent did the expectation. Paths start at the case."""
        return ()

    def mock_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        """Fixes that give a mock what the tool returned. The result is stale once it is mocked."""
        return ()

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        """From current behaviour. `earlier` runs of the same agent show which values vary."""
        return ()

    def enforcement(self, changes: Mapping[int, Sequence[Change]]) -> Enforcement:
        """For these changes to the cases with these indexes."""
        return Enforcement()

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        """Current behaviour's result, less the metrics that edits since may have satisfied."""
        return result

    def is_unanswered(self, index: int) -> bool:
        """Whether a case says what the agent is asked, and nothing of what it should do."""
        return False


def accept_fixes(
    differences: Sequence[Difference],
    turn: int | None,
    case: tuple[Accepting[Any], int] | None = None,
) -> Iterator[Fix]:
    """For each difference in the turn at the cursor, and for all at once.

    With the `case` that they are of, each also puts in force the metrics that it needs.
    """
    usable = [each for each in differences if each.changes]
    here = [each for each in usable if each.turn == turn]
    groups = [(f"Accept the actual {each.subject} as expected", [each]) for each in here]
    if len(usable) > min(len(here), 1):
        groups.append(("Accept all that the agent did in this case", usable))
    for title, group in groups:
        changes = [change for each in group for change in each.changes]
        names = dict.fromkeys(name for each in group for name, _ in each.loosened)
        title += f", with matchers for {listed(names, 3)}" if names else ""
        needed = case[0].enforcement({case[1]: changes}) if case else Enforcement()
        more = (change for each in needed.changes.values() for change in each)
        yield needed.config.fix(title, *changes, *more)


def explanations(differences: Sequence[Difference]) -> list[str]:
    found = []
    for each in differences:
        found += [f"{name} {why}, so a matcher takes its place." for name, why in each.loosened]
        found += [each.remark] if each.remark else []
    return list(dict.fromkeys(found))
