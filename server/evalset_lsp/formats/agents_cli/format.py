"""Opens the files of google-agents-cli. The rest of the package loads once one is found."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.findings import Rule
from evalset_lsp.document.reading import is_yaml
from evalset_lsp.formats.agents_cli import detection
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.format import Format

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.manager import Manager, Scope


class AgentsCliFormat(Format):
    title = "google-agents-cli"
    name = "agents-cli"
    kinds = ("agents-cli",)
    reads_yaml = True
    markers = (
        *('"eval_cases"', '"evalCases"', '"eval_case_id"', "agents-cli/dataset.schema.json"),
        *("metrics_to_run", "custom_metrics", "agents-cli/config.schema.json"),
    )

    @property
    def rules(self) -> Sequence[Rule]:
        from evalset_lsp.formats.agents_cli.rules.catalogue import RULES

        return RULES

    def suggests(self, path: Path) -> bool:
        return path.name in detection.CONFIG_NAMES or detection.is_in_datasets_folder(path)

    def by_content(self, source: Source) -> EvalFile | None:
        if detection.is_config(source.files, source.path, source.document):
            return _config_file(source)
        if not is_yaml(source.path) and detection.is_dataset(
            source.files, source.path, source.document
        ):
            return _dataset_file(source)
        return None

    def by_name(self, source: Source) -> EvalFile | None:
        if detection.is_unfinished_config(source.files, source.path, source.document):
            return _config_file(source)
        if detection.is_unfinished_dataset(source.files, source.path, source.document):
            return _dataset_file(source)
        return None

    def manager(self, scope: Scope) -> Manager:
        from evalset_lsp.formats.agents_cli.manage.manager import DatasetManager

        return DatasetManager(scope)


def _dataset_file(source: Source) -> EvalFile:
    from evalset_lsp.formats.agents_cli.files import DatasetFile, TracesFile

    is_traces = detection.holds_traces(source.path, source.document)
    return TracesFile(source) if is_traces else DatasetFile(source)


def _config_file(source: Source) -> EvalFile:
    from evalset_lsp.formats.agents_cli.files import ConfigFile

    return ConfigFile(source)
