"""Tells ADK's files from each other and from unrelated JSON."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.project import nearby_files
from evalset_lsp.document.nodes import Node, keys_of
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import camel, nearest, snake
from evalset_lsp.formats.adk.criteria import sets_in
from evalset_lsp.formats.adk.files.companions import ScenariosFile, SessionInputFile
from evalset_lsp.formats.adk.files.config import ConfigFile
from evalset_lsp.formats.adk.files.evalset import EvalsetFile, FlatListFile, NamedListFile
from evalset_lsp.formats.adk.metrics import METRICS
from evalset_lsp.formats.adk.rules.catalogue import RULES
from evalset_lsp.formats.adk.usage.search import is_for_adk
from evalset_lsp.formats.interface.evalfile import EvalFile, Source
from evalset_lsp.formats.interface.format import Format

if TYPE_CHECKING:
    from evalset_lsp.formats.interface.manager import Manager, Scope

_Kind = type[EvalFile] | None

_BY_SUFFIX: dict[str, type[EvalFile]] = {
    "evalset.json": EvalsetFile,
    ".test.json": EvalsetFile,
    "eval_config.json": ConfigFile,
    "test_config.json": ConfigFile,
    "conversation_scenarios.json": ScenariosFile,
    "session_input.json": SessionInputFile,
}
# Other tools use these names too.
_SHARED_SUFFIXES = (".test.json", "test_config.json", "session_input.json")
_BY_SCHEMA = {
    f"adk/{kind.schema_name}.schema.json": kind
    for kind in (EvalsetFile, ConfigFile, ScenariosFile, SessionInputFile)
}
_SET_KEYS = {"eval_set_id", "name", "description", "creation_timestamp"}
_CONFIG_KEYS = {"criteria", "user_simulator_config", "multi_run_config", "live_model_config"}
_OTHER_CONFIG_KEYS = {"custom_metrics", "parallelism"}  # which other tools have too
_SESSION_KEYS = {"app_name", "user_id", "state", "session_id", "events"}
_MARKERS = (
    *("eval_set_id", "eval_cases", "eval_id", "expected_tool_use", "app_name"),
    *("starting_prompt", "conversation_plan", *_CONFIG_KEYS),
)


class AdkFormat(Format):
    title = "Google ADK"
    name = "ADK"
    kinds = ("adk",)
    rules = RULES
    markers = (
        *dict.fromkeys(f'"{spell(key)}"' for key in _MARKERS for spell in (str, camel)),
        *("_avg_score", "_match_score", '"query"', *_BY_SCHEMA),
    )

    def suggests(self, path: Path) -> bool:
        return path.name.endswith(tuple(_BY_SUFFIX))

    def by_content(self, source: Source) -> EvalFile | None:
        root = source.document.root
        if root.kind == "array":
            kind = _list_kind(source)
        else:
            keys = {snake(key) for key in source.document.keys if not key.startswith(("$", "_"))}
            tests = (_declared_kind, _set_kind, _config_kind, _companion_kind)
            kind = next(filter(None, (test(source, keys) for test in tests)), None)
        return kind(source) if kind else None

    def by_name(self, source: Source) -> EvalFile | None:
        name, document = source.path.name, source.document
        has_content = any(child.kind != "missing" for child in document.root.children)
        if name.endswith(_SHARED_SUFFIXES) and has_content:
            return None
        if document.is_valid() and (document.root.kind != "object" or name.endswith(".test.json")):
            return None
        return next((kind(source) for end, kind in _BY_SUFFIX.items() if name.endswith(end)), None)

    def manager(self, scope: Scope) -> Manager:
        from evalset_lsp.formats.adk.manager import AdkManager

        return AdkManager(scope)


def _keys_of(node: Node | None) -> set[str]:
    return {snake(key) for key in keys_of(node)}


def _first_item_keys(node: Node | None) -> set[str]:
    return _keys_of(node.child(0)) if node else set()


def _declared_kind(source: Source, keys: set[str]) -> _Kind:
    node = source.document.root.child("$schema")
    declared = str(node.scalar) if node else ""
    return next((kind for name, kind in _BY_SCHEMA.items() if declared.endswith(name)), None)


def _set_kind(source: Source, keys: set[str]) -> _Kind:
    root = source.document.root
    if "eval_cases" in keys:
        return EvalsetFile
    if any({"eval_id", "conversation"} <= _first_item_keys(child) for child in root.children):
        return EvalsetFile
    if "eval_set_id" in keys and "eval_case_results" not in keys:
        others = keys - _SET_KEYS
        # A report on a set has its id too, but more besides than one list of cases.
        only_cases = not others or (len(others) == 1 and min(others).endswith("cases"))
        is_named = source.path.name.endswith(("evalset.json", ".test.json"))
        if only_cases or is_named or nearest("eval_cases", others):
            return EvalsetFile
    return None


def _config_kind(source: Source, keys: set[str]) -> _Kind:
    name = source.path.name
    is_expected = name.endswith("eval_config.json") or source.path == source.settings.config
    if "criteria" in keys and (is_expected or name == "test_config.json"):
        return ConfigFile
    # A report quotes the criteria of its run, among much else.
    is_named = is_expected or "config" in name or "criteria" in name
    is_crowded = len(keys - _CONFIG_KEYS - _OTHER_CONFIG_KEYS - METRICS.keys()) > 3
    if is_crowded and not (is_named or is_for_adk(source.files, source.root, source.path)):
        return None
    for child in source.document.root.children:
        inner = _keys_of(child)
        if nearest(child.name, ["criteria"], cutoff=0.8):
            if any(nearest(key, METRICS, cutoff=0.85) for key in list(inner)[:50]):
                return ConfigFile
        elif (is_expected or name == "test_config.json") and {child.name, *inner} & METRICS.keys():
            return ConfigFile
    if keys & (_CONFIG_KEYS - {"criteria"}) and keys <= _CONFIG_KEYS | _OTHER_CONFIG_KEYS:
        return ConfigFile
    custom = source.document.root.child("custom_metrics") or source.document.root.child(
        "customMetrics"
    )
    if custom and any("code_config" in _keys_of(metric) for metric in custom.children):
        return ConfigFile
    if name in ("test_config.json", "eval_config.json") and _governs_a_set(
        source.files, source.path
    ):
        return ConfigFile
    return ConfigFile if source.path == source.settings.config else None


@tracked
def _governs_a_set(files: Files, path: Path) -> bool:
    """Whatever it holds, a file of these names is the config of the sets that find it."""
    folders = [path.parent]
    if path.name == "eval_config.json":
        folders = list(dict.fromkeys(each.parent for each in nearby_files(files, path.parent, 30)))
    return any(any(sets_in(files, folder)) for folder in folders)


def _companion_kind(source: Source, keys: set[str]) -> _Kind:
    first = _first_item_keys(source.document.root.child("scenarios"))
    if first & {"starting_prompt", "conversation_plan"}:
        return ScenariosFile
    if keys == {"scenarios"} and source.path.name.endswith("conversation_scenarios.json"):
        return ScenariosFile
    known = keys & _SESSION_KEYS
    only_slips = all(nearest(key, _SESSION_KEYS - known) for key in keys - known)
    is_named = source.path.name.endswith("session_input.json")
    enough = "app_name" in known and (len(keys) > 2 or "user_id" in known)
    return SessionInputFile if (enough and only_slips) or (known and is_named) else None


def _list_kind(source: Source) -> _Kind:
    first, name = source.document.root.child(0), source.path.name
    keys = _keys_of(first)
    if first and {"name", "data"} <= keys:
        turns = first.value().get("data")
        turn_keys = (
            set(turns[0])
            if isinstance(turns, list) and turns and isinstance(turns[0], dict)
            else set()
        )
        if name.endswith("evalset.json") or ("query" in turn_keys and _are_adks(source, turns)):
            return NamedListFile
    items = source.document.root.children[:20]
    early = {key for item in items for key in _keys_of(item)}
    # Vertex AI's datasets have `expected_tool_use` and `reference` too, but beside `prompt`.
    if {"query", "expected_tool_use"} <= early and _are_adks(source, [i.value() for i in items]):
        return FlatListFile
    if name.endswith(".test.json") and (
        "expected_tool_use" in early or {"query", "reference"} <= keys
    ):
        return FlatListFile
    if name.endswith("evalset.json"):
        return FlatListFile if first else NamedListFile
    return None


def _are_adks(source: Source, turns: object) -> bool:
    """Projects' own scripts read lists of queries too, with other calls and expectations."""
    listed = Ref(turns).items()
    calls = [call for turn in listed for call in turn.key("expected_tool_use").items()]
    keys = {member.name for turn in listed for member in turn.members()}
    if calls:
        inner = {member.name for call in calls for member in call.members()}
        has_shape = nearest("tool_input", inner, cutoff=0.8) is not None
    else:
        has_shape = keys == {"query"} or bool(keys & {"reference", "expected_tool_use"})
    return has_shape or is_for_adk(source.files, source.root, source.path)
