"""Whether a case has become less reliable: Wald's sequential test, and what it can miss.

A baseline is usually an all-green run that someone picked, so its one pass says little. Each case
is instead tried until its tries tell "passes 80% of the time" from "passes half as often".
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

USUAL_RATE = 0.8
MAX_TRIES = 60
# Of gates that an unchanged agent fails: those that single cases share, and those for the whole.
_CASES_LEVEL, OVERALL_LEVEL = 0.04, 0.005
_MISSES = 0.2
_OVERALL_FALLEN_RATE = 0.6

Decision = Literal["worse", "as before", "open"]


@dataclass(frozen=True)
class Test:
    among: int  # the cases that share the false alarms
    rate: float = USUAL_RATE  # of good tries, if nothing has changed

    def evidence(self, good: int, bad: int) -> float:
        """Above 0, the tries look more like a fall."""
        return _log_ratio(good, bad, self.rate, self.rate / 2)

    def decision(self, good: int, bad: int) -> Decision:
        evidence = self.evidence(good, bad)
        if evidence >= math.log(self.among / _CASES_LEVEL):
            return "worse"
        is_over = not bad or evidence <= math.log(_MISSES) or good + bad >= MAX_TRIES
        return "as before" if is_over else "open"

    def chance_of_a_miss(self, first_tries: int) -> float:
        """For a case that has fallen to half the rate."""
        rate, missed, tries = self.rate / 2, 0.0, 0
        chances = {0: 1.0}  # of each number of good tries, while the test is open
        while chances:
            grown, tries = defaultdict[int, float](float), tries + 1
            for good, chance in chances.items():
                grown[good + 1] += chance * rate
                grown[good] += chance * (1 - rate)
            chances = {}
            for good, chance in grown.items():
                decision = self.decision(good, tries - good) if tries >= first_tries else "open"
                if decision == "open":
                    chances[good] = chance
                missed += chance * (decision == "as before")
        return missed


def is_worse_overall(good: int, bad: int) -> bool:
    """For the tries of all cases together. It holds however the tries were chosen."""
    return _log_ratio(good, bad, USUAL_RATE, _OVERALL_FALLEN_RATE) >= -math.log(OVERALL_LEVEL)


def _log_ratio(good: int, bad: int, rate: float, fallen: float) -> float:
    return good * math.log(fallen / rate) + bad * math.log((1 - fallen) / (1 - rate))
