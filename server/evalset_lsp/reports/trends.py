"""Each metric's mean over earlier runs of the same cases, placed on a plot."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from evalset_lsp.reports.content import requested
from evalset_lsp.results.model import CaseResult, Run
from evalset_lsp.results.pairing import Key, by_key

_RUNS_SHOWN, _FEWEST_RUNS, _SMALLEST_MOVE = 30, 3, 0.01


@dataclass(frozen=True)
class Point:
    run: Run
    mean: float
    cases: int


@dataclass(frozen=True)
class Trend:
    name: str
    points: list[Point]  # oldest first
    cases: int  # a point of fewer is not comparable with the others
    threshold: float | None

    @property
    def range(self) -> tuple[float, float]:
        values = [0, 1, self.threshold or 0, *(point.mean for point in self.points)]
        return math.floor(min(values)), math.ceil(max(values))

    @property
    def shows_something(self) -> bool:
        """Two points are a comparison, and a flat line is one figure."""
        means = [point.mean for point in self.points if point.cases == self.cases]
        return len(means) >= _FEWEST_RUNS and max(means) - min(means) >= _SMALLEST_MOVE

    def across(self, index: int) -> float:
        """From 0 to 1, like `up`."""
        return index / (len(self.points) - 1) if self.points[1:] else 0.5

    def up(self, value: float) -> float:
        low, high = self.range
        return (value - low) / (high - low)


def trends(run: Run, past: Sequence[Run]) -> list[Trend]:
    """Up to `run`. Re-scores and replays are no samples of the agent, so they are left out."""
    earlier = {each.run_id: each for each in past if each.started_at <= run.started_at}
    runs = sorted((earlier | {run.run_id: run}).values(), key=lambda each: each.started_at)
    paired = [
        (each, by_key(each, run)[0])
        for each in runs
        if each.origin == "run" and not each.is_conversation
    ]
    own = {(case.file, case.id): case for case in run.cases}
    found = []
    for name in dict.fromkeys(name for case in run.cases for name in requested(case)):
        wanted = _scores(own, name).keys() or own.keys()
        points = []
        for each, cases in paired:
            fresh = {k: cases[k] for k in wanted if k in cases and cases[k].origin == "run"}
            if scores := _scores(fresh, name):
                points.append(Point(each, statistics.fmean(scores.values()), len(scores)))
        limits = {m.threshold for case in run.cases if (m := requested(case).get(name))}
        limit = limits.pop() if len(limits) == 1 else None
        if points:
            threshold = limit if limit and math.isfinite(limit) else None
            found.append(Trend(name, points[-_RUNS_SHOWN:], len(wanted), threshold))
    return [each for each in found if each.shows_something]


def _scores(cases: dict[Key, CaseResult], name: str) -> dict[Key, float]:
    metrics = {key: requested(case).get(name) for key, case in cases.items()}
    return {
        key: m.score
        for key, m in metrics.items()
        if m and m.score is not None and math.isfinite(m.score)
        if m.status != "not_evaluated" and not m.is_idle
    }
