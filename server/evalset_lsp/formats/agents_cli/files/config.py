"""A config, in YAML or JSON."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.formats.agents_cli.config import Config
from evalset_lsp.formats.agents_cli.rules.configs import config_findings, schema_finding
from evalset_lsp.formats.agents_cli.schemas import schema_for
from evalset_lsp.formats.interface.evalfile import Check, EvalFile
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.editing import Editing


class ConfigFile(EvalFile):
    kind = "agents-cli config"
    is_config = True

    @cached_property
    def config(self) -> Config:
        return Config(self.path, JsonFile(self.path, self.document))

    @property
    def schema(self) -> Schema:
        return schema_for("config")

    def file_checks(self) -> Iterable[Check]:
        # What a broken file seems to say is a guess, also about the files that it names.
        if not self.document.is_valid():
            return ()
        return [partial(config_findings, self.config, self.files, self.interpreter)]

    def adjust(self, finding: Finding) -> Finding | None:
        return schema_finding(finding, self.config)

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.agents_cli.editing.config import ConfigEditing

        return ConfigEditing(self)
