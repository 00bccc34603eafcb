"""The small files that cases are made from."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.rules.names import session_app_name
from evalset_lsp.formats.adk.rules.state import state_type_mismatch
from evalset_lsp.formats.interface.evalfile import Check, EvalFile

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.editing import Editing


class ScenariosFile(AdkFile):
    kind = "ADK conversation scenarios"
    schema_name = "scenarios"


class SessionInputFile(AdkFile):
    kind = "ADK session input"
    schema_name = "session-input"

    @property
    def view(self) -> CaseView:
        """A case that consists of this session alone."""
        absent = Ref(None, ("",), present=False)
        return CaseView(absent, absent, absent, self.shell)

    def app_names(self) -> tuple[str, ...]:
        return tuple(filter(None, [self.view.app_name.text]))

    def file_checks(self) -> Iterable[Check]:
        return [
            partial(check, self.view, self.project)
            for check in (session_app_name, state_type_mismatch)
        ]

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.adk.editing.evalset import SessionInputEditing

        return SessionInputEditing(self)
