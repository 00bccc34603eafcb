"""An evalset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, fix
from evalset_lsp.core.markup import one_line
from evalset_lsp.core.rules import EMPTY_SET
from evalset_lsp.document.edits import Insert
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView, TurnView
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.rules import configs, names, no_agent, releases, runners
from evalset_lsp.formats.adk.rules.catalogue import CASE_CHECKS
from evalset_lsp.formats.adk.rules.state import Identity, identities_of, state_leak, state_schema
from evalset_lsp.formats.interface.evalfile import TURN_TITLE_LENGTH, Case, Check, EvalFile, Turn

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Accepting
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.running import Running
    from evalset_lsp.formats.interface.setup import Setup
    from evalset_lsp.formats.interface.tools import Tools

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
        return Case(view.id.text, view.id.path, turns=turns, facts=Identity.of(view))

    def app_names(self) -> tuple[str, ...]:
        names = dict.fromkeys([each.app_name for each in identities_of(self.cases)])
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
            partial(no_agent.agent_not_found, anchor, self.project, self.source),
            partial(state_schema, anchor, self.project),
            partial(releases.mishandled_agent, anchor, self.project),
            partial(configs.unusable_config, anchor, self.project, self.source),
            partial(runners.other_runners, anchor, self.project, self.source),
            partial(runners.among_datasets, anchor, self.source),
        )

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
    def accepting(self) -> Accepting[EvalFile]:
        from evalset_lsp.formats.adk.accepting import EvalsetAccepting

        return EvalsetAccepting(self)
