"""What older releases of ADK mishandle."""

import re
from collections.abc import Iterator

from evalset_lsp.adk.conversation import CaseView
from evalset_lsp.adk.criteria import MATCH_TYPES, Criterion
from evalset_lsp.adk.metrics import RESPONSE_MATCH, TRAJECTORY
from evalset_lsp.adk.project import Project
from evalset_lsp.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.adk.versions import AdkVersion, upgrade_advice
from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.document.edits import Put

# Chinese, Japanese or Korean, or a word of a script from Greek to Khmer. One letter is a symbol.
_NON_LATIN = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]|[\u0370-\u17ff]{3}")

ADK_VERSION = Rule(
    "adk-version",
    "warning",
    what="The project's release of ADK mishandles this: text in a non-Latin script under "
    "`response_match_score`, a call without `args`, a named `match_type`, a case's rubrics, or an "
    "option that is newer than the release. It is silent when the release is unknown.",
    why="The score is 0, or the option or metric is ignored, however the agent behaves.",
    remedy="Apply the fix where there is one, or upgrade to the release that the message names.",
    example=evalset_example(
        case(turn({"name": "list_bookings"})),
        agent="""
            def list_bookings() -> list:
                return []

            root_agent = Agent(name="travel", tools=[list_bookings])
        """,
        adk_version="1.40.0",
    ),
)


def unscored_script(view: CaseView, project: Project) -> Iterator[Finding]:
    if project.version.has("scores non-Latin text") or not project.config.scoring(RESPONSE_MATCH):
        return
    for each in view.turns:
        if _NON_LATIN.search(each.response_text):
            yield ADK_VERSION.finding(
                each.response.path,
                f"In ADK {project.version.text}, {RESPONSE_MATCH} ignores text in non-Latin "
                f"scripts, so even an identical reply can score 0. "
                f"{upgrade_advice('scores non-Latin text')} Or use final_response_match_v2.",
            )


def omitted_args(view: CaseView, project: Project) -> Iterator[Finding]:
    if project.version.has("omitted args") or not project.wants_equal_arguments:
        return
    for call in (call for each in view.turns if not each.is_recorded for call in each.calls):
        tool = project.tool(call.name.text)
        needs_arguments = tool and any(parameter.required for parameter in tool.parameters or ())
        if call.args.value is None and call.args.name == "args" and not needs_arguments:
            yield ADK_VERSION.finding(
                call.ref.path,
                f'In ADK {project.version.text}, a call without "args" matches no actual call. '
                'Write "args": {}.',
                fix('Add "args": {}', Put(call.args.path, {})),
            )


def ignored_case_rubrics(view: CaseView, project: Project) -> Iterator[Finding]:
    version = project.version
    if version.has("rubrics without config"):
        return
    bare = {
        criterion.metric.rubric_type: criterion
        for criterion in project.config.criteria.values()
        if criterion.metric
        and criterion.metric.rubric_type
        and not criterion.ref.key("rubrics").value
    }
    for owner in (view.ref, *(each.ref for each in view.turns)):
        rubrics = owner.key("rubrics")
        skipped = [bare[t] for r in rubrics.items() if (t := r.key("type").text) and t in bare]
        if rubrics.items() and not version.has("case rubrics"):
            message = f"ADK {version.text} ignores these rubrics. {upgrade_advice('case rubrics')}"
            yield ADK_VERSION.finding(rubrics.path, f"{message} Or move them to the config.")
        elif skipped:
            yield ADK_VERSION.finding(
                rubrics.path,
                f"ADK {version.text} skips {skipped[0].name} unless the config has a rubric too. "
                + upgrade_advice("rubrics without config"),
                related=project.config.source_of(skipped[0]),
            )


def named_match_type(criterion: Criterion, version: AdkVersion) -> Iterator[Finding]:
    given, name = criterion.ref.field("match_type"), criterion.match_type
    if (
        criterion.name == TRAJECTORY
        and given.text
        and name
        and not version.has("named match types")
    ):
        number = MATCH_TYPES.index(name)
        yield ADK_VERSION.finding(
            given.path,
            f"ADK {version.text} takes no names here, so it skips this metric and can still report "
            f"a pass. Write {number} for {name}.",
            fix(f"Change to {number}", Put(given.path, number)),
        )
