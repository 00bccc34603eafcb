"""What sets and evaluators share: a format, a project, and keys whose value we know."""

from dataclasses import replace
from functools import cached_property

from evalset_lsp.core.findings import Finding, fix
from evalset_lsp.document.edits import Put
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.source import Source
from evalset_lsp.formats.uipath import templates
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.project import Evaluator, Project, evaluators, is_flow, project_of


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
