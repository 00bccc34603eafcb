"""What a report says, and in which order, whatever its format."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PureWindowsPath
from typing import Self, get_args

from evalset_lsp.core.markup import counted, listed, one_line
from evalset_lsp.reports.costs import headline
from evalset_lsp.reports.hovers import mocked_lines, usage_text
from evalset_lsp.reports.tables import run_summary
from evalset_lsp.reports.wording import (
    certainty,
    changed_lines,
    comparison_heading,
    comparison_verdict,
    gate_reasons,
    gate_verdict,
    inputs_sentence,
    outcome_counts,
    outcome_word,
    run_facts,
    weaker_lines,
)
from evalset_lsp.results.compare import CaseChange, Comparison, compare
from evalset_lsp.results.failures import failures
from evalset_lsp.results.labels import MARKS, ORIGINS, change_text, score_text
from evalset_lsp.results.model import (
    CaseResult,
    Gate,
    GateCase,
    GateFinding,
    MetricResult,
    Run,
    SuiteChange,
)
from evalset_lsp.results.pairing import by_key


def requested(case: CaseResult | None) -> dict[str, MetricResult]:
    return {each.name: each for each in case.metrics if each.requested} if case else {}


@dataclass(frozen=True)
class Row:
    """One case. If it is gone from the later run, `case` is the earlier run's."""

    case: CaseResult
    before: CaseResult | None = None
    change: CaseChange | None = None
    finding: GateCase | None = None

    @property
    def is_gone(self) -> bool:
        return self.change is not None and self.change.after is None

    @property
    def has_failed(self) -> bool:
        return not (self.is_gone or self.case.has_no_failure)

    @property
    def has_changed(self) -> bool:
        return self.change is not None and self.change.outcome != "unchanged"

    @property
    def is_notable(self) -> bool:
        return self.has_failed or self.has_changed or bool(self.finding or self.case.notes)

    @property
    def mark(self) -> str:
        return "–" if self.is_gone else MARKS[self.case.status]

    @property
    def status(self) -> str:
        return "absent" if self.is_gone else self.case.status

    @property
    def file(self) -> str:
        return self.case.file_in_project or PureWindowsPath(self.case.file).name

    @property
    def tags(self) -> list[str]:
        case, runs = self.case, self.case.repetitions
        outcome = outcome_word(self.change) if self.change and self.has_changed else ""
        tags = [self.finding.finding if self.finding else outcome]
        if self.finding and self.change and self.change.edited:
            tags.append("case edited")
        if not self.is_gone:
            tags += [
                f"{runs.passed}/{runs.total} passed" if runs else "",
                "flaky" if case.flaky else "",
                *case.notes,
                "stale" if case.changes or case.stale_reason else "",
                ORIGINS.get(case.origin, ""),
            ]
        return list(dict.fromkeys(filter(None, tags)))

    @property
    def why(self) -> list[str]:
        """What a gate found, or else why it regressed."""
        if self.finding:
            return [self.finding.detail]
        return self.change.causes if self.change else []

    @property
    def reasons(self) -> list[str]:
        """Why it failed, and what limits the worth of its result."""
        lines = [*self.why]
        if self.is_gone:
            return lines
        told = " ".join(lines)
        lines += [each.located_message for each in failures(self.case) if each.message not in told]
        lines += [*self.case.notes.values(), *mocked_lines(self.case)]
        if at := self.case.error_at:
            lines.append(f"Raised at {PureWindowsPath(at.path).name}:{at.line}")
        if self.case.changes:
            lines.append(f"Since then: {listed(self.case.changes)}.")
        return lines

    @property
    def advice(self) -> list[str]:
        failed = (m for m in self.case.metrics if m.status == "failed" and self.has_failed)
        return list(dict.fromkeys(m.advice for m in failed if m.advice))

    @property
    def moves(self) -> list[str]:
        if not (self.change and self.change.before and self.change.after):
            return []
        return [
            f"{m.name}: {score_text(m.before, m.vote_before)} → "
            + score_text(m.after, m.vote_after)
            for m in self.change.metrics
            if change_text(m.before, m.after) or m.status_before != m.status_after
        ]

    def urgency(self) -> tuple[int, bool, bool, bool, bool]:
        findings = get_args(GateFinding)
        return (
            findings.index(self.finding.finding) if self.finding else len(findings),
            not (self.change and self.change.breaks_a_prohibition),
            not (self.change and self.change.outcome == "regressed"),
            not self.has_failed,
            not self.has_changed,
        )


@dataclass(frozen=True)
class Content:
    run: Run
    rows: list[Row]  # the most urgent first
    comparison: Comparison | None
    is_comparison: bool

    @classmethod
    def of(cls, run: Run, before: Run | None, is_comparison: bool) -> Self:
        found = {(each.file, each.id): each for each in run.gate.cases} if run.gate else {}
        comparison = compare(before, run) if before else None
        if before and comparison:
            old, new = by_key(before, run)
            rows = [
                Row(case, old.get(key), change, None if is_comparison else found.get(key))
                for (key, case), change in zip((old | new).items(), comparison.cases, strict=True)
            ]
        else:
            rows = [Row(c, finding=found.pop((c.file, c.id), None)) for c in run.cases]
            rows += map(_vanished, (each for each in found.values() if each.finding == "vanished"))
        return cls(run, sorted(rows, key=Row.urgency), comparison, is_comparison)

    @property
    def gate(self) -> Gate | None:
        return None if self.is_comparison else self.run.gate

    @property
    def verdict(self) -> str:
        if self.comparison and self.is_comparison:
            return comparison_verdict(self.comparison)
        return gate_verdict(self.gate) if self.gate else run_summary(self.run)

    @cached_property
    def worse(self) -> list[Row]:
        """What the report opens with."""
        if self.gate:
            failing = {(case.file, case.id) for case in self.gate.failing}
            return [r for r in self.rows if r.finding and (r.case.file, r.case.id) in failing]
        return [row for row in self.rows if row.change and row.change.outcome == "regressed"]

    @property
    def weaker(self) -> list[str]:
        return weaker_lines(self._suite_changes, self.gate)

    @property
    def changed(self) -> list[str]:
        return changed_lines(self._suite_changes)

    @property
    def _suite_changes(self) -> list[SuiteChange]:
        source = self.gate or self.comparison
        return source.suite_changes if source else []

    @property
    def tone(self) -> str:
        """Green only for what was checked, and is current."""
        if self.comparison and self.is_comparison:
            if self.worse or self.comparison.verdict == "worse":
                return "failed"
            return "passed" if self.comparison.verdict == "better" and not self.weaker else "scored"
        if self.gate:
            return "passed" if self.gate.passed else "failed"
        if not self.run.succeeded:
            return "scored" if self.verdict.startswith(MARKS["scored"]) else "failed"
        return "passed" if self.verdict.startswith(MARKS["passed"]) else "scored"

    @property
    def sentences(self) -> list[str]:
        """What follows the cases that got worse."""
        gate, comparison, lines = self.gate, self.comparison, list[str]()
        if gate:
            lines += [*gate_reasons(self.run, gate), gate.blind_spot or ""]
        if comparison:
            lines += [inputs_sentence(comparison)] if gate else certainty(comparison)
            lines.append(headline(comparison.costs))
        lines.append(run_summary(self.run))
        if comparison and not gate:
            lines.append(outcome_counts(comparison))
        return [line for line in lines if line not in self.verdict]

    @property
    def title(self) -> str:
        if self.comparison:
            return comparison_heading(self.comparison)
        return f"Run {one_line(self.run.label or self.run.run_id)}"

    @property
    def facts(self) -> list[str]:
        run = self.run
        facts = [self.title, *run_facts(run), f"{run.started_at.astimezone():%Y-%m-%d %H:%M %Z}"]
        if run.reruns:
            facts.append(f"{counted(len(run.reruns), 'rerun')} by the gate")
        if run.usage.calls:
            facts.append(usage_text(run.usage))
        elif run.origin != "run":
            facts.append("no model was called")
        return facts

    @property
    def has_several_files(self) -> bool:
        return len({row.file for row in self.rows}) > 1


def _vanished(finding: GateCase) -> Row:
    """A stored gate keeps no more of such a case than its name."""
    names = finding.model_dump(include={"id", "name", "file"})
    change = CaseChange(
        **names, outcome="only before", before=None, after=None, edited=False, metrics=[]
    )
    return Row(CaseResult(**names, status="incomplete"), None, change, finding)
