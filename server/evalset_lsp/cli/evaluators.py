"""`evalset-lsp evaluator`."""

from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.cli.logs import with_logging
from evalset_lsp.cli.manage import change, json_option, kind_option, show_entries
from evalset_lsp.cli.options import open_workspace, path_option
from evalset_lsp.cli.output import Output, with_output
from evalset_lsp.formats.interface.plan import NewEvaluator, Plan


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
@with_logging
@with_output
def add_evaluator(output: Output, path: Path, **options: Any) -> None:
    """Create an evaluator. Sets that exist do not get its ref."""
    request = NewEvaluator(**options)

    def plan(catalogue: Catalogue) -> Plan:
        return catalogue.manager(request.kind, of_evaluators=True).add_evaluator(request, None)

    change(output, path, plan)


@evaluators.command("list")
@path_option
@with_logging
@with_output
def list_evaluators(output: Output, path: Path) -> None:
    """List the project's evaluators."""
    manager = Catalogue(open_workspace(), path).manager(of_evaluators=True)
    show_entries(output, "evaluator", manager.evaluators())


@evaluators.command("remove")
@click.argument("key", metavar="EVALUATOR")
@path_option
@with_logging
@with_output
def remove_evaluator(output: Output, path: Path, key: str) -> None:
    """Delete an evaluator and its refs in every set. EVALUATOR is its id or name."""
    change(output, path, lambda each: each.manager(of_evaluators=True).remove_evaluator(key))


@evaluators.command("types")
@kind_option
@path_option
@with_logging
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
