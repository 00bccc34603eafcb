"""A UiPath set's two steps: `uipath eval`, and UiPath's evaluators on what that stored."""

import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import listed
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.job import Apart, Context, Earlier, ScoreMode, Steps, TakeApart
from evalset_lsp.formats.uipath.keys import loaded_id
from evalset_lsp.formats.uipath.running import evidence
from evalset_lsp.formats.uipath.running.program import Ending, Program
from evalset_lsp.formats.uipath.running.results import Reader
from evalset_lsp.processes.programs import new_folder, own_folder, written_json
from evalset_lsp.processes.tracebacks import users_line, without_traceback
from evalset_lsp.results.errors import error_text
from evalset_lsp.results.model import CaseResult, Needs, TurnResult
from evalset_lsp.results.trace import shown
from evalset_lsp.results.tries import combined, cut_short
from evalset_lsp.store.watching import merged
from evalset_lsp.worker.protocol import Observed

_UNTIMED = "UiPath stores no times, so a trajectory judge that is asked again sees none."


@dataclass
class _Case:
    id: str
    reports: list[Any] = field(default_factory=list)  # one for each repetition
    crashes: list[CaseResult] = field(default_factory=list)  # the repetitions without one
    # The keys of the output that the reports do not hold as they were.
    altered: set[str] = field(default_factory=set)
    kept: list[str] = field(default_factory=list)  # the evaluators whose stored rows stand
    unscored: dict[str, str] = field(default_factory=dict)  # why not, by evaluator
    unasked: set[str] = field(default_factory=set)  # those of them that lack only a model
    needs: Needs | None = None

    def leave_unasked(self, evaluator_id: str) -> None:
        self.unasked.add(evaluator_id)
        self.leave(evaluator_id, "The judge has to be asked again.", "rescore")

    def leave(self, evaluator_id: str, reason: str, needs: Needs) -> None:
        self.unscored[evaluator_id] = reason
        self.needs = "run" if self.needs == "run" else needs

    def take_rows(self, answers: list[Any]) -> None:
        """Put the new rows into the reports, beside those that stand."""
        for answer in answers:
            for name in answer["stopped"]:
                self.leave_unasked(name)
            for name, parts in answer["lacking"].items():
                reason = f"It reads a span's {listed(parts)}, which is not stored. Run the case."
                self.leave(name, reason, "run")
        for report, answer in zip(filter(evidence.is_scorable, self.reports), answers, strict=True):
            kept = (row.value for name in set(self.kept) for row in evidence.rows_of(report, name))
            fresh = (row for row in answer["rows"] if row["evaluatorId"] not in self.unscored)
            report["evaluationRunResults"] = [*kept, *fresh]


@dataclass(frozen=True, kw_only=True)
class SetSteps(Steps):
    program: Program
    reader: Reader
    entry_point: str
    flags: Sequence[str]  # of `uipath eval`
    repeat: int
    mode: ScoreMode
    scoring_digest: str  # of the evaluators and the refs
    # By evaluator: its Python file, and a digest of that.
    custom_code: Mapping[str | None, tuple[Path, str]]

    @cached_property
    def _written(self) -> dict[str | None, Ref]:
        cases = Ref(json.loads(self.program.text)).key("evaluations").items()
        return {case.key("id").text: Ref(case.value) for case in reversed(cases)}

    async def generate(self, case_ids: Sequence[str], context: Context) -> None:
        cases, seen = [_Case(each) for each in case_ids], list[Observed]()
        with own_folder() as folder:
            copy = self.program.write_copy(folder)
            for _ in range(self.repeat):
                await self._round(cases, folder, copy, seen, context)

    async def score(self, cases: Mapping[str, Earlier], context: Context) -> None:
        due = []
        for case_id, (stored, *_) in cases.items():
            case = _Case(case_id, stored["behaviour"], altered={*stored.get("altered", ["*"])})
            # Then at most the threshold has changed, which is ours and not UiPath's.
            if stored.get("scored") == self._basis(case_id):
                self._report(case, context, reuses_scores=True)
            else:
                self._choose_evaluators(case, stored.get("scored", {}).get("rows", {}), context)
                due.append(case)
        if due:
            await self._evaluate(due, context, lambda case: self._report(case, context))

    async def score_apart(
        self, cases: Mapping[str, Earlier], context: Context, take: TakeApart
    ) -> None:
        due = [
            _Case(case_id, stored["behaviour"], altered={*stored.get("altered", ["*"])})
            for case_id, (stored, *_) in cases.items()
        ]
        for case in due:
            self._choose_evaluators(case, {}, context)

        def apart(case: _Case, report: Any) -> Apart:
            written, scoring = self._written[case.id], self.reader.scoring
            asked = [e for e in scoring.requested(written) if e.id not in case.unscored]
            judges = {each.id or "": "" for each in asked if evidence.is_judge(each)}
            lacking = case.unasked | (judges.keys() - evidence.answered(judges, [report]).keys())
            titles = (scoring.title(scoring.by_id[name]) for name in sorted(lacking))
            result = self.reader.result(written, Ref(report), case.unscored)
            return Apart(result, dict.fromkeys(titles, 1))

        def report(case: _Case) -> None:
            take(case.id, [apart(case, each) for each in case.reports])

        await self._evaluate(due, context, report, is_offline=self.mode != "online")

    async def _round(
        self, cases: list[_Case], folder: Path, copy: Path, seen: list[Observed], context: Context
    ) -> None:
        """One repetition of every case."""
        awaited = {loaded_id(case.id): case for case in cases}

        def take(key: str, report: Any, altered: list[str]) -> None:
            case = awaited.pop(key)
            case.reports.append(report)
            case.altered.update(altered)
            self._report(case, context, repeat=self.repeat)

        target = new_folder(folder) / "results.json"
        limits = target.with_name("limits.json")
        by_case = {key: self.reader.limits(self._written[case.id]) for key, case in awaited.items()}
        limits.write_text(json.dumps(by_case))
        is_all = len(cases) == len(json.loads(self.program.text)["evaluations"])
        only = [] if is_all else [f"--eval-ids={[case.id for case in cases]!a}"]
        options = ["--no-report", "--verbose", *only, *self.flags, "--output-file"]
        ending = await self.program.call(
            ["eval", limits, *options, target, "--", self.entry_point, copy],
            folder,
            context,
            self._listener(
                awaited, seen, context, lambda e: take(e["id"], e["report"], e["altered"])
            ),
        )
        reports = Ref(written_json(target)).key("evaluationSetResults").items()
        for case, report in zip(cases, reports, strict=True) if len(reports) == len(cases) else ():
            if loaded_id(case.id) in awaited:
                take(loaded_id(case.id), report.value, ["*"])
        if not (awaited or reports):  # as in a dataset's evaluator, which runs after the last case
            raise RunError(self.program.why_no_results(ending))
        for case in awaited.values():
            case.crashes.append(self._crash(case.id, ending))
            self._report(case, context, repeat=self.repeat)

    async def _evaluate(
        self,
        cases: list[_Case],
        context: Context,
        report: Callable[[_Case], None],
        *,
        is_offline: bool = False,
    ) -> None:
        if self.mode == "in place":
            raise RunError("Scoring this needs UiPath's evaluators, in a process of their own.")
        awaited = {loaded_id(case.id): case for case in cases}

        def take(event: Any) -> None:
            case = awaited.pop(event["id"])
            case.take_rows(event["answers"])
            report(case)

        asked = [
            {
                "id": key,
                "skipped": [*case.kept, *case.unscored],
                "executions": [
                    r["agentExecutionOutput"] for r in case.reports if evidence.is_scorable(r)
                ],
            }
            for key, case in awaited.items()
        ]
        with own_folder() as folder:
            copy, request = self.program.write_copy(folder), folder / "request.json"
            request.write_text(
                json.dumps({"set": str(copy), "cases": asked, "offline": is_offline})
            )
            listener = self._listener(awaited, [], context, take)
            ending = await self.program.call(["score", request], folder, context, listener)
        if awaited:
            raise RunError(self.program.why_no_results(ending._replace(output="")))

    def _listener(
        self,
        awaited: Mapping[str, _Case],
        seen: list[Observed],
        context: Context,
        on_case: Callable[[Any], None],
    ) -> Callable[[Any], None]:
        """For one process. `seen` has what each before it read."""
        earlier = len(seen)

        def on_event(event: Any) -> None:
            if event["event"] == "observed":
                seen[earlier:] = [event["observed"]]
                whole = merged(seen)
                context.observed(context.watch.inputs(whole, self._metric_files(whole)))
            elif event["event"] == "started":
                context.progressed([awaited[event["id"]].id])
            elif event["event"] == "steps":
                context.stepped(awaited[event["id"]].id, [TurnResult(trace=shown(event["steps"]))])
            else:
                on_case(event)

        return on_event

    def _crash(self, case_id: str, ending: Ending) -> CaseResult:
        if line := users_line(ending.errors, self.program.project.root):
            error = error_text(without_traceback(ending.errors), "It happened outside any case.")
        elif ending.has_started:
            error = f"The run's process ended before this case did (exit code {ending.code})."
        else:
            raise RunError(self.program.why_no_results(ending))
        return CaseResult(id=case_id, status="error", error=error, error_at=line, needs="run")

    def _choose_evaluators(self, case: _Case, before: Mapping[str, str], context: Context) -> None:
        """Note those whose stored rows stand, and those that cannot score stored behaviour."""
        written, keys = self._written[case.id], self._basis(case.id)["rows"]
        for evaluator in self.reader.scoring.requested(written):
            name = evaluator.id or ""
            reads_steps = evaluator.kind is not None and evaluator.kind.method == "trajectory"
            if before.get(name) == keys[name]:
                case.kept.append(name)
            elif evidence.has_simulated_input(written) and (reads_steps or evaluator.source):
                reason = "It may read the simulated input, which is not stored. Run the case."
                case.leave(name, reason, "run")
            elif evidence.reads_any(evaluator, [*case.altered]):
                reason = "It may read a date, an enum or the like, which is stored only as text."
                case.leave(name, f"{reason} Run the case.", "run")
            elif evidence.is_judge(evaluator) and self.mode != "online":
                case.leave_unasked(name)
            elif reads_steps:
                context.remark(_UNTIMED)

    def _report(
        self, case: _Case, context: Context, *, repeat: int = 1, reuses_scores: bool = False
    ) -> None:
        written = self._written[case.id]
        scored = [self.reader.result(written, Ref(each), case.unscored) for each in case.reports]
        attempts = [*case.crashes, *scored]
        if len(attempts) < repeat:
            context.keep(cut_short(attempts, repeat))
        elif case.crashes or any(map(evidence.was_stopped, case.reports)):
            context.case_finished(combined(attempts), judged=())
        else:
            basis = self._basis(case.id)
            basis["rows"] = evidence.answered(basis["rows"], case.reports)
            context.case_finished(
                combined(attempts).model_copy(update={"needs": case.needs}),
                {"behaviour": case.reports, "scored": basis, "altered": sorted(case.altered)},
                judged=basis["rows"].values(),
                reuses_scores=reuses_scores,
            )

    def _basis(self, case_id: str) -> dict[str, Any]:
        """Digests of what the case's scores rest on: all of it, and each evaluator's part."""
        case, scoring = self._written[case_id], self.reader.scoring
        code = {name: found for name, (_, found) in self.custom_code.items()}
        rows = {
            each.id: evidence.score_key(case, scoring, each, code.get(each.id, ""))
            for each in scoring.requested(case)
        }
        return {"whole": digest([case.value, self.scoring_digest, code]), "rows": rows}

    def _metric_files(self, seen: Observed) -> list[str]:
        """The custom evaluators' files, unless the agent may use them too."""
        folder = self.program.project.evaluators_folder.resolve()
        read = {each: Path(each).resolve() for each in seen["paths"]["content"]}
        others = (p for p in read.values() if p.suffix == ".py" and p.is_file())
        code = b"\n".join(p.read_bytes() for p in others if not p.is_relative_to(folder))
        own = {path.resolve() for path, _ in self.custom_code.values()}
        return [
            name
            for name, path in read.items()
            if path in own and path.is_relative_to(folder)
            if not re.search(rb"\b%s\b" % re.escape(os.fsencode(path.stem)), code)
        ]
