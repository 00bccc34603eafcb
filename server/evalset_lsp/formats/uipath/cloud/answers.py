"""Reads the rows that `uip` prints, whose scores and durations are text for people."""

import contextlib
import re
from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.cloud import CloudComparison, CloudRun, Pair, Status
from evalset_lsp.formats.uipath.cloud.program import run_argument

Score = float | bool | None

_STATUSES: tuple[Status, ...] = ("pending", "running", "completed", "failed")
_NUMBER = r"\d{1,15}(?:\.\d+)?(?:e-\d+)?"
_UNIT_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_DURATION = re.compile(rf"({_NUMBER}) ?(ms|s|m|h)")
_MAX_SCORES_TEXT = 5000


def rows_of(data: Ref) -> list[Ref]:
    """`Data` is the list, or holds it, or holds only a message when there is nothing to list."""
    if data.is_object and not data.value.keys() <= {"Message"}:
        data = data.key("Results") if data.key("Results").present else data
    elif data.is_object:
        return []
    if not isinstance(data.value, list) or not all(row.is_object for row in data.items()):
        raise RunError("uip answered with something other than the documented list.")
    return data.items()


def text_of(ref: Ref) -> str | None:
    """A dash means none."""
    return None if ref.value in (None, "", "-") else str(ref.value)


def status_of(ref: Ref) -> Status:
    """By name or by number. An unknown one is refused, since it may or may not be final."""
    for number, status in enumerate(_STATUSES):
        if str(ref.value).lower() in (status, str(number)):
            return status
    raise RunError(f"uip reported the status {quoted(str(ref.value))}, which is not documented.")


def score_of(value: Any) -> Score:
    text = str(value).strip().lower()
    if text in ("true", "false"):
        return text == "true"
    return float(text) if re.fullmatch(_NUMBER, text) and float(text) <= 100 else None


def count_of(ref: Ref) -> int | None:
    return int(ref.value) if re.fullmatch(r"[0-9]{1,15}", str(ref.value)) else None


def seconds_of(ref: Ref) -> float | None:
    parts = _DURATION.findall(ref.text or "")
    return sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in parts) if parts else None


def evaluator_scores(row: Ref, known_names: Collection[str]) -> dict[str, Score]:
    """From "a: 0.9, b: 0.8". A name that we know may itself hold a comma or a colon."""
    given = row.key("EvaluatorScores")
    if given.is_object:
        return {member.name: score_of(member.value) for member in given.members()}
    names = [*map(re.escape, sorted(known_names, key=len, reverse=True)), ".+?"]
    pattern = re.compile(rf"({'|'.join(names)}): *([^,:]*)(?:, *|$)", re.DOTALL)
    text, position = (given.text or "")[:_MAX_SCORES_TEXT], 0
    scores: dict[str, Score] = {}
    while match := pattern.match(text, position):
        name = match[1]
        while name in scores:  # two evaluators of one name
            name += "'"
        scores[name], position = score_of(match[2]), match.end()
    return scores


class Scale:
    """Brings scores to 0-1. The service's scale is documented as both 0-1 and 0-100."""

    def __init__(self, scores: Iterable[tuple[str, Score]], kept: Collection[str] = ()) -> None:
        """`scores` are all of one answer, each with the name of its column."""
        numbers = [(name, score) for name, score in scores if isinstance(score, float)]
        above_one = {name for name, score in numbers if score > 1 and name not in kept}
        self._is_percent = bool(above_one)
        # One evaluator's prompt may ask for 0-1 where the others ask for 0-100.
        self._unscaled = {name for name, score in numbers if 0 < score < 1} - above_one
        self._unscaled.update(kept)

    def __call__(self, name: str, score: Score) -> float | None:
        if isinstance(score, float) and self._is_percent and name not in self._unscaled:
            return round(score / 100, 10)
        return None if score is None else float(score)


def scores_by_row(
    rows: Sequence[Ref], known_names: Collection[str], own_scales: Collection[str] = ()
) -> list[tuple[float | None, dict[str, float | None]]]:
    """Each row's own score and its evaluators' scores, from 0 to 1.

    The evaluators in `own_scales` keep their scores, and so does the mean that they are part of.
    """
    raw = [(score_of(row.key("Score").value), evaluator_scores(row, known_names)) for row in rows]
    kept = {"", *own_scales} if own_scales else ()
    scale = Scale((each for own, named in raw for each in (("", own), *named.items())), kept)
    return [(scale("", own), {k: scale(k, v) for k, v in named.items()}) for own, named in raw]


def cloud_runs(
    rows: Sequence[Ref], known_names: Collection[str], own_scales: Collection[str] = ()
) -> list[CloudRun]:
    return [
        CloudRun(
            cloud_run_id=run_argument(row.key("EvalSetRunId").text or ""),
            status=status_of(row.key("Status")),
            score=score,
            evaluator_scores=named,
            cases=count_of(row.key("TestCases")),
            seconds=seconds_of(row.key("Duration")),
            created_at=_time_of(row.key("CreatedAt")),
        )
        for row, (score, named) in zip(
            rows, scores_by_row(rows, known_names, own_scales), strict=True
        )
    ]


def comparison_of(
    data: Ref, run_a: str, run_b: str, own_scales: Collection[str] = ()
) -> CloudComparison:
    """Deltas are worked out again, since uip's are text on the service's scale."""
    if not all(data.key(side).is_object for side in ("RunA", "RunB")):
        raise RunError("uip answered with something other than the documented comparison.")
    whole = {
        f"{key}{side}": data.key(f"Run{side}").key(key).value
        for key in ("Score", "Status")
        for side in "AB"
    }
    rows = [Ref(whole | {"TestCase": "Whole set"}), *data.key("TestCases").items()]
    raw = [[score_of(row.key(f"Score{side}").value) for side in "AB"] for row in rows]
    scale = Scale((("", score) for scores in raw for score in scores), [""] if own_scales else [])
    pairs = []
    for row, scores in zip(rows, raw, strict=True):
        a, b = (scale("", score) for score in scores)
        statuses = (row.key(f"Status{side}") for side in "AB")
        status_a, status_b = (status_of(each) if text_of(each) else None for each in statuses)
        pairs.append(
            Pair(
                name=text_of(row.key("TestCase")) or "",
                score_a=a,
                score_b=b,
                delta=None if a is None or b is None else round(a - b, 10),
                status_a=status_a,
                status_b=status_b,
            )
        )
    return CloudComparison(run_a=run_a, run_b=run_b, overall=pairs[0], cases=pairs[1:])


def _time_of(ref: Ref) -> datetime | None:
    with contextlib.suppress(ValueError):
        moment = datetime.fromisoformat(ref.text or "")
        # The year 1 is what a .NET service sends for no time at all.
        if 1970 < moment.year < 9999:
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return None
