"""One version of one recognised file. A format overrides what it has something to say about."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from evalset_lsp.core.files import Files
from evalset_lsp.core.findings import Finding
from evalset_lsp.core.project import find_interpreter
from evalset_lsp.core.settings import Settings, Severity
from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Node
from evalset_lsp.document.ref import Ref
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Accepting
    from evalset_lsp.formats.interface.editing import Editing
    from evalset_lsp.formats.interface.mutating import Mutating
    from evalset_lsp.formats.interface.running import Running
    from evalset_lsp.formats.interface.setup import Setup
    from evalset_lsp.formats.interface.tools import Tools
    from evalset_lsp.formats.interface.viewing import Viewing


_T = TypeVar("_T")
TURN_TITLE_LENGTH = 60
Check = Callable[[], Iterable[Finding]]


@dataclass(frozen=True)
class Source:
    """A file, with the project around it."""

    path: Path
    document: Document
    files: Files
    root: Path
    settings: Settings


class Turn(NamedTuple):
    path: JsonPath  # from its case
    title: str


@dataclass(frozen=True, slots=True)
class Case:
    """The little that is kept of every case. It must depend on the case's own text alone."""

    id: str | None
    id_path: JsonPath = ()  # from the case
    name: str | None = None
    turns: tuple[Turn, ...] = ()
    facts: Any = None  # whatever the format's cross-case rules need


class Place(NamedTuple):
    """Where the cursor is."""

    path: JsonPath  # from the root of the file
    in_key: bool  # hover: on the key of `path`; completion: among the keys of the object at `path`
    # The case that holds it, or else the whole file less its cases, and the way from there.
    scope: Ref
    inner: JsonPath
    case: int | None


class EvalFile:
    kind = ""  # for people: "ADK evalset"
    is_runnable = False
    is_config = False  # the `config` setting can name it
    repeated_id_outcome = ""  # a sentence on what the runner does with two cases of one id
    repeated_id_severity: Severity = "error"

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.document = source.document
        self.files = source.files
        self.root = source.root
        self.settings = source.settings

    @property
    def interpreter(self) -> Path:
        return find_interpreter(self.files, self.root, self.settings.python)

    # Structure

    @property
    def schema(self) -> Schema | None:
        return None

    @property
    def cases_path(self) -> JsonPath | None:
        """Where the list of cases is."""
        return None

    def summarise(self, case: Ref) -> Case:
        return Case(None)

    @cached_property
    def case_nodes(self) -> Sequence[Node]:
        return self._case_list.children if self._case_list else ()

    def case_path(self, index: int) -> JsonPath:
        return (*(self.cases_path or ()), index)

    @cached_property
    def cases(self) -> list[Case]:
        key = self.kind
        return [
            (node.chunk and node.chunk.memo.get(key)) or self.per_case(node, key, self.summarise)
            for node in self.case_nodes
        ]

    @property
    def is_empty_set(self) -> bool:
        return self.is_runnable and not self.cases and self.document.is_valid()

    def index_of(self, case_id: str | None) -> int | None:
        return next(
            (i for i, case in enumerate(self.cases) if case_id and case.id == case_id), None
        )

    def case(self, index: int) -> Ref:
        return Ref(self.case_nodes[index].value())

    @cached_property
    def shell(self) -> Ref:
        """The file's value, with its list of cases left empty."""
        return Ref(self.document.value(emptied=self._case_list))

    def place(self, path: JsonPath, *, in_key: bool = False) -> Place:
        depth = len(self.case_path(0))
        index = path[depth - 1] if 0 < depth <= len(path) else 0
        if (
            isinstance(index, int)
            and index < len(self.case_nodes)
            and path[:depth] == self.case_path(index)
        ):
            return Place(path, in_key, self.case(index), path[depth:], index)
        return Place(path, in_key, self.shell, path, None)

    @staticmethod
    def per_case(node: Node, key: Hashable, compute: Callable[[Ref], _T]) -> _T:
        """`compute` on a case's value, kept for as long as the case's text is unchanged."""
        if node.chunk is None:
            return compute(Ref(node.value()))
        if key not in node.chunk.memo:
            node.chunk.memo[key] = compute(Ref(node.value()))
        result: _T = node.chunk.memo[key]
        return result

    @cached_property
    def _case_list(self) -> Node | None:
        node = None if self.cases_path is None else self.document.node(self.cases_path)
        return node if node and node.kind == "array" else None

    # Checking. Syntax, the schema and repeated case ids are checked for every format.

    @property
    def case_context(self) -> object:
        """All that `case_checks` reads besides the case. Findings are kept while it is equal."""
        return None

    def case_checks(self, case: Ref) -> Iterable[Check]:
        return ()

    def file_checks(self) -> Iterable[Check]:
        """Run on every edit, so they should read `shell` and `cases`, not each case's value."""
        return ()

    def adjust(self, finding: Finding) -> Finding | None:
        """A chance to reword or drop what the schema found."""
        return finding

    def other_id(self, case_id: str, numbered: str) -> str:
        """What to offer in place of a repeated case id."""
        return numbered

    # What else can be done with it. Each part is imported when it is first needed, and is not kept
    # here: a cycle would hold every version of a large file until the next collection.

    @property
    def editing(self) -> Editing[EvalFile]:
        from evalset_lsp.formats.interface.editing import Editing

        return Editing(self)

    @property
    def tools(self) -> Tools[EvalFile]:
        from evalset_lsp.formats.interface.tools import Tools

        return Tools(self)

    @property
    def setup(self) -> Setup[EvalFile]:
        from evalset_lsp.formats.interface.setup import Setup

        return Setup(self)

    @property
    def running(self) -> Running[EvalFile]:
        from evalset_lsp.formats.interface.running import Running

        return Running(self)

    @property
    def accepting(self) -> Accepting[EvalFile]:
        from evalset_lsp.formats.interface.accepting import Accepting

        return Accepting(self)

    @property
    def mutating(self) -> Mutating[EvalFile]:
        from evalset_lsp.formats.interface.mutating import Mutating

        return Mutating(self)

    @property
    def viewing(self) -> Viewing[EvalFile]:
        from evalset_lsp.formats.interface.viewing import Viewing

        return Viewing(self)
