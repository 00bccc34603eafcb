"""One set's runs in UiPath's service."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from typing import cast

from evalset_lsp.core.audience import worded
from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.jsonfile import read_json
from evalset_lsp.core.markup import counted
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.cloud import Cloud, CloudComparison, CloudRun, Notice
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import Context, Job, PlannedCase, RunOptions, Steps
from evalset_lsp.formats.uipath.cloud import answers
from evalset_lsp.formats.uipath.cloud.program import (
    UPDATE,
    Uip,
    option,
    run_argument,
    solution_option,
)
from evalset_lsp.formats.uipath.cloud.results import NO_TRACE, case_results, withhold_unchecked
from evalset_lsp.formats.uipath.files import SetFile
from evalset_lsp.formats.uipath.project import eval_sets, evaluators, project_of
from evalset_lsp.results.model import CaseResult, Run

RUNNER = "uip agent eval run"
_STORAGE = "SolutionStorage.json"


def cloud_job(file: EvalFile, options: RunOptions) -> Job:
    if options.case_ids:
        raise RunError("The cloud runs whole sets only, so single cases cannot be chosen.")
    if (options.repeat or 1) > 1 or options.debug_port:
        raise RunError("A cloud run can be neither repeated nor debugged.")
    return UipCloud(file).job()


class UipCloud(Cloud):
    def __init__(self, file: EvalFile) -> None:
        self._file = file
        self._project = project_of(file.files, file.path)
        self._uip = Uip.find(file.settings.uip, self._project.root)
        self._evaluators = evaluators(file.files, self._project)
        self._names = {each.name for each in self._evaluators}
        self._set = self._set_key()
        self._scoring = cast(SetFile, file).scoring
        ranges = ((each.name, self._scoring.range_of(each)) for each in self._scoring.evaluators)
        self._own_scales = {name: each for name, each in ranges if not (each and each.is_usual)}

    def job(self) -> Job:
        steps = _CloudSteps(self, self._unsaved())
        return self._file.running.job_with(
            steps, self._cases, RunOptions(cloud=True), runner=RUNNER, notices=(NO_TRACE,)
        )

    async def start(self, notice: Notice) -> CloudRun:
        solution = self._file.settings.solution_id or self._stored_solution()
        # Without one, older releases refuse and newer ones run the local files. uip decides.
        data = await self._ask("AgentEvalRunStarted", "start", *option("--solution-id", solution))
        run_id = run_argument(data.key("EvalSetRunId").text or "")
        count = answers.count_of(data.key("TestCases"))
        if solution:
            notice("The cloud runs the whole set as you last uploaded it, not your local edits.")
        if count is not None and count != len(self._file.cases):
            notice(f"The run has {counted(count, 'case')}; this file has {len(self._file.cases)}.")
        return CloudRun(cloud_run_id=run_id, status="pending", cases=count)

    async def status(self, run_id: str) -> CloudRun:
        data = await self._ask("AgentEvalRunStatus", "status", run_argument(run_id))
        row = Ref((data.value if data.is_object else {}) | {"EvalSetRunId": run_id})
        return answers.cloud_runs([row], self._names, self._own_scales)[0]

    async def runs(self) -> list[CloudRun]:
        rows = answers.rows_of(await self._ask("AgentEvalRunList", "list"))
        runs = answers.cloud_runs(rows, self._names, self._own_scales)
        return sorted(runs, key=lambda run: -run.created_at.timestamp() if run.created_at else 0)

    async def results(self, run_id: str) -> Run:
        state = await self.status(run_id)
        cases = await self.case_results(state)
        listed = (run.created_at for run in await self.runs() if run.cloud_run_id == run_id)
        started_at = next(listed, None)
        outdated, unsaved = self._changed_since(started_at), self._unsaved()
        job, planned = self.job(), {case.id: case for case in self._cases}
        for case in cases:
            job.stamp(case, planned.get(case.id))
            case.stale_reason = case.stale_reason or unsaved.get(case.id) or outdated
        now = datetime.now(UTC)
        return Run(
            run_id=uuid.uuid4().hex[:12],
            state="running" if state.status == "pending" else state.status,
            runner=RUNNER,
            started_at=started_at or now,
            finished_at=now if state.is_over else None,
            error=_failure(state),
            cases=cases,
            total_cases=len(cases),
            notices=[NO_TRACE],
        )

    async def case_results(self, run: CloudRun) -> list[CaseResult]:
        run_id = run.cloud_run_id
        rows = answers.rows_of(
            await self._ask("AgentEvalRunResults", "results", run_id, "--verbose")
        )
        if run.is_over and not rows:
            raise RunError(
                f"The cloud run {run_id} {run.status} with no case, which happens when the cases "
                f"exist only here. {UPDATE}"
            )
        threshold = self._file.settings.threshold
        # Of two evaluators with one name, the service's score may be either's.
        scoring = self._scoring
        graded = {each.name for each in scoring.evaluators if not scoring.is_yes_or_no(each)}
        results = case_results(
            rows,
            self._cases,
            self._names,
            threshold,
            run_id=run_id,
            is_over=run.is_over,
            yes_or_no={each.name for each in scoring.evaluators} - graded,
            own_scales=self._own_scales,
        )
        indexes = {case.id: index for index, case in enumerate(self._file.cases)}
        for result in results:
            if result.id in indexes:
                withhold_unchecked(result, self._file.case(indexes[result.id]), self._scoring)
        return results

    async def failed_names(self, run_id: str) -> set[str]:
        arguments = ("results", run_argument(run_id), "--only-failed")
        rows = answers.rows_of(await self._ask("AgentEvalRunResults", *arguments))
        return {row.key("TestCase").text or "" for row in rows}

    async def compare(self, run_a: str, run_b: str) -> CloudComparison:
        arguments = ("compare", run_argument(run_a), "--compare-to", run_argument(run_b))
        data = await self._ask("AgentEvalRunComparison", *arguments)
        return answers.comparison_of(data, run_a, run_b, self._own_scales)

    def left_running(self, run_id: str | None) -> str:
        if run_id is None:
            listing = worded(shell="`evalset-lsp cloud list`", editor="The list of cloud runs")
            return f"A run may have started in the cloud. {listing} shows it."
        fetching = worded(
            shell=f"`evalset-lsp cloud results {run_id} --set SET`",
            editor="the command for cloud results",
        )
        return (
            f"This does not stop the cloud run {run_id}. Once it is over, {fetching} fetches its "
            "scores."
        )

    async def _ask(self, code: str, *arguments: str) -> Ref:
        logging = (*option("--log-level", self.log_level), *option("--log-file", self.log_file))
        return await self._uip.ask([*arguments, *option("--set", self._set), *logging], code)

    @cached_property
    def _cases(self) -> tuple[PlannedCase, ...]:
        return self._file.running.planned_cases()

    def _set_key(self) -> str:
        """Its id, or else its name: whichever `uip` cannot take for another set's."""
        file = self._file
        others = (each for each in eval_sets(file.files, self._project) if each.path != file.path)
        taken = {key for each in others for key in (each.id, each.name)}
        for key in (file.shell.key("id").text, file.shell.key("name").text):
            if key and key not in taken:
                return key
        raise RunError(f"{file.path.name} needs an id or a name that no other set has.")

    def _stored_solution(self) -> str | None:
        root = self._project.root
        for folder in (root, root.parent):
            if storage := read_json(self._file.files, folder / _STORAGE):
                if not storage.document.is_valid():
                    raise RunError(
                        f"{storage.path} is not JSON. Mend it, or give {solution_option()}."
                    )
                if solution := storage.ref.key("SolutionId").text:
                    return solution
        return None

    def _unsaved(self) -> dict[str, str]:
        """Why each case that differs from the saved file cannot be the one that ran."""
        text = self._file.files.saved_bytes(self._file.path).decode("utf-8", "replace")
        saved = {
            digest(case.value) for case in Ref(Document(text).value()).key("evaluations").items()
        }
        reason = "This case had unsaved changes, which the cloud cannot have run."
        return {case.id: reason for case in self._cases if case.digest not in saved}

    def _changed_since(self, started_at: datetime | None) -> str | None:
        if started_at is None:
            return "The service does not say when this run started, so it may predate your edits."
        paths = (self._file.path, self._project.root / "agent.json")
        for path in (*paths, *(each.path for each in self._evaluators)):
            if self._file.files.saved_at(path) > started_at.timestamp():
                return f"{path.name} was saved after this run started."
        return None


def _failure(run: CloudRun) -> str | None:
    return f"The cloud run {run.cloud_run_id} failed." if run.status == "failed" else None


@dataclass
class _CloudSteps(Steps):
    """The service runs and scores the whole set at once."""

    cloud: UipCloud
    unsaved: dict[str, str]
    _is_running: bool = False
    _run_id: str | None = None

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        self._is_running = True
        try:
            self._run_id = (await self.cloud.start(context.notice)).cloud_run_id
            run = await self.cloud.wait(self._run_id, context.notice)
            results = await self.cloud.case_results(run)
        finally:
            self._is_running = False
        for result in results:
            result.stale_reason = result.stale_reason or self.unsaved.get(result.id)
            context.case_finished(result)
        if failure := _failure(run):
            raise RunError(failure)

    def left_running(self) -> str | None:
        return self.cloud.left_running(self._run_id) if self._is_running else None
