"""Which config governs an evalset, and what it has ADK score."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from evalset_lsp.core.digest import digest
from evalset_lsp.core.files import Files, tracked
from evalset_lsp.core.jsonfile import JsonFile, read_json
from evalset_lsp.core.location import Location
from evalset_lsp.core.project import folders_up_to
from evalset_lsp.document.reading import is_yaml
from evalset_lsp.document.ref import Ref
from evalset_lsp.expectations.matchers import match_type_of
from evalset_lsp.formats.adk.metrics import (
    CALLS,
    DEFAULT_CRITERIA,
    MEANING_MATCH,
    METRICS,
    OWN_METRICS,
    PARAMETER_MATCH,
    REPLY_METRICS,
    RESPONSE_MATCH,
    TRAJECTORY,
    Metric,
)
from evalset_lsp.formats.adk.models import Judge
from evalset_lsp.formats.adk.versions import AdkVersion

_OPTIONS = (
    "criteria",
    "custom_metrics",
    "user_simulator_config",
    "multi_run_config",
    "live_model_config",
)


@dataclass(frozen=True)
class Criterion:
    """One entry of `criteria`."""

    ref: Ref
    metric: Metric | None  # none unless this ADK's built-in metric scores it
    is_custom: bool
    own: Metric | None = None  # if its function is one of ours

    @property
    def name(self) -> str:
        return self.ref.name

    @property
    def is_trajectory(self) -> bool:
        """Whether it holds each turn's whole list of calls against the expected one."""
        return self.own.name == CALLS if self.own else self.name == TRAJECTORY

    @property
    def threshold_ref(self) -> Ref:
        return self.ref.key("threshold") if self.ref.is_object else self.ref

    @property
    def threshold(self) -> float | None:
        try:
            return float(self.threshold_ref.value)
        except (TypeError, ValueError, OverflowError):
            return None

    @property
    def asks_a_model(self) -> bool:
        return self.metric is not None and self.metric.judge == "model"

    @property
    def judge_model(self) -> Ref:
        return self.ref.field("judge_model_options").field("judge_model")

    @property
    def match_type(self) -> str | None:
        """`None` if ADK would not understand it."""
        given = self.ref.field("match_type")
        if not given.present:
            return "IN_ORDER" if self.name == PARAMETER_MATCH else "EXACT"
        return match_type_of(given.value)


def runs_own_metrics(version: AdkVersion) -> bool:
    """Older releases have no custom metrics, or call them without their threshold and options."""
    return version.has("passes the metric to custom code")


def criteria_of(config: Ref, version: AdkVersion) -> list[Criterion]:
    supported = version.has_key("EvalConfig.custom_metrics")
    custom = {
        each.name: each.field("code_config").key("name").text or ""
        for each in config.field("custom_metrics").members()
        if supported
    }
    return [
        Criterion(
            ref,
            METRICS.get(ref.name)
            if version.has_metric(ref.name) and ref.name not in custom
            else None,
            ref.name in custom,
            OWN_METRICS.get(custom.get(ref.name, "")) if runs_own_metrics(version) else None,
        )
        for ref in config.key("criteria").members()
    ]


def new_criterion(name: str, judge: Judge) -> Any:
    """A built-in metric's entry. It never leaves a judge to ADK's default, which may be retired."""
    metric = METRICS[name]
    if metric.judge != "model":
        return metric.usual_threshold
    # This one scores the share of right turns, so below 1 a long case passes with a wrong reply.
    threshold = 1.0 if name == MEANING_MATCH else metric.usual_threshold
    return {"threshold": threshold, "judge_model_options": judge.options()}


def reply_metric(judge: Judge) -> str:
    """The best way to compare replies that needs no further choice."""
    return MEANING_MATCH if judge.name else RESPONSE_MATCH


def reply_note(judge: Judge) -> str:
    """How `reply_metric` compares, and at what cost."""
    if judge.name:
        return (
            f"A judge on the agent's own model, {judge.name}, compares what replies mean. "
            "That costs one more model call for each turn of a run. A small model judges poorly: "
            'if this is one, name a stronger "judge_model".'
        )
    return (
        f"Replies are compared by the words that they share, with no model: {judge.obstacle}. "
        f'To allow other wording, use "{MEANING_MATCH}" with a "judge_model".'
    )


@dataclass(frozen=True, eq=False)
class Config:
    path: Path | None  # none for ADK's defaults
    file: JsonFile | None  # none too if the file cannot be read
    criteria: dict[str, Criterion]

    @cached_property
    def digest(self) -> str:
        """A config that ADK would refuse has another than any that it loads."""
        is_valid = self.file is not None and self.file.document.is_valid()
        return digest([self.file.ref.value if self.file else None, is_valid or self.path is None])

    @cached_property
    def needs_project(self) -> bool:
        """Whether scoring takes the project's code or a service, and not just judges' answers."""
        is_local = (
            c.own or (c.metric and c.metric.judge != "vertex") for c in self.criteria.values()
        )
        rules = Ref(self.options.get("multi_run_config"))
        return not all(is_local) or bool(rules.field("custom_methods").value)

    def scoring(self, name: str) -> Criterion | None:
        """The built-in metric of that name, if it is listed and can fail."""
        criterion = self.criteria.get(name)
        return (
            criterion if criterion and criterion.metric and (criterion.threshold or 0) > 0 else None
        )

    def own(self, name: str) -> Criterion | None:
        """`calls` or `checks`, under whatever name it is listed, if it can fail."""
        listed = (c for c in self.criteria.values() if c.own and c.own.name == name)
        return next((each for each in listed if (each.threshold or 0) > 0), None)

    @cached_property
    def reply(self) -> Criterion | None:
        """The criterion that compares replies, if one is in force."""
        return next(filter(None, map(self.scoring, REPLY_METRICS)), None)

    @cached_property
    def has_foreign_metric(self) -> bool:
        """A custom metric that is not ours, and so may read any part of a case."""
        return any(each.is_custom and not each.own for each in self.criteria.values())

    @cached_property
    def options(self) -> dict[str, Any]:
        """What ADK reads of it, for telling whether two configs score alike."""
        if self.file is None:
            return {"criteria": DEFAULT_CRITERIA}
        found = {name: self.file.ref.field(name).value for name in _OPTIONS}
        return {name: value for name, value in found.items() if value}

    @property
    def by_default(self) -> str:
        """For messages, after a metric's name."""
        return "" if self.path else ", which ADK scores when no config is found,"

    def source_of(self, criterion: Criterion) -> list[tuple[Location | None, str]]:
        """For a finding's related places."""
        location = self.file.location(criterion.ref.path, "key") if self.file else None
        return [(location, f"{criterion.name} is set here")]


@tracked
def config_in_force(
    files: Files, folder: Path, root: Path, setting: Path | None, version: AdkVersion
) -> Config:
    given = setting if setting and not is_for_agents_cli(files, setting) else None
    return read_config(files, given or discovered_config(files, folder, root), version)


@tracked
def discovered_config(files: Files, folder: Path, root: Path) -> Path | None:
    candidates = [folder / "test_config.json"]
    candidates += [each / "eval_config.json" for each in folders_up_to(folder, root)]
    paths = filter(files.is_file, candidates)
    return next((each for each in paths if not is_for_agents_cli(files, each)), None)


def is_for_agents_cli(files: Files, path: Path) -> bool:
    """Its configs share our file name, and the `config` setting."""
    file = read_json(files, path)
    keys = file.document.keys if file else ()
    return is_yaml(path) or ("metrics_to_run" in keys and "criteria" not in keys)


@tracked
def read_config(files: Files, path: Path | None, version: AdkVersion) -> Config:
    file = read_json(files, path) if path else None
    ref = file.ref if file else Ref(None if path else {"criteria": DEFAULT_CRITERIA})
    return Config(path, file, {each.name: each for each in criteria_of(ref, version)})


def sets_in(files: Files, folder: Path) -> Iterator[Path]:
    """The files directly in `folder` that look like ADK's sets."""
    for name in files.listing(folder).files:
        text = files.text(folder / name) if name.endswith(".json") else None
        if text and ('"eval_set_id"' in text or '"expected_tool_use"' in text):
            yield folder / name
