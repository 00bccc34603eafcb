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

    def real_effects(self, index: int | None = None) -> Sequence[str]:
        """The tools that seem to change the world, and that the set or one case would run."""
        return ()

    def missing(self) -> Sequence[Missing]:
        """What a run would lack. Asked on every edit, so it should be cached."""
        return ()

    def advice(self) -> Sequence[str]:
        """What may keep a run from working, although nothing is known to be missing."""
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

    def runner_warnings(self, case_ids: Sequence[str]) -> Sequence[str]:
        """Why that command may pass what a run here would not. By default, it has no verdicts."""
        return ["That command applies no pass mark, and exits with 0 whatever the scores are."]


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
    pairs = _variables(files, folder)
    return frozenset(name for name, value in pairs if name and (value or "").lower() not in _UNSET)


def variable_value(files: Files, folder: Path, name: str) -> str | None:
    """Only for one that is no secret, such as the name of a model."""
    return next((value for key, value in _variables(files, folder) if key == name), None)


def _variables(files: Files, folder: Path) -> Iterator[tuple[str | None, str | None]]:
    """The strongest first."""
    yield from os.environ.items()
    for text in _dotenv_texts(files, folder):
        from dotenv.parser import parse_stream

        yield from reversed([(each.key, each.value) for each in parse_stream(io.StringIO(text))])


def _dotenv_texts(files: Files, folder: Path) -> Iterator[str]:
    paths = (each / ".env" for each in (folder, *folder.parents))
    return filter(None, (files.text(path, keep_mark=True) for path in paths))
