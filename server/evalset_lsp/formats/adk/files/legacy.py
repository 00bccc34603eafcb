"""The two list-shaped forerunners of the evalset."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from evalset_lsp.core.findings import Finding, fix
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath, Node
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView, LegacyTurnView
from evalset_lsp.formats.adk.files.evalset import EvalsetFile
from evalset_lsp.formats.adk.rules.legacy import LEGACY_FORMAT, as_evalset, left_behind
from evalset_lsp.formats.interface.evalfile import Case, Check


class NamedListFile(EvalsetFile):
    kind = "ADK legacy list of cases"
    schema_name = "legacy-named"

    @property
    def readers(self) -> str:
        # The file's path becomes the set's id.
        only = (
            " only when run from the file's own folder" if self.version.has("checks set id") else ""
        )
        return f"`adk eval` reads it{only}, and pytest's AgentEvaluator refuses it."

    @property
    def cases_path(self) -> JsonPath | None:
        return ()

    @property
    def set_id(self) -> Ref:
        return Ref(None, (), present=False)

    def view(self, case: Ref) -> CaseView:
        session = case.key("initial_session")
        return CaseView(case, case.key("name"), case.key("data"), session, LegacyTurnView)

    def file_checks(self) -> Iterable[Check]:
        return (self._legacy_format, *super().file_checks())

    def _legacy_format(self) -> Iterator[Finding]:
        value = self.document.value()
        if not self.schema.root.accepts(value):
            message = "This list is in neither of ADK's formats as it stands; no runner reads it."
            yield LEGACY_FORMAT.finding((), message)
            return
        views = [(case.id or "", self.view(self.case(i))) for i, case in enumerate(self.cases)]
        set_id = re.sub(r"\W", "_", self.path.name.split(".")[0])
        title = "Convert to an evalset"
        if dropped := dict.fromkeys(key for _, view in views for key in left_behind(view)):
            title += f", dropping {one_line(', '.join(map(quoted, dropped)), 80)}"
        yield LEGACY_FORMAT.finding(
            (),
            f"This is one of ADK's older formats. {self.readers} An evalset works with both.",
            fix(title, Put((), as_evalset(set_id, self.project.app_name, views))),
        )


class FlatListFile(NamedListFile):
    """The whole file is one case."""

    kind = "ADK legacy list of turns"
    schema_name = "legacy-flat"

    @property
    def readers(self) -> str:
        return "pytest's AgentEvaluator reads it, but `adk eval` stops with KeyError: 'data'."

    @property
    def cases_path(self) -> JsonPath | None:
        return None

    @cached_property
    def case_nodes(self) -> Sequence[Node]:
        return [self.document.root]

    def case_path(self, index: int) -> JsonPath:
        return ()

    def view(self, case: Ref) -> CaseView:
        return CaseView(case, Ref(None, (), present=False), case, None, LegacyTurnView)

    def summarise(self, case: Ref) -> Case:
        return replace(super().summarise(case), id=self.path.stem)
