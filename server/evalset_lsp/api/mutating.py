"""The fixes for mutants that survived."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Fix
from evalset_lsp.core.markup import counted
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import require_json
from evalset_lsp.formats.interface.plan import Plan, Rewrite

if TYPE_CHECKING:
    from evalset_lsp.analysis.workspace import Workspace
    from evalset_lsp.engine.mutation import Findings, Tested, Trial
    from evalset_lsp.formats.interface.mutating import Mending, Remedy


def _mending(
    file: EvalFile, tested: Mapping[int, Tested], trials: Iterable[tuple[int, Trial]]
) -> Mending:
    require_json(file.path, file.document)
    remedies: dict[int, list[Remedy]] = {}
    for index, trial in trials:
        if trial.remedy and trial.remedy not in remedies.setdefault(index, []):
            remedies[index].append(trial.remedy)
    return file.mutating.mending(remedies, {i: each.control for i, each in tested.items()})


def fixable(tested: Mapping[int, Tested]) -> list[tuple[int, Trial]]:
    """Each with the index of its case, as `tested` has them."""
    return [(index, t) for index, each in tested.items() for t in each.trials if t.remedy]


def fix(file: EvalFile, tested: Mapping[int, Tested], index: int, trial: Trial) -> Fix:
    """Its paths start at the root of the file. Raises `ManageError`."""
    changes, config, _ = _mending(file, tested, [(index, trial)])
    return config.fix(trial.mutant.fix or "", *changes)


def plan(file: EvalFile, tested: Mapping[int, Tested]) -> Plan:
    """Every fix at once. Raises `ManageError`."""
    if not (trials := fixable(tested)):
        return Plan(f"There is nothing to fix in {file.path.name}.", [])
    changes, config, notes = _mending(file, tested, trials)
    rewrite = Rewrite.of(file.path, file.document, *changes)
    message = f"Tightened {file.path.name} against {counted(len(trials), 'survivor')}."
    return Plan(message, [], rewritten=[rewrite] if rewrite.edits else []).along_with(
        config, *notes
    )


def fix_on_disk(
    found: Findings, files: Sequence[EvalFile], workspace: Callable[[], Workspace]
) -> Iterator[str]:
    """Gives what there is to say of each set. Raises `ManageError`."""
    from evalset_lsp.analysis.applying import write

    for old in files:
        # Anew for each set, since the fixes of the last may have changed their config.
        file = workspace().open(old.path, old.document.text)
        if file and fixable(tested := found.of(file)):
            write(planned := plan(file, tested))
            yield from (planned.message, *planned.notes)
