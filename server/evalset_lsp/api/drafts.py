"""A conversation that is not saved yet, and the file in which it outlives the editor."""

import json
import uuid
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from evalset_lsp.core.writing import write_atomically
from evalset_lsp.formats.interface.conversation import Played
from evalset_lsp.formats.interface.evalfile import EvalFile
from evalset_lsp.results.model import TurnResult
from evalset_lsp.store.paths import drafts_folder, make_store_folder, store_path
from evalset_lsp.store.restoring import with_placeholders
from evalset_lsp.store.secrets import masked, unmasked
from evalset_lsp.worker.protocol import ToolResult
from evalset_lsp.worker.redaction import Redactor

_TURNS = ("before", "turns")


@dataclass
class Draft:
    name: str | None = None  # without one, the case is called after the first message
    state: Any = None
    continues: str | None = None  # a digest of what the case of that name asks, if it exists
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    before: list[Played] = field(default_factory=list)  # the case's own turns, as they went
    turns: list[Played] = field(default_factory=list)
    unanswered: list[str] = field(default_factory=list)
    # What tries at the first unanswered message have done to the world, so as not to repeat it.
    effects: list[ToolResult] = field(default_factory=list)

    @property
    def user_id(self) -> str:
        """Cases that share a user also share what the agent stores for that user."""
        return f"user_{self.id[:6]}"

    @property
    def is_empty(self) -> bool:
        return not (self.turns or self.unanswered)


class DraftFile:
    """A line of JSON for the draft, and then one for each turn, all without their secrets."""

    def __init__(self, file: EvalFile, draft: Draft, secrets: Redactor) -> None:
        self._path = drafts_folder(file.root, file.path) / f"{draft.id}.jsonl"
        self._root, self._draft, self._secrets = file.root, draft, secrets
        # Hiding takes long, so a turn's line is kept until another secret is known.
        self._lines: dict[tuple[int, int], tuple[Played, str]] = {}
        self._written: list[str] = []
        self._stamp = self._current_stamp()

    @property
    def is_taken_over(self) -> bool:
        """Whether another window has gone on with the conversation, or has ended it."""
        return self._stamp != self._current_stamp()

    def _current_stamp(self) -> int | None:
        return self._path.stat().st_mtime_ns if self._path.exists() else None

    def update(self) -> None:
        """Raises `OSError`."""
        draft, known = self._draft, len(self._secrets.secrets)
        if draft.is_empty:
            self._path.unlink(missing_ok=True)
            self._written, self._stamp = [], None
            return
        head = {each.name: getattr(draft, each.name) for each in fields(draft)}
        head |= {name: len(head[name]) for name in _TURNS}
        self._lines = {
            (id(each), known): self._lines.get((id(each), known))
            or (each, self._line([each.turn.model_dump(), [*each.results], [*each.answers]]))
            for each in (*draft.before, *draft.turns)
        }
        lines = [self._line(head), *(line for _, line in self._lines.values())]
        if lines != self._written:
            make_store_folder(store_path(self._root).parent)
            write_atomically(self._path, "".join(lines))
            self._written, self._stamp = lines, self._current_stamp()

    def _line(self, value: Any) -> str:
        return json.dumps(masked(value, self._secrets)) + "\n"


def read_draft(path: Path, secrets: Redactor) -> Draft:
    """Raises `OSError`, and `ValueError` for a file that is damaged."""
    head, *rest = (unmasked(json.loads(each), secrets) for each in path.read_bytes().splitlines())
    try:
        played = [Played(_turn(turn), results, answers) for turn, results, answers in rest]
        turns = {"before": played[: head["before"]], "turns": played[head["before"] :]}
        unanswered = with_placeholders(head["unanswered"])
        return Draft(**head | turns | {"id": path.stem, "unanswered": unanswered})
    except (KeyError, TypeError) as error:
        raise ValueError(error) from None


def _turn(stored: Any) -> TurnResult:
    return TurnResult.model_validate(stored | {"user_text": with_placeholders(stored["user_text"])})
