"""The gate and the comparison, on simulated agents."""

import math
from random import Random

import pytest

from evalset_lsp.results import gate, noise
from evalset_lsp.results.compare import compare
from evalset_lsp.results.model import Repetitions
from tests.support.results import case, metric, run_of

CASES = 15
INPUTS = {"app/agent.py": "same"}


def sampled(random, name, rate, repeat=1):
    passed = sum(random.random() < rate for _ in range(repeat))
    runs = Repetitions(total=repeat, passed=passed) if repeat > 1 else None
    return case(
        name, "passed" if passed == repeat else "failed", file="/a/set.json", repetitions=runs
    )


def scored(name, score):
    metrics = [metric(score=score, status="informational")]
    return case(name, "scored", file="/a/set.json", metrics=metrics)


def gated(baseline, draw, names):
    run = run_of(*map(draw, names), inputs=INPUTS)
    while suspects := gate.suspects(baseline, run):
        run.reruns += [draw(each.id) for each in suspects]
    return run, gate.judge(baseline, run)


def findings(verdict):
    return {each.id: each.finding for each in verdict.cases}


@pytest.mark.parametrize(("lowest", "highest", "repeat"), [(0.8, 1, 1), (0.8, 0.8, 1), (0.8, 1, 3)])
def test_an_unchanged_agent_is_rarely_failed_or_called_different(lowest, highest, repeat):
    random, trials, failed, different = Random(1), 600, 0, 0
    for _ in range(trials):
        rates = {str(n): random.uniform(lowest, highest) for n in range(CASES)}

        def draw(name, rates=rates):
            return sampled(random, name, rates[name], repeat)

        baseline = run_of(*map(draw, rates), inputs=INPUTS)
        run, verdict = gated(baseline, draw, rates)
        failed += not verdict.passed
        different += compare(baseline, run).verdict != "within noise"

    assert failed / trials <= 0.05
    assert different / trials <= 0.05


@pytest.mark.parametrize("repeat", [1, 2, 5])
def test_a_case_that_goes_from_always_to_never_is_always_caught(repeat):
    random = Random(2)
    for _ in range(100):
        rates = {str(n): random.uniform(0.8, 1) for n in range(CASES)} | {"0": 1}
        baseline = run_of(*(sampled(random, n, rate, repeat) for n, rate in rates.items()))
        rates["0"] = 0

        run, verdict = gated(baseline, lambda n, r=rates: sampled(random, n, r[n], repeat), rates)

        assert (verdict.passed, findings(verdict)["0"]) == (False, "regression")
        assert sum(each.id == "0" for each in run.reruns) < gate.TRIES


def test_noisy_scores_pass_and_a_fallen_one_does_not():
    random, names, failed = Random(3), [str(n) for n in range(CASES)], 0

    def draw(name):
        return scored(name, random.gauss(0.7, 0.05))

    for _ in range(100):
        failed += not gated(run_of(*map(draw, names)), draw, names)[1].passed
    _, fallen = gated(run_of(scored("a", 1.0)), lambda name: scored(name, 0.0), ["a"])

    assert failed <= 5
    assert (fallen.passed, findings(fallen)) == (False, {"a": "regression"})


def test_each_kind_of_case_gets_its_finding():
    was = {"known": "failed", "fixed": "error", "flaky": "passed", "gone": "passed", "ok": "passed"}
    now = {"known": ["failed"], "fixed": ["passed"], "flaky": ["failed", "error", "passed"]}
    now |= {"ok": ["passed"], "new": ["passed"]}
    baseline = run_of(*(case(name, status) for name, status in was.items()))

    _, verdict = gated(baseline, lambda name: case(name, now[name].pop(0)), list(now))

    assert verdict.passed
    assert findings(verdict) == {
        "known": "known failure",
        "fixed": "fixed",
        "flaky": "flaky",
        "gone": "vanished",
    }


@pytest.mark.parametrize(
    ("name", "tries", "finding"),
    [
        ("old", ["incomplete", "passed"], "incomplete"),
        ("old", ["failed", "incomplete", "passed"], "incomplete"),
        ("new", ["failed", "passed"], "new failure"),
    ],
)
def test_what_no_second_try_excuses(name, tries, finding):
    left = list(tries)

    _, verdict = gated(run_of(case("old")), lambda name: case(name, left.pop(0)), [name])

    assert (verdict.passed, findings(verdict)[name], left) == (False, finding, ["passed"])


def test_a_run_that_was_cut_short_does_not_pass():
    assert not gate.judge(run_of(case("a")), run_of(case("a"), state="cancelled")).passed


def test_two_flips_with_unchanged_inputs_are_flaky_and_within_noise():
    before = run_of(
        *(case(str(n), "failed" if n < 3 else "passed") for n in range(15)), inputs=INPUTS
    )
    after = run_of(
        *(case(str(n), "failed" if n < 1 else "passed") for n in range(15)), inputs=INPUTS
    )

    comparison = compare(before, after)

    assert (comparison.verdict, comparison.p_value) == ("within noise", 0.5)
    assert [each.id for each in comparison.cases if each.flaky] == ["1", "2"]
    assert not compare(after, before).has_regression
    changed = compare(after, before.model_copy(update={"inputs": {"app/agent.py": "edited"}}))
    assert (changed.has_regression, changed.inputs_changed) == (True, ["app/agent.py"])
    repeats = comparison.repeats_needed
    settled = [noise.Samples([0] * n, [1] * n) for n in (repeats, repeats - 1)]
    assert noise.p_value([settled[0]] * 2) <= noise.LEVEL < noise.p_value([settled[1]] * 2)


def test_re_scores_and_replays_are_no_samples():
    before = run_of(*(case(str(n), "failed") for n in range(15)))
    after = run_of(*(case(str(n), origin=("rescore", "replay")[n % 2]) for n in range(15)))

    assert (compare(before, after).verdict, compare(before, after).sampled) == ("within noise", 0)
    assert compare(before, run_of(*(case(str(n)) for n in range(15)))).verdict == "better"


def test_the_test_is_mcnemars_for_single_runs_and_fishers_for_one_case():
    flips = [noise.Samples([0], [1])] * 8 + [noise.Samples([1], [0])] + [noise.Samples([1], [1])]

    assert noise.p_value(flips) == pytest.approx(2 * (1 + 9) / 2**9)
    assert noise.p_value([noise.Samples([1] * 5, [0] * 5)]) == pytest.approx(2 / math.comb(10, 5))


@pytest.mark.parametrize(
    ("file", "inner", "is_paired"),
    [
        ("/ci/build/tests/a/set.json", "tests/a/set.json", True),
        ("C:\\work\\tests\\a\\set.json", "", True),
        ("/home/project/tests/b/set.json", "tests/b/set.json", False),
        ("/home/project/tests/b/set.json", "", False),
    ],
)
def test_files_pair_across_machines_but_not_across_folders(file, inner, is_paired):
    here = case(file="/home/project/tests/a/set.json", file_in_project="tests/a/set.json")

    comparison = compare(run_of(case(file=file, file_in_project=inner)), run_of(here))

    assert (len(comparison.cases) == 1) == is_paired


def test_taking_the_threshold_away_hides_no_fall():
    baseline = run_of(case("a", "passed", file="/a/set.json", metrics=[metric(score=1.0)]))
    run, verdict = gated(baseline, lambda name: scored(name, 0.0), ["a"])

    assert findings(verdict) == {"a": "regression"}
    assert compare(baseline, run).has_regression


@pytest.mark.parametrize("order", [1, -1])
def test_projects_that_name_their_sets_alike_are_not_mixed_up(order):
    def of(folder, status):
        return case("a", status, file=f"{folder}/set.json", file_in_project="set.json")

    baseline = run_of(*[of("/old/one", "passed"), of("/old/two", "failed")][::order])
    outcomes = {
        c.file: c.outcome for c in compare(baseline, run_of(of("/new/one", "failed"))).cases
    }

    assert outcomes == {"/new/one/set.json": "regressed", "/old/two/set.json": "only before"}


@pytest.mark.parametrize(
    ("asked", "inputs", "is_flaky"),
    [("x", INPUTS, True), ("other", INPUTS, False), ("x", INPUTS | {"new.md": "1"}, False)],
)
def test_a_flip_is_flaky_only_with_the_same_agent_and_files(asked, inputs, is_flaky):
    before = run_of(case("a", "passed", asked_digest="x"), inputs=INPUTS)
    after = run_of(case("a", "failed", asked_digest=asked), inputs=inputs)

    assert compare(before, after).has_regression != is_flaky
