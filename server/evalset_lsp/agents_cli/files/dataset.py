"""A dataset."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

from evalset_lsp.adk.conversation import text_of
from evalset_lsp.agents_cli.cases import CaseView
from evalset_lsp.agents_cli.files.authoring import AuthoredDataset
from evalset_lsp.agents_cli.project import Project, find_project
from evalset_lsp.agents_cli.rules.datasets import Facts
from evalset_lsp.core.markup import one_line
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.interface.evalfile import TURN_TITLE_LENGTH, Case, Turn


class DatasetFile(AuthoredDataset):
    kind = "agents-cli dataset"
    repeated_id_outcome = "agents-cli runs both, but their results cannot be told apart."
    repeated_id_severity = "warning"

    @cached_property
    def project(self) -> Project:
        return find_project(self.source)

    @property
    def cases_path(self) -> JsonPath | None:
        return ("eval_cases",)

    def summarise(self, case: Ref) -> Case:
        view = CaseView(case)
        messages = [view.prompt] if view.prompt.present else []
        messages += [event.key("content") for event in view.user_events]
        turns = tuple(
            Turn(each.path, one_line(text_of(each), TURN_TITLE_LENGTH)) for each in messages
        )
        id_path = view.own_id.path if view.own_id.text else ()
        return Case(view.id, id_path, turns=turns, facts=Facts.of(view))

    @cached_property
    def cases(self) -> list[Case]:
        """Cases without an id that ask the same are numbered, since their ids are ours."""
        cases = super().cases
        counts: dict[str | None, int] = {}
        for index, case in enumerate(cases):
            if not case.id_path:
                counts[case.id] = count = counts.get(case.id, 0) + 1
                if count > 1:
                    cases[index] = replace(case, id=f"{case.id}_{count}")
        return cases

    def asked(self, case: Ref) -> Any:
        return CaseView(case).asked
