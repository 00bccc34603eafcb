"""Judges that ADK cannot make, and options that a metric accepts and never reads."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.core.rules import IGNORED_KEY
from evalset_lsp.document.edits import Put, Remove
from evalset_lsp.expectations.matchers import is_true
from evalset_lsp.formats.adk.criteria import Criterion
from evalset_lsp.formats.adk.metrics import JUDGE_PLACEHOLDER, MEANING_MATCH, REPLY_RUBRICS
from evalset_lsp.formats.adk.models import by_name, lacking_behaviour
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import config_example
from evalset_lsp.formats.adk.rules.releases import ADK_VERSION
from evalset_lsp.formats.adk.versions import AdkVersion, upgrade_advice

_EARLIER_TEXT = "include_intermediate_responses_in_final"
_SKIPPED = "so it skips this metric and can still report a pass"

JUDGE_MODEL = Rule(
    "judge-model",
    "error",
    what=f"`judge_model` is empty, or is still the placeholder `{JUDGE_PLACEHOLDER}`.",
    why="ADK finds no such model, skips the metric and can still report a pass.",
    remedy="Name a model. A fix offers the agent's own, where a judge can reach that.",
    example=config_example(
        {MEANING_MATCH: {"threshold": 1, "judge_model_options": {"judge_model": JUDGE_PLACEHOLDER}}}
    ),
)


def unusable_judge(criterion: Criterion, project: Project) -> Iterator[Finding]:
    given, version, own = criterion.judge_model, project.version, project.judge.name
    if not criterion.asks_a_model or given.text is None:
        return
    mend = fix(f"Use the agent's model, {quoted(own)}", Put(given.path, own)) if own else None
    config = criterion.ref.field("judge_model_options").field("judge_model_config")
    lacks_config = config.value is None and not version.has("gives the judge a config")
    if given.text.strip() in ("", JUDGE_PLACEHOLDER):
        message = "The judge has no model yet. ADK finds none of this name, "
        yield JUDGE_MODEL.finding(given.path, f"{message}{_SKIPPED}. Name one.", mend)
    elif project.registers_models:
        return
    elif needed := lacking_behaviour(by_name(given.text), version):
        message = f"ADK {version.text} cannot make a judge of this provider, {_SKIPPED}."
        yield ADK_VERSION.finding(given.path, f"{message} {upgrade_advice(needed)}", mend)
    elif by_name(given.text).is_lite_llm and lacks_config:
        yield ADK_VERSION.finding(
            given.path,
            f'In ADK {version.text}, this judge needs a "{config.name}". It raises without one, '
            f"{_SKIPPED}.",
            fix(f'Add "{config.name}"', Put(config.path, {})),
        )


def unread_option(criterion: Criterion, version: AdkVersion) -> Iterator[Finding]:
    """Every criterion has this key, and two metrics read it."""
    given = criterion.ref.field(_EARLIER_TEXT)
    if not is_true(given.value) or not version.has_key(f"*.{_EARLIER_TEXT}"):
        return
    if criterion.name not in (MEANING_MATCH, REPLY_RUBRICS):
        yield IGNORED_KEY.finding(
            given.path,
            f"{criterion.name} never reads {quoted(given.name)}, although ADK accepts it here. "
            f"Only {MEANING_MATCH} and {REPLY_RUBRICS} do.",
            fix(f"Remove {quoted(given.name)}", Remove(given.path)),
            part="key",
            severity="warning",
        )
    elif criterion.name == MEANING_MATCH and not version.has("match judge reads earlier text"):
        yield ADK_VERSION.finding(
            given.path,
            f"In ADK {version.text}, {criterion.name} never reads this, and judges only the last "
            f"reply. {upgrade_advice('match judge reads earlier text')}",
            part="key",
        )
