"""A run that asks a model only what an earlier run has no answer to."""

import contextlib
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any

from ..fingerprints import DATABASE
from ..observing import Observer
from ..protocol import Exchange, Recorded
from ..redaction import Redactor
from ..trace import Turn
from . import tracing
from .call_log import Replay, is_reusable
from .exchanges import expanded

_DAY = re.compile(r"\d{4}-\d\d-\d\d")
_MAX_SEARCHED_BYTES = 1 << 20


class ProjectText:
    """The files that a run has read. An id or a time that is written there is no accident."""

    def __init__(self, observer: Observer) -> None:
        self._observer = observer
        self._extent: object = None  # of the observer, when its files were last read
        self._contents: dict[str, bytes] = {}

    def holds(self, values: Collection[str]) -> bool:
        if (extent := self._observer.extent) != self._extent:
            self._extent = extent
            self._read_new_files()
        return any(each.encode() in text for text in self._contents.values() for each in values)

    def _read_new_files(self) -> None:
        for name, found in self._observer.observed()["paths"]["content"].items():
            # To open and close a database would take away the project's locks on it.
            if name not in self._contents and not found.startswith(DATABASE):
                self._contents[name] = _content(Path(name))


def _content(path: Path) -> bytes:
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _MAX_SEARCHED_BYTES:
            return path.read_bytes()
    return b""


class Reuse(Replay):
    def __init__(
        self,
        recorded: Recorded,
        case_text: str,
        redactor: Redactor,
        new_ids: Callable[[], dict[str, str]],
        project: ProjectText,
    ) -> None:
        own = (each for each in expanded(recorded["behaviour"]["exchanges"]) if "error" not in each)
        stored = [*own, *filter(is_reusable, recorded["answers"])]
        super().__init__(stored, case_text, redactor, new_ids)
        self._project = project
        self._spared: defaultdict[int, float] = defaultdict(float)  # seconds, by turn

    def answer(self, exchange: Exchange) -> Exchange | None:
        if (stored := self._find(exchange)) is None:
            self._due = []  # the recorded order is over
            return None
        seconds = stored.get(
            "reused_seconds", stored.get("answered_at", stored["at"]) - stored["at"]
        )
        exchange["reused_seconds"] = seconds
        if exchange["role"] == "agent" and tracing.is_recording():
            self._spared[len(tracing.current().turns) - 1] += seconds
        return stored

    def add_spared_time(self, inference: Any, turns: Sequence[Turn]) -> None:
        """Or a metric of the project's would find a slow agent quick."""
        spared = {turn["invocation_id"]: self._spared[n] for n, turn in enumerate(turns)}
        for invocation in inference.inferences or ():
            for name in ("duration", "model_duration"):  # which older releases lack
                if (seconds := getattr(invocation, name, None)) is not None:
                    setattr(invocation, name, seconds + spared.get(invocation.invocation_id, 0))

    def _may_answer(self, stored: Exchange, exchange: Exchange) -> bool:
        return "identity" in exchange and stored.get("identity") == exchange["identity"]

    def _may_swap(self, values: dict[str, str]) -> bool:
        """On another day, a model means another day by "tomorrow"."""
        if any(_DAY.match(old) and old[:10] != new[:10] for old, new in values.items()):
            return False
        return not (values and self._project.holds(values.values()))

    def _lacks_a_secret(self) -> None:
        """The model is asked."""
