"""Which of an agent's tools and sub-agents the cases expect, and which their runs have reached."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from evalset_lsp.core.audience import worded
from evalset_lsp.core.markup import counted, listed, percentage, plain, printable
from evalset_lsp.engine.latest import Results
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.tools import Inventory, KnownAgent, KnownTool, Subject

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult


class Part(NamedTuple):
    """A tool or an agent. It is the same for every set that reaches it, wherever its lines move."""

    kind: Literal["tool", "agent"]
    name: str
    agent: str | None
    place: Path

    @classmethod
    def of(cls, known: KnownTool | KnownAgent, inventory: Inventory) -> Part:
        place = known.location.path if known.location else inventory.home
        if isinstance(known, KnownTool):
            return cls("tool", known.name, known.agent, place)
        return cls("agent", known.name, None, place)


def parts_of(inventory: Inventory) -> dict[Part, KnownTool | KnownAgent]:
    known: list[KnownTool | KnownAgent] = [tool for tool in inventory.tools if tool.is_recorded]
    known += inventory.agents
    return {Part.of(each, inventory): each for each in known}


@dataclass
class Usage:
    """Of one set. Each count is of cases."""

    path: Path
    parts: tuple[Part, ...] = ()
    expected: Counter[Part] = field(default_factory=Counter)
    called: Counter[Part] = field(default_factory=Counter)
    mentioned: Counter[Subject] = field(default_factory=Counter)
    stubbed: set[str | None] = field(default_factory=set)  # tools that a blank case names
    cases: int = 0
    cases_run: int = 0
    blank: int = 0


def usage_of(file: EvalFile, results: Results) -> Usage:
    inventory = file.tools.inventory() or Inventory(file.root)
    parts, latest_results = tuple(parts_of(inventory)), results.of(file)
    usage = Usage(file.path, parts, cases=len(file.cases))
    for index in range(len(file.cases)):
        case = file.case(index)
        mentions = [each for each in file.tools.mentions(case) if each.role != "prose"]
        usage.mentioned.update({each.subject for each in mentions})
        if file.tools.is_blank(case):
            usage.blank += 1
            usage.stubbed.update(each.subject.tool for each in mentions)
            continue
        seen = _seen(latest_results[index].result) if index in latest_results else None
        wanted = {(each.subject.tool, each.caller) for each in mentions if each.role == "expects"}
        calls = _attributed(inventory, wanted, seen[0] if seen else ())
        usage.expected.update(_reached(inventory, calls, file.tools.agents_expected(case)))
        if seen:
            usage.cases_run += 1
            usage.called.update(_reached(inventory, *seen, is_run=True))
    return usage


_Calls = Iterable[tuple[str | None, str | None]]  # each tool, with its caller if that is known


def _seen(result: CaseResult) -> tuple[_Calls, set[str]] | None:
    """The calls, and the agents that did something. `None` if the result tells of neither."""
    if not result.turns:
        tools = result.tools_called
        return None if tools is None else ([(name, None) for name in tools], set())
    steps = [step for turn in result.turns for step in turn.trace]
    traced = {(step.name, step.author) for step in steps if step.kind == "call"}
    names = {call.name for turn in result.turns for call in turn.actual_calls}
    untraced = [(name, None) for name in names - {name for name, _ in traced}]
    return [*traced, *untraced], {step.author for step in steps}


def _attributed(inventory: Inventory, wanted: _Calls, made: _Calls) -> _Calls:
    """Where a case does not say which of a tool's agents is to call it, its last run does."""
    for name, caller in wanted:
        is_known = any(tool.agent == caller for tool in inventory.named(name))
        yield from ([] if is_known else [e for e in made if e[0] == name]) or [(name, caller)]


def _reached(
    inventory: Inventory, calls: _Calls, agents: Iterable[str], *, is_run: bool = False
) -> set[Part]:
    parts, names = set(), set(agents)
    for name, caller in calls:
        tools = [tool for tool in inventory.named(name) if tool.is_recorded]
        # One call is one agent's, so it covers the tool for that agent alone.
        tools = [tool for tool in tools if tool.agent == caller] or tools[:1]
        parts |= {Part.of(tool, inventory) for tool in tools}
        names.update(tool.agent for tool in tools if tool.agent)
    for agent in reversed(inventory.agents):
        if agent.name in names and agent.parent:
            names.add(agent.parent)
    for agent in inventory.agents:
        # A run shows for itself which steps of a workflow took their turn.
        follows = agent.parent is None or (agent.parent in names and not is_run)
        if agent.follows_parent and follows:
            names.add(agent.name)
    return parts | {Part.of(each, inventory) for each in inventory.agents if each.name in names}


class Row(NamedTuple):
    name: str
    agent: str | None
    expected: int
    called: int


@dataclass(frozen=True)
class Coverage:
    tools: list[Row]
    agents: list[Row]
    cases: int
    cases_run: int
    gaps: list[str]  # why the lists may lack something
    has_unlisted: bool
    remarks: list[str]

    @property
    def percent(self) -> float | None:
        """Of the tools that some case expects."""
        expected = sum(bool(each.expected) for each in self.tools)
        return 100 * expected / len(self.tools) if self.tools else None

    def shortfall(self, least: float) -> str | None:
        """Why it cannot be said to reach `least` percent."""
        if self.percent is not None and self.percent < least:
            return f"Cases expect {self._share} of the tools, which is under {least:g}%."
        if self.has_unlisted and least:
            return f"Some tools are unknown, so coverage cannot be shown to reach {least:g}%."
        return None

    @property
    def _share(self) -> str:
        return percentage(self.percent or 0)

    def json(self) -> dict[str, Any]:
        return {
            "tools": [each._asdict() for each in self.tools],
            "agents": [
                {"name": each.name, "expected": each.expected, "called": each.called}
                for each in self.agents
            ],
            "percent": self.percent,
            "complete": not self.gaps,
            "notes": [*self.gaps, *self.remarks],
        }

    def text(self, *, markdown: bool = False) -> str:
        from evalset_lsp.reports.tables import render_table

        blocks = ["# Coverage"] if markdown else []
        if self.tools:
            rows = [(t.name, t.agent or "", str(t.expected), str(t.called)) for t in self.tools]
            blocks.append(render_table(("Tool", "Agent", "Expected", "Called"), rows, markdown))
        if len(self.agents) > 1:
            lines = [(each.name, str(each.expected), str(each.called)) for each in self.agents]
            blocks.append(render_table(("Agent", "Expected", "Called"), lines, markdown))
        sentences = map(plain if markdown else printable, self._sentences())
        return "\n\n".join([*blocks, ("\n\n" if markdown else "\n").join(sentences)]) + "\n"

    def _sentences(self) -> Iterable[str]:
        noun = "known tool" if self.gaps else "tool"
        if self.tools:
            expected = sum(bool(each.expected) for each in self.tools)
            yield f"Cases expect {expected} of {counted(len(self.tools), noun)} ({self._share})."
        else:
            yield f"There is no {noun} to cover."
        if self.cases:
            yield f"{self.cases_run} of {counted(self.cases, 'case')} have a run to count calls in."
        rows = [*self.tools, *(self.agents if len(self.agents) > 1 else ())]
        owners = Counter(each.name for each in self.tools)

        def named(row: Row) -> str:
            return f"{row.name} of {row.agent}" if row.agent and owners[row.name] > 1 else row.name

        if names := dict.fromkeys(named(each) for each in rows if not each.expected):
            yield f"No case expects: {listed(names, 20)}."
        if self.cases_run and (names := dict.fromkeys(named(r) for r in rows if not r.called)):
            yield f"No case's latest run called: {listed(names, 20)}."
        yield from (f"The list may be incomplete. {gap}" for gap in self.gaps)
        yield from self.remarks


def coverage(files: Sequence[EvalFile], results: Results) -> Coverage:
    usages = [usage_of(file, results) for file in files]
    inventories = [each for file in files if (each := file.tools.inventory())]
    gaps = [each.gap for each in inventories if each.gap]
    if lost := [file.path.name for file in files if file.tools.inventory() is None]:
        gaps.append(f'No agent was found for {listed(lost)}. Name it with the "agent" setting.')
    remarks = [remark for each in inventories for remark in each.remarks]
    if broken := [file.path.name for file in files if not file.document.is_valid()]:
        remarks.append(f"Cases may be miscounted where the JSON is broken: {listed(broken)}.")
    if blank := sum(each.blank for each in usages):
        remarks.append(f"Not counted, as they ask the agent nothing yet: {counted(blank, 'case')}.")
    if not any(file.files.is_file(file.path) or file.cases for file in files):
        how = worded(shell="`evalset-lsp init`", editor="Create First Set")
        remarks.append(f"There is no eval set yet. {how} makes one.")
    rows: dict[str, list[Row]] = {"tool": [], "agent": []}
    for part in dict.fromkeys(part for usage in usages for part in usage.parts):
        counts = (sum(u.expected[part] for u in usages), sum(u.called[part] for u in usages))
        rows[part.kind].append(Row(part.name, part.agent, *counts))
    return Coverage(
        rows["tool"],
        rows["agent"],
        sum(each.cases for each in usages),
        sum(each.cases_run for each in usages),
        list(dict.fromkeys(gaps)),
        bool(lost) or any(each.has_unlisted for each in inventories),
        list(dict.fromkeys(remarks)),
    )
