"""What the commands that add, list and remove share: their options, and carrying out a plan."""

import functools
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.applying import OutdatedError, new_findings, write
from evalset_lsp.analysis.formats import KINDS
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.cli.options import open_workspace
from evalset_lsp.cli.output import Output, note, shown
from evalset_lsp.core.markup import printable
from evalset_lsp.document.document import Document
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.listing import entry_json, render_entries
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import Entry, Plan

logger = logging.getLogger(__name__)
# Each lost race means that another command got through, so this many can run at once.
_ATTEMPTS = 32


def _json(text: str) -> Any:
    document = Document(text)
    for _, problem in document.problems():
        raise click.BadParameter(f"not valid JSON. {problem.message}")
    if (value := document.value()) is None:
        raise click.BadParameter("null is not a value here. Leave the option out instead.")
    return value


json_option = functools.partial(click.option, type=_json, metavar="JSON")


def comma_list(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    return None if value is None else [each.strip() for each in value.split(",") if each.strip()]


kind_option = click.option(
    "--kind",
    metavar="|".join(KINDS),
    help="Default: like the project's other files.",
)


def change(
    output: Output,
    path: Path,
    make_plan: Callable[[Catalogue], Plan],
    flags: dict[str, Any] | None = None,
) -> None:
    for remaining in reversed(range(_ATTEMPTS)):
        workspace = open_workspace(**flags or {})
        plan = make_plan(Catalogue(workspace, path))
        try:
            write(plan)
            break
        except OutdatedError:
            if not remaining:
                raise
    # Only now, since a file that a set refers to has to be there to be found.
    for each in plan.rewritten:
        workspace.files.set_buffer(each.path, each.document.text)
    workspace.files.refresh(changed=True)
    notes = [*plan.notes, *new_findings(workspace, plan)]
    for message in notes:
        note(message)
    touched = {
        "created": [shown(each.path) for each in plan.created],
        "changed": [shown(each.path) for each in plan.rewritten],
        "deleted": [shown(each) for each in plan.deleted],
    }
    lines = [f"  {verb} {name}" for verb, names in touched.items() for name in names]
    for line in lines:
        logger.info("%s", printable(line.strip()))
    result = {"message": plan.message, "entries": _as_json(plan.entries), "notes": notes}
    output.show("\n".join([plan.message, *lines]), result | touched)


def change_set(
    output: Output,
    path: Path,
    key: str,
    make_plan: Callable[[Manager, EvalFile], Plan],
    flags: dict[str, Any] | None = None,
) -> None:
    def plan(catalogue: Catalogue) -> Plan:
        file = catalogue.find_set(key)
        return make_plan(catalogue.manager_of(file), file)

    change(output, path, plan, flags)


def _as_json(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [entry_json(entry) | {"file": shown(entry.path)} for entry in entries]


def show_entries(output: Output, noun: str, entries: Sequence[Entry]) -> None:
    output.show(render_entries(entries, noun, shown), _as_json(entries))
