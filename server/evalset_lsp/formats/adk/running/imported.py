"""What `adk eval` and `adk web` stored, and whether it is of today's case and config."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import read_json
from evalset_lsp.core.project import installed_version, nearby_files, package_folders
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.metrics import FINAL_STATE
from evalset_lsp.formats.adk.project import Project, knows_all_tools
from evalset_lsp.formats.adk.running.shapes import essence, snake_keys
from evalset_lsp.formats.interface.evalfile import EvalFile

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
def imported_results(
    files: Files, root: Path, agent: Path, eval_set_id: str
) -> dict[str, Imported]:
    """The newest result of each case, by case id."""
    folder = agent / ".adk" / "eval_history"
    # A name is the app, the set and the time. The app's name changes when the folder's does.
    ending = "_" + eval_set_id.replace("/", "_")
    names = [match for name in files.listing(folder).files if (match := _NAME.fullmatch(name))]
    dated = sorted((float(match[2]), match[0]) for match in names if match[1].endswith(ending))
    newest: dict[str, Imported] = {}
    for _, name in dated[-_NEWEST_FILES:]:
        newest |= _read(files, root, folder / name, eval_set_id)
    return newest


@tracked
def _read(files: Files, root: Path, path: Path, eval_set_id: str) -> dict[str, Imported]:
    try:
        stored = json.loads(files.read(path))
        if isinstance(stored, str):  # ADK 1.20 encodes it twice
            stored = json.loads(stored)
        return _results(snake_keys(stored), eval_set_id, root, path.parents[2])
    except (OSError, ValueError, TypeError, LookupError, AttributeError, RecursionError):
        return {}


def _results(
    stored: dict[str, Any], eval_set_id: str, root: Path, agent: Path
) -> dict[str, Imported]:
    from evalset_lsp.formats.adk.running.results import case_result
    from evalset_lsp.store.secrets import project_secrets, redact_result
    from evalset_lsp.worker.protocol import OWN_RESULT, CaseReport

    repetitions: dict[str, list[dict[str, Any]]] = {}
    for raw in stored["eval_case_results"]:
        if stored["eval_set_id"] == eval_set_id and raw.get("eval_set_file") != OWN_RESULT:
            repetitions.setdefault(raw["eval_id"], []).append(raw)
    if not repetitions:
        return {}
    redactor = project_secrets(root, agent)
    redactor.learn(list(repetitions.values()))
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


def attributed(
    file: EvalFile, project: Project, agent: Path, set_id: str
) -> dict[str, tuple[float, CaseResult]]:
    imported, found = imported_results(file.files, file.root, agent, set_id), {}
    running = file.running
    criteria = {name: options_of(c.ref.value) for name, c in project.config.criteria.items()}
    for index, case in enumerate(file.cases):
        if case.id is not None and (stored := imported.get(case.id)):
            key, compare = ("imported", stored.finished_at), partial(_is_same_case, stored)
            is_same = file.per_case(file.case_nodes[index], key, compare)
            is_saved = running.case_digest(index) in _saved_cases(file.files, file.path)
            has_rules = "multi_run_config" in project.config.options
            if stored.result.metrics and (stored.criteria != criteria or has_rules):
                doubt: str | None = (
                    "ADK's own runner scored this by other criteria than the config's."
                )
            elif project.compares_state and file.case(index).field(FINAL_STATE).value:
                doubt = f"ADK's own runner does not compare {FINAL_STATE}."
            elif file.settings.model:
                doubt = "ADK's own runner keeps the agent's model, whatever `model` is set to."
            elif project.mock_tools or case.facts.lines_for_the_run:
                doubt = "ADK's own runner mocks no tool, and answers no confirmation."
            else:
                doubt = _doubt(file, set_id, stored.started_at) or _unseen(stored.result, project)
            stamps = {
                "case_digest": running.case_digest(index) if is_same and is_saved else "",
                "asked_digest": running.asked_digest(index) if is_same and is_saved else "",
                "context_digest": running.context_digest(),
                "stale_reason": doubt,
            }
            found[case.id] = stored.started_at, stored.result.model_copy(update=stamps)
    return found


def _unseen(result: CaseResult, project: Project) -> str | None:
    """Why a pass may rest on what only a trace of ours would have shown."""
    if not result.succeeded:
        return None
    if project.inner_agents or not knows_all_tools(project.agents):
        return "ADK's own runner does not tell whether a toolset or an inner agent failed."
    if any(each.subject == "checks" and not each.is_idle for each in result.metrics):
        return "ADK's own runner shows checks less than the whole trace."
    return None


def _is_same_case(stored: Imported, case: Ref) -> bool:
    return stored.matches(case.value)


def _doubt(file: EvalFile, set_id: str, started_at: float) -> str | None:
    files, python = file.files, file.interpreter
    if namesakes := [p for p in _sets_with_id(files, file.root, set_id) if p != file.path]:
        return f"{namesakes[0].name} has the same eval_set_id, and ADK does not say which it ran."
    if files.changed_at(file.path) > started_at:
        return "The set was saved after ADK's own runner ran it."
    is_newer = (files.saved_at(folder) > started_at for folder in package_folders(files, python))
    if any(is_newer) or not installed_version(files, python, "google_adk"):
        return "The packages are not those with which ADK's own runner ran this."
    return None


@tracked
def _saved_cases(files: Files, path: Path) -> frozenset[str]:
    saved = Document(files.saved_bytes(path).decode("utf-8", "replace"))
    return frozenset(digest(case.value) for case in Ref(saved.value()).key("eval_cases").items())


@tracked
def _sets_with_id(files: Files, root: Path, set_id: str) -> list[Path]:
    candidates = (path for path in nearby_files(files, root) if path.suffix == ".json")
    return [path for path in candidates if _set_id(files, path, json.dumps(set_id)) == set_id]


@tracked
def _set_id(files: Files, path: Path, spelt: str) -> str | None:
    saved = files.saved_bytes(path)
    is_likely = b'"eval_cases"' in saved and (spelt.encode() in saved or "\\u" in spelt)
    found = read_json(files, path) if is_likely else None
    node = found.document.root.child("eval_set_id") if found else None
    return str(node.scalar) if node else None
