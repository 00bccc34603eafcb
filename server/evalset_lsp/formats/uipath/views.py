"""What rules and editing helpers read of a file. The classes in `files/` satisfy these."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from evalset_lsp.core.files import Files
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.interface.evalfile import Case
from evalset_lsp.formats.uipath.contract import Field
from evalset_lsp.formats.uipath.detection import Flavour
from evalset_lsp.formats.uipath.project import Evaluator, Project
from evalset_lsp.formats.uipath.scoring import Scoring
from evalset_lsp.schema.shape import Schema

CriteriaPaths = tuple[JsonPath, ...]  # from a case; each ends in an evaluator's id


def criteria_paths(case: Case) -> CriteriaPaths:
    """A UiPath case's facts. A low-code case has none."""
    paths: CriteriaPaths = case.facts
    return paths


class FileView(Protocol):
    path: Path
    files: Files
    flavour: Flavour

    @property
    def shell(self) -> Ref: ...
    @property
    def project(self) -> Project: ...
    @property
    def evaluators(self) -> tuple[Evaluator, ...]: ...


class EvaluatorView(FileView, Protocol):
    @property
    def evaluator(self) -> Evaluator: ...
    @property
    def outputs(self) -> Sequence[Field | None]: ...


class SetView(FileView, Protocol):
    @property
    def schema(self) -> Schema: ...
    @property
    def scoring(self) -> Scoring: ...
    @property
    def refs(self) -> Ref: ...
    @property
    def ref_ids(self) -> Sequence[Ref]: ...
    @property
    def cases(self) -> Sequence[Case]: ...
    @property
    def cases_path(self) -> JsonPath: ...
    def case_path(self, index: int) -> JsonPath: ...
    def evaluator_named(self, ref: str | None) -> Evaluator | None: ...
