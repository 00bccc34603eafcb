"""What agents-cli finds around a dataset: the root, the agent and the config."""

import os
from dataclasses import dataclass
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import read_json
from evalset_lsp.core.project import folders_up_to, nearby_files, read_toml
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.agents_cli.config import Config, read_config
from evalset_lsp.formats.agents_cli.detection import (
    CONFIG_NAMES,
    MANIFEST,
    find_manifest,
    is_config,
)
from evalset_lsp.formats.interface.evalfile import Source

DEFAULT_FOLDERS = ("tests/eval", "eval")


@dataclass(frozen=True, eq=False)
class Project:
    """The same object for as long as nothing that it was made from changes."""

    root: Path  # where agents-cli has to be started
    manifest: Path | None  # without one, agents-cli finds no project
    agent_folder: Path  # which need not exist
    config: Config


def find_project(source: Source) -> Project:
    return load_project(source.files, source.path.parent, source.root, source.settings.config)


@tracked
def load_project(files: Files, folder: Path, root: Path, config_setting: Path | None) -> Project:
    manifest = find_manifest(files, folder)
    root = manifest.parent if manifest else root
    name = _manifest_values(files, manifest).key("agent_directory").text or "app"
    config = read_config(files, config_for(files, folder, root, config_setting))
    return Project(root, manifest, Path(os.path.normpath(root / name)), config)


def config_for(files: Files, folder: Path, root: Path, setting: Path | None) -> Path | None:
    """The setting, unless it is meant for ADK's sets; else the nearest; else the tool's default."""
    if setting and (setting.suffix != ".json" or not _is_foreign(files, setting)):
        return setting
    folders = (*folders_up_to(folder, root), *(root / name for name in DEFAULT_FOLDERS))
    paths = (each / name for each in folders for name in CONFIG_NAMES)
    return next((p for p in paths if files.is_file(p) and not _is_foreign(files, p)), None)


def metrics_elsewhere(files: Files, root: Path, config: Path | None) -> set[str]:
    """Those that the project's other configs run, in lower case."""
    paths = (each for each in nearby_files(files, root) if each.name in CONFIG_NAMES)
    configs = (read_config(files, each) for each in paths if each != config)
    return {metric.name.lower() for each in configs for metric in each.metrics}


def _is_foreign(files: Files, path: Path) -> bool:
    file = read_json(files, path)
    return file is not None and not is_config(files, path, file.document)


def _manifest_values(files: Files, manifest: Path | None) -> Ref:
    if manifest is None:
        return Ref(None)
    if manifest.name == MANIFEST:
        file = read_json(files, manifest)
        return file.ref if file else Ref(None)
    return Ref(read_toml(files, manifest)).at(("tool", "agents-cli"))
