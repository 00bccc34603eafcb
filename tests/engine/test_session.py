"""What the engine does for every format, on scripted steps."""

import asyncio
import json
from dataclasses import dataclass, field, replace

import pytest

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.settings import IdleTimeout, Settings
from evalset_lsp.engine import session as sessions
from evalset_lsp.engine.engine import Engine
from evalset_lsp.formats.interface.job import Earlier, RunOptions, Steps
from evalset_lsp.results.model import TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.results.tries import cut_short
from evalset_lsp.store.history import History
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.paths import store_path
from evalset_lsp.worker.trace import step
from tests.support.jobs import execute, job_of, with_engine
from tests.support.results import Listener, case, metric

SECRET = "hunter2-hunter2"


@dataclass
class Scripted(Steps):
    """A step is a list of acts: "finish a", "keep a", "hang", an exception or a function."""

    scores_as_it_goes = False
    generating: tuple
    scoring: tuple = ()
    given: dict = field(default_factory=dict)

    async def generate(self, case_ids, context):
        await self._act(self.generating, context)

    async def score(self, cases, context):
        self.given = dict(cases)
        await self._act(self.scoring, context)

    async def _act(self, acts, context):
        for act in acts:
            if isinstance(act, Exception):
                raise act
            if callable(act):
                act(context)
                continue
            verb, _, case_id = act.partition(" ")
            evidence = {"behaviour": [f"{case_id} said {SECRET}"]}
            if verb == "hang":
                await asyncio.Future()
            elif verb == "keep":
                context.keep(case(case_id, "incomplete"), evidence)
            else:
                context.case_finished(case(case_id), evidence)


def job(root, *generating, scoring=(), name="set.json", **settings):
    steps = Scripted(generating, scoring)
    return job_of(root, name, steps, ("a", "b"), settings=Settings(**settings))


def statuses(run):
    return {each.id: (each.status, each.needs) for each in run.cases}


def stored_evidence(root):
    history = History(root)
    rows = history.of_run(history.runs()[0].run_id)
    return {row.result.id: history.evidence([row.number])[row.number] for row in rows}


def cancelled_at_hang(job):
    async def work(engine):
        session = engine.session([job])
        running = asyncio.create_task(engine.execute(session))
        while not History(job.file.root).runs():
            await asyncio.sleep(0)
        session.cancel()
        return await running

    return with_engine(work)


def test_results_are_stamped_stored_as_they_come_and_put_in_file_order(tmp_path):
    stored = []
    listener = Listener(lambda: stored.append(len(History(tmp_path).runs()[0].cases)))

    run = execute(job(tmp_path, "finish b", "finish a"), listener=listener)

    assert stored == [1, 2]
    assert run.succeeded
    a = run.cases[0]
    assert (a.id, a.file) == ("a", str(tmp_path / "set.json"))
    assert (a.case_digest, a.context_digest) == ("digest of a", "context")
    assert History(tmp_path).get(run.run_id) == run


def test_an_answered_case_is_stored_at_once_and_its_scores_take_its_place(tmp_path):
    stored = []
    listener = Listener(lambda: stored.append(statuses(History(tmp_path).runs()[0])))
    both = job(tmp_path, "keep a", "keep b", scoring=("finish a", "finish b"))

    run = execute(both, listener=listener)

    unscored, passed = ("incomplete", "rescore"), ("passed", None)
    assert stored == [
        {"a": unscored},
        {"a": unscored, "b": unscored},
        {"a": passed, "b": unscored},
        {"a": passed, "b": passed},
    ]
    assert [each.id for each in listener.answered] == list(both.steps.given) == ["a", "b"]
    assert run.succeeded
    assert History(tmp_path).get(run.run_id) == run


@pytest.mark.parametrize(
    ("ending", "state"),
    [
        ("cancel", "cancelled"),
        ("hang", "timed_out"),
        (RunError("Gone."), "failed"),
        (KeyError(), "failed"),
    ],
)
@pytest.mark.parametrize("step", ["generate", "score"])
def test_however_a_step_ends_it_keeps_what_was_finished_or_answered(tmp_path, step, ending, state):
    last = "hang" if ending == "cancel" else ending
    acts = ("finish a", "keep b", *([last] if step == "generate" else []))
    ended = job(tmp_path, *acts, scoring=(last,), timeout=0.05 if ending == "hang" else 60)

    run = cancelled_at_hang(ended) if ending == "cancel" else execute(ended)

    assert (run.state, run.succeeded) == (state, False)
    assert statuses(run) == {"a": ("passed", None), "b": ("incomplete", "rescore")}
    assert not any(each.has_failed for each in run.cases)
    assert History(tmp_path).get(run.run_id) == run
    assert all(stored_evidence(tmp_path).values())


def test_trouble_in_scoring_takes_nothing_from_the_answer(tmp_path):
    def die(context):
        context.case_finished(case("b", "error", error="The judge died.", needs="run"))

    run = execute(job(tmp_path, "finish a", "keep b", scoring=(die,)))

    assert statuses(run)["b"] == ("incomplete", "rescore")
    assert run.cases[1].error.startswith("The judge died.")
    assert stored_evidence(tmp_path)["b"]


def test_some_of_the_repetitions_are_no_pass(tmp_path):
    def first_of_three(context):
        context.keep(cut_short([case("a", metrics=[metric()])], 3))

    run = cancelled_at_hang(job(tmp_path, first_of_three, "hang"))

    assert statuses(run) == {"a": ("incomplete", "run")}
    assert "1 of this case's 3 repetitions" in run.cases[0].error


@dataclass
class OneByOne(Steps):
    """The `slow` cases call a tool that many times, and hang."""

    slow: dict
    keeps: bool = False
    begun: list = field(default_factory=list)

    async def generate(self, case_ids, context):
        for each in case_ids:
            self.begun.append(each)
            context.progressed([each])
            if each in self.slow:
                calls = shown([step("call", "desk", "look_up", SECRET)] * self.slow[each])
                context.stepped(each, [TurnResult(user_text="Hi", trace=calls)])
                await asyncio.Future()
            elif self.keeps:
                context.keep(case(each, "incomplete"), {"behaviour": []})
                context.progressed(())
            else:
                context.case_finished(case(each))

    async def score(self, cases, context):
        for each in cases:
            context.case_finished(case(each), {"behaviour": []})


def run_one_by_one(root, steps, ids="abc", timeout=None):
    settings = Settings(timeout=timeout or IdleTimeout(0.5))
    return execute(job_of(root, "set.json", steps, ids, settings=settings))


@pytest.mark.parametrize("keeps", [False, True])
@pytest.mark.parametrize("timeout", [None, 1.0])
def test_a_slow_case_keeps_its_trace_and_the_others_run(tmp_path, keeps, timeout):
    (tmp_path / ".env").write_text(f"PASSWORD={SECRET}")
    steps = OneByOne({"b": 1}, keeps)
    steps.scores_as_it_goes = not keeps

    run = run_one_by_one(tmp_path, steps, timeout=timeout)

    assert (run.state, steps.begun) == ("timed_out", ["a", "b", "c"])
    assert [each.status for each in run.cases] == ["passed", "incomplete", "passed"]
    slow = History(tmp_path).get(run.run_id).cases[1]
    assert 'It has made 1 call, and waits for "look_up".' in slow.error
    assert [each.text for each in slow.turns[0].trace] == ["[redacted PASSWORD]"]


@pytest.mark.parametrize(("calls", "advice"), [(1, "`timeout` setting"), (26, "in a loop")])
def test_more_time_is_not_advised_for_a_loop(tmp_path, calls, advice):
    run = run_one_by_one(tmp_path, OneByOne({"b": calls}), "ab")

    assert (run.state, statuses(run)["b"]) == ("timed_out", ("incomplete", "run"))
    assert "Unfinished: b." in run.error and advice in run.error.rpartition("Unfinished")[2]
    assert ("Raise" in run.error) == (calls == 1)


def test_a_stopped_case_keeps_no_secret_that_only_the_end_of_a_long_result_names(tmp_path):
    token = "Zq2AAAAbb77Kx9wPl"
    result = step("result", "desk", "log_in", {"pad": "y " * 600, "access_token": token})
    turn = TurnResult(
        user_text="Hi", trace=shown([result, step("call", "desk", "f", {"x": token})])
    )

    def act(context):
        context.progressed(["a", "b"])
        context.stepped("a", [turn])

    kept = execute(job(tmp_path, act, "hang", timeout=0.2)).cases[0].turns[0].trace

    assert kept[0].text.endswith("…") and kept[1].text == '{"x": "[redacted access_token]"}'


def test_a_run_in_which_every_case_hangs_gives_up(tmp_path):
    steps = OneByOne(dict.fromkeys("abcdef", 1))

    assert run_one_by_one(tmp_path, steps, "abcdef").state == "timed_out"
    assert steps.begun == ["a", "b", "c"]


@pytest.mark.parametrize(("timeout", "state"), [(IdleTimeout(60), "completed"), (60, "timed_out")])
def test_only_the_default_timeout_restarts(tmp_path, monkeypatch, timeout, state):
    class Repeating(Steps):
        async def generate(self, case_ids, context):
            for _ in range(10):
                context.progressed(case_ids)
                now[0] += 20
                await asyncio.sleep(0.001)
            context.case_finished(case("a"))

    now = [0.0]
    # The loop's clock too, which then moves only as the step says.
    real = sessions.time.monotonic
    monkeypatch.setattr(sessions.time, "monotonic", lambda: real() + now[0])
    repeating = job_of(tmp_path, "set.json", Repeating(), ["a"], settings=Settings(timeout=timeout))

    async def work():
        async with Engine() as engine:
            return await engine.execute(engine.session([repeating]))

    assert isinstance(Settings().timeout, IdleTimeout)
    assert asyncio.run(work()).state == state


def test_secrets_are_taken_out_of_all_that_a_step_reports_and_put_back_for_scoring(tmp_path):
    def blurt(context):
        for report in (context.output, context.notice, context.remark, context.waiting):
            report(SECRET)
        context.case_finished(case("a", "error", error=SECRET))

    (tmp_path / ".env").write_text(f"PASSWORD={SECRET}")
    listener = Listener()

    run = execute(job(tmp_path, blurt, "keep b", RunError(SECRET)), listener=listener)

    evidence = stored_evidence(tmp_path)["b"]
    told = [run.model_dump_json(), json.dumps(evidence), listener.printed, *listener.notices]
    assert all("[redacted PASSWORD" in each and SECRET not in each for each in told)

    def rescore():
        again = job(tmp_path, scoring=("finish b",))
        options, earlier = RunOptions(origin="rescore"), {"b": Earlier(evidence)}
        again = replace(again, cases=again.cases[1:], options=options, earlier=earlier)
        return execute(again).cases[0], again.steps.given

    assert rescore()[1]["b"].evidence == {"behaviour": [f"b said {SECRET}"]}
    (tmp_path / ".env").write_text("PASSWORD=another-one")
    result, given = rescore()
    assert (result.says_nothing, given) == (True, {})
    assert "earlier value of PASSWORD" in result.error


def test_a_case_that_ends_before_all_inputs_are_known_can_be_flaky(tmp_path):
    def run_with(status):
        def act(context):
            context.observed(Inputs(variables={"FIRST": "1"}))
            context.case_finished(case("a", status))
            context.observed(Inputs(variables={"FIRST": "1", "SECOND": "2"}))

        return execute(job(tmp_path, act, "finish b"))

    assert [run_with(status).cases[0].flaky for status in ("passed", "failed")] == [False, True]
    assert History(tmp_path).runs()[0].cases[0].flaky


def test_a_history_that_is_deleted_in_mid_run_gets_every_later_result(tmp_path):
    delete = lambda _: store_path(tmp_path).unlink()  # noqa: E731

    run = execute(job(tmp_path, "keep a", "keep b", scoring=(delete, "finish b", "finish a")))

    assert History(tmp_path).get(run.run_id).cases == run.cases


def test_cancelling_before_the_start_runs_nothing(tmp_path):
    async def work(engine):
        session = engine.session([job(tmp_path, "finish a", "finish b")])
        session.cancel()
        return await engine.execute(session)

    run = with_engine(work)

    assert (run.state, run.cases) == ("cancelled", [])
    assert not store_path(tmp_path).exists()


def test_cancelling_the_task_closes_the_stored_run(tmp_path):
    async def work(engine):
        session = engine.session([job(tmp_path, "finish a", lambda _: running.cancel(), "hang")])
        running = asyncio.create_task(engine.execute(session))
        await asyncio.wait([running])

    with_engine(work)

    assert History(tmp_path).runs()[0].state == "cancelled"


@pytest.mark.parametrize(
    ("error", "text"), [(RunError("No agent."), "No agent."), (KeyError(), "KeyError")]
)
def test_one_failing_file_does_not_stop_the_next(tmp_path, error, text):
    run = execute(job(tmp_path, error, name="bad.json"), job(tmp_path, "finish a", "finish b"))

    assert (run.state, len(run.cases), run.succeeded) == ("failed", 2, False)
    assert run.error.startswith("bad.json: ")
    assert text in run.error


def test_a_fault_of_ours_between_two_files_is_no_success(tmp_path):
    unopenable = job(tmp_path, name="second.json")
    type(unopenable.file.running).env_folder = None

    run = execute(job(tmp_path, "finish a", "finish b"), unopenable)

    assert (run.state, len(run.cases), run.succeeded) == ("failed", 2, False)


def test_a_case_the_runner_forgot_and_an_empty_run_are_no_success(tmp_path):
    assert [each.status for each in execute(job(tmp_path, "finish a")).cases] == ["passed", "error"]
    assert execute().state == "failed"


def test_an_unusable_history_gives_one_notice_and_the_run_goes_on(tmp_path):
    store_path(tmp_path).parent.write_text("a file where the folder would be")
    listener = Listener()

    assert execute(job(tmp_path, "finish a", "finish b"), listener=listener).succeeded
    (notice,) = listener.notices
    assert "Cannot write the history" in notice
