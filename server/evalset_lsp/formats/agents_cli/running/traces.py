"""Each case's trace: what our server recorded, or else what the agent's events give."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalset_lsp.formats.adk.running.shapes import snake_keys
from evalset_lsp.processes.programs import written_json
from evalset_lsp.results.repeats import with_stop
from evalset_lsp.worker.agents_cli.files import whole_trace
from evalset_lsp.worker.trace import Step, steps_of


@dataclass
class Traces:
    folder: Path  # the server's
    max_repeats: int
    _sessions: dict[str, str] = field(default_factory=dict)  # by case
    _live: dict[str, list[Step]] = field(default_factory=lambda: defaultdict(list))  # by session
    _heard: dict[str, list[Step]] = field(default_factory=lambda: defaultdict(list))  # by case

    def begin(self, case_id: str, session: str) -> None:
        self._sessions[case_id] = session

    def add_event(self, case_id: str, event: dict[str, Any]) -> None:
        output = {"output": event["output"]} if "output" in event else {}  # its keys are the user's
        self._heard[case_id] += steps_of(snake_keys(event) | output)

    def add_news(self, news: dict[str, Any]) -> str | None:
        """From our server. Returns its case, once agents-cli has named the session."""
        if "step" in news:
            self._live[news["session"]].append(news["step"])
        return next((k for k, each in self._sessions.items() if each == news["session"]), None)

    def so_far(self, case_id: str) -> list[Step]:
        return self._live[self._sessions.get(case_id, "")] or self._heard[case_id]

    def whole(self, case_id: str) -> list[Step]:
        recorded = written_json(whole_trace(self.folder, self._sessions.get(case_id, "")))
        return with_stop(recorded or self.so_far(case_id), lambda tool: self.max_repeats)
