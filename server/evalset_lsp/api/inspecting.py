"""Asks the agents of some sets for their tools, and reports all that is known afterwards."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.markup import one_line, plain, printable
from evalset_lsp.engine.engine import Engine
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Listener
from evalset_lsp.reports.tables import render_table


@dataclass(frozen=True)
class Inspected:
    tools: list[tuple[str | None, str, tuple[str, ...] | None]]  # agent, name and arguments
    problems: list[str]
    notes: list[str]

    def json(self) -> dict[str, Any]:
        tools = [{"name": n, "agent": agent, "arguments": a} for agent, n, a in self.tools]
        return {"tools": tools, "problems": self.problems, "notes": self.notes}

    def text(self, *, markdown: bool = False) -> str:
        rows = [
            (name, agent or "", "unknown" if arguments is None else ", ".join(arguments))
            for agent, name, arguments in self.tools
        ]
        table = render_table(("Tool", "Agent", "Arguments"), rows, markdown)
        blocks = ["# The agent's tools"] if markdown else []
        blocks.append(table if rows else "No tool is known.")
        blocks += map(plain if markdown else printable, [*self.problems, *self.notes])
        return "\n\n".join(blocks) + "\n"


async def inspect(
    engine: Engine, open_sets: Callable[[], Sequence[EvalFile]], listener: Listener
) -> Inspected:
    """The sets are opened again afterwards. Raises `RunError` if no agent could be asked."""
    files = open_sets()
    inspections = dict.fromkeys(filter(None, (file.tools.inspection() for file in files)))
    if not inspections:
        raise RunError(
            "No set with a known ADK agent is here, and only such an agent can be inspected."
        )
    problems: list[str] = []
    failures: list[str] = []
    for inspection in inspections:
        try:
            problems += await inspection.run(engine.workers, listener)
        except RunError as error:
            failures.append(str(error))
    if len(failures) == len(inspections):
        raise RunError("\n".join(failures))
    files[0].files.refresh(changed=True)
    found = [
        each for file in open_sets() if file.tools.inspection() and (each := file.tools.inventory())
    ]
    tools = (
        (tool.agent, tool.name, None if (a := tool.arguments) is None else _outermost(list(a)))
        for inventory in found
        for tool in inventory.tools
    )
    notes = (note for each in found for note in (each.gap, *each.remarks) if note)
    return Inspected(
        list(dict.fromkeys(tools)),
        [one_line(each, 1000) for each in (*failures, *problems)],
        list(dict.fromkeys(notes)),
    )


def _outermost(arguments: list[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(each[0] for each in arguments if len(each) == 1)
