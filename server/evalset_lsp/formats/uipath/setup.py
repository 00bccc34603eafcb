"""What a UiPath set lacks before it can run."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.formats.interface.setup import (
    ChoiceKind,
    Choosable,
    Missing,
    Setup,
    missing_package,
    variable_names,
)
from evalset_lsp.formats.uipath.agent import is_low_code_agent, runnable_names
from evalset_lsp.formats.uipath.files import SetFile
from evalset_lsp.formats.uipath.running.evidence import is_judge

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.cloud import Cloud


# opentelemetry-sdk 1.46 removed a class that uipath imports.
REQUIREMENTS = ("uipath", "opentelemetry-sdk<1.46")
_LOGINS = ("UIPATH_ACCESS_TOKEN", "UIPATH_CLIENT_SECRET")


class SetSetup(Setup[SetFile]):
    def run_context(self) -> dict[str, str]:
        context = {"entry point": self._entry_point or "not found"}
        if (threshold := self.file.settings.threshold) is not None:
            context["threshold"] = f"{threshold:g}"
        return context

    def missing(self) -> Sequence[Missing]:
        if self.runs_locally:
            return list(self._missing_locally())
        return list(self._missing_for_cloud()) if self.runs_in_cloud else ()

    def _missing_locally(self) -> Iterator[Missing]:
        files, root, python = self.file.files, self.file.project.root, self.file.settings.python
        if runner := missing_package(files, root, python, "uipath", REQUIREMENTS):
            yield runner
        has_judge = any(map(is_judge, self.file.scoring.evaluators))
        if has_judge and variable_names(files, root).isdisjoint(_LOGINS):
            step = "A judge needs that. Run `uipath auth` in the project's folder and environment."
            yield Missing("key", "This project is not logged in to UiPath.", step)

    def _missing_for_cloud(self) -> Iterator[Missing]:
        root, uip = self.file.project.root, self.file.settings.uip
        if shutil.which(uip or "uip") is None:
            step = 'Run `npm install -g @uipath/cli`, or name the program in the "uip" setting.'
            commands = () if uip else (("npm", "install", "-g", "@uipath/cli"),)
            yield Missing("runner", "UiPath's uip was not found.", step, commands, root)

    def choosable(self, subject: ChoiceKind, configs: Sequence[EvalFile]) -> Choosable | None:
        if subject == "config":
            return None
        names = runnable_names(self.file.files, self.file.project.root)
        return Choosable("entrypoint", self._entry_point, names)

    @property
    def _entry_point(self) -> str | None:
        found = self.file.entry_point
        return found.name if found else self.file.settings.entrypoint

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
        from evalset_lsp.formats.uipath.running.planning import SetRunning

        return SetRunning(self.file).eval_command(case_ids)
