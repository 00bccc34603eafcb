"""What a run was seen to read, as the history keeps it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from evalset_lsp.core.digest import digest
from evalset_lsp.worker.fingerprints import (
    Aspect,
)

# Raise it when a result must show more to be green, or a run is watched more closely.
EDITION = 2


class Unobserved(BaseModel):
    """A run that may have read any of the project's files."""

    why: str  # completes "The run ..."
    started: float
    ended: float
    files: list[str] | None = None  # that there were


class Inputs(BaseModel):
    """Paths are relative to the project where they lie inside it. Values are digests."""

    edition: int = EDITION
    paths: dict[Aspect, dict[str, str]] = {}  # as they were when the run began
    rewritten: list[str] = []  # those of them that it changed
    by_models: list[str] = []  # those of them that a model's own code looked at as it answered
    redacted_names: dict[str, str] = {}  # what is shown of each path that holds a secret
    # Where the project was, if the run read files outside it. A copy may have other neighbours.
    place: str | None = None
    metric_files: dict[str, str] = {}  # these change scores, but not behaviour
    dotenv_folder: str | None = None
    other_dotenvs: list[str] = []  # such as `.env.local`, if the run read it
    dotenv: dict[str, str] = {}  # by "NAME in FILE"
    variables: dict[str, str] = {}
    secret_variables: dict[str, str] = {}  # never exported
    asked_variables: list[str] = []  # patterns. What matches and has no digest was not set.
    # Where the run took the environment as a whole, each variable that these mention counts.
    variables_named_in: list[str] = []
    model_versions: dict[str, list[str]] = {}  # that answered, by the name that was asked for
    python: str | None = None  # the interpreter's folder
    packages: dict[str, list[str]] = {}
    libraries: dict[str, str] = {}  # the source of small packages that the project imports
    unobserved: Unobserved | None = None
    choices: dict[str, Any] = {}  # the settings that chose the interpreter, agent and config

    @classmethod
    def unknown(cls, started: float) -> "Inputs":
        """Of a run that is known only by its time."""
        return cls(
            unobserved=Unobserved(why="took place elsewhere", started=started, ended=started)
        )

    @cached_property
    def key(self) -> str:
        return digest(self.model_dump())

    def shown(self, path: str) -> str:
        return self.redacted_names.get(path, path)

    @cached_property
    def of_answers(self) -> "Inputs":
        """All that can make a model answer the same request differently."""
        own = set(self.by_models)
        paths = {a: {k: v for k, v in seen.items() if k in own} for a, seen in self.paths.items()}
        changed = {"paths": paths, "rewritten": sorted(own.intersection(self.rewritten))}
        left_out = {"metric_files", "place", "unobserved"}
        return Inputs.model_validate(self.model_dump(exclude=left_out) | changed)

    def rescored(
        self, read: "Inputs", choices: Mapping[str, Any], *, reuses_scores: bool
    ) -> "Inputs":
        """For new scores of this run's behaviour, made by a process that `read` these."""
        metric_files = (self.metric_files if reuses_scores else {}) | read.metric_files
        return self._joined(read, metric_files=metric_files, choices=dict(choices))

    def reusing(self, earlier: "Inputs") -> "Inputs":
        """For this run's results with that one's answers. A model reads nothing unless asked."""
        return self._joined(earlier.of_answers)

    def _joined(self, read: "Inputs", **others: Any) -> "Inputs":
        paths = {a: read.paths.get(a, {}) | self.paths.get(a, {}) for a in read.paths | self.paths}
        own = tuple(f" in {name}" for name in read.other_dotenvs if name not in self.other_dotenvs)
        changed = {
            "paths": paths,
            "rewritten": sorted({*self.rewritten, *read.rewritten}),
            "by_models": sorted({*self.by_models, *read.by_models}),
            "redacted_names": read.redacted_names | self.redacted_names,
            "other_dotenvs": sorted({*self.other_dotenvs, *read.other_dotenvs}),
            "dotenv": self.dotenv | {k: v for k, v in read.dotenv.items() if k.endswith(own)},
            "variables": read.variables | self.variables,
            "secret_variables": read.secret_variables | self.secret_variables,
            "asked_variables": sorted({*self.asked_variables, *read.asked_variables}),
            "variables_named_in": sorted({*self.variables_named_in, *read.variables_named_in}),
            "model_versions": read.model_versions | self.model_versions,
            "unobserved": self.unobserved or read.unobserved,
        }
        return Inputs.model_validate(self.model_dump() | changed | others)
