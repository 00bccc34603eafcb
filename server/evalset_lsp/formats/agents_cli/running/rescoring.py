"""Grades stored traces against today's cases and config, without running the agent."""

from dataclasses import dataclass, field

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.files import Files
from evalset_lsp.core.markup import listed
from evalset_lsp.formats.agents_cli.running.grading import Attempts, grade
from evalset_lsp.formats.agents_cli.running.job import DatasetJob
from evalset_lsp.formats.agents_cli.running.program import Program
from evalset_lsp.formats.interface.job import Earlier, Recorder
from evalset_lsp.results.model import CaseResult, Origin
from evalset_lsp.store.inputs import Inputs, changes_to_metrics
from evalset_lsp.store.masking import unsealed


@dataclass(frozen=True, kw_only=True)
class RescoreJob(DatasetJob):
    # By case: the files that the code behind its reused grades read.
    _still_read: dict[str, dict[str, str]] = field(default_factory=dict, init=False, hash=False)

    @property
    def origin(self) -> Origin:
        return "rescore"

    def earlier(self, case_id: str) -> Earlier | None:
        return self.options.earlier.get(case_id)

    def inputs_after(self, case_id: str, observed: Inputs | None) -> Inputs | None:
        read = self._still_read.get(case_id, {}) | (observed.metric_files if observed else {})
        return super().inputs_after(case_id, Inputs(metric_files=read))

    async def run(self, reporter: Recorder) -> None:
        metrics, files, watch = self.reader.metrics, Files(), self.watch()
        with self.calling(reporter) as program:
            cases = [case for each in self.cases if (case := self._stored(each.id, program, files))]
            if self.options.reach == "nothing" and any(c.lacks(m) for c in cases for m in metrics):
                raise RunError("Scoring this needs agents-cli, in a process of its own.")
            seen = await grade(program, cases, metrics, offline=self.options.reach != "judges")
            reporter.observed(Inputs(metric_files=self.metric_files(watch, seen)))
            for case in cases:
                self.report(case, program)

    def _stored(self, case_id: str, program: Program, files: Files) -> Attempts | None:
        """With the grades that still stand."""
        evidence, _, inputs = self.options.earlier[case_id]
        generated, lost = unsealed(evidence["behaviour"], program.redactor)
        if lost:
            text = f"What the agent did holds an earlier value of {listed(sorted(lost))}."
            result = CaseResult(id=case_id, status="incomplete", error=text, says_nothing=True)
            program.reporter.case_finished(result)
            return None
        case = Attempts(case_id, self.written[case_id], generated)
        is_code_current = inputs is not None and not changes_to_metrics(files, self.root, inputs)
        if inputs and is_code_current:
            self._still_read[case_id] = inputs.metric_files
        for metric in self.reader.metrics:
            rows = evidence["grades"].get(case.key(metric))
            if rows and (is_code_current or not metric.is_local):
                case.rows[metric.name] = rows
            elif metric.asks_a_model and self.options.reach != "judges":
                case.leave_offline(metric)
        return case
