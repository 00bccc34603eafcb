"""The case that is being mutated: what it says, what the agent did, and what would tighten it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, replaced
from evalset_lsp.expectations.check_lines import Check, parsed, violations
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL
from evalset_lsp.formats.adk.conversation import CaseView, TurnView, check_lines
from evalset_lsp.formats.adk.editing.enabling import in_force
from evalset_lsp.formats.adk.metrics import CHECKS
from evalset_lsp.formats.adk.mocks import is_mocked
from evalset_lsp.formats.adk.mutating.played import Deed, Played
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.contradictions import as_checked
from evalset_lsp.formats.interface.mutating import Mutation, Remedy, Specimen
from evalset_lsp.formats.interface.wrong_values import as_text
from evalset_lsp.results.mutants import Kind
from evalset_lsp.worker.protocol import Behaviour
from evalset_lsp.worker.trace import by_invocation

_UNSET = object()


@dataclass(frozen=True)
class AddLine(Remedy):
    line: str
    turn: int | None


@dataclass(frozen=True)
class CompareCalls(Remedy):
    turn: int
    with_arguments: bool


@dataclass(frozen=True)
class ExpectState(Remedy):
    key: str
    value: Any


@dataclass(frozen=True)
class Subject:
    view: CaseView
    project: Project
    behaviour: Behaviour
    specimen: Specimen

    @cached_property
    def played(self) -> list[Played]:
        invocations = self.behaviour["inference"].get("inferences", [])
        ids = [each.get("invocation_id") for each in invocations]
        traced = by_invocation(self.behaviour["trace"], ids)
        return [Played(*each) for each in zip(invocations, traced, strict=True)]

    def turns(self) -> Iterator["Turn"]:
        written = self.view.turns if len(self.view.turns) == len(self.played) else []
        given = as_text([self.view.state.value, self.view.history.value])
        for number, played in enumerate(self.played):
            given += f"\n{played.message}"
            yield (turn := Turn(self, number, played, written[number] if written else None, given))
            given += f"\n{as_text(turn.results())}"

    def state_after(self, played: list[Played]) -> dict[str, Any]:
        """The final state, less the changes that these turns do not make."""
        state = dict(self.behaviour.get("session", {}).get("state", {}))
        now = _writes(played)
        for key, value in self._written.items():
            if now.get(key, _UNSET) != value:
                start = self.view.state.key(key)
                state.pop(key, None)
                state |= {key: now.get(key, start.value)} if key in now or start.present else {}
        return state

    @cached_property
    def _written(self) -> dict[str, Any]:
        return _writes(self.played)

    def behaviour_of(self, played: list[Played]) -> Behaviour:
        invocations = [each.invocation for each in played]
        return self.behaviour | {
            "inference": self.behaviour["inference"] | {"inferences": invocations},
            "session": {"state": self.state_after(played)},
            "trace": [
                {"user": "", "invocation_id": p.invocation.get("invocation_id"), "steps": p.steps}
                for p in played
            ],
        }


@dataclass(frozen=True)
class Turn:
    subject: Subject
    number: int
    played: Played
    view: TurnView | None  # none where a simulated user brought it about
    given: str  # all that the agent had been told when it began

    @property
    def project(self) -> Project:
        return self.subject.project

    @cached_property
    def own_checks(self) -> list[Check]:
        return _checks(self.view.ref) if self.view else []

    @cached_property
    def checks(self) -> list[Check]:
        """With those of its case."""
        return [*_checks(self.subject.view.ref), *self.own_checks]

    @property
    def expected_reply(self) -> str:
        return self.view.response_text if self.view else ""

    def results(self, before: Deed | None = None) -> list[Any]:
        """Those that the next run will get too."""
        deeds = self.played.deeds[: self.played.deeds.index(before) if before else None]
        return [
            each.result["value"] for each in deeds if each.result and not self.may_vary(each.name)
        ]

    def may_vary(self, tool: str) -> bool:
        conduct = self.project.every_tool.get(tool, ANY_TOOL).conduct
        draws = conduct.is_random or conduct.reads_the_clock or conduct.effect
        return bool(draws) and not self.mocks(tool)

    def told(self, before: Deed | None = None) -> str:
        lines = (each.text for each in self.checks if each.kind == "contains")
        return "\n".join([self.given, as_text(self.results(before)), *lines])

    def mocks(self, name: str) -> bool:
        return is_mocked(name, self.subject.view, self.view or TurnView(Ref({})), self.project)

    def place(self, *refs: Ref | None) -> JsonPath:
        """The first of these that the case has."""
        candidates = (*refs, self.view.ref if self.view else None, self.subject.view.id)
        return next((each.path for each in candidates if each and each.present), ())

    def mutation(
        self,
        kind: Kind,
        change: str,
        played: Callable[[], Played],
        path: JsonPath,
        unnoticed: str,
        remedy: Callable[[Played], Remedy | None],
        *,
        is_dangerous: bool = False,
    ) -> Mutation:
        subject = self.subject
        return Mutation(
            kind=kind,
            change=change,
            turn=self.number,
            path=path,
            unnoticed=unnoticed,
            behaviour=lambda: subject.behaviour_of(self.among(played())),
            remedy=lambda: remedy(played()),
            is_dangerous=is_dangerous,
        )

    def among(self, mutant: Played) -> list[Played]:
        played: list[Played] = replaced(self.subject.played, (self.number,), mutant)
        return played

    def line(self, mutant: Played, candidates: Iterable[str]) -> AddLine | None:
        """The first that holds for what the agent did and the case expects, and not for this."""
        subject = self.subject
        if subject.view.turn_type is not TurnView or in_force(self.project, CHECKS) is None:
            return None
        whole = [each.checked for each in subject.played], [e.checked for e in self.among(mutant)]
        for text in candidates:
            if (check := parsed(text)) is None:
                continue
            expected = "" if check.tools else self.expected_reply
            if expected and violations(check, [as_checked((), expected)]):
                continue
            scopes = [(None, *whole)] if self.view is None or check.kind == "never" else []
            own = [(self.number, [self.played.checked], [mutant.checked])] if self.view else []
            for turn, good, bad in (*scopes, *own):
                if violations(check, bad) and not violations(check, good):
                    title = "Insist on" if check in self.checks else "Add"
                    return AddLine(f"{title} the check `{text}`", text, turn)
        return None


def _checks(owner: Ref) -> list[Check]:
    return [line.check for line in check_lines(owner) if line.check]


def _writes(played: list[Played]) -> dict[str, Any]:
    steps = (step for each in played for step in each.steps)
    return {step["name"] or "": step["value"] for step in steps if step["kind"] == "state"}
