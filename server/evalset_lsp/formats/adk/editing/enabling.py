"""The edit to a set's config that puts a metric in force."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from evalset_lsp.core.findings import NewFile
from evalset_lsp.document.document import Document
from evalset_lsp.document.edits import Change, Put, Remove, Rename, edits_for
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import unused
from evalset_lsp.document.style import Style
from evalset_lsp.document.text import apply_edits
from evalset_lsp.expectations.matchers import is_true
from evalset_lsp.formats.adk.criteria import Config, criteria_of, new_criterion, runs_own_metrics
from evalset_lsp.formats.adk.metrics import CALLS, OWN_MODULE, PARAMETER_MATCH, TRAJECTORY
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.interface.plan import ConfigEdit, Rewrite


def new_config_path(folder: Path) -> Path:
    # The scaffolds' layout has its own name for it; elsewhere, this is the one that ADK finds.
    in_scaffold = folder.name == "evalsets"
    return folder.parent / "eval_config.json" if in_scaffold else folder / "test_config.json"


def declaration(name: str) -> dict[str, dict[str, str]]:
    """An entry of `custom_metrics`."""
    return {"code_config": {"name": f"{OWN_MODULE}.{name}"}}


@functools.lru_cache(maxsize=8)  # every case of a set may ask
def in_force(project: Project, *names: str) -> ConfigEdit | None:
    """For `calls` and `checks`."""
    return config_edit(project, names, {})


@functools.lru_cache(maxsize=8)
def listing(project: Project, name: str) -> ConfigEdit | None:
    """For one of ADK's own metrics."""
    return config_edit(project, (), {name: new_criterion(name, project.judge)})


class Strictness(NamedTuple):
    """What has to fail a case at its first fault, whatever the config allows today."""

    checks: bool = False
    calls: bool = False
    arguments: bool = False


AS_CONFIGURED = Strictness()


def config_edit(
    project: Project,
    own: Sequence[str],
    criteria: Mapping[str, Any],
    strict: Strictness = AS_CONFIGURED,
) -> ConfigEdit | None:
    """`None` if the ADK release cannot run `own`, or the config is too broken to edit.

    `calls` takes the place and the options of ADK's trajectory metric, which would compare a
    matcher literally. A new config keeps the rest of ADK's defaults.
    """
    config = project.config
    if (own and not runs_own_metrics(project.version)) or (
        config.path and not _is_editable(config)
    ):
        return None
    replaces = CALLS in own and config.scoring(TRAJECTORY) is not None
    needed = [name for name in own if not config.own(name) or (name == CALLS and replaces)]
    if not (needed or criteria or any(strict)):
        return ConfigEdit()
    old = config.file.document.text if config.file else Style().render(config.options) + "\n"
    text = old
    for name in (names := dict.fromkeys([*needed, *criteria])):
        value = criteria.get(name, 1.0)
        changes = _changes(Ref(Document(text).value()), name, value, project)
        for change in changes if name in own else [Put(("criteria", name), value)]:
            text = apply_edits(text, edits_for(Document(text), [change]))
    listed, tightened = " and ".join(f'"{name}"' for name in names), []
    for told, change in _tightening(Ref(Document(text).value()), strict, project):
        text = apply_edits(text, edits_for(Document(text), [change]))
        tightened.append(told)
    if text == old:
        return ConfigEdit()
    if config.file is None:
        path = new_config_path(project.folder)
        return ConfigEdit(f"create {path.name} with {listed}", created=(NewFile(path, text),))
    instead = f" in place of {TRAJECTORY}" if replaces else ""
    added = [f"add {listed} to {config.file.path.name}{instead}"] if names else []
    return ConfigEdit(
        ", and ".join([*added, *tightened]),
        rewritten=(Rewrite.to(config.file.path, config.file.document, text),),
    )


def _tightening(config: Ref, strict: Strictness, project: Project) -> Iterator[tuple[str, Change]]:
    for each in criteria_of(config, project.version):
        is_calls = each.is_trajectory or (each.name == PARAMETER_MATCH and bool(each.metric))
        is_due = strict.calls if is_calls else strict.checks and bool(each.own)
        if is_due and 0 < (each.threshold or 0) < 1:
            yield f'raise the threshold of "{each.name}" to 1', Put(each.threshold_ref.path, 1.0)
        if is_calls and strict.arguments and is_true((flag := each.ref.field("ignore_args")).value):
            yield 'remove "ignore_args"', Remove(flag.path)


def _is_editable(config: Config) -> bool:
    if config.file is None or not config.file.document.is_valid():
        return False
    root = config.file.ref
    parts = (root.key("criteria"), root.field("custom_metrics"))
    return root.is_object and all(each.is_object or each.value is None for each in parts)


def _changes(config: Ref, name: str, value: Any, project: Project) -> Iterator[Change]:
    """To be applied one after the other."""
    criteria, declared = criteria_of(config, project.version), config.field("custom_metrics")
    listed = next((each for each in criteria if each.own and each.own.name == name), None)
    ours = (
        each.name
        for each in declared.members()
        if each.field("code_config").key("name").text == f"{OWN_MODULE}.{name}"
    )
    key = listed.name if listed else next(ours, None)
    if key is None:
        key = unused(name, set(declared.value)) if declared.key(name).present else name
        yield Put((*declared.path, key), declaration(name))
    listed = next((each for each in criteria if each.name == key), None)
    trajectory = next((c for c in criteria if c.name == TRAJECTORY and c.metric), None)
    if name == CALLS and trajectory and (trajectory.threshold or 0) > 0:
        by_metric = config.field("multi_run_config").field("cross_run_scoring_by_metric")
        for owner in (config.key("criteria"), by_metric):
            path = owner.key(TRAJECTORY).path
            yield Remove(path) if owner.key(key).present else Rename(path, key)
    elif not listed:
        yield Put(("criteria", key), value)
    if listed and (listed.threshold or 0) <= 0:
        yield Put(listed.threshold_ref.path, 1.0)
