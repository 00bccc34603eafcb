"""The calls to `agents-cli`. It is given copies, in a folder of ours, and writes only there."""

import itertools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.settings import Settings
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.agents_cli.running import advice
from evalset_lsp.formats.agents_cli.running.metrics import Metric, config_text, paired
from evalset_lsp.formats.agents_cli.running.results import STEPS, dropped_result, unfinished_turn
from evalset_lsp.formats.agents_cli.running.server import Served, Server
from evalset_lsp.formats.agents_cli.running.traces import Traces
from evalset_lsp.formats.interface.job import Context
from evalset_lsp.processes.children import Sink, run_to_end
from evalset_lsp.processes.programs import OUTPUT_STYLE, following, new_folder, written_json
from evalset_lsp.processes.workers import START_SCRIPT
from evalset_lsp.results.model import CaseResult, TurnResult
from evalset_lsp.store.secrets import OutputStream
from evalset_lsp.worker.agents_cli.files import LIVE_STEPS
from evalset_lsp.worker.protocol import Observed

Json = dict[str, Any]

_DEFAULTS = {"DO_NOT_TRACK": "1"}  # a user's own value wins
_PROGRESS = re.compile(rb"\[generate\] case\[\d+\] |Computing Metrics")
_DROPPED = re.compile(
    r"\[generate\] case\[(\d+)\] FAILED: (.*?)(?=\[generate\]|\nInference summary|\Z)", re.DOTALL
)
# It gives way to the environment's own, if there is one.
_SITECUSTOMIZE = """
import importlib.util, runpy, sys
sys.path.remove({folder!a})
ours = sys.modules.pop(__name__)
sys.modules[__name__] = __import__(__name__) if importlib.util.find_spec(__name__) else ours
hook = runpy.run_path({start!a})["load"]("agents_cli.generation")
hook.report_cases({events!a}, {folder!a}, {limit})
"""
_GENERATED = ("agent_data", "responses")
_NEVER_GENERATED = {"prompt": {"role": "user", "parts": [{"text": "Hello"}]}}


class Grades(NamedTuple):
    rows: list[Json]  # for each trace, by metric
    observed: Observed | None  # what code metrics read
    stopped: Sequence[str]  # metrics that an offline re-score kept from calling out


@dataclass(frozen=True)
class Program:
    path: Path
    server: Server
    settings: Settings
    folder: Path
    context: Context

    async def generate(
        self,
        cases: Mapping[str, Json],
        served: Served,
        take: Callable[[str, Json | CaseResult], None],
        on_dropped: Callable[[CaseResult], None] = lambda result: None,
        on_step: Callable[[TurnResult], None] = lambda so_far: None,
    ) -> None:
        """`take` gets each case once: what the agent added to it, or else its error.

        An error comes last, when its cause is best known, and so `on_dropped` hears of it at once.
        """
        ids, folder, context = list(cases), new_folder(self.folder), self.context
        # Traces leave out dropped cases, and users' ids are optional, so ours are positions.
        numbered = [
            _without(case, "eval_case_id", "evalCaseId", "responses") | {"eval_case_id": str(n)}
            for n, case in enumerate(cases.values())
        ]
        target, events = folder / "traces.json", folder / "events"
        arguments = ["generate", "--dataset", _dataset(folder, numbered), "--output", target]
        answered: set[str] = set()
        causes: dict[str, str] = {}
        traces = Traces(served.folder, self.server.max_repeats)

        def take_trace(trace: Json) -> None:
            if (case_id := ids[int(trace["eval_case_id"])]) not in answered:
                answered.add(case_id)
                added = {key: trace[key] for key in _GENERATED if key in trace}
                take(case_id, added | {STEPS: traces.whole(case_id)})

        def show_steps(case_id: str | None) -> None:
            if case_id is not None and case_id not in answered and case_id not in causes:
                so_far = unfinished_turn(cases[case_id], traces.so_far(case_id))
                context.stepped(case_id, [so_far])
                on_step(so_far)

        def dropped(case_id: str) -> CaseResult:
            error, line = advice.why_dropped(causes[case_id], "".join(served.log), self.server.root)
            turn = unfinished_turn(cases[case_id], traces.whole(case_id))
            return dropped_result(case_id, turn, error, line)

        def on_event(event: Json) -> None:
            case_id = ids[int(event["id"])]
            if event["event"] != "heard":
                context.progressed([case_id])
            if event["event"] == "session":
                traces.begin(case_id, event["session"])
                show_steps(case_id)
            elif event["event"] == "heard":
                traces.add_event(case_id, event["heard"])
                show_steps(case_id)
            elif event["event"] == "answered":
                take_trace(event["trace"])
            elif event["event"] == "dropped":
                causes[case_id] = context.secrets.text(event["cause"]).strip()
                on_dropped(dropped(case_id))

        try:
            limit = self.server.max_repeats if self.server.url else None
            variables = _reporting(folder, events, limit)
            call = self._call([*arguments, *self._options(served)], variables)
            errors = await following(
                served.folder / LIVE_STEPS,
                lambda news: (
                    context.alive()
                    if news["event"] == "alive"
                    else show_steps(traces.add_news(news))
                ),
                following(events, on_event, call),
            )
            for trace in Ref(written_json(target)).key("eval_cases").items():
                take_trace(trace.value)
            said = {
                ids[int(n)]: c.strip() for n, c in _DROPPED.findall(errors) if int(n) < len(ids)
            }
            if not (answered or causes or said):
                named = re.sub(r"eval_cases\[(\d+)\]", lambda n: quoted(ids[int(n[1])]), errors)
                raise RunError(advice.why_not("run the cases", named))
            left = (each for each in ids if each not in answered)
            causes = dict.fromkeys(left, "It gave no reason.") | said | causes
        finally:
            # Only now, since the server's log of an error may come after its answer.
            for case_id in causes:
                take(case_id, dropped(case_id))

    def _options(self, served: Served) -> list[str]:
        options = ["--url", served.url, f"--app-name={self.server.app_name}"]
        if self.settings.parallelism:
            options.append(f"--concurrency={self.settings.parallelism}")
        return [*options, *(f"--header={each}" for each in self.settings.headers)]

    async def grade(
        self,
        traces: Sequence[Json],
        metrics: Sequence[Metric],
        ids: Sequence[str] = (),
        *,
        offline: bool = False,
    ) -> Grades:
        folder = new_folder(self.folder)
        config, watched = folder / "eval_config.json", folder / "watched.json"
        config.write_text(config_text(metrics, START_SCRIPT, watched, offline=offline))
        paths = {"--traces": _dataset(folder, traces), "--config": config, "--output": folder}
        rate = [f"--qps={self.settings.qps}"] if self.settings.qps else []
        errors = await self._call(["grade", *itertools.chain(*paths.items()), *rate], {}, ids)
        report = Ref(next(map(written_json, folder.glob("results_*.json")), None))
        if not report.is_object:
            cloud = [each.name for each in metrics if not each.is_local]
            raise RunError(advice.why_not("grade", errors, cloud))
        rows: list[Json] = [{} for _ in traces]
        for result in report.key("eval_case_results").items():
            found = result.at(("response_candidate_results", 0, "metric_results")).value
            rows[result.value["eval_case_index"]] = paired(metrics, found or {})
        seen = written_json(watched) or {}
        return Grades(rows, seen.get("observed"), seen.get("stopped", ["*"] if offline else []))

    async def try_config(self, metrics: Sequence[Metric]) -> None:
        """A case without a trace is not scored, but credentials and every metric are loaded."""
        await self.grade([_NEVER_GENERATED], metrics)

    async def _call(
        self, arguments: Sequence[object], variables: Mapping[str, str], ids: Sequence[str] = ()
    ) -> str:
        """Returns its stderr. The exit code says next to nothing."""
        errors: list[str] = []

        def show(text: str) -> None:
            if shown := advice.without_noise(text):
                self.context.output(shown)

        def sink(stream: OutputStream) -> Sink:
            def feed(data: bytes) -> None:
                # No grade is known before the last, so a step of one case counts for all.
                if _PROGRESS.search(data):
                    self.context.progressed(ids)
                stream.feed(data)

            return feed

        def emit_error(text: str) -> None:
            errors.append(text)
            show(text)

        secrets = self.context.secrets
        stdout, stderr = OutputStream(secrets, show), OutputStream(secrets, emit_error)
        try:
            await run_to_end(
                [self.path, "eval", *map(str, arguments)],
                cwd=self.server.root,
                stdout=sink(stdout),
                stderr=sink(stderr),
                env=_DEFAULTS | dict(os.environ) | OUTPUT_STYLE | dict(variables),
            )
        finally:
            stdout.flush()
            stderr.flush()
        return "".join(errors)


def _reporting(folder: Path, events: Path, limit: int | None) -> dict[str, str]:
    """Variables under which the program's interpreter starts by loading our reporter."""
    (folder / "sitecustomize.py").write_text(
        _SITECUSTOMIZE.format(
            start=str(START_SCRIPT), events=str(events), folder=str(folder), limit=limit
        )
    )
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def trace_of(case: Json, generated: Json) -> Json:
    """Today's case with what the agent did. An answer that the case came with is not graded."""
    return _without(case, "agentData", *_GENERATED) | _without(generated, STEPS)


def _without(case: Json, *keys: str) -> Json:
    return {key: value for key, value in case.items() if key not in keys}


def _dataset(folder: Path, cases: Sequence[Json]) -> Path:
    path = folder / "dataset.json"
    path.write_text(json.dumps({"eval_cases": cases}))
    return path
