"""The real gate on simulated agents, whose cases each pass at a rate of their own."""

import functools
from random import Random
from typing import NamedTuple

from evalset_lsp.results import gate
from evalset_lsp.results.model import Repetitions
from tests.support.results import case, run_of

INPUTS = {"app/agent.py": "same"}


@functools.cache
def _result(name, passed, repeat):
    runs = Repetitions(total=repeat, passed=passed) if repeat > 1 else None
    status = "passed" if passed == repeat else "failed"
    return case(name, status, file="/a/set.json", repetitions=runs)


def sampled(random, name, rate, repeat=1):
    return _result(name, sum(random.random() < rate for _ in range(repeat)), repeat)


def gated(baseline, draw, names, again=None, **options):
    """`draw` gives a case's first result, and `again` those of its further tries."""
    run = run_of(*map(draw, names), inputs=INPUTS)
    while suspects := gate.suspects(baseline, run):
        run.reruns += [(again or draw)(each.id) for each in suspects]
    return run, gate.judge(baseline, run, **options)


def findings(verdict):
    return {each.id: each.finding for each in verdict.cases}


class Outcome(NamedTuple):
    failed: float  # the share of gates
    caught: float  # the share that name the first case as a regression
    runs: float  # over the first tries


def simulated(cases, gates, *, first=None, repeat=1, lowest=0.8, highest=1.0):
    """Against all-green baselines. The first case now passes at the rate `first`, if given."""
    random, names = Random(cases), [str(number) for number in range(cases)]
    baseline = run_of(*(_result(name, repeat, repeat) for name in names), inputs=INPUTS)
    failed = caught = reruns = 0
    for _ in range(gates):
        rates = {name: random.uniform(lowest, highest) for name in names}
        rates |= {} if first is None else {"0": first}
        run, verdict = gated(
            baseline,
            lambda name, rates=rates: sampled(random, name, rates[name], repeat),
            names,
            lambda name, rates=rates: sampled(random, name, rates[name]),
        )
        failed += not verdict.passed
        caught += not verdict.passed and findings(verdict).get("0") == "regression"
        reruns += len(run.reruns)
    return Outcome(failed / gates, caught / gates, 1 + reruns / (gates * cases * repeat))
