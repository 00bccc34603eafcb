"""The results that `adk eval` and `adk web` left in an agent's `.adk/eval_history`."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.formats.adk.running.shapes import essence, snake_keys

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult

_NAME = re.compile(r"(.*)_(\d+(?:\.\d+)?)\.evalset_result\.json", re.DOTALL)
# The folder only grows, and ADK 1.x writes a file for every case of every run.
_NEWEST_FILES = 250


@dataclass(frozen=True)
class Imported:
    result: CaseResult
    finished_at: float
    conversation: list[Any]  # the essence of the expected turns; none for a crash or a scenario
    started_at: float = 0
    criteria: Any = None  # the essence of each requested metric's options, by its name

    def matches(self, case: dict[str, Any]) -> bool:
        """Whether the result is known to be of the turns that `case` has now."""
        return bool(self.conversation) and essence(case.get("conversation")) == self.conversation


def options_of(criterion: Any) -> dict[str, Any]:
    """The same for a criterion as it is written and as ADK stores it."""
    options = essence(criterion) if isinstance(criterion, dict) else {"threshold": criterion}
    return {name: value for name, value in options.items() if value is not False}


@tracked
def imported_results(files: Files, agent: Path, eval_set_id: str) -> dict[str, Imported]:
    """The newest result of each case, by case id."""
    folder = agent / ".adk" / "eval_history"
    # A name is the app, the set and the time. The app's name changes when the folder's does.
    ending = "_" + eval_set_id.replace("/", "_")
    names = [match for name in files.listing(folder).files if (match := _NAME.fullmatch(name))]
    dated = sorted((float(match[2]), match[0]) for match in names if match[1].endswith(ending))
    newest: dict[str, Imported] = {}
    for _, name in dated[-_NEWEST_FILES:]:
        newest |= _read(files, folder / name, eval_set_id)
    return newest


@tracked
def _read(files: Files, path: Path, eval_set_id: str) -> dict[str, Imported]:
    try:
        stored = json.loads(files.read(path))
        if isinstance(stored, str):  # ADK 1.20 encodes it twice
            stored = json.loads(stored)
        return _results(snake_keys(stored), eval_set_id, path.parents[2])
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return {}


def _results(stored: dict[str, Any], eval_set_id: str, agent: Path) -> dict[str, Imported]:
    from evalset_lsp.formats.adk.running.results import case_result
    from evalset_lsp.store.secrets import env_files, find_secrets, redact_result
    from evalset_lsp.worker.protocol import OWN_RESULT, CaseReport

    repetitions: dict[str, list[dict[str, Any]]] = {}
    for raw in stored["eval_case_results"]:
        if stored["eval_set_id"] == eval_set_id and raw.get("eval_set_file") != OWN_RESULT:
            repetitions.setdefault(raw["eval_id"], []).append(raw)
    if not repetitions:
        return {}
    redactor = find_secrets(env_files(agent))
    summaries = {each["eval_id"]: each for each in stored.get("multi_run_case_summaries", [])}
    imported = {}
    for case_id, raws in repetitions.items():
        report: CaseReport = {"id": case_id, "attempts": [{"result": raw} for raw in raws]}
        if summary := summaries.get(case_id):
            report["verdict"] = summary
        turns = raws[0]["eval_metric_result_per_invocation"]
        expected = [turn["expected_invocation"] for turn in turns if "expected_invocation" in turn]
        finished_at = float(stored["creation_timestamp"])
        stamps = (turn["actual_invocation"].get("creation_timestamp") for turn in turns)
        imported[case_id] = Imported(
            redact_result(case_result(report), redactor),
            finished_at,
            essence(expected),
            min(filter(None, stamps), default=finished_at),
            {
                each["metric_name"]: options_of(each.get("criterion") or each["threshold"])
                for each in raws[0]["overall_eval_metric_results"]
                if "threshold" in each
            },
        )
    return imported
