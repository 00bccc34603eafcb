"""Decides whether a result that ADK stored is of this very case, under this very config.

ADK keeps neither the set's path nor the session's input, so any doubt makes a result stale.
"""

from __future__ import annotations

import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import read_json
from evalset_lsp.core.project import installed_version, nearby_files, package_folders
from evalset_lsp.document.document import Document
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.metrics import FINAL_STATE
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.running.imported import Imported, imported_results, options_of
from evalset_lsp.formats.interface.evalfile import EvalFile

if TYPE_CHECKING:
    from evalset_lsp.results.model import CaseResult


def attributed(
    file: EvalFile, project: Project, agent: Path, set_id: str
) -> dict[str, tuple[float, CaseResult]]:
    imported, found = imported_results(file.files, agent, set_id), {}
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
            else:
                doubt = _doubt(file, set_id, stored.started_at)
            stamps = {
                "case_digest": running.case_digest(index) if is_same and is_saved else "",
                "asked_digest": running.asked_digest(index) if is_same and is_saved else "",
                "context_digest": running.context_digest(),
                "stale_reason": doubt,
            }
            found[case.id] = stored.started_at, stored.result.model_copy(update=stamps)
    return found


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
