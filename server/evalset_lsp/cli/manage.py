"""`evalset-lsp set`, `case` and `evaluator`."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.applying import OutdatedError, new_findings, write
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.cli.options import absolute, open_workspace, shown
from evalset_lsp.cli.output import Output, note, path_option, set_option, with_output
from evalset_lsp.cli.paths import UserPath
from evalset_lsp.document.document import Document
from evalset_lsp.formats.interface.listing import entry_json, render_entries
from evalset_lsp.formats.interface.plan import Entry, NewCase, NewEvaluator, NewSet, Plan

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


def _commas(context: click.Context, parameter: click.Parameter, value: str | None) -> Any:
    return None if value is None else [each.strip() for each in value.split(",") if each.strip()]


def _file_option(name: str, help_: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Also in ADK's spelling, with underscores."""
    return click.option(
        f"--{name.replace('_', '-')}",
        f"--{name}",
        type=UserPath(exists=True, dir_okay=False),
        callback=lambda _context, _parameter, value: value and absolute(value),
        help=help_,
    )


kind_option = click.option(
    "--kind",
    metavar="adk|agents-cli|low-code|coded",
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
        notes = [*plan.notes, *new_findings(workspace, plan)]
        try:
            write(plan)
            break
        except OutdatedError:
            if not remaining:
                raise
    for message in notes:
        note(message)
    touched = {
        "created": [shown(each.path) for each in plan.created],
        "changed": [shown(each.path) for each in plan.rewritten],
        "deleted": [shown(each) for each in plan.deleted],
    }
    lines = [f"  {verb} {name}" for verb, names in touched.items() for name in names]
    result = {"message": plan.message, "entries": _as_json(plan.entries), "notes": notes}
    output.show("\n".join([plan.message, *lines]), result | touched)


def _as_json(entries: Sequence[Entry]) -> list[dict[str, Any]]:
    return [entry_json(entry) | {"file": shown(entry.path)} for entry in entries]


def _list(output: Output, noun: str, entries: Sequence[Entry]) -> None:
    output.show(render_entries(entries, noun, shown), _as_json(entries))


@click.group("set")
def sets() -> None:
    """Add, list and remove eval sets."""


@sets.command("add")
@click.argument("name")
@click.option(
    "--evaluators", metavar="A,B", callback=_commas, help="UiPath: ids or names. Default: all."
)
@kind_option
@path_option
@with_output
def add_set(output: Output, path: Path, **options: Any) -> None:
    """Create an empty set."""
    request = NewSet(**options)
    change(output, path, lambda catalogue: catalogue.manager(request.kind).add_set(request))


@sets.command("list")
@path_option
@with_output
def list_sets(output: Output, path: Path) -> None:
    """List the project's sets."""
    _list(output, "set", Catalogue(open_workspace(), path).sets())


@sets.command("remove")
@click.argument("key", metavar="SET")
@path_option
@with_output
def remove_set(output: Output, path: Path, key: str) -> None:
    """Delete a set's file. SET is its id, name or file."""

    def plan(catalogue: Catalogue) -> Plan:
        file = catalogue.find_set(key)
        return catalogue.manager_of(file).remove_set(file)

    change(output, path, plan)


@click.group("case")
def cases() -> None:
    """Add, record, accept, list and remove the cases of a set."""


@cases.command("add")
@click.argument("name", required=False)
@set_option
@json_option("--inputs", help="UiPath: the agent's input. Required.")
@json_option("--expected", help="UiPath: the expected output.")
@click.option("--expected-agent-behavior", help="UiPath: what a trajectory evaluator expects.")
@click.option("--simulate-input", is_flag=True, help="UiPath: have a model make up the input.")
@click.option("--input-generation-instructions", help="UiPath: how to make it up.")
@click.option("--simulate-tools", is_flag=True, help="UiPath: have a model answer for tools.")
@click.option("--simulation-instructions", help="UiPath: how to answer.")
@click.option("--tools-to-simulate", metavar="A,B", callback=_commas, help="UiPath: which tools.")
@json_option("--criteria", help="UiPath coded: criteria by evaluator id or name.")
@click.option("--message", "messages", multiple=True, help="ADK, agents-cli: once a turn.")
@click.option("--response", "responses", multiple=True, help="The answer to each --message.")
@json_option("--tool-uses", multiple=True, help="ADK: each turn's expected calls.")
@_file_option("scenarios_file", "ADK: add a case for each scenario in it.")
@_file_option("session_input_file", "ADK: the session that the cases start from.")
@path_option
@with_output
def add_case(output: Output, path: Path, set_key: str, **options: Any) -> None:
    """Add a case at the end of a set."""
    request = NewCase(**options)

    def plan(catalogue: Catalogue) -> Plan:
        file = catalogue.find_set(set_key)
        return catalogue.manager_of(file).add_case(file, request)

    change(output, path, plan)


@cases.command("list")
@set_option
@path_option
@with_output
def list_cases(output: Output, path: Path, set_key: str) -> None:
    """List a set's cases."""
    catalogue = Catalogue(open_workspace(), path)
    file = catalogue.find_set(set_key)
    _list(output, "case", catalogue.manager_of(file).cases(file))


@cases.command("remove")
@click.argument("key", metavar="CASE")
@set_option
@path_option
@with_output
def remove_case(output: Output, path: Path, set_key: str, key: str) -> None:
    """Remove a case. CASE is its id or name."""

    def plan(catalogue: Catalogue) -> Plan:
        file = catalogue.find_set(set_key)
        return catalogue.manager_of(file).remove_case(file, key)

    change(output, path, plan)


@click.group("evaluator")
def evaluators() -> None:
    """Add, list and remove UiPath evaluators."""


@evaluators.command("add")
@click.argument("name")
@click.option("--type", required=True, help="One of those that `evaluator types` lists.")
@click.option("--description", help="Default: from the type.")
@click.option("--prompt", help="For a model that judges. Default: a built-in one.")
@click.option("--target-key", metavar="KEY", help="The part of the output to score. Default: *.")
@click.option("--model", metavar="NAME", help="The model that judges.")
@json_option("--evaluator-config", help="Coded: more keys for evaluatorConfig.")
@kind_option
@path_option
@with_output
def add_evaluator(output: Output, path: Path, **options: Any) -> None:
    """Create an evaluator. Sets that exist do not get its ref."""
    request = NewEvaluator(**options)

    def plan(catalogue: Catalogue) -> Plan:
        return catalogue.manager(request.kind, of_evaluators=True).add_evaluator(request, None)

    change(output, path, plan)


@evaluators.command("list")
@path_option
@with_output
def list_evaluators(output: Output, path: Path) -> None:
    """List the project's evaluators."""
    manager = Catalogue(open_workspace(), path).manager(of_evaluators=True)
    _list(output, "evaluator", manager.evaluators())


@evaluators.command("remove")
@click.argument("key", metavar="EVALUATOR")
@path_option
@with_output
def remove_evaluator(output: Output, path: Path, key: str) -> None:
    """Delete an evaluator and its refs in every set. EVALUATOR is its id or name."""
    change(output, path, lambda each: each.manager(of_evaluators=True).remove_evaluator(key))


@evaluators.command("types")
@kind_option
@path_option
@with_output
def list_types(output: Output, path: Path, kind: str | None) -> None:
    """List what --type takes in this project."""
    types = (
        Catalogue(open_workspace(), path).manager(kind, of_evaluators=True).evaluator_types(kind)
    )
    width = max(map(len, types), default=0)
    text = "\n".join(f"{name:{width}}  {meaning}" for name, meaning in types.items())
    rows = [{"type": name, "description": meaning} for name, meaning in types.items()]
    output.show(text or "This kind of project has no evaluators.", rows)
