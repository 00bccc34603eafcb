"""A config, in YAML or JSON."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial

from evalset_lsp.core.findings import Finding
from evalset_lsp.core.jsonfile import JsonFile
from evalset_lsp.core.location import Location
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.agents_cli.config import Config
from evalset_lsp.formats.agents_cli.editing import config as editing
from evalset_lsp.formats.agents_cli.rules.configs import config_findings, schema_finding
from evalset_lsp.formats.agents_cli.schemas import schema_for
from evalset_lsp.formats.interface.evalfile import Check, EvalFile, Landmark, Place
from evalset_lsp.schema.shape import Schema


class ConfigFile(EvalFile):
    kind = "agents-cli config"
    is_config = True
    placeholder_braces = 1

    @cached_property
    def config(self) -> Config:
        return Config(self.path, JsonFile(self.path, self.document))

    @property
    def schema(self) -> Schema:
        return schema_for("config")

    def landmarks(self) -> Iterable[Landmark]:
        for each in self.config.listed:
            if each.value not in self.config.defined:
                yield Landmark(each.path, each.value, "built-in")
        for name, metric in self.config.defined.items():
            is_run = metric in self.config.metrics
            detail = metric.kind if is_run else f"{metric.kind}, not run"
            yield Landmark(metric.definition.path, name, detail)

    def file_checks(self) -> Iterable[Check]:
        # What a broken file seems to say is a guess, also about the files that it names.
        if not self.document.is_valid():
            return ()
        return [partial(config_findings, self.config, self.files, self.interpreter)]

    def adjust(self, finding: Finding) -> Finding | None:
        return schema_finding(finding, self.config)

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        return editing.suggestions(self.config, self.files, place)

    def placeholders(self, place: Place) -> Mapping[str, str]:
        return editing.PLACEHOLDERS if editing.role_of(place.path) == "prompt_template" else {}

    def hover(self, place: Place) -> str | None:
        metric = editing.metric_at(self.config, place)
        return editing.described(metric, self.files) if metric else None

    def definitions(self, place: Place) -> Sequence[Location]:
        return editing.definitions(self.config, self.files, place)
