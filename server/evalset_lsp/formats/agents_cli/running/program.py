"""The calls to `agents-cli`. It is given copies, in a folder of ours, and writes only there."""

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.agents_cli.running import advice
from evalset_lsp.formats.agents_cli.running.metrics import Metric, config_text, paired
from evalset_lsp.formats.interface.job import Recorder
from evalset_lsp.processes.children import Sink, run_to_end
from evalset_lsp.processes.programs import OUTPUT_STYLE, take_json
from evalset_lsp.processes.workers import START_SCRIPT
from evalset_lsp.store.secrets import OutputStream, Redactor
from evalset_lsp.worker.protocol import Observed

Json = dict[str, Any]

_DEFAULTS = {"DO_NOT_TRACK": "1"}  # a user's own value wins
_PROGRESS = re.compile(rb"\[generate\] case\[\d+\] |Computing Metrics")
_DROPPED = re.compile(
    r"\[generate\] case\[(\d+)\] FAILED: (.*?)(?=\[generate\]|\nInference summary|\Z)", re.DOTALL
)
_GENERATED = ("agent_data", "responses")
_NEVER_GENERATED = {"prompt": {"role": "user", "parts": [{"text": "Hello"}]}}


class Grades(NamedTuple):
    rows: list[Json]  # for each trace, by metric
    observed: Observed | None  # what code metrics read
    stopped: Sequence[str]  # metrics that an offline re-score kept from calling out


@dataclass(frozen=True)
class Program:
    path: Path
    root: Path
    folder: Path
    reporter: Recorder
    redactor: Redactor

    async def generate(
        self, cases: Mapping[str, Json], options: Sequence[str]
    ) -> dict[str, Json | str]:
        """For each case, what the agent added to it, or else why it was dropped."""
        ids, folder = list(cases), self._new_folder()
        # Traces leave out dropped cases, and users' ids are optional, so ours are positions.
        numbered = [
            _without(case, "eval_case_id", "evalCaseId", "responses") | {"eval_case_id": str(n)}
            for n, case in enumerate(cases.values())
        ]
        dataset, target = _dataset(folder, numbered), folder / "traces.json"
        arguments = ["generate", "--dataset", str(dataset), "--output", str(target), *options]
        errors = await self._call(arguments, ids)
        found: dict[str, Json | str] = {
            ids[int(number)]: cause.strip()
            for number, cause in _DROPPED.findall(errors)
            if int(number) < len(ids)
        }
        for trace in Ref(take_json(target)).key("eval_cases").items():
            generated = {key: trace.value[key] for key in _GENERATED if key in trace.value}
            found[ids[int(trace.value["eval_case_id"])]] = generated
        if not found:
            named = re.sub(r"eval_cases\[(\d+)\]", lambda n: quoted(ids[int(n[1])]), errors)
            raise RunError(advice.why_not("run the cases", named))
        return {each: found.get(each, "It gave no reason.") for each in ids}

    async def grade(
        self,
        traces: Sequence[Json],
        metrics: Sequence[Metric],
        ids: Sequence[str] = (),
        *,
        offline: bool = False,
    ) -> Grades:
        folder = self._new_folder()
        config, watched = folder / "eval_config.json", folder / "watched.json"
        config.write_text(config_text(metrics, START_SCRIPT, watched, offline=offline))
        paths = {"--traces": _dataset(folder, traces), "--config": config, "--output": folder}
        errors = await self._call(["grade", *(str(w) for pair in paths.items() for w in pair)], ids)
        report = Ref(next(map(take_json, folder.glob("results_*.json")), None))
        if not report.is_object:
            cloud = [each.name for each in metrics if not each.is_local]
            raise RunError(advice.why_not("grade", errors, cloud))
        rows: list[Json] = [{} for _ in traces]
        for result in report.key("eval_case_results").items():
            found = result.at(("response_candidate_results", 0, "metric_results")).value
            rows[result.value["eval_case_index"]] = paired(metrics, found or {})
        seen = take_json(watched) or {}
        return Grades(rows, seen.get("observed"), seen.get("stopped", ["*"] if offline else []))

    async def try_config(self, metrics: Sequence[Metric]) -> None:
        """A case without a trace is not scored, but credentials and every metric are loaded."""
        await self.grade([_NEVER_GENERATED], metrics)

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    async def _call(self, arguments: Sequence[str], ids: Sequence[str]) -> str:
        """Returns its stderr. The exit code says next to nothing."""
        errors: list[str] = []

        def show(text: str) -> None:
            if shown := advice.without_noise(text):
                self.reporter.output(shown)

        def sink(stream: OutputStream) -> Sink:
            def feed(data: bytes) -> None:
                # No result is known before the last, so a step of one case counts for all.
                for case_id in ids if _PROGRESS.search(data) else ():
                    self.reporter.case_progressed(case_id)
                stream.feed(data)

            return feed

        def emit_error(text: str) -> None:
            errors.append(text)
            show(text)

        stdout, stderr = OutputStream(self.redactor, show), OutputStream(self.redactor, emit_error)
        try:
            await run_to_end(
                [self.path, "eval", *arguments],
                cwd=self.root,
                stdout=sink(stdout),
                stderr=sink(stderr),
                env=_DEFAULTS | dict(os.environ) | OUTPUT_STYLE,
            )
        finally:
            stdout.flush()
            stderr.flush()
        return "".join(errors)


def trace_of(case: Json, generated: Json) -> Json:
    """Today's case with what the agent did. An answer that the case came with is not graded."""
    return _without(case, "agentData", *_GENERATED) | generated


def _without(case: Json, *keys: str) -> Json:
    return {key: value for key, value in case.items() if key not in keys}


def _dataset(folder: Path, cases: Sequence[Json]) -> Path:
    path = folder / "dataset.json"
    path.write_text(json.dumps({"eval_cases": cases}))
    return path
