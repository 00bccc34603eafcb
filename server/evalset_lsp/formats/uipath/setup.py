"""What a UiPath set lacks before it can run."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.files import Files
from evalset_lsp.core.settings import Settings
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.setup import (
    ChoiceKind,
    Choosable,
    Missing,
    Setup,
    missing_package,
    variable_names,
)
from evalset_lsp.formats.uipath.agent import (
    is_low_code_agent,
    runnable_names,
)
from evalset_lsp.formats.uipath.files.evalset import SetFile
from evalset_lsp.formats.uipath.running.evidence import is_judge
from evalset_lsp.formats.uipath.scoring import Scoring

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.cloud import Cloud


# opentelemetry-sdk 1.46 removed a class that uipath imports.
REQUIREMENTS = ("uipath", "opentelemetry-sdk<1.46")
_LOGINS = ("UIPATH_ACCESS_TOKEN", "UIPATH_CLIENT_SECRET")


def for_local_runs(
    files: Files, root: Path, settings: Settings, scoring: Scoring
) -> Iterator[Missing]:
    if runner := missing_package(files, root, settings.python, "uipath", REQUIREMENTS):
        yield runner
    if any(map(is_judge, scoring.evaluators)) and variable_names(files, root).isdisjoint(_LOGINS):
        step = "A judge needs that. Run `uipath auth` in the project's folder and environment."
        yield Missing("key", "This project is not logged in to UiPath.", step)


def for_cloud_runs(root: Path, settings: Settings) -> Iterator[Missing]:
    if shutil.which(settings.uip or "uip") is None:
        step = 'Run `npm install -g @uipath/cli`, or name the program in the "uip" setting.'
        commands = () if settings.uip else (("npm", "install", "-g", "@uipath/cli"),)
        yield Missing("runner", "UiPath's uip was not found.", step, commands, root)


class SetSetup(Setup[SetFile]):
    def run_context(self) -> dict[str, str]:
        entry_point = (
            self.file.entry_point.name if self.file.entry_point else self.file.settings.entrypoint
        )
        context = {"entry point": entry_point or "not found"}
        if self.file.settings.threshold is not None:
            context["threshold"] = f"{self.file.settings.threshold:g}"
        return context

    def missing(self) -> Sequence[Missing]:
        root = self.file.project.root
        if self.runs_locally:
            return list(
                for_local_runs(self.file.files, root, self.file.settings, self.file.scoring)
            )
        return list(for_cloud_runs(root, self.file.settings)) if self.runs_in_cloud else ()

    def choosable(self, subject: ChoiceKind, configs: Sequence[EvalFile]) -> Choosable | None:
        if subject == "config":
            return None
        current = (
            self.file.entry_point.name if self.file.entry_point else self.file.settings.entrypoint
        )
        return Choosable(
            "entrypoint", current, runnable_names(self.file.files, self.file.project.root)
        )

    @property
    def runs_locally(self) -> bool:
        is_low_code = is_low_code_agent(self.file.files, self.file.project.root)
        return not self.file.is_flow and (bool(self.file.settings.entrypoint) or not is_low_code)

    @property
    def runs_in_cloud(self) -> bool:
        file = self.file
        has_agent_json = file.files.is_file(file.project.root / "agent.json")
        return (file.flavour == "low-code" or has_agent_json) and not file.is_flow

    def cloud(self) -> Cloud:
        from evalset_lsp.formats.uipath.cloud.service import UipCloud

        return UipCloud(self.file)

    def runner_command(self, case_ids: Sequence[str]) -> str:
        from evalset_lsp.formats.uipath.running.planning import uipath_eval_command

        return uipath_eval_command(self.file, case_ids)
