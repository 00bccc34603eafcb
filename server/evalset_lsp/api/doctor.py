"""Says what was discovered for each set and why, and what it lacks. It runs nothing."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from evalset_lsp import __version__
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.core.packages import package_manager
from evalset_lsp.core.project import find_environment
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.job import RunOptions
from evalset_lsp.formats.interface.setup import Missing

_LONGEST = 2000


def examine(file: EvalFile) -> dict[str, Any]:
    """One entry of `sets` in `doctor --format json`."""
    return {
        "file": str(file.path),
        "kind": file.kind,
        "project": str(file.root),
        "found": [{"name": n, "value": value, "why": why} for n, value, why in _found(file)],
        "missing": [missing_json(each) for each in (*file.setup.missing(), *_refusal(file))],
        "advice": list(file.setup.advice()),
    }


def missing_json(missing: Missing) -> dict[str, Any]:
    return missing._asdict() | {"folder": missing.folder and str(missing.folder)}


def summary(sets: Sequence[dict[str, Any]]) -> dict[str, Any]:
    is_ready = bool(sets) and not any(each["missing"] for each in sets)
    return {"version": __version__, "ready": is_ready, "sets": list(sets)}


def _found(file: EvalFile) -> Iterator[tuple[str, str, str | None]]:
    reasons = file.setup.reasons()
    for name, value in file.setup.run_context().items():
        yield name, value, reasons.get(name)
    if file.setup.runs_locally:
        python = file.interpreter
        own, why = find_environment(file.files, file.root, file.settings.python)
        shown = python.relative_to(file.root) if python.is_relative_to(file.root) else python
        yield "interpreter", str(shown), why if own in (None, python) else None
        yield "package manager", package_manager(file.files, file.root), None


def _refusal(file: EvalFile) -> Iterator[Missing]:
    """Planning a run starts nothing, and raises whatever would keep it from starting."""
    try:
        if file.setup.runs_locally:
            file.running.job(RunOptions())
    except RunError as error:
        if not any(each.step in str(error) for each in file.setup.missing()):
            yield Missing("set", "This set cannot be run.", str(error))


def render(report: dict[str, Any], base: Path) -> str:
    """Text that names each set from `base`."""
    lines = []
    for each in report["sets"]:
        is_below = Path(each["file"]).is_relative_to(base)
        name = Path(os.path.relpath(each["file"], base) if is_below else each["file"]).as_posix()
        lines.append(f"{'✗' if each['missing'] else '✓'} {one_line(name)} ({each['kind']})")
        lines += [f"    {fact_line(fact)}" for fact in each["found"]]
        lines += [
            f"    Missing: {one_line(lack['problem'] + ' ' + lack['step'], _LONGEST)}"
            for lack in each["missing"]
        ]
        lines += [f"    Note: {one_line(advice, _LONGEST)}" for advice in each["advice"]]
        lines.append("")
    if not report["sets"]:
        return "No eval set was found.\n"
    total = counted(len(report["sets"]), "set")
    lacking = sum(bool(each["missing"]) for each in report["sets"])
    verdict = f"Something is missing for {lacking} of" if lacking else "Nothing seems missing for"
    return "\n".join([*lines, f"{verdict} {total}.\n"])


def fact_line(fact: dict[str, Any]) -> str:
    reason = f", because {fact['why']}" if fact["why"] else ""
    return one_line(f"{fact['name']}: {fact['value']}{reason}", _LONGEST)
