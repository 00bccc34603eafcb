"""ADK's two steps, each one request to a warm worker. `adk web` can stand in for the first."""

import contextlib
import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.metrics import FINAL_STATE
from evalset_lsp.formats.adk.running import advice, learning
from evalset_lsp.formats.adk.running.evidence import (
    evidence_of,
    recorded,
    scored_part,
    unscored_evidence,
    used_project_metrics,
    worst_first,
)
from evalset_lsp.formats.adk.running.mocking import Mocking, effects_in, results_of
from evalset_lsp.formats.adk.running.results import (
    error_result,
    result_and_worst,
    results_apart,
    unscored_result,
)
from evalset_lsp.formats.adk.running.workers import WorkerKey, run_in_worker
from evalset_lsp.formats.adk.versions import AdkVersion
from evalset_lsp.formats.interface.job import (
    Context,
    Earlier,
    RunOptions,
    RunStoppedError,
    ScoreMode,
    Steps,
    TakeApart,
)
from evalset_lsp.results.model import CaseResult, Evidence, TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.store.inputs import Inputs
from evalset_lsp.store.secrets import OutputStream
from evalset_lsp.worker.protocol import CaseReport, DeclaredAgent, Event, Request, Task

_RESCORES: dict[ScoreMode, Task] = {
    "online": "rescore",
    "offline": "rescore offline",
    "in place": "rescore in place",
}


@dataclass(frozen=True, kw_only=True)
class AdkSteps(Steps):
    file: Path
    root: Path
    text: str  # an eval set or a legacy list, as the editor has it
    config_text: str | None  # none means ADK's defaults
    agent: Path
    agent_name: str | None  # of the sub-agent to evaluate
    python: Path
    version: AdkVersion
    settings: Settings
    options: RunOptions
    needs_project: bool  # to score: for a metric that is not ADK's own, or not local
    mocking: Mocking = field(default_factory=Mocking)

    @property
    def repeat(self) -> int | None:
        return self.options.repeat or self.settings.repeat

    @property
    def server_url(self) -> str | None:
        return self.settings.server_url if self.options.origin == "run" else None

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        if self.server_url:
            from evalset_lsp.formats.adk.running.web import run_on_server

            await run_on_server(self, case_ids, context)
        else:
            task: Task = "replay" if self.options.origin == "replay" else "run"
            request = self.request_to_generate(task, case_ids, context)
            await WorkerRun(self, request, context).run()

    async def score(self, cases: Mapping[str, Earlier], context: Context) -> None:
        await WorkerRun(self, self._request_to_score(cases, context), context).run()

    async def score_apart(
        self, cases: Mapping[str, Earlier], context: Context, take: TakeApart
    ) -> None:
        request = replace(self._request_to_score(cases, context), is_apart=True, repeat=self.repeat)
        await _ApartRun(self, request, context, take).run()

    def _request_to_score(self, cases: Mapping[str, Earlier], context: Context) -> Request:
        task = _RESCORES["offline" if self.options.origin == "replay" else self.options.mode]
        request = self._request(task, [*cases], {k: e.evidence for k, e in cases.items()}, context)
        if task == "rescore in place" and request.needs_project:
            raise RunError("Scoring this needs the project's code or a service.")
        return request

    def scored_part(self, case_id: str, evidence: Evidence, is_judged: bool) -> object:
        return scored_part(evidence, self.expected_state(case_id), is_judged or self.needs_project)

    def request_to_generate(self, task: Task, case_ids: Sequence[str], context: Context) -> Request:
        stored = {each: found for each in case_ids if (found := context.recording(each))}
        request = self._request(task, case_ids, stored, context)
        if task == "run" and stored:
            reusable = {case_id: worst_first(each) for case_id, each in stored.items()}
            request = replace(request, recorded=reusable, repeat=self.repeat)
        earlier = {
            case_id: [results_of(each["behaviour"]) for each in repetitions]
            for case_id, repetitions in request.recorded.items()
        }
        for case_id in case_ids:
            if tries := [b for each in context.earlier_tries(case_id) for b in each["behaviour"]]:
                earlier[case_id] = [effects_in(tries)]
        return replace(
            request,
            mock_tools=self.settings.mock_tools,
            model=self.settings.model,
            earlier_results=earlier,
            repeats_effects=self.options.with_effects or (task == "run" and bool(stored)),
            **vars(self.mocking),
        )

    def _request(
        self, task: Task, case_ids: Sequence[str], stored: Mapping[str, Evidence], context: Context
    ) -> Request:
        only_worst = self.options.only_failing_repetition or task == "talk"
        repetitions = {k: recorded(each, only_worst=only_worst) for k, each in stored.items()}
        return Request(
            root=str(self.root),
            agent=str(self.agent),
            file=str(self.file),
            text=self.text,
            config_text=self.config_text,
            case_ids=list(case_ids),
            repeat=max(map(len, repetitions.values()), default=self.repeat),
            parallelism=self.settings.parallelism,
            eval_storage_uri=self.settings.eval_storage_uri,
            debug_port=self.options.debug_port,
            secrets=context.secrets.secrets,
            task=task,
            recorded=repetitions,
            needs_project=self.needs_project or any(map(used_project_metrics, stored.values())),
            max_calls=context.calls_left,
            agent_name=self.agent_name,
            max_repeats=self.settings.max_repeats,
        )

    def expected_state(self, case_id: str) -> dict[str, Any]:
        return self._expected_states.get(case_id) or {} if self.settings.compare_final_state else {}

    @cached_property
    def _expected_states(self) -> dict[str | None, Any]:
        cases = Ref(Document(self.text).value()).key("eval_cases").items()
        return {each.field("eval_id").text: each.field(FINAL_STATE).value for each in cases}


class WorkerRun:
    """Carries out one request, and turns the worker's events into reports."""

    def __init__(self, steps: AdkSteps, request: Request, context: Context) -> None:
        self._steps = steps
        self._request = request
        self._context = context
        self._awaited = dict.fromkeys(request.case_ids)
        self._ending: Exception | None = None
        self._inputs: Inputs | None = None
        self._declared: list[DeclaredAgent] = []
        self._so_far: dict[tuple[str, int], list[TurnResult]] = {}  # by case and repetition

    async def run(self) -> None:
        steps, context = self._steps, self._context
        if not steps.python.is_file():
            raise RunError(advice.no_python(steps.python))
        key = WorkerKey.of(steps.python, steps.root)
        output = OutputStream(context.secrets, context.output)
        try:
            exit_code = await run_in_worker(
                key, self._request, self._handle, output.feed, context.workers
            )
        finally:
            output.flush()
            if self._declared and self._inputs:
                with contextlib.suppress(OSError):  # the history says why it cannot be written
                    learning.keep(key, steps.agent, self._declared, self._inputs, context.secrets)
        if self._ending:
            raise self._ending
        if exit_code is not None:
            self._report_death(exit_code, output.tail)

    def _handle(self, event: Event) -> None:
        steps, context = self._steps, self._context
        match event["event"]:
            case "starting":
                context.notice(event["text"])
            case "notice":
                context.remark(event["text"])
            case "retrying":
                context.waiting(event["text"])
            case "progress":
                context.progressed([event["id"]])
            case "step":
                self._follow(event)
            case "alive":
                context.alive()
            case "spent":
                context.spent(event["role"], event["calls"], event["tokens"])
            case "observed":
                self._inputs = context.watch.inputs(event["observed"], event["metric_files"])
                context.observed(self._inputs)
            case "declared":
                self._declared = event["agents"]
            case "refused":
                self._ending = RunError(event["text"])
            case "unusable":
                cause, setting = event["error"]["text"], steps.settings.python
                text = advice.adk_unusable(steps.python, cause, steps.root, setting)
                self._ending = RunError(text)
            case "stopped":
                self._ending = RunStoppedError(event["text"])
            case "debugger_left" if self._awaited:
                raise RunStoppedError
            case "import_failed":
                for case_id in list(self._awaited):
                    result = error_result(case_id, "The agent failed to import", event["error"])
                    self._finish(result.model_copy(update={"needs": "run"}))
            case "generated" if not steps.options.only_failing_repetition:
                result = unscored_result(event["id"], event["behaviours"], steps.version)
                context.keep(result, unscored_evidence(event["behaviours"]))
            case "case":
                self._finish_case(event["report"])

    def _follow(self, event: Event) -> None:
        turns = self._so_far.setdefault((event["id"], event["repetition"]), [])
        if "text" in event:
            turns.append(TurnResult(user_text=event["text"]))
        elif "step" in event:
            turns[-1].trace += shown([event["step"]])
        self._context.stepped(event["id"], turns)

    def _finish_case(self, report: CaseReport) -> None:
        # An agent that the budget or a quota cut short has done nothing wrong.
        if any(each.get("over_budget") in ("agent", "simulator") for each in report["attempts"]):
            return
        report["expected_state"] = self._steps.expected_state(report["id"])
        result, worst = result_and_worst(report)
        # One repetition of several is no verdict on the case.
        if self._steps.options.only_failing_repetition:
            whole = self._context.recording(result.id)
            result.says_nothing = whole is not None and len(whole["behaviour"]) > 1
        self._finish(result, evidence_of(report, worst))

    def _finish(self, result: CaseResult, evidence: Evidence | None = None) -> None:
        del self._awaited[result.id]
        self._so_far = {key: each for key, each in self._so_far.items() if key[0] != result.id}
        self._context.case_finished(result, evidence)

    def _report_death(self, exit_code: int, output: str) -> None:
        how = (-exit_code in signal.valid_signals() and signal.strsignal(-exit_code)) or (
            f"exit code {exit_code}"
        )
        last_lines = "\n".join(output.strip().splitlines()[-5:])
        text = f"The run's process ended before this case did ({how})."
        if last_lines:
            text += f" Its last output:\n{last_lines}"
        for case_id in list(self._awaited):
            self._finish(CaseResult(id=case_id, status="error", error=text, needs="run"))


class _ApartRun(WorkerRun):
    def __init__(
        self, steps: AdkSteps, request: Request, context: Context, take: TakeApart
    ) -> None:
        super().__init__(steps, request, context)
        self._take = take

    def _finish_case(self, report: CaseReport) -> None:
        case_id = report["id"]
        report["expected_state"] = self._steps.expected_state(case_id)
        for attempt, sent in zip(report["attempts"], self._request.recorded[case_id], strict=True):
            attempt["behaviour"] = sent["behaviour"]
        del self._awaited[case_id]
        self._take(case_id, results_apart(report))

    def _finish(self, result: CaseResult, evidence: Evidence | None = None) -> None:
        raise RunError(result.error or "")
