"""Tells a dataset and a config from ADK's look-alikes, and from unrelated files."""

import re
from pathlib import Path

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import read_toml
from evalset_lsp.document.document import Document
from evalset_lsp.document.nodes import Node, keys_of
from evalset_lsp.document.spelling import nearest, snake

MANIFEST = "agents-cli-manifest.yaml"
CONFIG_NAMES = ("eval_config.yaml", "eval_config.yml", "eval_config.json")
_CASE_KEYS = {"eval_case_id", "prompt", "agent_data", "responses", "rubric_groups"}
_ADK_CASE_KEYS = {"conversation", "conversation_scenario"}
_BODY_KEYS = {"custom_function", "custom_function_file", "prompt_template"}
_CONFIG_KEYS = {"metrics_to_run", "custom_metrics", "threshold", "thresholds", "criteria"}
_CONFIG_KEY_LINE = re.compile(r'^(?:\ufeff?|[ {]*")metrics_to_run\b', re.MULTILINE)
_SAMPLED_CASES = 20
_SAMPLED_TEXT = 64 * 1024


@tracked
def find_manifest(files: Files, folder: Path) -> Path | None:
    """The file by which agents-cli finds the project's root."""
    folders = (folder, *folder.parents)
    for each in folders:
        if files.is_file(each / MANIFEST):
            return each / MANIFEST
    for each in folders:
        tools = read_toml(files, each / "pyproject.toml").get("tool")
        if isinstance(tools, dict) and "agents-cli" in tools:
            return each / "pyproject.toml"
    return None


def is_in_datasets_folder(path: Path) -> bool:
    folder = path.parent
    return path.suffix == ".json" and folder.name == "datasets" and folder.parent.name == "eval"


def is_dataset(files: Files, path: Path, document: Document) -> bool:
    root, keys = document.root, {snake(key) for key in document.keys}
    if _declares(document, "dataset"):
        return True
    if "eval_cases" in keys:
        inner = _item_keys(root.child("eval_cases") or root.child("evalCases"))
        if inner & _ADK_CASE_KEYS and not inner & {"prompt", "agent_data"}:
            return False
        if inner & _CASE_KEYS:
            return "eval_set_id" not in keys or not inner & {"eval_id", *_ADK_CASE_KEYS}
        return "eval_set_id" not in keys and "eval_id" not in inner and _is_placed(files, path)
    # The tool reads this one name unasked. Its neighbours may be for a project's own scripts.
    if path.name == "basic-dataset.json" and _is_placed(files, path):
        return "eval_set_id" not in keys
    lists = [root] if root.kind == "array" else root.children
    return is_in_datasets_folder(path) and any(
        "eval_case_id" in (inner := _item_keys(each)) and inner & {"prompt", "agent_data"}
        for each in lists
    )


def holds_traces(path: Path, document: Document) -> bool:
    """Of a file with cases: whether it is for `grade`, rather than for `generate`."""
    if is_in_datasets_folder(path) or _declares(document, "dataset"):
        return False
    is_named = "trace" in f"{path.parent.name}/{path.name}".lower()
    inner = _item_keys(document.root.child("eval_cases"))
    return path.parent.name == "traces" or (
        "responses" in inner and (is_named or "agent_data" in inner)
    )


def is_config(files: Files, path: Path, document: Document) -> bool:
    keys, is_named = document.keys, "eval_config" in path.name
    if _declares(document, "config"):
        return True
    if "metrics_to_run" in keys:
        # Other tools have such a list too, among settings of their own.
        if is_named or keys <= _CONFIG_KEYS or find_manifest(files, path.parent):
            return True
    elif path.name in CONFIG_NAMES and nearest("metrics_to_run", sorted(keys)[:50], cutoff=0.85):
        return True
    if _item_keys(document.root.child("custom_metrics")) & _BODY_KEYS:
        return is_named or "metrics_to_run" in keys or keys <= _CONFIG_KEYS
    # Whatever it holds, this is the file that the tool reads unasked.
    if path.name != CONFIG_NAMES[0] or is_default_folder(files, path.parent):
        return path.name == CONFIG_NAMES[0]
    # In a Python project with no manifest, the name is some other tool's.
    is_placed = path.parts[-3:-1] == ("tests", "eval") and bool(keys & {"metrics", *_CONFIG_KEYS})
    return is_placed and not files.is_file(path.parents[2] / "pyproject.toml")


def is_unfinished_config(files: Files, path: Path, document: Document) -> bool:
    """For an empty or broken file."""
    if _CONFIG_KEY_LINE.search(document.text, 0, _SAMPLED_TEXT):
        return "eval_config" in path.name or find_manifest(files, path.parent) is not None
    if path.suffix == ".json":
        beside = files.is_dir(path.with_name("datasets")) and not document.root.children
        return path.name in CONFIG_NAMES and beside and is_default_folder(files, path.parent)
    is_new = not document.text.strip() or find_manifest(files, path.parent) is not None
    return path.name in CONFIG_NAMES and is_new and not document.root.children


def is_unfinished_dataset(files: Files, path: Path, document: Document) -> bool:
    is_new = document.root.kind in ("missing", "object") and len(document.keys) < 2
    return is_new and not path.name.endswith("evalset.json") and _is_placed(files, path)


def is_default_folder(files: Files, folder: Path) -> bool:
    manifest = find_manifest(files, folder) if folder.name == "eval" else None
    return manifest is not None and manifest.parent in (folder.parent, folder.parent.parent)


def _is_placed(files: Files, path: Path) -> bool:
    return is_in_datasets_folder(path) and is_default_folder(files, path.parent.parent)


def _declares(document: Document, name: str) -> bool:
    node = document.root.child("$schema")
    return node is not None and str(node.scalar).endswith(f"agents-cli/{name}.schema.json")


def _item_keys(node: Node | None) -> set[str]:
    items = node.children[:_SAMPLED_CASES] if node and node.kind == "array" else ()
    keys: set[str] = set()
    for item in items:
        keys.update(map(snake, keys_of(item)))
        if keys & {"prompt", "agent_data", "conversation"}:
            break  # enough to decide, and each further case would have to be decoded
    return keys
