"""An eval set, low-code or coded."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.findings import Finding, Fix
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import find_interpreter
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.evalfile import Case, Check, EvalFile, Offer, Place, RunChoice
from evalset_lsp.formats.interface.job import Job, RunOptions
from evalset_lsp.formats.interface.setup import Choosable, Missing, Subject
from evalset_lsp.formats.interface.tools import Mention
from evalset_lsp.formats.uipath import schemas, setup
from evalset_lsp.formats.uipath.agent import (
    EntryPoint,
    agent_digest,
    choose_entry_point,
    entry_points,
    is_low_code_agent,
    runnable_names,
)
from evalset_lsp.formats.uipath.code import agent_code
from evalset_lsp.formats.uipath.criteria_class import criteria_schema
from evalset_lsp.formats.uipath.editing import mentions, navigation, refactors, suggestions
from evalset_lsp.formats.uipath.files.base import UiPathFile
from evalset_lsp.formats.uipath.keys import distinct_id, is_guid, member
from evalset_lsp.formats.uipath.project import Evaluator, is_flow
from evalset_lsp.formats.uipath.rules.cases import REPEATED_ID_OUTCOME
from evalset_lsp.formats.uipath.rules.catalogue import CASE_CHECKS, FLOW_CHECKS, SET_CHECKS
from evalset_lsp.formats.uipath.rules.criteria import UNUSABLE_MOCK
from evalset_lsp.formats.uipath.running import evidence
from evalset_lsp.formats.uipath.scales import score_range
from evalset_lsp.formats.uipath.scoring import Scoring, criteria_of, ids_in, refs_of
from evalset_lsp.formats.uipath.views import CriteriaPaths, criteria_paths
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Difference
    from evalset_lsp.formats.interface.cloud import Cloud
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult

_RUN_OPTIONS = ("version", "modelSettings", "agentMemoryEnabled", "agentMemorySettings")


class SetFile(UiPathFile):
    noun = "eval set"
    is_runnable = True
    repeated_id_outcome = REPEATED_ID_OUTCOME

    @property
    def cases_path(self) -> JsonPath:
        return ("evaluations",)

    def summarise(self, case: Ref) -> Case:
        criteria = criteria_of(case).members() if self.flavour == "coded" else ()
        paths: CriteriaPaths = tuple(each.path for each in criteria)
        return Case(case.key("id").text, ("id",), case.key("name").text, facts=paths)

    @cached_property
    def selected_entry_point(self) -> str | None:
        return self.shell.key("selectedEntrypoint").text

    @cached_property
    def is_flow(self) -> bool:
        return "#" in (self.selected_entry_point or "") or is_flow(self.files, self.project)

    @cached_property
    def refs(self) -> Ref:
        return refs_of(self.shell, self.flavour)

    @cached_property
    def ref_ids(self) -> list[Ref]:
        return ids_in(self.refs)

    def evaluator_named(self, ref: str | None) -> Evaluator | None:
        named = (e for e in self.evaluators if ref == e.id or (self.is_flow and ref == e.path.name))
        return next(named, None) if ref else None

    @cached_property
    def entry_point(self) -> EntryPoint | None:
        known = entry_points(self.files, self.project.root)
        return choose_entry_point(known, self.settings.entrypoint, self.selected_entry_point)

    @cached_property
    def scoring(self) -> Scoring:
        order = dict.fromkeys(ref.value for ref in self.ref_ids)
        listed = tuple(each for ref in order for each in self.evaluators if each.id == ref)
        custom = tuple(
            (each.id, criteria)
            for each in listed
            if each.id
            and each.source
            and (criteria := criteria_schema(self.files, self.project, each))
        )
        return Scoring(
            self.flavour,
            self.shell.key("id").text,
            listed,
            custom,
            self.entry_point,
            agent_code(self.files, self.project.root, self.project.evaluators_folder),
            tuple((e, score_range(self.files, self.project, e)) for e in listed if e.source),
        )

    @cached_property
    def schema(self) -> Schema:
        if self.flavour == "low-code":
            return schemas.shipped_schema("low-code-set")
        types = {key: schemas.criteria_type(each) for key, each in self.scoring.by_id.items()}
        return schemas.coded_set_schema(tuple((k, v) for k, v in types.items() if k and v))

    # Checking

    @property
    def case_context(self) -> object:
        return self.scoring, self.is_flow

    def case_checks(self, case: Ref) -> Iterable[Check]:
        return () if self.is_flow else [partial(each, case, self.scoring) for each in CASE_CHECKS]

    def file_checks(self) -> Iterable[Check]:
        return [partial(each, self) for each in (FLOW_CHECKS if self.is_flow else SET_CHECKS)]

    def adjust(self, finding: Finding) -> Finding | None:
        if finding.code == UNUSABLE_MOCK.code:
            finding = replace(finding, severity=UNUSABLE_MOCK.severity)
        return super().adjust(finding)

    def other_id(self, case_id: str, numbered: str) -> str:
        return distinct_id(case_id, numbered)

    # Editing

    def bookkeeping(self, *, in_case: bool) -> dict[str, str]:
        owner = {"evalSetId": self.scoring.set_id or ""} if in_case else {}
        return super().bookkeeping(in_case=in_case) | owner

    def evaluator_id_at(self, place: Place) -> str | None:
        return navigation.evaluator_id_in_set(place)

    def suggestions(self, place: Place) -> Iterator[Suggestion]:
        yield from suggestions.in_set(self, place)
        yield from self.bookkeeping_suggestions(place)

    def hover(self, place: Place) -> str | None:
        subject = navigation.subject_in_set(self, place)
        return subject.markdown(self.project.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = navigation.subject_in_set(self, place)
        return [subject.location] if subject else []

    def annotations(self, cases: range) -> Iterator[tuple[JsonPath, str]]:
        places = [ref.path for ref in self.ref_ids]
        ids = [ref.value for ref in self.ref_ids]
        for index in cases:
            places += [self.case_path(index) + path for path in criteria_paths(self.cases[index])]
            ids += [path[-1] for path in criteria_paths(self.cases[index])]
        for path, evaluator_id in zip(places, ids, strict=True):
            evaluator = self.evaluator_named(evaluator_id) if is_guid(evaluator_id) else None
            if evaluator and evaluator.name != evaluator_id:
                yield path, evaluator.name

    def refactors(self, place: Place) -> Iterable[Fix]:
        if place.case is not None and place.scope.is_object:
            yield refactors.duplicate_case(self, place.scope, place.case)
            yield from refactors.add_criteria(self, place.scope, place.case)

    def offers(self, place: Place) -> Iterable[Offer]:
        from evalset_lsp.formats.uipath.manage.offers import in_set

        return in_set(self, place)

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        return mentions.in_case(scope, self.scoring)

    def case_for(self, tool: str) -> dict[str, Any]:
        criteria = mentions.criteria_for(tool, self.scoring)
        return {"criteria": criteria} if criteria else {}

    # Running

    @property
    def runs_locally(self) -> bool:
        is_low_code = is_low_code_agent(self.files, self.project.root)
        return not self.is_flow and (bool(self.settings.entrypoint) or not is_low_code)

    def missing(self) -> Sequence[Missing]:
        root = self.project.root
        if self.runs_locally:
            return list(setup.for_local_runs(self.files, root, self.settings, self.scoring))
        return list(setup.for_cloud_runs(root, self.settings)) if self.run_choices() else ()

    def choosable(self, subject: Subject, configs: Sequence[EvalFile]) -> Choosable | None:
        if subject == "config":
            return None
        current = self.entry_point.name if self.entry_point else self.settings.entrypoint
        return Choosable("entrypoint", current, runnable_names(self.files, self.project.root))

    def run_choices(self) -> Sequence[RunChoice]:
        has_agent_json = self.files.is_file(self.project.root / "agent.json")
        is_for_cloud = (self.flavour == "low-code" or has_agent_json) and not self.is_flow
        return [RunChoice("☁ Run in the cloud", RunOptions(cloud=True))] if is_for_cloud else []

    def cloud(self) -> Cloud:
        from evalset_lsp.formats.uipath.cloud.service import UipCloud

        return UipCloud(self)

    def run_context(self) -> dict[str, str]:
        entry_point = self.entry_point.name if self.entry_point else self.settings.entrypoint
        context = {"entry point": entry_point or "not found"}
        if self.settings.threshold is not None:
            context["threshold"] = f"{self.settings.threshold:g}"
        return context

    @property
    def interpreter(self) -> Path:
        return find_interpreter(self.files, self.project.root, self.settings.python)

    @property
    def can_rescore(self) -> bool:  # type: ignore[override]
        """Only the loaded agent can say which model "same-as-agent" stands for."""
        models = (each.config.key("model").value for each in self.scoring.evaluators)
        return not self.is_flow and "same-as-agent" not in models

    def asked(self, case: Ref) -> Any:
        return evidence.asked(case)

    def judge_requests(self, index: int) -> dict[str, int]:
        return evidence.judge_requests(self.case(index), self.scoring)

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.uipath.running.planning import uipath_eval_command

        return uipath_eval_command(self, case_ids)

    def context_digest(self) -> str:
        return digest([self.scoring_digest(), self.settings.threshold])

    def scoring_digest(self) -> str:
        evaluators = [each.file.ref.value for each in self.scoring.evaluators]
        # UiPath refuses the set for a ref that dangles, and for any evaluator that is not JSON.
        loadable = all(each.file.document.is_valid() for each in self.evaluators)
        return digest([evaluators, self.refs.value, loadable])

    @cached_property
    def setup_digest(self) -> str:
        entry_point = self.entry_point.name if self.entry_point else self.settings.entrypoint
        options = [member(self.shell, key).value for key in _RUN_OPTIONS]
        return digest([entry_point, agent_digest(self.files, self.project.root), options])

    def job(self, options: RunOptions) -> Job:
        if options.cloud:
            from evalset_lsp.formats.uipath.cloud.service import cloud_job

            return cloud_job(self, options)
        from evalset_lsp.formats.uipath.running.planning import local_job

        return local_job(self, options)

    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        return refactors.failure_path(case, self.scoring, failure)

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        return refactors.accept_actions(place.scope, self.scoring, result)

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        return refactors.differences(self.case(index), self.scoring, result)

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        return refactors.unsettled(self.case(index), self.scoring, result)
