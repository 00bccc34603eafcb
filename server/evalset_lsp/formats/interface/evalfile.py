"""One version of one recognised file. A format overrides what it has something to say about."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from evalset_lsp.core.digest import digest
from evalset_lsp.core.errors import RunError
from evalset_lsp.core.findings import Finding, Fix, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import find_interpreter
from evalset_lsp.core.settings import Severity
from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import JsonPath, Node
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.formats.interface.job import Job, PlannedCase, RunOptions
from evalset_lsp.formats.interface.setup import Choosable, Missing, Subject
from evalset_lsp.formats.interface.source import Source
from evalset_lsp.schema.shape import Schema

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.accepting import Difference, Enabling
    from evalset_lsp.formats.interface.cloud import Cloud
    from evalset_lsp.formats.interface.inspection import Inspection
    from evalset_lsp.formats.interface.tools import Inventory, Mention
    from evalset_lsp.results.failures import Failure
    from evalset_lsp.results.model import CaseResult

_T = TypeVar("_T")
TURN_TITLE_LENGTH = 60
Check = Callable[[], Iterable[Finding]]


class Turn(NamedTuple):
    path: JsonPath  # from its case
    title: str


class Landmark(NamedTuple):
    path: JsonPath
    title: str
    detail: str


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


class RunChoice(NamedTuple):
    """A way to run the whole set besides the usual one."""

    title: str
    options: RunOptions


class Offer(NamedTuple):
    """A command of docs/protocol.md, with its argument less the file's `uri`."""

    title: str
    command: str
    argument: dict[str, Any]


def refuse_broken(path: Path, document: Document) -> None:
    """Raise `RunError` for text that does not parse; our message says more than a runner's."""
    for offset, problem in document.problems():
        if problem.is_fatal:
            line = document.lines.position(offset + problem.start).line + 1
            raise RunError(f"{path.name}, line {line}: {problem.message}")


class EvalFile:
    kind = ""  # for people: "ADK evalset"
    is_runnable = False
    can_rescore = False  # its jobs keep evidence, and can score that again
    can_replay = False  # and run on the model answers in it
    is_config = False  # the `config` setting can name it
    repeated_id_outcome = ""  # a sentence on what the runner does with two cases of one id
    repeated_id_severity: Severity = "error"
    placeholder_braces = 2

    def __init__(self, source: Source) -> None:
        self.source = source
        self.path = source.path
        self.document = source.document
        self.files = source.files
        self.root = source.root
        self.settings = source.settings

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

    def landmarks(self) -> Iterable[Landmark]:
        """What the outline shows besides the cases."""
        return ()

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

    # Editing. The schema's own suggestions and descriptions are added to these.

    def suggestions(self, place: Place) -> Iterable[Suggestion]:
        """These come first, and replace the schema's of the same label."""
        return ()

    def placeholders(self, place: Place) -> Mapping[str, str]:
        """The names that the string here may hold in braces, with their meanings."""
        return {}

    def hover(self, place: Place) -> str | None:
        """Markdown."""
        return None

    def definitions(self, place: Place) -> Sequence[Location]:
        return ()

    def references(self, place: Place) -> Sequence[Location]:
        return ()

    def rename(self, place: Place, new_name: str) -> Sequence[Replacement]:
        """Edits in every file, this one included. Raises `ValueError` for an unusable name."""
        return ()

    def refactors(self, place: Place) -> Iterable[Fix]:
        """Their paths start at the root of the file."""
        return ()

    def offers(self, place: Place) -> Iterable[Offer]:
        """Ways to add and remove sets, cases and evaluators from here."""
        return ()

    def annotations(self, cases: range) -> Iterable[tuple[JsonPath, str]]:
        """Short labels for values that do not explain themselves, in `cases` or outside all."""
        return ()

    # The agent's tools: for coverage, references and renaming.

    def inventory(self) -> Inventory | None:
        """`None` if it is not known which agent the file is about."""
        return None

    def inspection(self) -> Inspection | None:
        """`None` if the agent is not known, or cannot be asked for its tools."""
        return None

    def mentions(self, scope: Ref) -> Iterable[Mention]:
        """Of tools and arguments, in one case of a set, or in the whole of any other file."""
        return ()

    def agents_expected(self, case: Ref) -> Iterable[str]:
        """Those that a case names. The owners of its tools count anyway."""
        return ()

    def case_for(self, tool: str) -> dict[str, Any]:
        """The options of `addCase` for a case that expects a tool, if the set can have one."""
        return {}

    # Running

    def reasons(self) -> dict[str, str]:
        """Why each entry of `run_context` was chosen, as a clause: "it holds the set"."""
        return {}

    def run_context(self) -> dict[str, str]:
        """What a run would use, for lenses and status bars: {"agent": "app", ...}."""
        return {}

    def missing(self) -> Sequence[Missing]:
        """What a run would lack. Asked on every edit, so it should be cached."""
        return ()

    def choosable(self, subject: Subject, configs: Sequence[EvalFile]) -> Choosable | None:
        """What the set could run with instead. `configs` are the project's, of every format."""
        return None

    @property
    def runs_locally(self) -> bool:
        """If not, only `run_choices` can run it."""
        return self.is_runnable

    def run_choices(self) -> Sequence[RunChoice]:
        return ()

    def job(self, options: RunOptions) -> Job:
        raise RunError(f"{self.path.name} is not a set of cases, so it cannot be run.")

    def cloud(self) -> Cloud:
        """The vendor's service, for this set's runs there. Raises `RunError`."""
        raise RunError(f"{self.path.name} is no UiPath eval set, so it has no runs in the cloud.")

    def runner_command(self, case_ids: Sequence[str]) -> str:
        """How to run these cases, or all, with the vendor's own program. Raises `RunError`."""
        raise RunError(f"There is no such command for {self.path.name}.")

    @property
    def interpreter(self) -> Path:
        return find_interpreter(self.files, self.root, self.settings.python)

    def context_digest(self) -> str:
        """Of what, besides the case, decides the scores of given behaviour: the config."""
        return ""

    @property
    def setup_digest(self) -> str:
        """Of the settings that decide what the agent is, and how it is run."""
        return ""

    def asked(self, case: Ref) -> Any:
        """The part of a case that the agent sees, as JSON."""
        return case.value

    def judge_requests(self, index: int) -> dict[str, int]:
        """The calls that judging a case takes, by a digest of the expectation that they carry.

        A key that starts with "*" counts for each turn that a simulated user brings about. One
        that ends with "!" is of a service whose answers cannot be stored.
        """
        return {}

    def asked_digest(self, index: int) -> str:
        own = self.per_case(self.case_nodes[index], "asked", lambda case: digest(self.asked(case)))
        return f"{own} {self.setup_digest}"

    def case_digest(self, index: int) -> str:
        return self.per_case(self.case_nodes[index], "digest", lambda case: digest(case.value))

    def planned_cases(self, options: RunOptions) -> tuple[PlannedCase, ...]:
        """The cases that `options` select. Raises `RunError` if that is not possible."""
        refuse_broken(self.path, self.document)
        known = {case.id for case in self.cases}
        if missing := [each for each in options.case_ids if each not in known]:
            raise RunError(f"{self.path.name} has no case {', '.join(map(repr, missing))}.")
        if not known - {None}:
            raise RunError(f"{self.path.name} has no case with an id, so there is nothing to run.")
        return tuple(
            PlannedCase(
                case.id,
                self.case_digest(index),
                case.name,
                self.asked_digest(index),
                self.judge_requests(index),
            )
            for index, case in enumerate(self.cases)
            if case.id is not None and (not options.case_ids or case.id in options.case_ids)
        )

    def vendor_results(self) -> dict[str, tuple[float, CaseResult]]:
        """Results that the vendor's own tools stored, by case id, with their time."""
        return {}

    def failure_path(self, case: Ref, failure: Failure) -> JsonPath | None:
        """Where in a case to show a failure; on its id by default."""
        return None

    def accept_actions(self, place: Place, result: CaseResult) -> Iterable[Fix]:
        """Fixes that make what the agent did the expectation. Paths start at the case."""
        return ()

    def differences(
        self,
        index: int,
        result: CaseResult,
        earlier: Sequence[CaseResult] = (),
        *,
        literal: bool = False,
    ) -> Sequence[Difference]:
        """From current behaviour. `earlier` runs of the same agent show which values vary."""
        return ()

    def enabling_matchers(self) -> Enabling | None:
        return None

    def unsettled(self, index: int, result: CaseResult) -> CaseResult:
        """Current behaviour's result, less the metrics that edits since may have satisfied."""
        return result

    def is_unanswered(self, index: int) -> bool:
        """Whether a case says what the agent is asked, and nothing of what it should do."""
        return False

    @property
    def repetitions(self) -> int:
        """How often a run plays each case."""
        return self.settings.repeat or 1
