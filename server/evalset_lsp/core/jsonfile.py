"""Another JSON or YAML file of the project, read for what it says about the one being checked."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.location import Location
from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Part
from evalset_lsp.document.reading import parse
from evalset_lsp.document.ref import Ref


@dataclass(frozen=True, eq=False)
class JsonFile:
    path: Path
    document: Document

    @cached_property
    def ref(self) -> Ref:
        return Ref(self.document.value())

    def location(self, path: JsonPath = (), part: Part = "head") -> Location:
        start, end = map(self.document.lines.position, self.document.locate(path, part)[0])
        return Location(self.path, *start, *end)


@tracked
def read_json(files: Files, path: Path) -> JsonFile | None:
    text = files.text(path, keep_mark=True)
    return None if text is None else JsonFile(path, parse(path, text))
