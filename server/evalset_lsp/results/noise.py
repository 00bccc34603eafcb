"""Whether two runs differ by more than chance: an exact permutation test, paired by case.

If nothing changed, any of a case's samples could as well have fallen into the other run. With one
pass or failure for each case this is McNemar's exact test, and with repeats the exact
Cochran-Mantel-Haenszel test.
"""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

LEVEL = 0.05
_Z = statistics.NormalDist().inv_cdf(1 - LEVEL / 2)
_Z_POWER = statistics.NormalDist().inv_cdf(0.8)
_MAX_REPEATS = 100
# Scores are rounded to this many steps, and to fewer where the sums would grow too many.
_STEPS, _MAX_SUMS = 100, 4000


class Samples(NamedTuple):
    """One case's outcomes in two runs, each from 0 to 1."""

    before: Sequence[float]
    after: Sequence[float]

    @property
    def pooled(self) -> list[float]:
        return [*self.before, *self.after]

    @property
    def gain(self) -> float:
        """How much more the later run got than its share."""
        return sum(self.after) - len(self.after) * statistics.fmean(self.pooled)


def gain(cases: Sequence[Samples]) -> float:
    return round(sum(case.gain for case in cases), 9)


def p_value(cases: Sequence[Samples]) -> float:
    """Two-sided: the chance of a difference as large, in either direction."""
    varying = [case for case in cases if len(set(case.pooled)) > 1]
    span = sum(len(case.after) * (max(case.pooled) - min(case.pooled)) for case in varying)
    steps = max(min(_STEPS, int(_MAX_SUMS / span)), 1) if varying else 1
    chances, seen = {0: 1.0}, 0
    for case in varying:
        values = [round(each * steps) for each in case.pooled]
        seen += sum(values[len(case.before) :])
        chances = _added(chances, _sums(values, len(case.after)))
    below = sum(chance for total, chance in chances.items() if total <= seen)
    above = sum(chance for total, chance in chances.items() if total >= seen)
    return min(2 * min(below, above), 1.0)


def repeats_needed(cases: Sequence[Samples]) -> int | None:
    """How often each case must run for the difference to show, four times in five.

    That is if it is as large as it looks.
    """
    varying = [case for case in cases if len(set(case.pooled)) > 1]
    if not gain(varying):
        return None
    shifts = [statistics.fmean(case.after) - statistics.fmean(case.before) for case in varying]
    spreads = [statistics.pvariance(case.pooled) for case in varying]
    own_spread = sum(statistics.pvariance(side) for case in varying for side in case) / 4
    half_step = max(max(case.pooled) - min(case.pooled) for case in varying) / 2
    for repeats in range(max(min(map(len, case)) for case in varying) + 1, _MAX_REPEATS + 1):
        variance = sum(spreads) * repeats**2 / (2 * repeats - 1)
        needed = _Z * math.sqrt(variance) + _Z_POWER * math.sqrt(own_spread * repeats)
        if abs(sum(shifts)) * repeats / 2 - half_step >= needed:
            return repeats
    return None


def _sums(values: list[int], drawn: int) -> dict[int, float]:
    """The chance of each total, when `drawn` of the values are taken at random."""
    ways = {(0, 0): 1}
    for value, count in Counter(values).items():
        grown: dict[tuple[int, int], int] = defaultdict(int)
        for (taken, total), number in ways.items():
            for more in range(min(count, drawn - taken) + 1):
                grown[taken + more, total + more * value] += number * math.comb(count, more)
        ways = grown
    every = math.comb(len(values), drawn)
    return {total: number / every for (taken, total), number in ways.items() if taken == drawn}


def _added(first: dict[int, float], second: dict[int, float]) -> dict[int, float]:
    chances: dict[int, float] = defaultdict(float)
    for a, chance_a in first.items():
        for b, chance_b in second.items():
            chances[a + b] += chance_a * chance_b
    return chances
