"""The kinds of file that UiPath has: sets and evaluators, each low-code or coded."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, fix
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.core.project import find_interpreter
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.evalfile import Case, Check, EvalFile, Source
from evalset_lsp.formats.uipath import schemas, templates
from evalset_lsp.formats.uipath.agent import EntryPoint, choose_entry_point, entry_points
from evalset_lsp.formats.uipath.code import agent_code
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.criteria_class import criteria_schema
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.keys import distinct_id
from evalset_lsp.formats.uipath.project import Evaluator, Project, evaluators, is_flow, project_of
from evalset_lsp.formats.uipath.rules.cases import REPEATED_ID_OUTCOME
from evalset_lsp.formats.uipath.rules.catalogue import (
    CASE_CHECKS,
    EVALUATOR_CHECKS,
    FLOW_CHECKS,
    SET_CHECKS,
)
from evalset_lsp.formats.uipath.rules.criteria import UNUSABLE_MOCK
from evalset_lsp.formats.uipath.rules.evaluators import is_about_placeholders, with_case_fix
from evalset_lsp.formats.uipath.scales import score_range
from evalset_lsp.formats.uipath.schemas import shipped_schema
from evalset_lsp.formats.uipath.scoring import CriteriaPaths, Scoring, criteria_of, ids_in, refs_of
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Accepting
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.mutating import Mutating
    from evalset_lsp.formats.interface.running import Running
    from evalset_lsp.formats.interface.setup import Setup
    from evalset_lsp.formats.interface.tools import Tools
    from evalset_lsp.formats.interface.viewing import Viewing


class UiPathFile(EvalFile):
    noun = ""

    def __init__(self, source: Source, flavour: Flavour) -> None:
        super().__init__(source)
        self.flavour: Flavour = flavour
        self.kind = f"UiPath {flavour} {self.noun}"

    @cached_property
    def project(self) -> Project:
        return project_of(self.files, self.path)

    @cached_property
    def evaluators(self) -> tuple[Evaluator, ...]:
        """All of the project's."""
        return evaluators(self.files, self.project)

    @cached_property
    def is_flow(self) -> bool:
        return is_flow(self.files, self.project)

    def bookkeeping(self, *, in_case: bool) -> dict[str, str]:
        """Values for the keys that nobody wants to type, in a case or at the top level."""
        known = {"id": templates.new_id(), **templates.timestamps()}
        return known if in_case else known | {"fileName": self.path.name}

    def adjust(self, finding: Finding) -> Finding | None:
        if self.is_flow:
            return None  # the schemas are the Python loader's, which never sees a flow's files
        change = finding.fixes[0].changes[0] if finding.fixes else None
        if isinstance(change, Put) and change.value == "" and len(change.path) == 1:
            key = str(change.path[0])
            value = (self.bookkeeping(in_case=False) | self.bookkeeping(in_case=True)).get(key, "")
            return replace(finding, fixes=(fix(finding.fixes[0].title, Put(change.path, value)),))
        return finding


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

    def bookkeeping(self, *, in_case: bool) -> dict[str, str]:
        owner = {"evalSetId": self.scoring.set_id or ""} if in_case else {}
        return super().bookkeeping(in_case=in_case) | owner

    @property
    def interpreter(self) -> Path:
        return find_interpreter(self.files, self.project.root, self.settings.python)

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.uipath.editing.parts import SetEditing

        return SetEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.uipath.tools import SetTools

        return SetTools(self)

    @property
    def setup(self) -> Setup[EvalFile]:
        from evalset_lsp.formats.uipath.setup import SetSetup

        return SetSetup(self)

    @property
    def running(self) -> Running[EvalFile]:
        from evalset_lsp.formats.uipath.running.planning import SetRunning

        return SetRunning(self)

    @property
    def mutating(self) -> Mutating[EvalFile]:
        from evalset_lsp.formats.uipath.mutating import SetMutating

        return SetMutating(self)

    @property
    def accepting(self) -> Accepting[EvalFile]:
        from evalset_lsp.formats.uipath.accepting import SetAccepting

        return SetAccepting(self)

    @property
    def viewing(self) -> Viewing[EvalFile]:
        from evalset_lsp.formats.uipath.viewing import SetViewing

        return SetViewing(self)


class EvaluatorFile(UiPathFile):
    noun = "evaluator"

    @cached_property
    def evaluator(self) -> Evaluator:
        return Evaluator(JsonFile(self.path, self.document), self.flavour)

    @cached_property
    def outputs(self) -> list[Field | None]:
        """The output of each entry point that it may be used with."""
        known = entry_points(self.files, self.project.root)
        chosen = choose_entry_point(known, self.settings.entrypoint, None)
        return [each.output for each in ((chosen,) if chosen else known)]

    @property
    def schema(self) -> Schema:
        return shipped_schema(f"{self.flavour}-evaluator")

    def file_checks(self) -> Iterable[Check]:
        return () if self.is_flow else [partial(each, self) for each in EVALUATOR_CHECKS]

    def adjust(self, finding: Finding) -> Finding | None:
        if is_about_placeholders(finding, self.evaluator):
            return None
        return super().adjust(with_case_fix(finding, self.evaluator))

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.uipath.editing.parts import EvaluatorEditing

        return EvaluatorEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.uipath.tools import EvaluatorTools

        return EvaluatorTools(self)
