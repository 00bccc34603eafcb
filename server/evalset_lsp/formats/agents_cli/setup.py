"""What a dataset lacks before it can run."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.markup import listed
from evalset_lsp.formats.adk.agent.reader import read_agent
from evalset_lsp.formats.adk.models import agent_models
from evalset_lsp.formats.adk.needs import agent_uses, missing_for
from evalset_lsp.formats.agents_cli.files import ConfigFile, DatasetFile
from evalset_lsp.formats.agents_cli.project import Project
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.setup import (
    ChoiceKind,
    Choosable,
    Missing,
    Setup,
    missing_package,
    variable_names,
)

PROGRAM = "agents-cli"
REQUIREMENTS = ("google-adk",)
LOG_IN = "Log in with `gcloud auth application-default login`"
_INSTALL = ("uv", "tool", "install", "google-agents-cli")


class DatasetSetup(Setup[DatasetFile]):
    def reasons(self) -> dict[str, str]:
        project, found = self.file.project, {}
        if project.manifest:
            found["agent"] = f"agents-cli takes it from {project.manifest.name}"
        if project.config.path:
            is_set = project.config.path == self.file.settings.config
            found["config"] = 'the "config" setting names it' if is_set else "it is the nearest"
        return found

    def run_context(self) -> dict[str, str]:
        folder, config = self.file.project.agent_folder, self.file.project.config.path
        return {
            "agent": folder.name if self.file.files.is_dir(folder) else "not found",
            "config": config.name if config else "not found",
        }

    def missing(self) -> Sequence[Missing]:
        files, root, settings = self.file.files, self.file.root, self.file.settings
        program = find_program(settings.agents_cli, self.file.interpreter)
        found: list[Missing | None] = []
        if isinstance(program, Missing):
            found.append(program._replace(folder=root))
        if not settings.server_url:
            found.append(missing_package(files, root, settings.python, "google-adk", REQUIREMENTS))
            found += _model_needs(files, self.file.project.agent_folder, root, settings.python)
        found.append(_missing_login(files, self.file.project))
        return [each for each in found if each]

    def choosable(self, subject: ChoiceKind, configs: Sequence[EvalFile]) -> Choosable | None:
        if subject == "agent":
            return None
        paths = [each.path for each in configs if isinstance(each, ConfigFile)]
        return Choosable("config", self.file.project.config.path, paths)

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.agents_cli.running.planning import eval_run_command

        return eval_run_command(self.file, case_ids)


def find_program(setting: str | None, python: Path) -> Path | Missing:
    if setting:
        found, where = shutil.which(setting), f"at {setting}"
    else:
        folders = os.pathsep.join([str(python.parent), *os.get_exec_path()])
        found, where = shutil.which(PROGRAM, path=folders), "in the project or on PATH"
    if found:
        return Path(found).absolute()
    step = f'Run `{" ".join(_INSTALL)}`, or name the program in the "agents_cli" setting.'
    return Missing(
        "runner", f"There is no {PROGRAM} {where}.", step, () if setting else (_INSTALL,)
    )


def login_step(cloud_metrics: Sequence[str]) -> str:
    if cloud_metrics:
        return (
            f"Google Cloud computes {listed(cloud_metrics)}. {LOG_IN} and set "
            "GOOGLE_CLOUD_PROJECT, or list only code metrics."
        )
    return f"It needs them even for code metrics. {LOG_IN} and set GOOGLE_CLOUD_PROJECT."


@tracked
def _model_needs(files: Files, folder: Path, root: Path, python: str | None) -> tuple[Missing, ...]:
    agent = read_agent(files, folder)
    return missing_for(files, agent, root, python, agent_uses(agent_models(files, agent)))


@tracked
def _missing_login(files: Files, project: Project) -> Missing | None:
    cloud = [each.name for each in project.config.metrics if each.needs_cloud]
    if (
        "GOOGLE_APPLICATION_CREDENTIALS" in variable_names(files, project.root)
        or files.is_file(_gcloud_folder() / "application_default_credentials.json")
        or _is_in_google_cloud(files)
    ):
        return None
    return Missing("key", f"{PROGRAM} has no Google credentials.", login_step(cloud))


def _gcloud_folder() -> Path:
    usual = os.getenv("APPDATA", "") if os.name == "nt" else Path.home() / ".config"
    return Path(os.getenv("CLOUDSDK_CONFIG") or Path(usual, "gcloud"))


def _is_in_google_cloud(files: Files) -> bool:
    """There the machine has an account of its own."""
    return (files.text(Path("/sys/class/dmi/id/product_name")) or "").startswith("Google")
