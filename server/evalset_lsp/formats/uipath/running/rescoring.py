"""Scores what a local run stored against today's expectations, without running the agent."""

import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed
from evalset_lsp.formats.interface.job import Earlier, Recorder
from evalset_lsp.formats.uipath.detection import SETS_FOLDER
from evalset_lsp.formats.uipath.keys import loaded_id
from evalset_lsp.formats.uipath.running import advice, evidence
from evalset_lsp.formats.uipath.running.job import OBSERVED, PREAMBLE, LocalJob, take_json
from evalset_lsp.formats.uipath.running.results import combined
from evalset_lsp.processes.workers import START_SCRIPT
from evalset_lsp.results.model import CaseResult, Origin, Remedy
from evalset_lsp.store.inputs import Inputs, Watch
from evalset_lsp.store.masking import unsealed
from evalset_lsp.store.secrets import Redactor, env_files, find_secrets

_SCORE = PREAMBLE + "load('uipath.scoring').score(*sys.argv[1:])"
_UNTIMED = "UiPath stores no times, so a trajectory judge that is asked again sees none."


@dataclass
class _Case:
    id: str
    reports: list[Any]  # one for each repetition
    kept: list[str] = field(default_factory=list)  # the evaluators whose stored rows stand
    unscored: dict[str, str] = field(default_factory=dict)  # why not, by evaluator
    needs: Remedy | None = None

    def leave(self, evaluator_id: str, reason: str, needs: Remedy) -> None:
        self.unscored[evaluator_id] = reason
        self.needs = "run" if self.needs == "run" else needs


@dataclass(frozen=True)
class RescoreJob(LocalJob):
    @property
    def origin(self) -> Origin:
        return "rescore"

    def earlier(self, case_id: str) -> Earlier | None:
        return self.options.earlier.get(case_id)

    def inputs_after(self, case_id: str, observed: Inputs | None) -> Inputs | None:
        inputs = self.options.earlier[case_id].inputs
        if inputs and self._is_scored(case_id):
            observed = Inputs(metric_files=inputs.metric_files)
        return super().inputs_after(case_id, observed)

    async def run(self, reporter: Recorder) -> None:
        redactor, due = find_secrets(env_files(self.project.root)), []
        for planned in self.cases:
            stored = self.options.earlier[planned.id].evidence
            reports, lost = unsealed(stored["behaviour"], redactor)
            if lost:
                text = f"What the agent did holds an earlier value of {listed(sorted(lost))}."
                reporter.case_finished(
                    CaseResult(id=planned.id, status="incomplete", error=text, says_nothing=True)
                )
            elif self._is_scored(planned.id):
                self._report(_Case(planned.id, reports), reporter, redactor)
            else:
                due.append(self._planned(_Case(planned.id, reports), reporter))
        if not due:
            return
        if self.options.reach == "nothing":
            raise RunError("Scoring this needs UiPath's evaluators, in a process of their own.")
        for case, answers in zip(due, await self._ask(due, reporter, redactor), strict=True):
            _merge(case, answers)
            self._report(case, reporter, redactor)

    def _is_scored(self, case_id: str) -> bool:
        """Whether at most the threshold has changed, which is ours and not UiPath's."""
        scored = self.options.earlier[case_id].evidence.get("scored")
        return bool(scored == self.basis(case_id))

    def _altered(self, case_id: str) -> list[str]:
        return list(self.options.earlier[case_id].evidence.get("altered", ["*"]))

    def _planned(self, case: _Case, reporter: Recorder) -> _Case:
        before = self.options.earlier[case.id].evidence.get("scored", {}).get("rows", {})
        written, keys = self.written[case.id], self.basis(case.id)["rows"]
        for evaluator in self.reader.scoring.requested(written):
            name = evaluator.id or ""
            reads_steps = evaluator.kind is not None and evaluator.kind.method == "trajectory"
            if before.get(name) == keys[name]:
                case.kept.append(name)
            elif evidence.has_simulated_input(written) and (reads_steps or evaluator.source):
                reason = "It may read the simulated input, which is not stored. Run the case."
                case.leave(name, reason, "run")
            elif evidence.reads_any(evaluator, self._altered(case.id)):
                reason = "It may read a date, an enum or the like, which is stored only as text."
                case.leave(name, f"{reason} Run the case.", "run")
            elif evidence.is_judge(evaluator) and self.options.reach != "judges":
                case.leave(name, "The judge has to be asked again.", "rescore")
            elif reads_steps:
                reporter.remark(_UNTIMED)
        return case

    async def _ask(self, cases: list[_Case], reporter: Recorder, redactor: Redactor) -> Any:
        self.require_python()
        watch = Watch(self.root, self.project.root, self.python)
        listed_cases = [
            {
                "id": loaded_id(case.id),
                "skipped": [*case.kept, *case.unscored],
                "executions": [
                    r["agentExecutionOutput"] for r in case.reports if evidence.is_scorable(r)
                ],
            }
            for case in cases
        ]
        with tempfile.TemporaryDirectory(prefix="evalset-", ignore_cleanup_errors=True) as name:
            self.write_copy(folder := Path(name).resolve())
            request, target = folder / "request.json", folder / "rows.json"
            copy = folder / SETS_FOLDER / self.file.name
            request.write_text(json.dumps({"set": str(copy), "cases": listed_cases}))
            paths = (START_SCRIPT, folder / OBSERVED, request, target)
            ending = await self.execute(["-c", _SCORE, *paths], folder, reporter, redactor)
            answers, seen = take_json(target), take_json(folder / OBSERVED)
        if answers is None or seen is None:
            raise RunError(
                advice.why_no_results(
                    self.python,
                    ending.code,
                    "",
                    ending.errors,
                    self.project.root,
                    self.settings.python,
                )
            )
        reporter.observed(watch.inputs(seen, self.metric_files(seen)))
        return answers

    def _report(self, case: _Case, reporter: Recorder, redactor: Redactor) -> None:
        results = self.results(case.id, case.reports, case.unscored)
        result = combined(results).model_copy(update={"needs": case.needs})
        self.finish(result, case.reports, self._altered(case.id), reporter, redactor)


def _merge(case: _Case, answers: list[Any]) -> None:
    """Put the new rows into the reports, beside those that stand."""
    for answer in answers:
        for name, parts in answer["lacking"].items():
            reason = f"It reads a span's {listed(parts)}, which is not stored. Run the case."
            case.leave(name, reason, "run")
    for report, answer in zip(filter(evidence.is_scorable, case.reports), answers, strict=True):
        kept = (row.value for name in set(case.kept) for row in evidence.rows_of(report, name))
        fresh = (row for row in answer["rows"] if row["evaluatorId"] not in case.unscored)
        report["evaluationRunResults"] = [*kept, *fresh]
