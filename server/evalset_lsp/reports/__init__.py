"""A run or a comparison for people to read outside the editor, as Markdown or HTML."""

from collections.abc import Sequence

from evalset_lsp.results.model import Run
from evalset_lsp.store.history import History

REPORT_FORMATS = ("markdown", "html")
_RUNS_SEARCHED = 100


def report(
    format_: str,
    run: Run,
    histories: Sequence[History] = (),
    *,
    before: Run | None = None,
    is_comparison: bool = False,
) -> str:
    """`before` adds what changed, which leads if `is_comparison`. Raises `HistoryError`."""
    from evalset_lsp.reports.content import Content

    content = Content.of(run, before, is_comparison)
    if format_ == "markdown":
        from evalset_lsp.reports.markdown import to_markdown

        return to_markdown(content)
    from evalset_lsp.reports.html import to_html

    return to_html(content, [r for each in histories for r in each.runs(limit=_RUNS_SEARCHED)])
