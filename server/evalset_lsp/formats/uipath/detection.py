"""Tells a set from an evaluator, and low-code from coded, by a file's content."""

from pathlib import Path
from typing import Literal

from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import keys_of

Flavour = Literal["low-code", "coded"]

SETS_FOLDER = "eval-sets"
EVALUATORS_FOLDER = "evaluators"
FOLDERS: dict[Flavour, str] = {"low-code": "evals", "coded": "evaluations"}

REF_KEYS = {"evaluatorRefs", "evaluator_refs", "evaluatorConfigs", "evaluator_configs"}
CRITERIA_KEYS = {"evaluationCriterias", "evaluation_criterias"}
_OWNER_KEYS = {"evalSetId", "eval_set_id"}
_CODED_KEYS = {"evaluatorConfig", "evaluatorSchema", "evaluatorTypeId"}
_COMMON_KEYS = {"id", "name", "version", "fileName", "createdAt"}


def set_flavour(path: Path, document: Document) -> Flavour | None:
    """`None` if the file is no set."""
    keys, cases = document.keys, document.root.child("evaluations")
    first = keys_of(cases.child(0) if cases else None)
    if not (
        (keys & REF_KEYS and keys & {"evaluations", *_COMMON_KEYS})
        or first & (CRITERIA_KEYS | _OWNER_KEYS)
        or (path.parent.name == SETS_FOLDER and len(keys & {"evaluations", *_COMMON_KEYS}) > 1)
        or (path.parent.name == SETS_FOLDER and "evaluations" in keys)
    ):
        return None
    version = document.root.child("version")
    if version and _selects_coded(version.scalar):
        return "coded"
    # The loader would ask for every low-code key. What is really missing is the version.
    return "coded" if first & CRITERIA_KEYS and not first & _OWNER_KEYS else "low-code"


def evaluator_flavour(path: Path, document: Document) -> Flavour | None:
    """`None` if the file is no evaluator."""
    keys, is_placed = document.keys, path.parent.name == EVALUATORS_FOLDER
    numbered = keys & {"category", "type"}
    is_coded = len(keys & _CODED_KEYS) > 1 or (keys & _CODED_KEYS and keys & _COMMON_KEYS)
    is_low_code = numbered and (
        "targetOutputKey" in keys
        or (is_placed and "createdAt" in keys)
        or (is_conventional(path) and is_placed and keys & _COMMON_KEYS)
    )
    if not (is_coded or is_low_code):
        return None
    version = document.root.child("version")
    if version and version.scalar == "1.0":
        return "coded"
    return "coded" if is_coded and "category" not in keys else "low-code"


def is_conventional(path: Path) -> bool:
    """Whether the file lies where UiPath's tools keep sets or evaluators."""
    folder = path.parent
    return path.suffix == ".json" and (
        folder.name == SETS_FOLDER
        or (folder.name == EVALUATORS_FOLDER and folder.parent.name in FOLDERS.values())
    )


def _selects_coded(version: object) -> bool:
    if not isinstance(version, int | float | str):
        return False
    try:
        return float(version) >= 1
    except (ValueError, OverflowError):
        return True  # the loader stops here, and the coded schema says what to write
