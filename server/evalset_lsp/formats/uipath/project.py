"""Finds a UiPath project, its sets and its evaluators. Nothing here runs the project's code."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import JsonFile, read_json
from evalset_lsp.core.project import has_pyproject, is_repository
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.uipath.agent import is_low_code_agent, runnable_names
from evalset_lsp.formats.uipath.contract import Field, contract
from evalset_lsp.formats.uipath.detection import (
    EVALUATORS_FOLDER,
    FOLDERS,
    SETS_FOLDER,
    Flavour,
    evaluator_flavour,
    set_flavour,
)
from evalset_lsp.formats.uipath.keys import member
from evalset_lsp.formats.uipath.kinds import CODED, Kind, low_code_kind

CUSTOM_PREFIX = "file://"
_ROOT_MARKERS = ("uipath.json", "agent.json", "entry-points.json", "project.uiproj")


@dataclass(frozen=True)
class Project:
    root: Path  # where `uipath eval` and `uip agent` are run
    sets_folder: Path

    @property
    def evaluators_folder(self) -> Path:
        """The only place in which the runner looks for a set's evaluators."""
        return self.sets_folder.parent / EVALUATORS_FOLDER


@dataclass(frozen=True, eq=False)
class Evaluator:
    """A file in the evaluators folder, whatever state it is in."""

    file: JsonFile
    flavour: Flavour

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def id(self) -> str | None:
        return self.file.ref.key("id").text

    @cached_property
    def config(self) -> Ref:
        """Where its options are."""
        return self.file.ref.key("evaluatorConfig") if self.flavour == "coded" else self.file.ref

    @cached_property
    def name(self) -> str:
        names = (self.file.ref.key("name").text, self.config.key("name").text, self.id)
        return next(filter(None, names), self.path.stem)

    @property
    def description(self) -> str:
        texts = (owner.key("description").text for owner in (self.file.ref, self.config))
        return next(filter(None, texts), "")

    @cached_property
    def source(self) -> tuple[str, str] | None:
        """A custom evaluator's Python file, as written, and its class."""
        given = self.file.ref.key("evaluatorSchema").text or ""
        if self.flavour != "coded" or not given.startswith(CUSTOM_PREFIX):
            return None
        file_name, _, class_name = given.removeprefix(CUSTOM_PREFIX).rpartition(":")
        return file_name, class_name

    @cached_property
    def kind(self) -> Kind | None:
        """`None` for a custom evaluator, and for one that does not load."""
        ref = self.file.ref
        if self.flavour == "low-code":
            return low_code_kind(ref.key("category").value, ref.key("type").value)
        return None if self.source else CODED.get(ref.key("evaluatorTypeId").text or "")

    def option(self, name: str) -> Ref:
        """Only a coded evaluator reads snake_case."""
        return member(self.config, name) if self.flavour == "coded" else self.config.key(name)

    def is_on(self, name: str) -> bool:
        return bool(re.fullmatch("true|t|yes|y|on|1", str(self.option(name).value).lower()))

    @property
    def is_line_by_line(self) -> bool:
        return self.is_on(
            "lineByLineEvaluator" if self.flavour == "coded" else "lineByLineEvaluation"
        )

    @cached_property
    def targets(self) -> list[Ref]:
        """The parts of the output that it compares; none means the whole."""
        given = self.option("targetOutputKey")
        keys = given.items() or [given]
        applies = self.kind is not None and self.kind.has_target
        return [key for key in keys if applies and key.text and key.text != "*"]


@dataclass(frozen=True, eq=False)
class EvalSet:
    file: JsonFile
    flavour: Flavour

    @property
    def path(self) -> Path:
        return self.file.path

    @property
    def id(self) -> str | None:
        return self.file.ref.key("id").text

    @property
    def name(self) -> str:
        return self.file.ref.key("name").text or self.path.stem


@tracked
def project_of(files: Files, path: Path) -> Project:
    """The project of a set or an evaluator."""
    folder = path.parent
    sets = folder.parent / SETS_FOLDER if folder.name == EVALUATORS_FOLDER else folder
    usual = sets.parent.parent if sets.name == SETS_FOLDER else sets
    return Project(_root_at_or_above(files, sets) or usual, sets)


def find_project(files: Files, start: Path) -> Project | None:
    """The project at or above a folder. Its eval folders need not exist yet."""
    in_eval_folder = start.name in (SETS_FOLDER, EVALUATORS_FOLDER)
    root = _root_at_or_above(files, start) or (start.parent if in_eval_folder else start)
    is_marked = any(files.is_file(root / marker) for marker in _ROOT_MARKERS)
    usual = FOLDERS["low-code" if is_low_code_agent(files, root) else "coded"]
    inside = [each for each in (start, *start.parents) if each.is_relative_to(root)]
    for folder in (*inside, root / usual, *(root / name for name in FOLDERS.values())):
        if any(files.is_dir(folder / name) for name in (SETS_FOLDER, EVALUATORS_FOLDER)):
            return project_of(files, folder / SETS_FOLDER / "any.json")
    return Project(root, root / usual / SETS_FOLDER) if is_marked else None


def project_flavour(files: Files, project: Project) -> Flavour:
    """The format for a new file: that of most evaluators, or else the agent's usual one."""
    flavours = [each.flavour for each in evaluators(files, project) if each.id]
    if flavours:
        return max(FOLDERS, key=flavours.count)
    if is_low_code_agent(files, project.root):
        return "low-code"
    is_unmarked = not files.is_file(project.root / "uipath.json")
    in_low_code_folder = project.sets_folder.parent.name == FOLDERS["low-code"]
    return "low-code" if is_unmarked and in_low_code_folder else "coded"


@tracked
def evaluators(files: Files, project: Project) -> tuple[Evaluator, ...]:
    """Every JSON file there, since the runner reads them all."""
    return tuple(
        Evaluator(file, evaluator_flavour(file.path, file.document) or "low-code")
        for file in _json_files(files, project.evaluators_folder)
    )


def eval_sets(files: Files, project: Project) -> tuple[EvalSet, ...]:
    """These can be large, so checks that run on every edit do not ask for them."""
    return tuple(
        EvalSet(file, flavour)
        for file in _json_files(files, project.sets_folder)
        if (flavour := set_flavour(file.path, file.document))
    )


def custom_code(files: Files, project: Project, evaluator: Evaluator) -> Path | None:
    """The Python file of a custom evaluator, sought where the runner seeks it."""
    if evaluator.source is None:
        return None
    folders = (project.root, project.evaluators_folder, project.evaluators_folder / "custom")
    paths = (folder / evaluator.source[0] for folder in folders)
    return next((path for path in paths if files.is_file(path)), None)


@tracked
def custom_schema(files: Files, evaluator: Evaluator, key: str) -> Field | None:
    """One of the schemas that `uipath register evaluator` saved for a custom evaluator."""
    given = evaluator.file.ref.key("evaluatorTypeId").text or ""
    if evaluator.source is None or not given.startswith(CUSTOM_PREFIX):
        return None
    path = evaluator.path.parent / "custom" / given.removeprefix(CUSTOM_PREFIX)
    return contract(read_json(files, path), (key,)) if files.is_file(path) else None


@tracked
def is_flow(files: Files, project: Project) -> bool:
    """A Maestro flow has a runner of its own, with other rules."""
    root = project.root
    if runnable_names(files, root) or is_low_code_agent(files, root):
        return False  # an agent that keeps a diagram beside it
    return any(name.endswith((".flow", ".bpmn")) for name in files.listing(root).files)


def _json_files(files: Files, folder: Path) -> list[JsonFile]:
    names = (name for name in files.listing(folder).files if name.endswith(".json"))
    return [file for name in names if (file := read_json(files, folder / name))]


def _root_at_or_above(files: Files, start: Path) -> Path | None:
    for folder in (start, *start.parents):
        if has_pyproject(files, folder) or any(files.is_file(folder / n) for n in _ROOT_MARKERS):
            return folder
        if is_repository(files, folder):
            break
    return None
