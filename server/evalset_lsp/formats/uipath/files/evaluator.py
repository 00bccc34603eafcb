"""An evaluator, low-code or coded."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.formats.interface.evalfile import Check, EvalFile
from evalset_lsp.formats.uipath.agent import choose_entry_point, entry_points
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.files.base import UiPathFile
from evalset_lsp.formats.uipath.project import Evaluator
from evalset_lsp.formats.uipath.rules.catalogue import EVALUATOR_CHECKS
from evalset_lsp.formats.uipath.rules.evaluators import is_about_placeholders, with_case_fix
from evalset_lsp.formats.uipath.schemas import shipped_schema
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.tools import Tools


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
        from evalset_lsp.formats.uipath.editing.files import EvaluatorEditing

        return EvaluatorEditing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.uipath.tools import EvaluatorTools

        return EvaluatorTools(self)
