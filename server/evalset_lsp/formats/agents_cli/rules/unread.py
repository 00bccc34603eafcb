"""References that no metric reads."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding, Fix
from evalset_lsp.core.markup import counted
from evalset_lsp.formats.adk.rules.matchers import NOT_IN_FORCE
from evalset_lsp.formats.interface.plan import ManageError

if TYPE_CHECKING:
    from evalset_lsp.formats.agents_cli.files import DatasetFile


def unread_references(file: DatasetFile) -> Iterator[Finding]:
    from evalset_lsp.formats.agents_cli.manage.replies import listing

    having = [i for i, case in enumerate(file.cases) if "reference" in case.facts.keys]
    needs = file.around.needs
    if not (having and file.project.config.listed) or needs.may_read_replies:
        return

    def mend() -> Fix | None:
        with suppress(ManageError):
            edit = listing(file.source, needs_reference=False)
            return edit.fix() if edit else None
        return None

    yield NOT_IN_FORCE.finding(
        (*file.case_path(having[0]), "reference"),
        f'No metric reads "reference", so the expected reply of {counted(len(having), "case")} is '
        "never compared. List a metric that reads it.",
        file.files.cached((unread_references, file.path, repr(file.settings)), mend),
        severity="information",
        part="key",
    )
