"""The vendor's own command for a set, and where its verdicts would be kinder than ours."""

from collections.abc import Sequence

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile


def runner_command(
    results: Results, file: EvalFile, case_ids: Sequence[str]
) -> tuple[str, list[str]]:
    """With warnings. Raises `RunError`."""
    command, warnings = file.setup.runner_command(case_ids), [*file.setup.runner_warnings(case_ids)]
    unchecked = [
        quoted(each.result.title)
        for each in results.of(file).values()
        if each.result.id in case_ids or not case_ids
        if each.result.status == "incomplete" and each.result.metrics and not each.stale
    ]
    if unchecked:
        warnings.append(
            f"That command can pass {listed(unchecked)}, which the last run here left incomplete."
        )
    return command, warnings
