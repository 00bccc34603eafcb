"""A dataset."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.location import Location
from evalset_lsp.core.markup import one_line
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.adk.conversation import text_of
from evalset_lsp.formats.adk.inventory import inventory_of
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.editing import dataset as editing
from evalset_lsp.formats.agents_cli.files.config import ConfigFile
from evalset_lsp.formats.agents_cli.project import Project, find_project
from evalset_lsp.formats.agents_cli.rules import configs, datasets
from evalset_lsp.formats.agents_cli.rules.catalogue import CASE_CHECKS
from evalset_lsp.formats.agents_cli.running.metrics import Metric, metrics_of
from evalset_lsp.formats.agents_cli.schemas import schema_for
from evalset_lsp.formats.agents_cli.setup import for_runs
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, find_surroundings
from evalset_lsp.formats.interface.evalfile import (
    TURN_TITLE_LENGTH,
    Case,
    Check,
    EvalFile,
    Offer,
    Place,
    Turn,
)
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.offers import set_offers
from evalset_lsp.formats.interface.setup import Choosable, Missing, Subject
from evalset_lsp.formats.interface.tools import Inventory, Mention
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Difference
    from evalset_lsp.results.model import CaseResult


class DatasetFile(EvalFile):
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

    # Checking and editing

    @cached_property
    def _around(self) -> Surroundings:
        return find_surroundings(self.source)

    @property
    def schema(self) -> Schema:
        return schema_for("dataset")

    @property
    def case_context(self) -> object:
        return self._around

    def case_checks(self, case: Ref) -> Iterable[Check]:
        view = CaseView(case)
        return [partial(check, view, self._around) for check in CASE_CHECKS]

    def file_checks(self) -> Iterable[Check]:
        if not self.cases:
            return [partial(datasets.no_cases, self.shell)]
        return (
            partial(datasets.missing_fields, self.cases, self._around),
            partial(datasets.unset_placeholders, self.cases, self._around),
            partial(configs.unusable_config, self._around.project, self.files, self.interpreter),
        )

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return () if place.case is None else editing.suggestions(place, self._around)

    def hover(self, place: Place) -> str | None:
        subject = editing.subject(place, self._around)
        return subject.markdown(self.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = editing.subject(place, self._around)
        return subject.locations if subject else ()

    def inventory(self) -> Inventory | None:
        return inventory_of(self._around.adk)

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return editing.mentions(CaseView(scope), self._around)

    # Running

    is_runnable = can_rescore = True

    def asked(self, case: Ref) -> Any:
        """All of `agent_data`, since a stored trace holds that as it was."""
        view = CaseView(case)
        return [view.prompt.value, view.data.value]

    @cached_property
    def metrics(self) -> tuple[Metric, ...]:
        return metrics_of(self.files, self.project.config)

    def run_context(self) -> dict[str, str]:
        folder, config = self.project.agent_folder, self.project.config.path
        return {
            "agent": folder.name if self.files.is_dir(folder) else "not found",
            "config": config.name if config else "not found",
        }

    def reasons(self) -> dict[str, str]:
        project, found = self.project, {}
        if project.manifest:
            found["agent"] = f"agents-cli takes it from {project.manifest.name}"
        if project.config.path:
            is_set = project.config.path == self.settings.config
            found["config"] = 'the "config" setting names it' if is_set else "it is the nearest"
        return found

    def missing(self) -> Sequence[Missing]:
        return list(for_runs(self.files, self.root, self.project, self.settings, self.interpreter))

    def choosable(self, subject: Subject, configs: Sequence[EvalFile]) -> Choosable | None:
        if subject == "agent":
            return None
        paths = [each.path for each in configs if isinstance(each, ConfigFile)]
        return Choosable("config", self.project.config.path, paths)

    def context_digest(self) -> str:
        config, settings = self.project.config, self.settings
        is_loadable = config.file is not None and config.file.document.is_valid()
        listed = config.ref.key("metrics_to_run").value
        metrics = [each.digest for each in self.metrics]
        return digest([is_loadable, listed, metrics, settings.threshold, settings.thresholds])

    @cached_property
    def setup_digest(self) -> str:
        folder = os.path.relpath(self.project.agent_folder, self.root)
        return digest([Path(folder).as_posix(), self.settings.server_url])

    def judge_requests(self, index: int) -> dict[str, int]:
        return {m.key(self.case_digest(index)): 1 for m in self.metrics if m.asks_a_model}

    def job(self, options: RunOptions) -> Job:
        from evalset_lsp.formats.agents_cli.running.planning import dataset_job

        return dataset_job(self, options)

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.agents_cli.running.planning import eval_run_command

        return eval_run_command(self, case_ids)

    def offers(self, place: Place) -> Iterable[Offer]:
        yield from set_offers(self, place, ())
        if place.case is None and self.cases:
            yield Offer("Convert to an ADK evalset", "convert", {})

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        from evalset_lsp.formats.agents_cli.manage.accepting import differences

        return differences(CaseView(self.case(index)), result)

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        """Any metric may read any key, so an edit may have satisfied them all."""
        return result.model_copy(update={"metrics": []})
