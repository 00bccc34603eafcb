"""What is known of each case between generating and reporting, and the grades it still lacks."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.formats.agents_cli.running.metrics import Metric
from evalset_lsp.formats.agents_cli.running.program import Json, Program, trace_of
from evalset_lsp.formats.agents_cli.running.results import Reader, is_answer, turn_of
from evalset_lsp.results.model import CaseResult, Evidence
from evalset_lsp.results.repeats import combined
from evalset_lsp.store.masking import sealed
from evalset_lsp.store.secrets import Redactor
from evalset_lsp.worker.protocol import Observed

_OFFLINE = {"error_message": "It needs a model or the network, and this re-score is offline."}


@dataclass
class Attempts:
    """Of one case."""

    id: str
    case: Json
    generated: list[Json] = field(default_factory=list)  # one for each repetition
    dropped: list[CaseResult] = field(default_factory=list)
    rows: dict[str, list[Any]] = field(default_factory=dict)  # by metric, then by repetition

    def key(self, metric: Metric) -> str:
        return metric.key(digest(self.case))

    def lacks(self, metric: Metric) -> bool:
        return bool(self.generated) and metric.name not in self.rows

    def leave_offline(self, metric: Metric) -> None:
        self.rows[metric.name] = [_OFFLINE] * len(self.generated)

    def answered(self, metrics: Sequence[Metric]) -> dict[str, list[Any]]:
        """The rows that a re-score can use again, by their keys."""
        rows = {self.key(metric): self.rows.get(metric.name, [None]) for metric in metrics}
        return {key: each for key, each in rows.items() if all(map(is_answer, each))}

    def result(self, reader: Reader) -> CaseResult:
        scored = [
            reader.result(
                self.id, turn_of(self.case, each), {m: rows[n] for m, rows in self.rows.items()}
            )
            for n, each in enumerate(self.generated)
        ]
        result, answered = combined([*self.dropped, *scored]), self.answered(reader.metrics)
        result.judge_requests = dict.fromkeys(answered, 0)
        if self.dropped or not all(each.get("responses") for each in self.generated):
            result.needs = "run" if result.status in ("error", "incomplete") else None
        elif len(answered) < len(reader.metrics):
            result.needs = "rescore"
        return result

    def evidence(self, metrics: Sequence[Metric], redactor: Redactor) -> Evidence | None:
        """None if a repetition was dropped, since scoring the others would hide that."""
        if self.dropped:
            return None
        return {
            "behaviour": sealed(self.generated, redactor),
            "grades": redactor.value(self.answered(metrics)),
        }


async def grade(
    program: Program, cases: Sequence[Attempts], metrics: Sequence[Metric], *, offline: bool
) -> list[Observed | None]:
    """Fill in the rows that are lacking. Returns what the code metrics read, for each call."""
    groups: dict[tuple[int, ...], list[Attempts]] = {}
    for case in cases:
        if lacking := tuple(n for n, metric in enumerate(metrics) if case.lacks(metric)):
            groups.setdefault(lacking, []).append(case)
    seen = []
    for lacking, group in groups.items():
        due = [metrics[n] for n in lacking]
        traces = [trace_of(case.case, each) for case in group for each in case.generated]
        grades = await program.grade(traces, due, [case.id for case in group], offline=offline)
        seen += [grades.observed] if any(metric.is_local for metric in due) else []
        rows = iter(grades.rows)
        for case in group:
            own = [next(rows) for _ in case.generated]
            for metric in due:
                case.rows[metric.name] = [each.get(metric.name) for each in own]
                if {metric.name, "*"}.intersection(grades.stopped):
                    case.leave_offline(metric)
    return seen
