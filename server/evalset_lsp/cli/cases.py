"""`evalset-lsp case`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.applying import write
from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api import accepting
from evalset_lsp.api.project import absolute
from evalset_lsp.cli.logs import with_logging
from evalset_lsp.cli.manage import (
    change_set,
    comma_list,
    json_option,
    show_entries,
)
from evalset_lsp.cli.options import (
    Misuse,
    UserPath,
    open_workspace,
    path_option,
    project_options,
    set_option,
)
from evalset_lsp.cli.output import Output, note, shown, with_output
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.manager import Manager
from evalset_lsp.formats.interface.plan import ManageError, NewCase, Plan

_literal_option = click.option("--literal", is_flag=True, help="Write no matchers.")


def _file_option(name: str, help_: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Also in ADK's spelling, with underscores."""
    return click.option(
        f"--{name.replace('_', '-')}",
        f"--{name}",
        type=UserPath(exists=True, dir_okay=False),
        callback=lambda _context, _parameter, value: value and absolute(value),
        help=help_,
    )


def _results(_context: Any, _parameter: Any, given: Sequence[str]) -> dict[str, list[Any]]:
    from evalset_lsp.api.questions import typed_result

    results: dict[str, list[Any]] = {}
    for tool, _, text in (each.partition("=") for each in given):
        try:
            results.setdefault(tool, []).append(typed_result(text))
        except ManageError as error:
            raise click.BadParameter(f"it takes TOOL=JSON. {error}") from None
    return results


@click.group("case")
def cases() -> None:
    """Add, import, record, accept, list and remove the cases of a set."""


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
@click.option(
    "--tools-to-simulate", metavar="A,B", callback=comma_list, help="UiPath: which tools."
)
@json_option("--criteria", help="UiPath coded: criteria by evaluator id or name.")
@click.option("--message", "messages", multiple=True, help="ADK, agents-cli: once a turn.")
@click.option("--response", "responses", multiple=True, help="The answer to each --message.")
@json_option("--tool-uses", multiple=True, help="ADK: each turn's expected calls.")
@_file_option("scenarios_file", "ADK: add a case for each scenario in it.")
@_file_option("session_input_file", "ADK: the session that the cases start from.")
@path_option
@with_logging
@with_output
def add_case(output: Output, path: Path, set_key: str, **options: Any) -> None:
    """Add a case at the end of a set."""
    request = NewCase(**options)

    change_set(output, path, set_key, lambda manager, file: manager.add_case(file, request))


def _columns(_context: Any, _parameter: Any, given: Sequence[str]) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    if not all(sign for _, sign, _ in pairs):
        raise click.BadParameter("it takes FIELD=HEADER, as in message=Question.")
    return {field.strip().lower(): header.strip() for field, _, header in pairs}


@cases.command("import")
@click.argument("sheet", metavar="FILE", type=UserPath(exists=True, dir_okay=False))
@set_option
@click.option(
    "--column",
    "columns",
    metavar="FIELD=HEADER",
    multiple=True,
    callback=_columns,
    help="The column of message, reply or id. Repeatable.",
)
@click.option("--encoding", metavar="NAME", help="Of a text file that is not UTF-8.")
@path_option
@with_logging
@with_output
def import_cases(
    output: Output,
    path: Path,
    set_key: str,
    sheet: str,
    columns: dict[str, str],
    encoding: str | None,
) -> None:
    """Make a case of each row of a CSV, TSV, XLSX or JSON Lines file.

    A case that has a row's id gets its message and reply, and keeps all else.
    """
    from evalset_lsp.api import importing

    def plan(manager: Manager, file: EvalFile) -> Plan:
        return importing.plan(manager, file, absolute(sheet), columns, encoding)

    change_set(output, path, set_key, plan)


@cases.command("list")
@set_option
@path_option
@with_logging
@with_output
def list_cases(output: Output, path: Path, set_key: str) -> None:
    """List a set's cases."""
    catalogue = Catalogue(open_workspace(), path)
    file = catalogue.find_set(set_key)
    show_entries(output, "case", catalogue.manager_of(file).cases(file))


@cases.command("remove")
@click.argument("key", metavar="CASE")
@set_option
@path_option
@with_logging
@with_output
def remove_case(output: Output, path: Path, set_key: str, key: str) -> None:
    """Remove a case. CASE is its id or name."""

    change_set(output, path, set_key, lambda manager, file: manager.remove_case(file, key))


@cases.command("record")
@click.argument("name")
@set_option
@click.option("--message", "messages", multiple=True, help="What to say, once a turn.")
@json_option("--state", help="The session state that a new case starts from.")
@click.option("--from-session", metavar="FILE|ID", help="Take a saved ADK session instead.")
@click.option(
    "--from-turn", type=click.IntRange(min=1), metavar="N", help="Make earlier turns history."
)
@click.option("--approve", metavar="TOOL", multiple=True, help="Approve its confirmations.")
@click.option(
    "--result",
    "results",
    metavar="TOOL=JSON",
    multiple=True,
    callback=_results,
    help="What a mocked tool returns, once a call.",
)
@click.option("--mock-tools", metavar="A,B|all", help="Never run these tools unasked.")
@_literal_option
@project_options
@click.option("--max-calls", type=int, metavar="N", help="Stop before model call N + 1.")
@click.option("--timeout", type=float, metavar="SECONDS", help="How long a turn may take.")
@path_option
@with_logging
@with_output
def record(
    output: Output,
    path: Path,
    name: str,
    set_key: str,
    messages: Sequence[str],
    state: Any,
    from_session: str | None,
    from_turn: int | None,
    approve: Sequence[str],
    results: dict[str, list[Any]],
    literal: bool,
    **flags: Any,
) -> None:
    """Talk to the agent, and save the conversation as the case NAME or at its end.

    Without --message, type the messages. An empty line saves, and so does Ctrl-C. Exits with 1
    if the conversation was cut short.

    With --from-turn alone, copy the case NAME, with its last run's earlier turns as history.
    """
    from evalset_lsp.api import past_conversations
    from evalset_lsp.api.questions import Answers
    from evalset_lsp.cli.conversation import Talk

    if from_session is None and from_turn is None:
        asks = ("result",) if messages else ("result", "confirmation")
        answers = Answers(asks if sys.stdin and sys.stdin.isatty() else (), approve, results)
        talk = Talk(output, path, set_key, flags, literal, answers)
        sys.exit(0 if talk.hold(name, state, messages) else 1)
    if messages or state is not None or approve or results:
        flag = "--from-session" if from_session else "--from-turn"
        raise Misuse(f"{flag} brings its own messages, answers and state.")

    def plan(manager: Manager, file: EvalFile) -> Plan:
        first = from_turn or 1
        if from_session is None:
            known = Results(note, open_workspace(**flags))
            return past_conversations.from_turn(known, manager, file, name, first)
        return past_conversations.from_session(
            manager, file, name, from_session, first, literal=literal
        )

    change_set(output, path, set_key, plan, flags)


@cases.command("accept")
@click.argument("keys", metavar="[CASE]...", nargs=-1)
@set_option
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@_literal_option
@project_options
@path_option
@with_logging
@with_output
def accept(
    output: Output,
    path: Path,
    set_key: str,
    keys: Sequence[str],
    dry_run: bool,
    literal: bool,
    **flags: Any,
) -> None:
    """Make what the agent last did the expectation of these cases, or of all.

    Exits with 1 if a case could not be accepted, such as one that has to run again.
    """
    workspace = open_workspace(**flags)
    file = Catalogue(workspace, path).find_set(set_key)
    plan, left = accepting.plan(Results(note, workspace), file, keys, literal=literal)
    diff, message = accepting.diff(plan, shown), plan.message
    if not dry_run:
        write(plan)
    elif plan.entries:
        message = "Nothing was changed."
    for each in plan.notes:
        note(each)
    result = {
        "message": message,
        "accepted": [entry.id for entry in plan.entries],
        "left": left,
        "notes": list(plan.notes),
        "diff": diff,
    }
    output.show(diff + message, result)
    sys.exit(1 if left else 0)
