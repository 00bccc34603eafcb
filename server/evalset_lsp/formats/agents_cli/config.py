"""A config's metrics, resolved as agents-cli resolves them."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import JsonFile, read_json
from evalset_lsp.document.ref import Ref

Kind = Literal["code", "remote code", "judge", "built-in"]


@dataclass(frozen=True, eq=False)
class Metric:
    name: str  # as the config spells it; results have it in lower case
    definition: Ref  # its entry in `custom_metrics`, if that is present
    folder: Path  # of the config

    @property
    def kind(self) -> Kind:
        definition = self.definition
        if definition.key("custom_function").present or self.code_path:
            return "remote code" if definition.key("execution").value == "remote" else "code"
        if definition.key("remote_custom_function").present:
            return "remote code"
        return "judge" if definition.key("prompt_template").present else "built-in"

    @property
    def needs_cloud(self) -> bool:
        return self.kind != "code"

    @property
    def code_path(self) -> Path | None:
        name = self.definition.key("custom_function_file").text
        return None if name is None else Path(os.path.normpath(self.folder / name))

    def code(self, files: Files) -> str | None:
        """Its Python, from the config or from its file."""
        if path := self.code_path:
            return files.text(path, keep_mark=True)  # agents-cli runs it as text, mark and all
        return self.definition.key("custom_function").text


@dataclass(frozen=True, eq=False)
class Config:
    path: Path | None  # none if the project has no config
    file: JsonFile | None  # none if it cannot be read

    @cached_property
    def ref(self) -> Ref:
        return self.file.ref if self.file else Ref(None)

    @cached_property
    def listed(self) -> list[Ref]:
        """The names in `metrics_to_run`."""
        return [each for each in self.ref.key("metrics_to_run").items() if each.text is not None]

    @cached_property
    def defined(self) -> dict[str, Metric]:
        """The entries of `custom_metrics`. The last of one name wins."""
        return {
            name: Metric(name, entry, self.folder)
            for entry in self.ref.key("custom_metrics").items()
            if (name := entry.key("name").text)
        }

    @cached_property
    def metrics(self) -> list[Metric]:
        """Those that a run computes, each once."""
        return [self.metric(name) for name in dict.fromkeys(each.value for each in self.listed)]

    def metric(self, name: str) -> Metric:
        return self.defined.get(name) or Metric(name, Ref(None, (), False), self.folder)

    @property
    def folder(self) -> Path:
        return self.path.parent if self.path else Path()


@tracked
def read_config(files: Files, path: Path | None) -> Config:
    return Config(path, read_json(files, path) if path else None)
