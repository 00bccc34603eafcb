"""What a management command is asked for, and the changes to files that would carry it out."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.audience import option_name, worded
from evalset_lsp.core.findings import Fix, NewFile, Replacement
from evalset_lsp.core.location import Location
from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Change, edits_for
from evalset_lsp.document.reading import parse
from evalset_lsp.document.text import Edit, apply_edits, shared_ends


class ManageError(Exception):
    """Nothing was changed. The message gives the cause and the way out."""


@dataclass(frozen=True)
class Request:
    """Fields are named like the command line's options. `None` and empty lists mean not given."""

    name: str | None = None
    draft: bool = False  # leave blanks for the user to fill, where something required is missing

    def __post_init__(self) -> None:
        if self.name is not None and not self.name.strip():
            raise ManageError("The name is empty.")
        for name, value in self._given().items():
            try:
                json.dumps(value, ensure_ascii=False, allow_nan=False, default=str).encode()
            except (ValueError, RecursionError):
                raise ManageError(
                    f"{option(name)} cannot be stored as JSON: it holds a number that is not "
                    "finite, text that is not Unicode, or too many levels."
                ) from None

    def allow_only(self, what: str, *names: str) -> None:
        """Refuse an option that `what` has no use for, rather than drop it."""
        if unused := [name for name in self._given() if name not in ("name", "draft", *names)]:
            usable = f" It takes {', '.join(map(option, names))}." if names else ""
            raise ManageError(f"{option(unused[0])} does not apply to {what}.{usable}")

    def _given(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in fields(self)}
        return {k: v for k, v in values.items() if v is not None and v is not False and v != ()}


def several(what: str, names: str) -> ManageError:
    way = worded(shell="Name one with --path.", editor="Open a file of one, and try again.")
    return ManageError(f"Several {what} could be meant ({names}). {way}")


def option(name: str) -> str:
    singular = {"name": "NAME", "messages": "--message", "responses": "--response"}
    return option_name(name, singular.get(name))


@dataclass(frozen=True)
class NewSet(Request):
    kind: str | None = None
    evaluators: list[str] | None = None  # an empty list means no evaluator, not the default


@dataclass(frozen=True)
class NewEvaluator(Request):
    kind: str | None = None
    type: str | None = None
    description: str | None = None
    prompt: str | None = None
    target_key: str | None = None
    model: str | None = None
    evaluator_config: Any = None


@dataclass(frozen=True)
class NewCase(Request):
    inputs: Any = None
    expected: Any = None
    expected_agent_behavior: str | None = None
    simulation_instructions: str | None = None
    simulate_input: bool = False
    simulate_tools: bool = False
    tools_to_simulate: list[str] | None = None
    input_generation_instructions: str | None = None
    criteria: Any = None
    messages: tuple[str, ...] = ()
    responses: tuple[str, ...] = ()
    tool_uses: tuple[Any, ...] = ()
    scenarios_file: Path | None = None
    session_input_file: Path | None = None


@dataclass(frozen=True)
class Entry:
    """A set, a case or an evaluator, as lists show it."""

    id: str | None
    name: str | None
    path: Path
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.name or self.id or self.path.name


@dataclass(frozen=True)
class Rewrite:
    path: Path
    document: Document
    edits: Sequence[Edit]

    @classmethod
    def of(cls, path: Path, document: Document, *changes: Change) -> "Rewrite":
        return cls(path, document, edits_for(document, changes))

    @classmethod
    def to(cls, path: Path, document: Document, text: str) -> "Rewrite":
        """One edit, from the first character that differs to the last."""
        old = document.text
        start, kept = shared_ends(old, text)
        return cls(path, document, [Edit(start, len(old) - kept, text[start : len(text) - kept])])

    @cached_property
    def text(self) -> str:
        return apply_edits(self.document.text, self.edits)


@dataclass(frozen=True)
class ConfigEdit:
    """Puts metrics in force, in a `Plan` or a `Fix`. It is empty if they are already."""

    summary: str = ""  # 'add "checks" to test_config.json'
    created: tuple[NewFile, ...] = ()
    rewritten: tuple[Rewrite, ...] = ()

    def __add__(self, other: "ConfigEdit") -> "ConfigEdit":
        """Of edits to different files."""
        summary = ", and ".join(filter(None, (self.summary, other.summary)))
        return ConfigEdit(summary, self.created + other.created, self.rewritten + other.rewritten)

    @property
    def elsewhere(self) -> tuple[Replacement | NewFile, ...]:
        replacements = (
            Replacement(Location(each.path, *position(start), *position(end)), text)
            for each in self.rewritten
            for position in (each.document.lines.position,)
            for start, end, text in each.edits
        )
        return (*self.created, *replacements)

    def fix(self, title: str = "", *changes: Change) -> Fix:
        """With these changes to the set, and a title that tells of both."""
        whole = ", and ".join(filter(None, (title, self.summary)))
        return Fix(whole[:1].upper() + whole[1:], changes, elsewhere=self.elsewhere)


@dataclass(frozen=True)
class Plan:
    """Files are created, then rewritten, then deleted, so that no ref ever dangles."""

    message: str
    entries: Sequence[Entry]  # what is added or removed
    created: Sequence[NewFile] = ()
    rewritten: Sequence[Rewrite] = ()
    deleted: Sequence[Path] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        for path, text in self.texts.items():
            is_data = path.suffix not in (".py", ".toml")
            for _, problem in parse(path, text).problems() if is_data else ():
                if problem.is_fatal:
                    raise ManageError(f"{path.name} would not load: {problem.message}")

    def along_with(self, config: ConfigEdit, *notes: str) -> "Plan":
        told = [f"Also in this edit: {config.summary}."] if config.summary else []
        return replace(
            self,
            created=[*self.created, *config.created],
            rewritten=[*self.rewritten, *config.rewritten],
            notes=[*self.notes, *told, *notes],
        )

    @property
    def texts(self) -> dict[Path, str]:
        """What each created or rewritten file will hold."""
        return dict(self.created) | {each.path: each.text for each in self.rewritten}
