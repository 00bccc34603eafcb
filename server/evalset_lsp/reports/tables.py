"""Runs and turns as text for a terminal, or with `markdown` for an editor's window."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from rich.cells import cell_len

from evalset_lsp.core.markup import code_block, counted, listed, one_line, plain, printable
from evalset_lsp.reports import costs
from evalset_lsp.reports.hovers import (
    call_lines,
    case_costs,
    metric_outcome,
    mocked_lines,
    rubric_mark,
    step_text,
    trace_lines,
    usage_text,
)
from evalset_lsp.reports.wording import (
    certainty,
    changed_lines,
    comparison_heading,
    comparison_verdict,
    gate_lines,
    gate_verdict,
    outcome_counts,
    outcome_word,
    run_facts,
    weaker_lines,
    worse_cases,
    worse_word,
)
from evalset_lsp.results.compare import CaseChange, Comparison, compare
from evalset_lsp.results.failures import failures, output_text
from evalset_lsp.results.labels import (
    MARKS,
    ORIGINS,
    change_text,
    outcome_labels,
    run_label,
    score_text,
)
from evalset_lsp.results.model import CaseResult, MetricResult, Run, TraceStep, TurnResult
from evalset_lsp.results.scores import mean_score
from evalset_lsp.results.trace import is_abnormal, shortened
from evalset_lsp.worker.trace import UNCONFIRMED

_INDENT = "    "


def render_list(runs: Sequence[Run], *, markdown: bool = False) -> str:
    if not runs:
        return "No runs yet.\n"
    rows = [
        (
            run.run_id,
            _started(run),
            ", ".join(dict.fromkeys(Path(case.file).name for case in run.cases)),
            run_summary(run),
        )
        for run in runs
    ]
    return render_table(("Run", "Started", "Files", "Result"), rows, markdown) + "\n"


def render_run(
    run: Run,
    *,
    only_failed: bool = False,
    verbose: bool = False,
    markdown: bool = False,
    before: Run | None = None,
) -> str:
    """Every case's scores and what failed. `verbose` adds each turn, metric and rubric."""
    heading = " · ".join([f"Run {run.run_id}", *run_facts(run), _started(run)])
    blocks = [f"# {plain(heading)}" if markdown else printable(heading)]
    if run.gate:
        blocks.insert(markdown, _paragraphs(gate_lines(run, run.gate), markdown))
    shown = [case for case in run.cases if not (only_failed and case.succeeded)]
    for file in dict.fromkeys(case.file for case in shown):
        cases = [case for case in shown if case.file == file]
        width = max(cell_len(one_line(case.title, 60)) for case in cases)
        body = "\n".join(
            line for case in _each_error_once(cases) for line in _case_lines(case, width, verbose)
        )
        name = _near(file)
        blocks.append(
            f"## {plain(name)}\n\n{code_block(body)}" if markdown else printable(f"{name}\n{body}")
        )
    blocks.append(run_summary(run))
    if run.usage.calls:
        blocks.append(usage_text(run.usage))
    elif run.origin != "run" or any(case.origin == "reuse" for case in run.cases):
        blocks.append("No model was called.")
    if before:
        blocks.append(_cost_table(compare(before, run), markdown))
    if run.error:
        blocks.append(plain(run.error) if markdown else printable(run.error))
    if run.gate and not markdown:  # a terminal shows the end
        blocks.append(gate_verdict(run.gate))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _paragraphs(lines: Sequence[str], markdown: bool) -> str:
    return "\n\n".join(map(plain, lines)) if markdown else printable("\n".join(lines))


def _cost_table(comparison: Comparison, markdown: bool) -> str:
    rows = costs.overall_rows(comparison)
    if comparison.cases[1:]:
        rows += costs.notable_rows(comparison)
    return render_table(costs.HEADER, rows, markdown) if rows else ""


def render_trace(case: CaseResult) -> str:
    """One case in full, as Markdown."""
    lines = _case_lines(case, 0, verbose=True)
    return f"# {plain(case.title)}\n\n{code_block(chr(10).join(lines))}\n"


def render_comparison(comparison: Comparison, *, markdown: bool = False) -> str:
    """What got worse and why, how sure that is, and then all else that changed."""
    lead = [
        f"{one_line(case.name or case.id, 60)} {worse_word(case)}: {one_line(case.causes[0], 300)}"
        for case in worse_cases(comparison)
    ]
    lead = [*(lead or [comparison_verdict(comparison)]), *weaker_lines(comparison.suite_changes)]
    several_files = len({case.file for case in comparison.cases}) > 1
    changed = [case for case in comparison.cases if case.outcome != "unchanged"]
    rows = [row for case in changed for row in _change_rows(case, several_files)]
    details = [
        f"{one_line(case.name or case.id)}: {line}" for case in changed for line in case.differences
    ]
    details += changed_lines(comparison.suite_changes)
    heading = comparison_heading(comparison)
    blocks = [
        f"# {plain(heading)}" if markdown else "",
        _paragraphs(lead, markdown),
        _paragraphs(certainty(comparison), markdown),
        _cost_table(comparison, markdown),
        render_table(("Case", "Metric", "Before", "After", "Change"), rows, markdown)
        if rows
        else "",
        code_block("\n".join(details)) if markdown and details else printable("\n".join(details)),
        outcome_counts(comparison)
        if markdown
        else printable(f"{heading}: {outcome_counts(comparison)}"),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _change_rows(case: CaseChange, with_file: bool) -> list[tuple[str, ...]]:
    title = case.name or case.id
    rows: list[tuple[str, ...]] = [
        (
            f"{Path(case.file).name}: {title}" if with_file else title,
            "",
            case.before or "-",
            case.after or "-",
            outcome_word(case),
        )
    ]
    return rows + [
        (
            "",
            m.name,
            score_text(m.before, m.vote_before),
            score_text(m.after, m.vote_after),
            change_text(m.before, m.after),
        )
        for m in case.metrics
        if change_text(m.before, m.after)
        or (case.before and case.after and m.status_before != m.status_after)
    ]


def _each_error_once(cases: Sequence[CaseResult]) -> Iterator[CaseResult]:
    """An agent that fails to import gives all its cases one error."""
    first: dict[str | None, CaseResult] = {}
    for case in cases:
        if case.status == "error" and first.setdefault(case.error, case) is not case:
            error = f"The same error as {one_line(first[case.error].title, 60)}."
            yield case.model_copy(update={"error": error, "error_at": None})
        else:
            yield case


def _case_lines(case: CaseResult, width: int, verbose: bool) -> list[str]:
    scores = [*outcome_labels(case), *(["stale"] if case.changes or case.stale_reason else [])]
    title = _padded(one_line(case.title, 60), width)
    details = [*(failure.located_message for failure in failures(case)), *case.notes.values()]
    if case.changes:
        details.append(f"Since then: {listed(case.changes)}.")
    if case.error_at:
        details.append(f"at {_near(case.error_at.path)}:{case.error_at.line}")
    advice = dict.fromkeys(m.advice for m in case.metrics if m.advice and m.status == "failed")
    details += [f"Next: {one_line(text, 600)}" for text in advice]
    if verbose:
        details += _verbose_lines(case)
    head = f"{MARKS[case.status]} {title}  {' · '.join(scores)}".rstrip()
    return [head, *_indented(details)]


def _verbose_lines(case: CaseResult) -> list[str]:
    lines = _metric_lines(case.metrics)
    if costs := case_costs(case):
        lines.append(" · ".join(costs))
    lines += mocked_lines(case)
    for number, turn in enumerate(case.turns, 1):
        lines.append(f"Turn {number}: {turn.user_text}")
        texts = (("Expected", turn.expected_response), ("Actual", turn.actual_response))
        responses = [f"{word}: {text}" for word, text in texts if text]
        metrics = _metric_lines([metric for metric in turn.metrics if metric.requested])
        notes = [turn.note] if turn.note else []
        lines += _indented([*call_lines(turn), *responses, *notes, *metrics, *_trace(turn.trace)])
    outputs = (("Expected", case.expected_output), ("Actual", case.actual_output))
    lines += [f"{word}: {output_text(value)}" for word, value in outputs if value is not None]
    return lines + _trace(case.trace)


def _trace(trace: list[TraceStep]) -> list[str]:
    return ["Trace:", *_indented(lines)] if (lines := trace_lines(trace)) else []


def _metric_lines(metrics: list[MetricResult]) -> list[str]:
    lines = []
    for metric in metrics:
        if metric.requested or metric.score is not None:
            reason = f": {metric.reason}" if metric.reason else ""
            lines.append(f"{MARKS[metric.status]} {metric.name} {metric_outcome(metric)}{reason}")
            lines += _indented(
                [f"{rubric_mark(r)} {r.id}: {r.rationale or r.text or ''}" for r in metric.rubrics]
            )
    return lines


def _indented(texts: list[str]) -> list[str]:
    return [_INDENT + line for text in texts for line in text.split("\n")]


def run_summary(run: Run) -> str:
    total, stale = max(run.total_cases, len(run.cases)), sum(bool(c.changes) for c in run.cases)
    label = run_label(run.cases, total, stale) or f"{counted(total, 'case')} not run"
    if scored := [mean_score(case) for case in run.cases if case.status == "scored"]:
        label += f" · mean {fmean(scored):.2f}"  # with no threshold, nothing else tells runs apart
    if run.real_effects:
        label += f" · ran for real: {one_line(listed(run.real_effects, 8), 300)}"
    if run.origin != "run":
        label += f" · {ORIGINS[run.origin]}"
    if run.label:
        label += f" · {one_line(run.label, 60)}"
    return label if run.state == "completed" else f"{label} · run {run.state.replace('_', ' ')}"


def _started(run: Run) -> str:
    return f"{run.started_at.astimezone():%Y-%m-%d %H:%M:%S}"


def _near(path: str) -> str:
    """A path as short as the current folder allows."""
    inside = Path(path).is_relative_to(Path.cwd())
    return str(Path(path).relative_to(Path.cwd())) if inside else path


def render_table(header: Sequence[str], rows: Sequence[Sequence[str]], markdown: bool) -> str:
    shown = plain if markdown else one_line
    cells = [[shown(cell, 100) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    if markdown:
        cells.insert(1, ["-" * width for width in widths])
    lines = [map(_padded, row, widths) for row in cells]
    if markdown:
        return "\n".join(f"| {' | '.join(line)} |" for line in lines)
    return "\n".join("  ".join(line).rstrip() for line in lines)


def _padded(text: str, width: int) -> str:
    return text + " " * (width - cell_len(text))


def transcript(turn: TurnResult, *, with_message: bool = True) -> str:
    """As plain text. Only our own lines start at the margin."""
    lines = [f"you: {turn.user_text}"] if with_message else []
    for step in turn.trace:
        (brief,) = shortened([step])
        indent = "  " * (step.depth + 1)
        if step.kind == "call":
            lines.append(f"{indent}→ {step.name} {brief.text}")
        elif step.kind == "result":
            if UNCONFIRMED not in step.text:  # the request and its answer have their own lines
                lines.append(f"{indent}← {step.name} {brief.text}")
        elif step.kind == "state":
            lines.append(f"{indent}state {step.name} = {brief.text}")
        elif step.kind == "text" and not step.depth:
            lines.append(f"{step.author}: {step.text}")
        elif step.kind not in ("thought", "answer") or is_abnormal(step):
            lines.append(f"{indent}({step_text(brief)})")
    lines += [f"  ({turn.note})"] if turn.note else []
    return "\n".join(printable(line).replace("\n", "\n    ") for line in lines)
