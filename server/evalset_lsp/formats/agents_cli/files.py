"""The kinds of file that agents-cli has: a config, a dataset, and traces."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.core.markup import one_line
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.adk.rules.instructions import tools_in_instructions
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.config import Config
from evalset_lsp.formats.agents_cli.project import Project, find_project
from evalset_lsp.formats.agents_cli.rules import configs, datasets, marks, tools, unread
from evalset_lsp.formats.agents_cli.rules.catalogue import CASE_CHECKS
from evalset_lsp.formats.agents_cli.rules.configs import config_findings, schema_finding
from evalset_lsp.formats.agents_cli.schemas import schema_for
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, find_surroundings
from evalset_lsp.formats.interface.evalfile import TURN_TITLE_LENGTH, Case, Check, EvalFile, Turn
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Accepting
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.mutating import Mutating
    from evalset_lsp.formats.interface.running import Running
    from evalset_lsp.formats.interface.setup import Setup
    from evalset_lsp.formats.interface.tools import Tools
    from evalset_lsp.formats.interface.viewing import Viewing


class ConfigFile(EvalFile):
    kind = "agents-cli config"
    is_config = True

    @cached_property
    def config(self) -> Config:
        return Config(self.path, JsonFile(self.path, self.document))

    @property
    def schema(self) -> Schema:
        return schema_for("config")

    def file_checks(self) -> Iterable[Check]:
        # What a broken file seems to say is a guess, also about the files that it names.
        if not self.document.is_valid():
            return ()
        return [partial(config_findings, self.config, self.files, self.interpreter)]

    def adjust(self, finding: Finding) -> Finding | None:
        return schema_finding(finding, self.config)

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.agents_cli.editing import ConfigEditing

        return ConfigEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.agents_cli.tools import ConfigTools

        return ConfigTools(self)


class DatasetFile(EvalFile):
    kind = "agents-cli dataset"
    is_runnable = True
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
        return Case(view.id, id_path, turns=turns, facts=datasets.Facts.of(view))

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

    @cached_property
    def around(self) -> Surroundings:
        return find_surroundings(self.source)

    @property
    def schema(self) -> Schema:
        return schema_for("dataset")

    @property
    def case_context(self) -> object:
        return self.around

    def case_checks(self, case: Ref) -> Iterable[Check]:
        view = CaseView(case)
        return [partial(check, view, self.around) for check in CASE_CHECKS]

    def file_checks(self) -> Iterable[Check]:
        if not self.cases:
            return [partial(datasets.no_cases, self.shell)]
        return (
            partial(datasets.missing_fields, self.cases, self.around),
            partial(unread.unread_references, self),
            partial(datasets.unset_placeholders, self.cases, self.around),
            partial(marks.no_pass_mark, self.source, self.around),
            partial(marks.unknown_thresholds, self.source, self.around.project.config),
            partial(tools.unsure_names, self),
            partial(tools_in_instructions, self.around.adk),
            partial(configs.unusable_config, self.around.project, self.files, self.interpreter),
        )

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.agents_cli.editing import DatasetEditing

        return DatasetEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.agents_cli.tools import DatasetTools

        return DatasetTools(self)

    @property
    def setup(self) -> Setup[EvalFile]:
        from evalset_lsp.formats.agents_cli.setup import DatasetSetup

        return DatasetSetup(self)

    @property
    def running(self) -> Running[EvalFile]:
        from evalset_lsp.formats.agents_cli.running.planning import DatasetRunning

        return DatasetRunning(self)

    @property
    def mutating(self) -> Mutating[EvalFile]:
        from evalset_lsp.formats.agents_cli.mutating import DatasetMutating

        return DatasetMutating(self)

    @property
    def accepting(self) -> Accepting[EvalFile]:
        from evalset_lsp.formats.agents_cli.accepting import DatasetAccepting

        return DatasetAccepting(self)

    @property
    def viewing(self) -> Viewing[EvalFile]:
        from evalset_lsp.formats.agents_cli.viewing import DatasetViewing

        return DatasetViewing(self)


class TracesFile(EvalFile):
    kind = "agents-cli traces"

    @property
    def schema(self) -> Schema:
        return schema_for("traces")

    @property
    def cases_path(self) -> JsonPath | None:
        return ("evalCases" if "evalCases" in self.document.keys else "eval_cases",)

    def summarise(self, case: Ref) -> Case:
        """With a name and no id, since repeated runs of a case belong together here."""
        return Case(None, name=CaseView(case).id)
