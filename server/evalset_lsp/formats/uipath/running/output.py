"""Keeps the agent's logs and UiPath's errors from what `uipath eval` prints.

Its tables only repeat the results, and wrongly: they leave out the cases that crashed.
"""

import re
from collections.abc import Callable

_SCORES_START = "▌ "
_DECORATION = re.compile(
    r"[─┏┃┡│├└]|→ (Running Evaluations|All evaluations completed)|Evaluation Results$"
    r"|  No execution logs$|No storage available, cannot persist|\s*$"
)


class WithoutReport:
    def __init__(
        self, emit: Callable[[str], None], on_case: Callable[[], None] = lambda: None
    ) -> None:
        self._on_case = on_case
        self._emit = emit
        self._in_scores = False
        self.has_started = False  # loading is over, and the agent has been called

    def feed(self, text: str) -> None:
        if " - Running..." in text:
            self.has_started = True
            self._on_case()
        if kept := "".join(filter(self._keeps, text.splitlines(keepends=True))):
            self._emit(kept)

    def _keeps(self, line: str) -> bool:
        if not line.startswith("  "):
            self._in_scores = line.startswith(_SCORES_START)
        return not self._in_scores and not _DECORATION.match(line.rstrip("\r\n"))
