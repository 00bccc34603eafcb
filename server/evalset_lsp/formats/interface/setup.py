"""What a set needs before it can run, and what can be chosen for it. Nothing here runs code."""

from __future__ import annotations

import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

from evalset_lsp.core.errors import RunError
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.packages import Command, installing, is_isolated
from evalset_lsp.core.project import find_environment, find_interpreter, installed_version
from evalset_lsp.formats.interface.part import File, Part

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.cloud import Cloud
    from evalset_lsp.formats.interface.evalfile import EvalFile

ChoiceKind = Literal["config", "agent"]

_UNSET = ("", "0", "false")  # `adk create` writes GOOGLE_GENAI_USE_VERTEXAI=0 beside the key


class Missing(NamedTuple):
    kind: Literal["environment", "runner", "key", "set"]
    problem: str  # one sentence, short enough for a status bar
    step: str
    commands: tuple[Command, ...] = ()  # those that `step` names, if they are all that it takes
    folder: Path | None = None  # where they are to run


class Choosable(NamedTuple):
    setting: str
    current: Path | str | None
    values: Sequence[Path | str]


class Setup(Part[File]):
    """Where a set runs, and with what."""

    def reasons(self) -> dict[str, str]:
        """Why each entry of `run_context` was chosen, as a clause: "it holds the set"."""
        return {}

    def run_context(self) -> dict[str, str]:
        """What a run would use, for lenses and status bars: {"agent": "app", ...}."""
        return {}

    def missing(self) -> Sequence[Missing]:
        """What a run would lack. Asked on every edit, so it should be cached."""
        return ()

    def choosable(self, subject: ChoiceKind, configs: Sequence[EvalFile]) -> Choosable | None:
        """What the set could run with instead. `configs` are the project's, of every format."""
        return None

    @property
    def runs_locally(self) -> bool:
        return self.file.is_runnable

    @property
    def runs_in_cloud(self) -> bool:
        return False

    def cloud(self) -> Cloud:
        """The vendor's service, for this set's runs there. Raises `RunError`."""
        raise RunError(
            f"{self.file.path.name} is no UiPath eval set, so it has no runs in the cloud."
        )

    def runner_command(self, case_ids: Sequence[str]) -> str:
        """How to run these cases, or all, with the vendor's own program. Raises `RunError`."""
        raise RunError(f"There is no such command for {self.file.path.name}.")


@tracked
def missing_package(
    files: Files, root: Path, setting: str | None, name: str, requirements: tuple[str, ...]
) -> Missing | None:
    """Silent for an interpreter whose packages cannot be listed, such as a shim."""
    python = find_interpreter(files, root, setting)
    if not files.is_file(python):
        step = 'Create that environment, or correct the "python" setting.'
        return Missing("environment", f"The interpreter {python} does not exist.", step)
    distribution = name.replace("-", "_")
    on_path = map(Path, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep)))
    if installed_version(files, python, distribution) or any(
        each.startswith(f"{distribution}-") for f in on_path for each in files.listing(f).folders
    ):
        return None
    steps = installing(files, root, setting, *requirements)
    if find_environment(files, root, setting)[0] is None:
        if is_isolated(files, python) or not _is_importable_here(name):
            problem = "No Python environment was found for this project."
            return Missing("environment", problem, str(steps), steps.commands, root)
    elif is_isolated(files, python):
        problem = f"{name} is not installed in the project's environment."
        return Missing("runner", problem, str(steps), steps.commands, root)
    return None


def _is_importable_here(name: str) -> bool:
    from importlib.metadata import distributions

    return any(True for _ in distributions(name=name))


@tracked
def variable_names(files: Files, folder: Path) -> frozenset[str]:
    """Those that are set, in our environment or a `.env` at or above `folder`. No value leaves."""
    pairs: list[tuple[str | None, str | None]] = list(os.environ.items())
    for text in _dotenv_texts(files, folder):
        from dotenv.parser import parse_stream

        pairs += [(each.key, each.value) for each in parse_stream(io.StringIO(text))]
    return frozenset(name for name, value in pairs if name and (value or "").lower() not in _UNSET)


def _dotenv_texts(files: Files, folder: Path) -> Iterator[str]:
    paths = (each / ".env" for each in (folder, *folder.parents))
    return filter(None, (files.text(path, keep_mark=True) for path in paths))
