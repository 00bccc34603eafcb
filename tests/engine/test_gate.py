"""The gate and the comparison, on simulated agents."""

import math
from random import Random

import pytest

from evalset_lsp.results import gate, noise, reliability
from evalset_lsp.results.compare import compare
from evalset_lsp.results.model import Repetitions
from evalset_lsp.results.verdict import held_to_threshold
from tests.support.gating import INPUTS, findings, gated, sampled, simulated
from tests.support.results import call, case, failed_calls, metric, run_of

CASES = 15
SIZES = [(15, 200), (50, 60), (200, 20)]  # cases and gates; the benchmark has many more gates


def scored(name, score):
    metrics = [metric(score=score, status="informational")]
    return case(name, "scored", file="/a/set.json", metrics=metrics)


def played(was, **now):
    """Each case takes its next status in each try, and the last one stays."""
    left = {name: list(statuses) for name, statuses in now.items()}

    def draw(name):
        return case(name, left[name].pop(0) if left[name][1:] else left[name][0])

    return gated(run_of(*(case(name, status) for name, status in was.items())), draw, list(now))


@pytest.mark.parametrize(("cases", "gates"), SIZES)
def test_an_unchanged_agent_is_rarely_failed_and_at_most_twice_as_dear(cases, gates):
    outcome = simulated(cases, gates)

    assert outcome.failed <= 0.05
    assert outcome.runs <= 2


def test_false_alarms_stay_rare_where_every_case_is_at_the_lowest_rate():
    assert simulated(CASES, 200, highest=0.8).failed <= 0.05


@pytest.mark.parametrize(("cases", "gates"), SIZES)
@pytest.mark.parametrize("repeat", [1, 3])
def test_a_case_that_goes_from_always_to_never_is_always_caught(cases, gates, repeat):
    assert simulated(cases, gates // 4, first=0, repeat=repeat).caught == 1


@pytest.mark.parametrize(("repeat", "target"), [(1, 0.5), (3, 0.8)])
def test_a_fall_to_40_percent_is_caught_as_often_as_the_report_says(repeat, target):
    told = {n: 1 - reliability.Test(n).chance_of_a_miss(repeat) for n, _ in SIZES}

    caught = simulated(CASES, 300, first=0.4, repeat=repeat).caught

    assert min(caught, *told.values()) >= target
    assert caught == pytest.approx(told[CASES], abs=0.06)


def test_the_report_says_what_the_run_could_not_detect():
    baseline = run_of(case("a"), case("b"))

    fresh = gate.judge(baseline, run_of(case("a"), case("b"))).blind_spot
    stored = gate.judge(baseline, run_of(case("a"), origin="rescore"), lambda *_: False).blind_spot

    assert fresh.startswith("With one try of each case, this run would miss a case")
    assert "passes only 40% of the time in 43 of 100 gates" in fresh
    assert stored.endswith("a change in the agent; it left out 1 case of the baseline.")


def test_many_cases_that_each_fell_a_little_fail_the_gate_together():
    assert simulated(50, 20, lowest=0.55, highest=0.55).failed == 1


def test_baselines_that_are_not_all_green_raise_no_more_false_alarms():
    random, failed, different = Random(1), 0, 0
    for _ in range(200):
        rates = {str(n): random.uniform(0.8, 1) for n in range(CASES)}

        def draw(name, rates=rates):
            return sampled(random, name, rates[name])

        baseline = run_of(*map(draw, rates), inputs=INPUTS)
        run, verdict = gated(baseline, draw, rates)
        failed += not verdict.passed
        different += compare(baseline, run).verdict != "within noise"

    assert max(failed, different) <= 10


def test_six_of_20_cases_that_fail_once_are_flaky():
    now = {str(n): ["failed", "passed"] if n < 6 else ["passed"] for n in range(20)}

    _, verdict = played(dict.fromkeys(now, "passed"), **now)

    assert (verdict.passed, [*findings(verdict).values()]) == (True, ["flaky"] * 6)


def test_a_case_that_was_flaky_when_the_baseline_was_made_is_still_guarded():
    refreshed, _ = played({"a": "passed"}, a=["failed", "passed"])

    _, verdict = gated(refreshed, lambda name: case(name, "failed"), ["a"])

    assert (verdict.passed, findings(verdict)) == (False, {"a": "regression"})


@pytest.mark.parametrize(("now", "finding"), [("a", "known failure"), ("b", "new failure")])
def test_a_known_failure_may_only_fail_as_it_did(now, finding):
    def calling(tool):
        return failed_calls([call("look_up")], [call("look_up"), call(tool)])

    _, verdict = gated(run_of(calling("a")), lambda _: calling(now), ["first"])

    assert (verdict.passed, findings(verdict)) == (now == "a", {"first": finding})


def test_noisy_scores_pass_and_a_fallen_one_does_not():
    random, names, failed = Random(3), [str(n) for n in range(CASES)], 0

    def draw(name):
        return scored(name, random.gauss(0.7, 0.05))

    for _ in range(100):
        failed += not gated(run_of(*map(draw, names)), draw, names)[1].passed
    _, fallen = gated(run_of(scored("a", 1.0)), lambda name: scored(name, 0.0), ["a"])

    assert failed <= 5
    assert (fallen.passed, findings(fallen)) == (False, {"a": "regression"})


@pytest.mark.parametrize(
    ("now", "found"),
    [
        ({"team": 0.5, "brief": 1.0}, ["team fell from 0.90 to 0.50."]),
        ({"team": 0.9, "brief": 0.5, "new": 0.1}, []),
    ],
)
def test_without_thresholds_each_metric_is_held_to_its_own_score(now, found):
    def result(scores):
        metrics = [held_to_threshold(name, score, None, None) for name, score in scores.items()]
        return case("a", "scored", metrics=metrics)

    baseline = run_of(result({"team": 0.9, "brief": 0.5}))
    run, verdict = gated(baseline, lambda _: result(now), ["a"])

    assert [each.detail for each in verdict.failing] == found
    assert compare(baseline, run).cases[0].causes == found


def test_a_known_failure_that_passed_half_of_many_tries_may_not_fall_to_never():
    def result(passed):
        return case("a", "failed", repetitions=Repetitions(total=60, passed=passed))

    _, verdict = gated(run_of(result(25)), lambda _: result(0), ["a"])

    assert [each.detail for each in verdict.failing] == ["Passed 0 of 60, and 25 of 60 before."]


def test_each_kind_of_case_that_passes_gets_its_finding():
    was = {"known": "failed", "fixed": "error", "flaky": "passed", "ok": "passed"}
    now = {"known": ["failed"], "fixed": ["passed"], "flaky": ["failed", "passed"]}

    _, verdict = played(was, **now, ok=["passed"], new=["passed"])

    assert verdict.passed
    assert findings(verdict) == {"known": "known failure", "fixed": "fixed", "flaky": "flaky"}


@pytest.mark.parametrize(
    ("was", "tries", "finding"),
    [
        ("passed", ["incomplete"], "incomplete"),
        ("passed", ["failed", "incomplete"], "incomplete"),
        ("passed", ["failed", "error"], "error"),
        ("error", ["error"], "error"),
        ("incomplete", ["incomplete"], "incomplete"),
        (None, ["failed"], "new failure"),
    ],
)
def test_what_no_further_try_and_no_baseline_excuses(was, tries, finding):
    run, verdict = played({"a": was} if was else {}, a=[*tries, "passed"])

    assert (verdict.passed, findings(verdict)) == (False, {"a": finding})
    assert len(run.reruns) == len(tries) - 1


@pytest.mark.parametrize("accept_weaker", [False, True])
def test_a_case_that_is_gone_is_listed_and_fails_unless_accepted(accept_weaker):
    baseline = run_of(case("a"), case("b", "failed"))

    verdict = gate.judge(baseline, run_of(case("a")), accept_weaker=accept_weaker)

    assert (verdict.passed, findings(verdict)) == (accept_weaker, {"b": "vanished"})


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


@pytest.mark.parametrize(("before", "after"), [(5, 2), (4, 2), (5, 3), (3, 0)])
def test_the_repeats_that_are_advised_show_such_a_fall_four_times_in_five(before, after):
    random = Random(4)

    def passes(count):
        return [1] * count + [0] * (5 - count)

    def drawn(count, repeats):
        return [random.random() < count / 5 for _ in range(repeats)]

    repeats = noise.repeats_needed([noise.Samples(passes(before), passes(after))])
    pairs = (noise.Samples(drawn(before, repeats), drawn(after, repeats)) for _ in range(200))

    assert 0.75 <= sum(noise.p_value([each]) <= noise.LEVEL for each in pairs) / 200 <= 0.97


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
