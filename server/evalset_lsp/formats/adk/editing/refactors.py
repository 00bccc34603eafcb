"""Edits that are offered although nothing is wrong."""

from collections.abc import Iterator
from typing import Any

from evalset_lsp.core.findings import Fix, NewFile, fix
from evalset_lsp.document.edits import Put
from evalset_lsp.document.snippets import Suggestion
from evalset_lsp.document.spelling import camel
from evalset_lsp.expectations.matchers import MATCH_TYPES
from evalset_lsp.formats.adk.criteria import Criterion, new_criterion
from evalset_lsp.formats.adk.editing.enabling import new_config_path
from evalset_lsp.formats.adk.files.base import AdkFile
from evalset_lsp.formats.adk.metrics import (
    DEFAULT_CRITERIA,
    HALLUCINATIONS,
    MEANING_MATCH,
    REPLY_RUBRICS,
    SAFETY,
    TRAJECTORY,
)
from evalset_lsp.formats.adk.models import Judge
from evalset_lsp.formats.interface.evalfile import Source
from evalset_lsp.schema.completion import uses_aliases


def _criteria_by_goal(judge: Judge) -> dict[str, dict[str, Any]]:
    def listed(*names: str) -> dict[str, Any]:
        return {name: new_criterion(name, judge) for name in names}

    def by_rubric(metric: str, name: str, statement: str) -> dict[str, Any]:
        rubric = {"rubric_id": name, "rubric_content": {"text_property": statement}}
        return {metric: new_criterion(metric, judge) | {"rubrics": [rubric]}}

    return {
        "regression tests": DEFAULT_CRITERIA,
        "answers that are right in any wording": listed(MEANING_MATCH),
        "reply quality without a reference": by_rubric(
            REPLY_RUBRICS, "on_topic", "The reply answers what was asked."
        ),
        "sensible tool use": by_rubric(
            "rubric_based_tool_use_quality_v1", "needed", "Every tool call serves the request."
        ),
        "invented facts": listed(HALLUCINATIONS),
        "safety": listed(SAFETY),
        "simulated conversations": listed(HALLUCINATIONS, SAFETY),
        "image, audio or file input": listed(TRAJECTORY),
    }


def create_config(source: Source, judge: Judge) -> Iterator[Fix]:
    path = new_config_path(source.path.parent)
    style = source.document.style
    for goal, criteria in _criteria_by_goal(judge).items():
        text = style.render({"criteria": criteria}) + style.newline
        yield Fix(f"Create {path.name} for {goal}", elsewhere=(NewFile(path, text),))


def add_criteria(judge: Judge) -> Iterator[Fix]:
    for goal, criteria in _criteria_by_goal(judge).items():
        yield fix(f"Add criteria for {goal}", Put(("criteria",), criteria))


def config_snippets(judge: Judge) -> Iterator[Suggestion]:
    for goal, criteria in _criteria_by_goal(judge).items():
        yield Suggestion(
            f"config for {goal}", {"criteria": criteria}, ", ".join(criteria), is_snippet=True
        )


def rework_criterion(criterion: Criterion, file: AdkFile) -> Iterator[Fix]:
    ref, metric = criterion.ref, criterion.metric or criterion.own
    if criterion.threshold is None:
        return
    spell = camel if uses_aliases(file.schema, file.document.text) else str
    options = ref.value if ref.is_object else {"threshold": ref.value}
    if not ref.is_object:
        yield fix("Expand into an object of options", Put(ref.path, options))
    if metric and metric.criterion.startswith("Tool"):
        given = ref.field("match_type")
        key = given.name if given.present else spell("match_type")
        for number, name in enumerate(MATCH_TYPES):
            if name != criterion.match_type:
                value = name if file.version.has("named match types") else number
                yield fix(f"Match calls {name}", Put(ref.path, options | {key: value}))
