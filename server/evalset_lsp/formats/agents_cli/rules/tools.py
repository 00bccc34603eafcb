"""The tools that a dataset expects, and the names in it that the agent's source leaves open."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, did_you_mean, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import nearest, snake
from evalset_lsp.formats.adk.project import ADKS_OWN
from evalset_lsp.formats.adk.rules import tool_names
from evalset_lsp.formats.adk.rules.tools import UNKNOWN_TOOL, is_no_tool, learned_from
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.rules.datasets import CASES
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, as_adk_case

if TYPE_CHECKING:
    from evalset_lsp.formats.agents_cli.files import DatasetFile

# Only a project's own metric reads these, so other keys and values may mean anything.
_EXPECTING_KEY = re.compile(r"expected_tool(s|_calls|_names|_uses?)")
_TOOL_NAME = re.compile(r"[\w-]+")


def _expected(case: Ref) -> Iterator[Ref]:
    lists = (each for each in case.members() if _EXPECTING_KEY.fullmatch(snake(each.name)))
    for item in (item for each in lists for item in each.items()):
        names = (item, item.key("name"), item.key("tool_name"))
        yield from (each for each in names if _TOOL_NAME.fullmatch(each.text or ""))


def unknown_expected_tools(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    project = around.adk
    for each in _expected(view.ref):
        name = each.value
        is_other = name in ADKS_OWN or name.startswith("adk_") or project.agent_named(name)
        if is_no_tool(name, project) and not is_other:
            guess = nearest(name, project.every_tool)
            yield UNKNOWN_TOOL.finding(
                each.path,
                f"The agent has no tool {quoted(name)}, so no metric finds this call."
                + did_you_mean(guess, project.every_tool, "Its tools")
                + learned_from(project),
                fix(f"Change to {quoted(guess)}", Put(each.path, guess)) if guess else None,
                severity="warning",
            )


def unsure_names(file: DatasetFile) -> Iterator[Finding]:
    def uses(case: Ref) -> Iterator[tuple[tool_names.Use, Ref]]:
        history = tool_names.uses_in(as_adk_case(CaseView(case)))
        yield from ((use._replace(is_expected=False), text) for use, text in history if use.is_call)
        yield from ((tool_names.Use(each.value), each) for each in _expected(case))

    project = file.around.adk
    doubts = tool_names.doubts(file, [project], uses)
    yield from doubts.findings
    yield from tool_names.notice(CASES, project, doubts)
