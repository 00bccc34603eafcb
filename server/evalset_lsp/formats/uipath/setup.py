"""What a UiPath set lacks before it can run."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from evalset_lsp.core.files import Files
from evalset_lsp.core.settings import Settings
from evalset_lsp.formats.interface.setup import Missing, missing_package, variable_names
from evalset_lsp.formats.uipath.running.evidence import is_judge
from evalset_lsp.formats.uipath.scoring import Scoring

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
