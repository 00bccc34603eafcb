"""A dataset's two steps: `agents-cli eval generate`, and `agents-cli eval grade`."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.settings import Settings
from evalset_lsp.formats.agents_cli.running.metrics import Metric
from evalset_lsp.formats.agents_cli.running.program import Json, Program, trace_of
from evalset_lsp.formats.agents_cli.running.results import Reader, is_answer, turn_of
from evalset_lsp.formats.agents_cli.running.server import Served, Server
from evalset_lsp.formats.interface.job import Apart, Context, Earlier, ScoreMode, Steps, TakeApart
from evalset_lsp.processes.programs import own_folder
from evalset_lsp.results.model import CaseResult, Evidence
from evalset_lsp.results.tries import combined, cut_short
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.watching import Watch, merged
from evalset_lsp.worker.protocol import Observed

_OFFLINE = {"error_message": "It needs a model or the network, and this re-score is offline."}


@dataclass
class _Case:
    id: str
    written: Json
    generated: list[Json] = field(default_factory=list)  # one for each repetition
    dropped: list[CaseResult] = field(default_factory=list)  # the other repetitions
    rows: dict[str, list[Any]] = field(default_factory=dict)  # by metric, then by repetition
    reuses_code_scores: bool = False

    def key(self, metric: Metric) -> str:
        return metric.key(digest(self.written))

    def leave_offline(self, metric: Metric) -> None:
        self.rows[metric.name] = [_OFFLINE] * len(self.generated)


@dataclass(frozen=True, kw_only=True)
class DatasetSteps(Steps):
    scores_as_it_goes = False

    program: Path
    server: Server
    written: Mapping[str, Json]  # the cases as the editor has them
    reader: Reader
    settings: Settings
    repeat: int
    mode: ScoreMode

    @contextlib.contextmanager
    def calling(self, context: Context) -> Iterator[Program]:
        with own_folder() as folder:
            yield Program(self.program, self.server, self.settings, folder, context)

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        cases = {each: _Case(each, self.written[each]) for each in case_ids}
        rounds: list[Served] = []

        def take(case_id: str, outcome: Json | CaseResult) -> None:
            case = cases[case_id]
            if isinstance(outcome, CaseResult):
                case.dropped.append(outcome)
            else:
                case.generated.append(outcome)
            self._report_ungraded(case, context)

        def keep(dropped: CaseResult) -> None:
            context.keep(dropped.model_copy(update={"needs": "run"}))

        with self.calling(context) as program:
            if not context.has_scored_before:
                context.notice("Loading the config in agents-cli, before the agent runs.")
                await program.try_config(self.reader.metrics)
            try:
                # A server for each repetition, or one would see the `user:` state of the last.
                for _ in range(self.repeat):
                    async with self.server.running(program.folder, context) as served:
                        rounds.append(served)
                        await program.generate(
                            {k: c.written for k, c in cases.items()}, served, take, keep
                        )
            finally:
                report_reading(rounds, context)

    async def score(self, cases: Mapping[str, Earlier], context: Context) -> None:
        await self._score(cases, context, lambda case: self._report(case, context))

    async def score_apart(
        self, cases: Mapping[str, Earlier], context: Context, take: TakeApart
    ) -> None:
        judges = [each.name for each in self.reader.metrics if each.asks_a_model]

        def unjudged(case: _Case, number: int) -> dict[str, int]:
            rows = {name: own[number] for name, own in case.rows.items()}
            lacking = (
                k for k, v in rows.items() if v is _OFFLINE or (k in judges and not is_answer(v))
            )
            # No judge is asked about a turn without text, which cannot pass.
            return dict.fromkeys(lacking, 1) if case.generated[number].get("responses") else {}

        def report(case: _Case) -> None:
            take(case.id, [Apart(r, unjudged(case, n)) for n, r in enumerate(self._results(case))])

        await self._score(cases, context, report)

    async def _score(
        self, cases: Mapping[str, Earlier], context: Context, report: Callable[[_Case], None]
    ) -> None:
        metrics, seen = self.reader.metrics, list[Observed | None]()
        groups: dict[tuple[int, ...], list[_Case]] = {}
        for case_id, earlier in cases.items():
            case = self._with_stored_grades(case_id, earlier, context)
            lacking = tuple(n for n, metric in enumerate(metrics) if metric.name not in case.rows)
            groups.setdefault(lacking, []).append(case)
        if self.mode == "in place" and any(groups):
            raise RunError("Scoring this needs agents-cli, in a process of its own.")
        with self.calling(context) as program:
            for lacking, group in groups.items():
                if due := [metrics[n] for n in lacking]:
                    seen += await self._grade(program, group, due)
                    context.observed(_read_by_metrics(context.watch, seen))
                for case in group:
                    report(case)

    def _report_ungraded(self, case: _Case, context: Context) -> None:
        turns = [turn_of(case.written, each) for each in case.generated]
        answered = [CaseResult(id=case.id, status="incomplete", turns=[turn]) for turn in turns]
        attempts = [*case.dropped, *answered]
        if len(attempts) < self.repeat:
            context.keep(cut_short(attempts, self.repeat))
        elif answered:
            result = combined(attempts).model_copy(
                update={"needs": "run" if case.dropped else None}
            )
            context.keep(result, ungraded_evidence(case.generated))
        else:
            result = combined(attempts)
            result.needs = "run" if result.status == "error" else None
            context.case_finished(result)

    def _with_stored_grades(self, case_id: str, earlier: Earlier, context: Context) -> _Case:
        evidence, result = earlier.evidence, earlier.result
        case = _Case(case_id, self.written[case_id], evidence["behaviour"])
        if result and result.status in ("error", "failed") and not result.metrics:
            error = result.model_copy(update={"repetitions": None})
            case.dropped = [error] * (result.times_run - len(case.generated))
        case.reuses_code_scores = context.is_metric_code_current(case_id)
        for metric in self.reader.metrics:
            rows = evidence["grades"].get(case.key(metric))
            if rows and (case.reuses_code_scores or not metric.is_local):
                case.rows[metric.name] = rows
            elif metric.asks_a_model and self.mode != "online":
                case.leave_offline(metric)
        return case

    async def _grade(
        self, program: Program, cases: Sequence[_Case], metrics: Sequence[Metric]
    ) -> list[Observed | None]:
        """Fill in the rows of these metrics. Returns what the code among them read."""
        traces = [trace_of(case.written, each) for case in cases for each in case.generated]
        ids, offline = [case.id for case in cases], self.mode != "online"
        grades = await program.grade(traces, metrics, ids, offline=offline)
        rows = iter(grades.rows)
        for case in cases:
            own = [next(rows) for _ in case.generated]
            for metric in metrics:
                case.rows[metric.name] = [each.get(metric.name) for each in own]
                if {metric.name, "*"}.intersection(grades.stopped):
                    case.leave_offline(metric)
        return [grades.observed] if any(metric.is_local for metric in metrics) else []

    def _results(self, case: _Case) -> list[CaseResult]:
        return [
            self.reader.result(
                case.id, turn_of(case.written, each), {m: rows[n] for m, rows in case.rows.items()}
            )
            for n, each in enumerate(case.generated)
        ]

    def _report(self, case: _Case, context: Context) -> None:
        metrics, result = self.reader.metrics, combined([*case.dropped, *self._results(case)])
        rows = {case.key(metric): case.rows[metric.name] for metric in metrics}
        grades = {key: each for key, each in rows.items() if all(map(is_answer, each))}
        if case.dropped or not all(each.get("responses") for each in case.generated):
            result.needs = "run" if result.status in ("error", "incomplete") else None
        elif len(grades) < len(metrics):
            result.needs = "rescore"
        evidence = {"behaviour": case.generated, "grades": grades}
        context.case_finished(
            result, evidence, judged=grades, reuses_scores=case.reuses_code_scores
        )


def ungraded_evidence(generated: list[Json]) -> Evidence:
    return {"behaviour": generated, "grades": {}}


def report_reading(rounds: Sequence[Served], context: Context) -> None:
    """Only if every server said what it read."""
    seen = [each.observed for each in rounds if each.observed]
    if seen and len(seen) == len(rounds):
        context.observed(context.watch.inputs(merged(seen)))


def _read_by_metrics(watch: Watch, seen: Sequence[Observed | None]) -> Inputs:
    """What code metrics read in the project. The rest is agents-cli's own."""
    known = [each for each in seen if each]
    read = watch.inputs(merged(known)) if known else Inputs()
    files = {k: v for k, v in read.paths.get("content", {}).items() if not Path(k).is_absolute()}
    is_watched = all(each and not each["unobserved"] for each in seen)
    blind = None if is_watched else watch.unobserved("had a metric that could not be watched")
    return read.model_copy(update={"paths": {}, "metric_files": files, "unobserved": blind})
