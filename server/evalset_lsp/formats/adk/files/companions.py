"""The small files that cases are made from."""

from collections.abc import Iterable, Sequence
from functools import partial

from evalset_lsp.core.location import Location
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.editing.navigation import subject_at
from evalset_lsp.formats.adk.editing.suggestions import case_suggestions
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.rules.names import session_app_name
from evalset_lsp.formats.adk.rules.state import state_type_mismatch
from evalset_lsp.formats.interface.evalfile import Check, Place


class ScenariosFile(AdkFile):
    kind = "ADK conversation scenarios"
    schema_name = "scenarios"


class SessionInputFile(AdkFile):
    kind = "ADK session input"
    schema_name = "session-input"

    @property
    def _view(self) -> CaseView:
        """A case that consists of this session alone."""
        absent = Ref(None, ("",), present=False)
        return CaseView(absent, absent, absent, self.shell)

    def app_names(self) -> tuple[str, ...]:
        return tuple(filter(None, [self._view.app_name.text]))

    def file_checks(self) -> Iterable[Check]:
        return [
            partial(check, self._view, self.project)
            for check in (session_app_name, state_type_mismatch)
        ]

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return case_suggestions(self._view, place, self.project)

    def hover(self, place: Place) -> str | None:
        subject = subject_at(self._view, place, self.project)
        return subject.markdown(self.root) if subject else None

    def definitions(self, place: Place) -> Sequence[Location]:
        subject = subject_at(self._view, place, self.project)
        return subject.locations if subject else ()
