"""An evalset, and its two list-shaped forerunners."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, fix
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.core.rules import EMPTY_SET
from evalset_lsp.document.edits import Insert, Put
from evalset_lsp.document.nodes import JsonPath, Node
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView, LegacyTurnView, TurnView
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.pairing import MAX_COMPARED
from evalset_lsp.formats.adk.project import paired_project
from evalset_lsp.formats.adk.rules import (
    configs,
    mocks,
    names,
    no_agent,
    releases,
    runners,
    tool_names,
)
from evalset_lsp.formats.adk.rules.catalogue import CASE_CHECKS
from evalset_lsp.formats.adk.rules.instructions import tools_in_instructions
from evalset_lsp.formats.adk.rules.legacy import LEGACY_FORMAT, as_evalset, left_behind
from evalset_lsp.formats.adk.rules.state import (
    CaseFacts,
    case_facts,
    own_state_never_shown,
    state_leak,
    state_schema,
)
from evalset_lsp.formats.interface.evalfile import TURN_TITLE_LENGTH, Case, Check, EvalFile, Turn

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Accepting
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.mutating import Mutating
    from evalset_lsp.formats.interface.running import Running
    from evalset_lsp.formats.interface.setup import Setup
    from evalset_lsp.formats.interface.tools import Tools
    from evalset_lsp.formats.interface.viewing import Viewing


_MAX_APP_NAMES = 8


class EvalsetFile(AdkFile):
    kind = "ADK evalset"
    schema_name = "evalset"
    is_runnable = True
    repeated_id_outcome = "ADK refuses the set, or scores both against the first."

    @property
    def cases_path(self) -> JsonPath | None:
        return ("eval_cases",)

    @property
    def set_id(self) -> Ref:
        return self.shell.key("eval_set_id")

    def view(self, case: Ref) -> CaseView:
        return CaseView.of(case)

    def summarise(self, case: Ref) -> Case:
        view = self.view(case)
        turns = tuple(
            Turn(turn.ref.path, one_line(turn.user_text, TURN_TITLE_LENGTH)) for turn in view.turns
        )
        return Case(view.id.text, view.id.path, turns=turns, facts=CaseFacts.of(view))

    def app_names(self) -> tuple[str, ...]:
        names = dict.fromkeys([each.app_name for each in case_facts(self.cases)])
        return tuple(filter(None, names))[:_MAX_APP_NAMES]

    def expected_tools(self) -> frozenset[str]:
        def of(case: Ref) -> set[str]:
            calls = (call for turn in self.view(case).turns for call in turn.calls)
            return {call.name.text for call in calls if call.name.text}

        return frozenset().union(*(self.per_case(node, "tools", of) for node in self.case_nodes))

    @property
    def case_context(self) -> object:
        return self.project

    def case_checks(self, case: Ref) -> Iterable[Check]:
        view = self.view(case)
        return [partial(check, view, self.project) for check in CASE_CHECKS]

    def file_checks(self) -> Iterable[Check]:
        anchor = self.set_id.path if self.set_id.present else self.cases_path or ()
        return (
            self._no_cases,
            partial(state_leak, self),
            partial(names.unusable_set_id, self.set_id, self.project),
            partial(names.app_name_mismatch, anchor, self.project),
            partial(self._against_an_unsure_agent, anchor),
            partial(mocks.unmocked_effect, anchor, self),
            partial(mocks.unknown_mock_tools, anchor, self.project),
            partial(mocks.mocks_ignored, anchor, self),
            partial(state_schema, anchor, self.project),
            partial(own_state_never_shown, anchor, self.project),
            partial(tools_in_instructions, self.project),
            partial(releases.mishandled_agent, anchor, self.project),
            partial(releases.unseen_grounding, anchor, self.project),
            partial(releases.unloadable_agent, anchor, self.project),
            partial(configs.unusable_config, anchor, self.project, self.source),
            partial(runners.other_runners, anchor, self.project, self.source),
            partial(runners.among_datasets, anchor, self.source),
        )

    def _against_an_unsure_agent(self, anchor: JsonPath) -> Iterator[Finding]:
        project, pairing = self.project, self.pairing
        meant = [project]
        if 1 < len(pairing.candidates) <= MAX_COMPARED:
            choices = (replace(pairing, candidates=(each,)) for each in pairing.candidates)
            meant = [paired_project(self.source, self.version, each) for each in choices]
        doubts = tool_names.doubts(self, meant, lambda case: tool_names.uses_in(self.view(case)))
        yield from doubts.findings
        # One cause, one finding: that of a missing agent speaks for the tool names too.
        missing = list(no_agent.agent_not_found(anchor, project, self.source, doubts.sentence))
        yield from missing or tool_names.notice(anchor, project, doubts)

    def _no_cases(self) -> Iterator[Finding]:
        cases = self.shell.at(self.cases_path or ())
        if cases.value == [] and not self.cases:
            first = {"eval_id": "first_case", "conversation": [TurnView.blank()]}
            insert = fix("Insert a case", Insert(cases.path, first)) if cases.path else None
            yield EMPTY_SET.finding(
                cases.path, "This set has no cases, so nothing is checked.", insert
            )

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.adk.editing.evalset import EvalsetEditing

        return EvalsetEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.adk.tools import EvalsetTools

        return EvalsetTools(self)

    @property
    def setup(self) -> Setup[EvalFile]:
        from evalset_lsp.formats.adk.setup import EvalsetSetup

        return EvalsetSetup(self)

    @property
    def running(self) -> Running[EvalFile]:
        from evalset_lsp.formats.adk.running.planning import EvalsetRunning

        return EvalsetRunning(self)

    @property
    def mutating(self) -> Mutating[EvalFile]:
        from evalset_lsp.formats.adk.mutating.part import EvalsetMutating

        return EvalsetMutating(self)

    @property
    def accepting(self) -> Accepting[EvalFile]:
        from evalset_lsp.formats.adk.accepting import EvalsetAccepting

        return EvalsetAccepting(self)

    @property
    def viewing(self) -> Viewing[EvalFile]:
        from evalset_lsp.formats.adk.viewing import EvalsetViewing

        return EvalsetViewing(self)


class NamedListFile(EvalsetFile):
    kind = "ADK legacy list of cases"
    schema_name = "legacy-named"

    @property
    def readers(self) -> str:
        # The file's path becomes the set's id.
        only = (
            " only when run from the file's own folder" if self.version.has("checks set id") else ""
        )
        return f"`adk eval` reads it{only}, and pytest's AgentEvaluator refuses it."

    @property
    def cases_path(self) -> JsonPath | None:
        return ()

    @property
    def set_id(self) -> Ref:
        return Ref(None, (), present=False)

    def view(self, case: Ref) -> CaseView:
        session = case.key("initial_session")
        return CaseView(case, case.key("name"), case.key("data"), session, LegacyTurnView)

    def file_checks(self) -> Iterable[Check]:
        return (self._legacy_format, *super().file_checks())

    def _legacy_format(self) -> Iterator[Finding]:
        value = self.document.value()
        if not self.schema.root.accepts(value):
            message = "This list is in neither of ADK's formats as it stands; no runner reads it."
            yield LEGACY_FORMAT.finding((), message)
            return
        views = [(case.id or "", self.view(self.case(i))) for i, case in enumerate(self.cases)]
        set_id = re.sub(r"\W", "_", self.path.name.split(".")[0])
        title = "Convert to an evalset"
        if dropped := dict.fromkeys(key for _, view in views for key in left_behind(view)):
            title += f", dropping {one_line(', '.join(map(quoted, dropped)), 80)}"
        yield LEGACY_FORMAT.finding(
            (),
            f"This is one of ADK's older formats. {self.readers} An evalset works with both.",
            fix(title, Put((), as_evalset(set_id, self.project.app_name, views))),
        )


class FlatListFile(NamedListFile):
    """The whole file is one case."""

    kind = "ADK legacy list of turns"
    schema_name = "legacy-flat"

    @property
    def readers(self) -> str:
        return "pytest's AgentEvaluator reads it, but `adk eval` stops with KeyError: 'data'."

    @property
    def cases_path(self) -> JsonPath | None:
        return None

    @cached_property
    def case_nodes(self) -> Sequence[Node]:
        return [self.document.root]

    def case_path(self, index: int) -> JsonPath:
        return ()

    def view(self, case: Ref) -> CaseView:
        return CaseView(case, Ref(None, (), present=False), case, None, LegacyTurnView)

    def summarise(self, case: Ref) -> Case:
        return replace(super().summarise(case), id=self.path.stem)
