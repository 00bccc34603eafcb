"""`evalset-lsp init`, `case record` and `case accept`."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from evalset_lsp.analysis.managing import Catalogue
from evalset_lsp.api import accepting
from evalset_lsp.cli.manage import cases, change, json_option, kind_option
from evalset_lsp.cli.options import Misuse, open_workspace, project_options, shown
from evalset_lsp.cli.output import Output, note, path_option, set_option, with_output
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.plan import NewSet, Plan

_literal_option = click.option("--literal", is_flag=True, help="Write no matchers.")


@click.command("init")
@click.argument("name", required=False)
@click.option("--judge", is_flag=True, help="ADK: also have a judge compare replies.")
@kind_option
@path_option
@with_output
def init(output: Output, path: Path, name: str | None, kind: str | None, judge: bool) -> None:
    """Create a project's first set, and a config that suits a real model."""

    def plan(catalogue: Catalogue) -> Plan:
        request = NewSet(name or catalogue.first_set_name(), kind=kind)
        return catalogue.manager(kind).init(request, judge=judge)

    change(output, path, plan)


@cases.command("record")
@click.argument("name")
@set_option
@click.option("--message", "messages", multiple=True, help="What to say, once a turn.")
@json_option("--state", help="The session state that a new case starts from.")
@click.option("--from-session", metavar="FILE|ID", help="Take a saved ADK session instead.")
@_literal_option
@project_options
@click.option("--max-calls", type=int, metavar="N", help="Stop before model call N + 1.")
@click.option("--timeout", type=float, metavar="SECONDS", help="How long a turn may take.")
@path_option
@with_output
def record(
    output: Output,
    path: Path,
    name: str,
    set_key: str,
    messages: Sequence[str],
    state: Any,
    from_session: str | None,
    literal: bool,
    **flags: Any,
) -> None:
    """Talk to the agent, and save the conversation as the case NAME or at its end.

    Without --message, type the messages. An empty line saves, and so does Ctrl-C. Exits with 1
    if the conversation was cut short.
    """
    from evalset_lsp.api import conversation
    from evalset_lsp.cli.talking import Talk

    if from_session is None:
        talk = Talk(output, path, set_key, flags, literal)
        sys.exit(0 if talk.hold(name, state, messages) else 1)
    if messages or state is not None:
        raise Misuse("--from-session brings its own messages and state.")

    def plan(catalogue: Catalogue) -> Plan:
        file = catalogue.find_set(set_key)
        manager = catalogue.manager_of(file)
        return conversation.from_session(manager, file, name, from_session, literal=literal)

    change(output, path, plan, flags)


@cases.command("accept")
@click.argument("keys", metavar="[CASE]...", nargs=-1)
@set_option
@click.option("--dry-run", is_flag=True, help="Show the changes, and make none.")
@_literal_option
@project_options
@path_option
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
    from evalset_lsp.analysis.applying import write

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
