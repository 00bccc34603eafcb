"""Tells UiPath's files from unrelated JSON. The rest of the package loads once one is found."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Rule
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.format import Format
from evalset_lsp.formats.uipath import detection
from evalset_lsp.formats.uipath.detection import Flavour

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.manager import Manager, Scope

_MARKERS = (
    *sorted(detection.REF_KEYS | detection.CRITERIA_KEYS),
    *("evaluatorTypeId", "evaluatorConfig", "evaluatorSchema", "targetOutputKey", "evalSetId"),
)


class UiPathFormat(Format):
    title = "UiPath"
    name = "UiPath"
    kinds = tuple(detection.FOLDERS)
    markers = tuple(f'"{key}"' for key in _MARKERS)

    @property
    def rules(self) -> Sequence[Rule]:
        from evalset_lsp.formats.uipath.rules.catalogue import RULES

        return RULES

    def suggests(self, path: Path) -> bool:
        return detection.is_conventional(path)

    def by_content(self, source: Source) -> EvalFile | None:
        if flavour := detection.set_flavour(source.path, source.document):
            return _set_file(source, flavour)
        if flavour := detection.evaluator_flavour(source.path, source.document):
            return _evaluator_file(source, flavour)
        return None

    def by_name(self, source: Source) -> EvalFile | None:
        path, document = source.path, source.document
        if not self.suggests(path) or (document.is_valid() and document.root.kind != "object"):
            return None
        from evalset_lsp.formats.uipath.project import project_flavour, project_of

        flavour = project_flavour(source.files, project_of(source.files, path))
        is_set = path.parent.name == detection.SETS_FOLDER
        return (_set_file if is_set else _evaluator_file)(source, flavour)

    def manager(self, scope: Scope) -> Manager:
        from evalset_lsp.formats.uipath.manage.manager import UiPathManager

        return UiPathManager(scope)


def _set_file(source: Source, flavour: Flavour) -> EvalFile:
    from evalset_lsp.formats.uipath.files import SetFile

    return SetFile(source, flavour)


def _evaluator_file(source: Source, flavour: Flavour) -> EvalFile:
    from evalset_lsp.formats.uipath.files import EvaluatorFile

    return EvaluatorFile(source, flavour)
