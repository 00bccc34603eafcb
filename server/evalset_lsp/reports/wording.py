"""The sentences about a run, a comparison and a gate that every kind of report shares."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import get_args

from evalset_lsp.core.audience import worded
from evalset_lsp.core.markup import counted, listed, one_line
from evalset_lsp.reports.costs import headline
from evalset_lsp.results.compare import CaseChange, Comparison
from evalset_lsp.results.model import Gate, GateCase, GateFinding, Run, SuiteChange

_MAX_NAMES = 8
_ACCEPT = "--accept-weaker"


def run_facts(run: Run) -> list[str]:
    commit = run.commit and f"commit {run.commit[:8]}{' with changes' if run.dirty else ''}"
    return [each for each in (run.runner, listed(run.models), commit) if each]


def comparison_heading(comparison: Comparison) -> str:
    before = comparison.before_label or comparison.before
    return f"Run {before} → {comparison.after_label or comparison.after}"


def worse_cases(comparison: Comparison) -> list[CaseChange]:
    """The surest first."""
    worse = (case for case in comparison.cases if case.outcome == "regressed")
    return sorted(worse, key=lambda c: (not c.breaks_a_prohibition, not c.beyond_noise, c.flaky))


def comparison_verdict(comparison: Comparison) -> str:
    if worse := worse_cases(comparison):
        if worse[1:]:
            return f"{len(worse)} cases got worse: {_names(worse, 3)}."
        return f"{_names(worse)} {worse_word(worse[0])}."
    if comparison.verdict == "worse":
        return "The cases got worse together, though none failed by itself."
    outcomes = Counter(case.outcome for case in comparison.cases)
    better = f", and {outcomes['improved']} improved" if outcomes["improved"] else ""
    catches = [headline(comparison.costs)]
    if outcomes["only before"]:
        catches.insert(0, f"The later run lacks {counted(outcomes['only before'], 'case')}.")
    if any(each.is_weaker for each in comparison.suite_changes):
        catches.insert(0, "The suite checks less.")
    return " ".join(filter(None, [f"No case got worse{better}.", *catches]))


def worse_word(case: CaseChange) -> str:
    return "did worse with the same inputs" if case.flaky else "regressed"


def certainty(comparison: Comparison) -> list[str]:
    """How sure the outcome is, and what differs between the runs."""
    worse, paired = worse_cases(comparison), [c for c in comparison.cases if c.before and c.after]
    sentences = []
    if broken := [case for case in worse if case.breaks_a_prohibition]:
        sentences.append(f"A prohibition is broken in {_names(broken)}, and once is enough.")
    for outcome in ("regressed", "improved"):
        if sure := [c for c in paired if c.beyond_noise and c.outcome == outcome]:
            sentences.append(f"By their own repeats, these {outcome} for sure: {_names(sure)}.")
    is_settled = bool(worse) and all(c.breaks_a_prohibition or c.beyond_noise for c in worse)
    sentences.append(_chance(comparison, is_settled))
    if comparison.sampled and (left_out := len(paired) - comparison.sampled):
        sentences.append(
            f"That leaves out {counted(left_out, 'case')}: edited, incomplete, re-scored or "
            "replayed."
        )
    return [*sentences, inputs_sentence(comparison)]


def inputs_sentence(comparison: Comparison) -> str:
    changed = listed(comparison.inputs_changed, 8)
    return f"Inputs that differ: {changed}." if changed else "No input differs."


def _chance(comparison: Comparison, is_settled: bool) -> str:
    if comparison.mean_before is None or comparison.mean_after is None:
        return "The runs share no fresh try of the same case, so chance was not weighed."
    is_scored = any(case.after == "scored" for case in comparison.cases)
    what, form = ("mean score", "{:.2f}") if is_scored else ("pass rate", "{:.0%}")
    first, second = map(form.format, (comparison.mean_before, comparison.mean_after))
    move = f"stayed at {first}" if first == second else f"went from {first} to {second}"
    figures = f"The {what} {move} over {counted(comparison.sampled, 'case')}."
    if comparison.verdict != "within noise":
        return f"{figures} That is {comparison.verdict} than chance explains."
    if is_settled:
        return figures
    if first == second and not worse_cases(comparison):
        is_thin = comparison.is_one_try_each
        return f"{figures} One run each, so a rare fault would not show." if is_thin else figures
    lead = "One run each" if comparison.is_one_try_each else "That could be chance"
    repeats = comparison.repeats_needed
    how = f": {repeats} repeats in both runs would most likely show it" if repeats else ""
    return f"{figures} {lead}; repeat to confirm{how}."


def outcome_word(case: CaseChange) -> str:
    word = "flaky" if case.flaky else case.outcome
    return f"{word} (case edited)" if case.edited else word


def outcome_counts(comparison: Comparison) -> str:
    counts = Counter("flaky" if case.flaky else case.outcome for case in comparison.cases)
    words = {"unchanged": "with the same scores"}
    return " · ".join(f"{count} {words.get(each, each)}" for each, count in counts.items())


def gate_verdict(gate: Gate) -> str:
    return f"The gate {'passed' if gate.passed else 'failed'} against {one_line(gate.baseline)}."


def gate_reasons(run: Run, gate: Gate, flag: str = _ACCEPT) -> Iterator[str]:
    """Those that no single case gives."""
    if run.state != "completed":
        yield "The run did not complete."
    if gate.worse_overall:
        yield "Taken together, the cases did worse than chance explains."
    if gate.is_weaker and gate.accepts_weaker:
        yield "The suite checks less than the baseline's did, and that was accepted."
    elif gate.is_weaker:
        way_out = worded(shell=flag, editor="Accepting a weaker suite")
        yield f"The suite checks less than the baseline's did. {way_out} lets that through."


def finding_lines(cases: Iterable[GateCase]) -> list[str]:
    """The worst first. Cases with the same words share a line."""
    ranked = sorted(cases, key=lambda case: get_args(GateFinding).index(case.finding))
    return _grouped((case.finding.capitalize(), case, case.detail) for case in ranked)


def weaker_lines(changes: Sequence[SuiteChange], gate: Gate | None = None) -> list[str]:
    vanished = [case for case in gate.cases if case.finding == "vanished"] if gate else []
    weaker = _grouped(("Weaker", each, each.detail) for each in changes if each.is_weaker)
    return [*finding_lines(vanished), *weaker]


def changed_lines(changes: Sequence[SuiteChange]) -> list[str]:
    return _grouped(("Changed", each, each.detail) for each in changes if not each.is_weaker)


def gate_lines(run: Run, gate: Gate, flag: str = _ACCEPT) -> list[str]:
    """The outcome, what decided it, and then what did not."""
    failing = gate.failing
    others = [case for case in gate.cases if case.finding in ("flaky", "known failure", "fixed")]
    return [
        gate_verdict(gate),
        *finding_lines(failing),
        *gate_reasons(run, gate, flag),
        *weaker_lines(gate.suite_changes, gate),
        *finding_lines(others),
        *changed_lines(gate.suite_changes),
        *filter(None, [gate.blind_spot]),
    ]


_Named = GateCase | SuiteChange | CaseChange


def _grouped(entries: Iterable[tuple[str, _Named, str]]) -> list[str]:
    groups = defaultdict[tuple[str, str], list[_Named]](list)
    for word, case, detail in entries:
        groups[word, detail].append(case)
    return [f"{word}: {_names(cases)}. {detail}" for (word, detail), cases in groups.items()]


def _names(cases: Iterable[_Named], limit: int = _MAX_NAMES) -> str:
    return listed((one_line(case.name or case.id, 60) for case in cases), limit)
