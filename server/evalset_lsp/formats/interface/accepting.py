"""What a format gives back when behaviour is to become a case's expectation."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from evalset_lsp.core.findings import Fix, NewFile, fix
from evalset_lsp.core.markup import listed
from evalset_lsp.document.edits import Change
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.interface.part import File, Part

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.plan import Rewrite
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult


class Difference(NamedTuple):
    """Between what a case expects and what the agent did."""

    subject: Literal["calls", "response", "output"]
    turn: int | None
    changes: tuple[Change, ...]  # that accept it, from the case; none if nothing can be
    loosened: tuple[tuple[str, str], ...] = ()  # each value that gets a matcher, and why
    remark: str | None = None  # why it, or a part of it, is not accepted as it is


class Enabling(Protocol):
    """The edit to a config that matchers need. It is empty if they work already."""

    @property
    def summary(self) -> str: ...
    @property
    def created(self) -> tuple[NewFile, ...]: ...
    @property
    def rewritten(self) -> tuple[Rewrite, ...]: ...
    def fix(self, title: str = "", *changes: Change) -> Fix: ...


class Accepting(Part[File]):
    """Holds a result against the text of its case."""

    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        """Where in a case to show a failure; on its id by default."""
        return None

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        """Fixes that make what the agent did the expectation. Paths start at the case."""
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

    def enabling_matchers(self) -> Enabling | None:
        return None

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        """Current behaviour's result, less the metrics that edits since may have satisfied."""
        return result

    def is_unanswered(self, index: int) -> bool:
        """Whether a case says what the agent is asked, and nothing of what it should do."""
        return False


def accept_fixes(
    differences: Sequence[Difference], turn: int | None, enabling: Enabling | None = None
) -> Iterator[Fix]:
    """For each difference in the turn at the cursor, and for all at once."""
    usable = [each for each in differences if each.changes]
    here = [each for each in usable if each.turn == turn]
    groups = [(f"Accept the actual {each.subject} as expected", [each]) for each in here]
    if len(usable) > min(len(here), 1):
        groups.append(("Accept all that the agent did in this case", usable))
    for title, group in groups:
        changes = [change for each in group for change in each.changes]
        names = dict.fromkeys(name for each in group for name, _ in each.loosened)
        if names and enabling:
            yield enabling.fix(f"{title}, with matchers for {listed(names, 3)}", *changes)
        else:
            yield fix(title, *changes)


def explanations(differences: Sequence[Difference]) -> list[str]:
    found = []
    for each in differences:
        found += [f"{name} {why}, so a matcher takes its place." for name, why in each.loosened]
        found += [each.remark] if each.remark else []
    return list(dict.fromkeys(found))
