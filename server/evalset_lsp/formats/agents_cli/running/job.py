"""One dataset, ready for `agents-cli eval generate` and `grade`."""

import contextlib
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalset_lsp.core.errors import RunError
from evalset_lsp.formats.agents_cli.running import advice
from evalset_lsp.formats.agents_cli.running.grading import Attempts, grade
from evalset_lsp.formats.agents_cli.running.program import Json, Program
from evalset_lsp.formats.agents_cli.running.results import Reader
from evalset_lsp.formats.agents_cli.running.server import Served, Server
from evalset_lsp.formats.interface.job import Job, PlannedCase, Recorder, RunOptions
from evalset_lsp.results.model import CaseResult
from evalset_lsp.store.history import History, HistoryError
from evalset_lsp.store.inputs import Inputs, Unobserved, Watch, merged
from evalset_lsp.store.secrets import env_files, find_secrets, redact_result
from evalset_lsp.worker.protocol import Observed


@dataclass(frozen=True, kw_only=True)
class DatasetJob(Job):
    program: Path
    server: Server
    written: Mapping[str, Json] = field(hash=False)  # the cases as the editor has them
    reader: Reader = field(hash=False)
    options: RunOptions
    repeat: int
    parallelism: int | None

    async def run(self, reporter: Recorder) -> None:
        cases = [Attempts(case_id, case) for case_id, case in self.written.items()]
        with self.calling(reporter) as program:
            if not self._has_graded_before():
                reporter.notice("Loading the config in agents-cli, before the agent runs.")
                await program.try_config(self.reader.metrics)
            watch, started = self.watch(), time.time()
            # A server for each repetition, or one would see the `user:` state of the last.
            rounds = [await self._round(program, cases) for _ in range(self.repeat)]
            inputs = self.behaviour_inputs(watch, rounds, started)
            reporter.observed(inputs)
            failure: str | None = "Grading was cut short."
            try:
                seen = await grade(program, cases, self.reader.metrics, offline=False)
                reporter.observed(self._with_metrics(inputs, watch, seen, started))
                failure = None
            except RunError as error:
                failure = str(error)
                raise
            finally:  # the traces are paid for, however grading ends
                for case in cases:
                    self.report(case, program, failure)

    @contextlib.contextmanager
    def calling(self, reporter: Recorder) -> Iterator[Program]:
        redactor = find_secrets(env_files(self.server.agent_folder))
        with tempfile.TemporaryDirectory(prefix="evalset-", ignore_cleanup_errors=True) as name:
            yield Program(self.program, self.server.root, Path(name).resolve(), reporter, redactor)

    def watch(self) -> Watch:
        return Watch(self.root, self.server.agent_folder, self.server.python)

    async def generate(
        self, program: Program, served: Served, cases: Mapping[str, Json]
    ) -> dict[str, Json | CaseResult]:
        """For each case, what the agent added to it, or else its error."""
        options = ["--url", served.url, f"--app-name={self.server.app_name}"]
        options += [f"--concurrency={self.parallelism}"] if self.parallelism else []
        for case_id in cases:
            program.reporter.case_progressed(case_id)

        def dropped(case_id: str, cause: str) -> CaseResult:
            error, line = advice.why_dropped(cause, "".join(served.log), self.server.root)
            return CaseResult(id=case_id, status="error", error=error, error_at=line)

        found = await program.generate(cases, options)
        return {k: dropped(k, each) if isinstance(each, str) else each for k, each in found.items()}

    def behaviour_inputs(self, watch: Watch, rounds: Sequence[Served], started: float) -> Inputs:
        seen = [each.observed for each in rounds if each.observed]
        if len(seen) < len(rounds):
            return Inputs(unobserved=Unobserved.of(self.root, "could not be watched", started))
        return watch.inputs(merged(seen))

    def metric_files(self, watch: Watch, seen: Sequence[Observed | None]) -> dict[str, str]:
        """What code metrics read in the project. The rest is agents-cli's own."""
        read = (watch.inputs(each).paths["content"] for each in seen if each)
        return {k: v for paths in read for k, v in paths.items() if not Path(k).is_absolute()}

    def report(self, case: Attempts, program: Program, failure: str | None = None) -> None:
        result = case.result(self.reader)
        if failure and not case.dropped:
            result.metrics, result.repetitions = [], None
            result.error = f"{failure} What the agent did is kept, so a re-score is enough."
        evidence = case.evidence(self.reader.metrics, program.redactor)
        program.reporter.case_finished(redact_result(result, program.redactor), evidence)

    def stamp(self, result: CaseResult, planned: PlannedCase | None) -> None:
        """Only the judges that answered, so that a re-score counts the others."""
        answered = result.judge_requests
        super().stamp(result, planned)
        result.judge_requests = {k: n for k, n in result.judge_requests.items() if k in answered}

    async def _round(self, program: Program, cases: Sequence[Attempts]) -> Served:
        async with self.server.running(
            program.folder, program.reporter, program.redactor
        ) as served:
            found = await self.generate(program, served, self.written)
        for case in cases:
            if isinstance(outcome := found[case.id], CaseResult):
                case.dropped.append(outcome)
            else:
                case.generated.append(outcome)
        return served

    def _with_metrics(
        self, inputs: Inputs, watch: Watch, seen: Sequence[Observed | None], started: float
    ) -> Inputs:
        blind = inputs.unobserved
        if not all(each and not each["unobserved"] for each in seen):
            why = "had a metric that could not be watched"
            blind = blind or Unobserved.of(self.root, why, started, time.time())
        changes = {"metric_files": self.metric_files(watch, seen), "unobserved": blind}
        return Inputs.model_validate(inputs.model_dump() | changes)

    def _has_graded_before(self) -> bool:
        try:
            recent = History(self.root).recent(self.file).values()
        except HistoryError:
            return False
        results = (stored.result for each in recent for stored in each)
        return any(
            r.context_digest == self.context_digest and r.metrics and not r.needs for r in results
        )
