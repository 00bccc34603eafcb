"""Whether a case's latest result is current, and what it needs if not."""

from __future__ import annotations

import difflib
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from evalset_lsp.core.markup import one_line
from evalset_lsp.formats.interface.evalfile import TURN_TITLE_LENGTH, EvalFile

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult, Needs
    from evalset_lsp.store.history import Stored
    from evalset_lsp.store.inputs import Inputs

_MAX_CHANGES = 20


class LatestResult(NamedTuple):
    result: CaseResult
    previous: CaseResult | None
    case_changed: bool
    stale: bool
    changes: tuple[str, ...] = ()  # why it is stale, such as "app/tools.py changed"
    needs: Needs | None = None  # the cheapest way to a current and whole result
    stored: Stored | None = None  # what a re-score starts from
    behaviour_changed: bool = False  # the agent might now do something else

    @property
    def is_green(self) -> bool:
        return self.result.succeeded and not self.stale


class _Changes(NamedTuple):
    to_behaviour: Sequence[str]
    # Only a run ends these, but today's agent did what is stored, so that can be scored again.
    doubts: Sequence[str] = ()
    to_scores: Sequence[str] = ()


class Present:
    """A file as it is now, to hold results against."""

    def __init__(
        self,
        file: EvalFile,
        is_eval_file: Callable[[Path], bool],
        newest_versions: Callable[[str], list[str] | None],
    ) -> None:
        self._newest_versions = newest_versions
        self._file = file
        self._is_eval_file = is_eval_file
        self._running = file.running
        self._changes: dict[str, _Changes] = {}

    def held(self, index: int, stored: Stored, previous: CaseResult | None = None) -> LatestResult:
        from evalset_lsp.store.restoring import shown_result

        result = shown_result(stored, self._file.root)
        case_changed = result.case_digest != self._running.case_digest(index)
        to_behaviour, doubts, to_scores = self._changed_inputs(stored.inputs)
        asked = self._running.asked_digest(index)
        if result.stale_reason:
            to_behaviour = [result.stale_reason.rstrip(".")]
        elif result.asked_digest != asked and stored.inputs:
            is_input = result.asked_digest.split()[:1] != asked.split()[:1]
            what = "the case" if is_input else "the choice of agent, or how it is run,"
            to_behaviour = [f"{what} changed", *to_behaviour]
        elif case_changed:
            to_scores = ["what the case expects changed", *to_scores]
        if stored.inputs and result.context_digest != self._context:
            to_scores = [*to_scores, "the criteria changed"]
        needs: Needs | None = result.needs
        if to_behaviour or doubts or to_scores or needs:
            is_same = not (to_behaviour or doubts or result.lacks_a_secret)
            can_rescore = self._running.can_rescore and stored.has_evidence and is_same
            needs = "rescore" if can_rescore and needs != "run" else "run"
        changes = tuple([*to_behaviour, *doubts, *to_scores][:_MAX_CHANGES])
        return LatestResult(
            result,
            previous,
            case_changed,
            bool(changes),
            changes,
            needs,
            stored,
            bool(to_behaviour),
        )

    def can_reuse(self, stored: Stored) -> bool:
        """Whether a model would still answer as it did then. One that gave no result is asked."""
        result, inputs = stored.result, stored.inputs
        if inputs is None or result.needs == "run" or result.stale_reason:
            return False
        return not any(self._changed_inputs(inputs.of_answers))

    @cached_property
    def _context(self) -> str:
        return self._running.context_digest()

    def _changed_inputs(self, inputs: Inputs | None) -> _Changes:
        if inputs is None:
            return _Changes(["an earlier version stored this without what the run read"])
        if inputs.key not in self._changes:
            from evalset_lsp.store import changes
            from evalset_lsp.store.inputs import EDITION

            doubts = changes.own_changes(self._file.files, self._file.root, inputs)
            if inputs.edition < EDITION:
                doubts.append("an earlier version of evalset-lsp ran this, and saw less")
            files, root = self._file.files, self._file.root
            to_behaviour = files.cached(
                # A program that uses the Python API may change its environment between runs.
                ("changes", root, inputs.key, hash(frozenset(os.environ.items()))),
                lambda: changes.changes_to_behaviour(files, root, inputs, self._is_eval_file),
            )
            newest = {m: v for m in inputs.model_versions if (v := self._newest_versions(m))}
            to_behaviour = [*to_behaviour, *changes.changes_to_models(inputs, newest)]
            if changes.uses_other_python(root, inputs, self._file.interpreter):
                to_behaviour = ["the interpreter changed", *to_behaviour]
            self._changes[inputs.key] = _Changes(
                to_behaviour,
                doubts,
                changes.changes_to_metrics(files, root, inputs),
            )
        return self._changes[inputs.key]


def judge_calls(file: EvalFile, index: int, latest: LatestResult) -> int:
    """How many a re-score of the case would make, at most."""
    result = latest.stored.result if latest.stored else latest.result
    answered, turns, repetitions = result.judge_requests, len(result.turns), result.times_run
    requests = file.running.judge_requests(index)
    new = repetitions * sum(max(r.total(turns) - answered.get(r.key, 0), 0) for r in requests)
    lacking = result.calls_lacking.get("judge", 0)
    made = result.usage.judge.calls - lacking if result.usage else None
    missing = (
        repetitions * sum(answered.values()) - made if result.needs and made is not None else 0
    )
    return new + max(missing, 0) if result.status != "error" else 0


def turn_pairs(file: EvalFile, index: int, latest: LatestResult) -> dict[int, int]:
    """For each of the case's turns, the turn of the result that answered the same words."""
    turns, ran = file.cases[index].turns, latest.result.turns
    if len(turns) == len(ran) and latest.result.asked_digest == file.running.asked_digest(index):
        return {number: number for number in range(len(turns))}
    titles = [one_line(turn.user_text, TURN_TITLE_LENGTH) for turn in ran]
    matcher = difflib.SequenceMatcher(None, [turn.title for turn in turns], titles, autojunk=False)
    return {
        a + step: b + step for a, b, size in matcher.get_matching_blocks() for step in range(size)
    }
