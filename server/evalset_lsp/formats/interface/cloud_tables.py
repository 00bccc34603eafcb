"""Cloud runs as text for a terminal, or with `markdown` for an editor's window."""

from collections.abc import Sequence

from evalset_lsp.core.markup import plain
from evalset_lsp.formats.interface.cloud import CloudComparison, CloudRun
from evalset_lsp.reports.tables import render_table
from evalset_lsp.results.labels import score_text


def render_runs(runs: Sequence[CloudRun], *, markdown: bool = False) -> str:
    if not runs:
        return "This set has no run in the cloud.\n"
    rows = [
        (
            run.cloud_run_id,
            f"{run.created_at.astimezone():%Y-%m-%d %H:%M:%S}" if run.created_at else "-",
            run.status,
            "-" if run.cases is None else str(run.cases),
            "-" if run.seconds is None else f"{run.seconds:g} s",
            score_text(run.score),
            run.scores_text or "-",
        )
        for run in runs
    ]
    header = ("Cloud run", "Started", "Status", "Cases", "Took", "Score", "Evaluators")
    return render_table(header, rows, markdown) + "\n"


def render_pairs(comparison: CloudComparison, *, markdown: bool = False) -> str:
    rows = [
        (
            pair.name,
            score_text(pair.score_a),
            score_text(pair.score_b),
            "-" if pair.delta is None else f"{pair.delta:+.2f}",
            pair.status_a or "-",
            pair.status_b or "-",
        )
        for pair in (*comparison.cases, comparison.overall)
    ]
    heading = f"A is {comparison.run_a}, B is {comparison.run_b}"
    table = render_table(("Case", "A", "B", "A - B", "Status A", "Status B"), rows, markdown)
    return f"{f'# {plain(heading)}' if markdown else heading}\n\n{table}\n"
