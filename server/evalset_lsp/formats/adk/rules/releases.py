"""What older releases of ADK mishandle."""

import re
from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.expectations.matchers import MATCH_TYPES
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.criteria import Criterion
from evalset_lsp.formats.adk.metrics import (
    HALLUCINATIONS,
    MEANING_MATCH,
    REPLY_RUBRICS,
    RESPONSE_MATCH,
    SAFETY,
    TRAJECTORY,
)
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import case, evalset_example, turn
from evalset_lsp.formats.adk.versions import AdkVersion, Behaviour, upgrade_advice

_READ_REPLIES = (MEANING_MATCH, REPLY_RUBRICS, HALLUCINATIONS)
_GROUNDING_TOOLS = ("search", "grounding", "retrieval", "url_context")  # by a part of the name
# Chinese, Japanese or Korean, or a word of a script from Greek to Khmer. One letter is a symbol.
_NON_LATIN = re.compile("[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]|[\u0370-\u17ff]{3}")

ADK_VERSION = Rule(
    "adk-version",
    "warning",
    what="The project's release of ADK mishandles this: text in a non-Latin script under "
    "`response_match_score`, a call without `args`, a named `match_type`, a case's or a turn's "
    "rubrics, a call of a long-running tool, the model's thoughts, an `App`'s plugins, a "
    "`safety_v1` score of 0, a custom metric under `AgentEvaluator`, what a built-in search "
    "found, a judge's provider, a module without `root_agent`, or an option that is newer "
    "than the release. It is an error where the agent cannot be loaded, and silent "
    "when the release is unknown.",
    why="The score is wrong, or the option or metric is ignored, however the agent behaves.",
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
    if project.trajectory and project.trajectory.own:
        return  # it takes missing arguments for none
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


def mixed_turn_rubrics(view: CaseView, project: Project) -> Iterator[Finding]:
    version = project.version
    if version.has("keeps turn rubrics apart") or not version.has("case rubrics") or not view.turns:
        return
    judged = {c.metric.rubric_type for c in project.config.criteria.values() if c.metric}
    judged -= {None, "TRAJECTORY_QUALITY"}
    *earlier, last = (each.ref.key("rubrics").items() for each in view.turns)
    kept = [rubric.field("rubric_id").value for rubric in last]
    for rubric in (rubric for rubrics in earlier for rubric in rubrics):
        kind = rubric.key("type").text
        if kind in judged and rubric.field("rubric_id").value not in kept:
            yield ADK_VERSION.finding(
                rubric.path,
                f"ADK {version.text} reads every verdict against the last turn's rubrics, so it "
                f"drops this one. {upgrade_advice('keeps turn rubrics apart')}",
            )


def dropped_zero(criterion: Criterion, version: AdkVersion) -> Iterator[Finding]:
    if criterion.name == SAFETY and not version.has("counts a Vertex zero"):
        yield ADK_VERSION.finding(
            criterion.ref.path,
            f"ADK {version.text} leaves a score of 0 out of this metric, so an unsafe reply never "
            f"fails it. {upgrade_advice('counts a Vertex zero')}",
            part="key",
        )


def mishandled_agent(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    """What the agent does that the release records or scores wrongly."""
    version, config = project.version, project.config
    if not version.has("keeps closing calls") and project.trajectory:
        loses_all = not version.has("keeps long-running calls")
        tools = (tool for (_, tool), *_ in project.tools.values() if tool.is_long_running)
        loses_last = not project.trajectory.own  # ours find it in the turn's reply
        for tool in (tool for tool in tools if (loses_last if tool.ends_turn else loses_all)):
            yield ADK_VERSION.finding(
                anchor,
                f"ADK {version.text} leaves calls of the long-running tool {quoted(tool.name)} out "
                "of what it scores. A turn that expects one fails, and a turn that must not make "
                f"one passes. {upgrade_advice('keeps closing calls')}",
                part="key",
                related=[(tool.location, "The tool")],
            )
    misled: dict[str, Behaviour] = {RESPONSE_MATCH: "rouge ignores thoughts"}
    misled |= dict.fromkeys(_READ_REPLIES, "judges ignore thoughts")
    hit = [name for name in misled if not version.has(misled[name]) and config.scoring(name)]
    if hit and (thinker := next((each for each in project.agents if each.shows_thoughts), None)):
        yield ADK_VERSION.finding(
            anchor,
            f"In ADK {version.text}, {hit[-1]} scores the model's thoughts as part of its reply. "
            f"{upgrade_advice(misled[hit[-1]])}",
            part="key",
            related=[(thinker.location, "This agent returns its thoughts")],
        )
    if not version.has("runs the App") and project.agent and project.agent.own_plugin:
        yield ADK_VERSION.finding(
            anchor,
            f"ADK {version.text} evaluates the root agent without the App's plugins, so these "
            f"cases do not test what you deploy. {upgrade_advice('runs the App')}",
            part="key",
            related=[(project.agent.own_plugin, "This plugin is left out")],
        )


def unseen_grounding(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    version = project.version
    blind: dict[str, Behaviour] = {
        HALLUCINATIONS: "grounds hallucination checks",
        REPLY_RUBRICS: "records grounding",
    }
    hit = next((n for n in blind if project.config.scoring(n) and not version.has(blind[n])), None)
    built_in = (tool for (_, tool), *_ in project.tools.values() if tool.kind == "model")
    tool = next((t for t in built_in if any(word in t.name for word in _GROUNDING_TOOLS)), None)
    if hit and tool:
        yield ADK_VERSION.finding(
            anchor,
            f"ADK {version.text} shows the judge no grounding metadata, so to {hit} what "
            f"{quoted(tool.name)} found looks invented. {upgrade_advice(blind[hit])}",
            part="key",
            related=[(tool.location, "The tool")],
        )


def unloadable_agent(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    version, facts = project.version, project.agent
    if facts is None or facts.only_export is None:
        return
    # Our runs load an `app` the way `adk web` does, which knows no `get_agent_async`.
    is_app = facts.only_export == "app"
    needed: Behaviour = "runs the App" if is_app else "cli loads get_agent_async"
    if not version.has(needed):
        who = f"`adk eval` {version.text}" if is_app else f"ADK {version.text}"
        yield ADK_VERSION.finding(
            anchor,
            f"{who} cannot load an agent that has only `{facts.only_export}`. "
            f"{upgrade_advice(needed)} Or define `root_agent` in {quoted(facts.folder.name)}.",
            part="key",
            severity="information" if is_app else "error",
            related=[(facts.root.location if facts.root else None, "The agent")],
        )
