"""The sentences about a run, a comparison and a gate that every kind of report shares."""

from collections import Counter

from evalset_lsp.core.markup import counted, listed, one_line
from evalset_lsp.results.compare import CaseChange, Comparison
from evalset_lsp.results.model import Gate, Run


def run_facts(run: Run) -> list[str]:
    commit = run.commit and f"commit {run.commit[:8]}{' with changes' if run.dirty else ''}"
    return [each for each in (run.runner, listed(run.models), commit) if each]


def comparison_heading(comparison: Comparison) -> str:
    before = comparison.before_label or comparison.before
    return f"Run {before} → {comparison.after_label or comparison.after}"


def verdict_sentences(comparison: Comparison) -> list[str]:
    paired = [case for case in comparison.cases if case.before and case.after]
    sentences = [_verdict(comparison)]
    if comparison.repeats_needed:
        sentences.append(
            f"If the difference is real, {comparison.repeats_needed} repeats of each case in "
            "both runs would show it."
        )
    for outcome in ("regressed", "improved"):
        if sure := [c.name or c.id for c in paired if c.beyond_noise and c.outcome == outcome]:
            sentences.append(f"Beyond noise by their own repeats, these {outcome}: {listed(sure)}.")
    if left_out := len(paired) - comparison.sampled:
        sentences.append(
            f"The verdict leaves out {counted(left_out, 'case')}: edited, incomplete, re-scored "
            "or replayed."
        )
    changed = listed(comparison.inputs_changed, 8)
    return [*sentences, f"Inputs that differ: {changed}." if changed else "No input differs."]


def _verdict(comparison: Comparison) -> str:
    if comparison.mean_before is None or comparison.mean_after is None:
        return "No verdict: the runs share no fresh sample of a case."
    is_scored = any(case.after == "scored" for case in comparison.cases)
    form = "{:.2f}" if is_scored else "{:.0%}"
    figures = " → ".join(map(form.format, (comparison.mean_before, comparison.mean_after)))
    chance = "p < 0.001" if comparison.p_value < 0.001 else f"p = {comparison.p_value:.3g}"
    return (
        f"{comparison.verdict.capitalize()}: {'mean score' if is_scored else 'pass rate'} "
        f"{figures} over {counted(comparison.sampled, 'case')} ({chance})."
    )


def outcome_word(case: CaseChange) -> str:
    word = "flaky" if case.flaky else case.outcome
    return f"{word} (case edited)" if case.edited else word


def outcome_counts(comparison: Comparison) -> str:
    counts = Counter("flaky" if case.flaky else case.outcome for case in comparison.cases)
    return " · ".join(f"{count} {outcome}" for outcome, count in counts.items())


def gate_lines(gate: Gate) -> list[str]:
    """The outcome, and then a line for each case that has a finding."""
    lines = [f"The gate {'passed' if gate.passed else 'failed'} against {one_line(gate.baseline)}."]
    if gate.worse_overall:
        lines.append("Taken together, the cases did worse than chance explains.")
    return lines + [
        f"{case.finding.capitalize()}: {one_line(case.name or case.id)}. {case.detail}"
        for case in gate.cases
    ]
