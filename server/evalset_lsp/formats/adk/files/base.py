"""What all of ADK's files share: a schema for the project's release, and the project itself."""

from __future__ import annotations

import functools
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.markup import quoted
from evalset_lsp.formats.adk.pairing import Clues, Pairing, pair
from evalset_lsp.formats.adk.project import Project, paired_project
from evalset_lsp.formats.adk.schemas import schema_for
from evalset_lsp.formats.adk.versions import NEWEST, AdkVersion, find_version
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.tools import Tools


class AdkFile(EvalFile):
    schema_name = ""

    @cached_property
    def version(self) -> AdkVersion:
        return find_version(self.files, self.root, self.settings.adk_version, self.settings.python)

    @property
    def schema(self) -> Schema:
        return schema_for(self.schema_name, self.version)

    @cached_property
    def pairing(self) -> Pairing:
        return pair(self.source, Clues(self.app_names(), functools.cache(self.expected_tools)))

    @cached_property
    def project(self) -> Project:
        return paired_project(self.source, self.version, self.pairing)

    def expected_tools(self) -> frozenset[str]:
        return frozenset()

    def app_names(self) -> tuple[str, ...]:
        """What the file calls the agent, which helps to find it."""
        return ()

    def adjust(self, finding: Finding) -> Finding | None:
        is_unknown_key = finding.severity == "error" and finding.reason == "unknown-key"
        if not (is_unknown_key and self.version.is_newer_than_known):
            return finding
        message = (
            f"ADK {NEWEST}, the newest we know, refuses {quoted(str(finding.path[-1]))} here. "
            f"Your newer {self.version.text} may accept it."
        )
        return replace(finding, severity="warning", message=message)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.adk.tools import AdkTools

        return AdkTools(self)
