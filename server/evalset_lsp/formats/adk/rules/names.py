"""Ids and names that ADK cannot use, or that disagree with the agent's."""

import json
import re
from collections.abc import Iterator

from evalset_lsp.core.findings import Finding, Fix, Replacement, Rule, fix
from evalset_lsp.core.markup import quoted
from evalset_lsp.document.edits import Put
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import CaseView
from evalset_lsp.formats.adk.project import Project
from evalset_lsp.formats.adk.rules.examples import SEARCH, case, evalset_example, turn

UNUSABLE_ID = Rule(
    "unusable-id",
    "warning",
    what="A case id holds `:` or `,`. It is an error when the set id cannot be part of "
    "a file name.",
    why="`adk eval file:id` splits at those characters and then runs nothing, without a message. "
    "ADK names its result file after the set.",
    remedy="Use letters, digits and underscores.",
    example=evalset_example(case(turn(SEARCH), eval_id="search:london")),
)


def unusable_case_id(view: CaseView, project: Project) -> Iterator[Finding]:
    if view.id.text and (separator := re.search("[:,]", view.id.text)):
        message = (
            f'`adk eval` cannot select a case whose id holds "{separator[0]}"; it runs nothing.'
        )
        yield UNUSABLE_ID.finding(view.id.path, message, _underscores(view.id, "[:,] *"))


def unusable_set_id(set_id: Ref, project: Project) -> Iterator[Finding]:
    if set_id.text is None or not project.version.has("checks set id"):
        return
    forbidden = r"[/\\\x00]|^[A-Za-z]:|^\.{0,2}$"
    if re.search(forbidden, set_id.text):
        message = "ADK names its result file after this id and cannot, so the run ends in an error."
        yield UNUSABLE_ID.finding(
            set_id.path, message, _underscores(set_id, forbidden), severity="error"
        )


def _underscores(name: Ref, pattern: str) -> Fix:
    mended = re.sub(pattern, "_", name.value)
    return fix(f"Change to {quoted(mended)}", Put(name.path, mended))


SESSION_APP_NAME = Rule(
    "session-app-name",
    "information",
    what="`session_input.app_name` is neither the agent's folder nor its `App`'s name. It is an "
    "error when empty.",
    why="Any other name runs, but suggests that the case was written for another agent. With an "
    "empty one the case fails.",
    remedy="Use the agent's name.",
    example=evalset_example(
        case(turn(SEARCH), session_input={"app_name": "old_app", "user_id": "u"})
    ),
)


def session_app_name(view: CaseView, project: Project) -> Iterator[Finding]:
    given, facts = view.app_name, project.agent
    folder = project.app_name
    use_folder = fix(f"Change to {quoted(folder)}", Put(given.path, folder))
    if given.text == "":
        message = "With an empty app_name ADK cannot find the session, so this case fails."
        yield SESSION_APP_NAME.finding(given.path, message, use_folder, severity="error")
    elif facts and given.text and given.text not in (folder, facts.app_name):
        message = (
            f"By convention app_name is the agent's folder, {quoted(folder)}. "
            f"The case runs under {quoted(given.text)} all the same."
        )
        yield SESSION_APP_NAME.finding(given.path, message, use_folder)


APP_NAME_MISMATCH = Rule(
    "app-name-mismatch",
    "warning",
    what="`App(name=...)` differs from the agent's folder. It is shown on that line, and once in "
    "each evalset.",
    why="`adk eval` tolerates it, but a `Runner` whose session was created under the other name "
    'raises "Session not found".',
    remedy="Name the `App` after its folder.",
    example=evalset_example(
        case(turn()),
        agent="""
            from google.adk.apps import App

            root_agent = Agent(name="travel")
            app = App(name="flight_booking", root_agent=root_agent)
        """,
    ),
)


def app_name_mismatch(anchor: JsonPath, project: Project) -> Iterator[Finding]:
    facts = project.agent
    if facts is None or facts.app_name in (None, facts.folder.name):
        return
    folder, literal = facts.folder.name, facts.app_name_location
    message = (
        f"The App is named {quoted(facts.app_name or '')} but its folder is {quoted(folder)}. "
        "`adk eval` tolerates that; a Runner whose session uses the other name raises "
        '"Session not found".'
    )
    rename = None
    if literal and folder.isidentifier():
        replacement = Replacement(literal, json.dumps(folder, ensure_ascii=False))
        rename = Fix(f"Rename the App to {quoted(folder)}", elsewhere=(replacement,))
    yield APP_NAME_MISMATCH.finding(
        anchor, message, rename, part="key", related=[(literal, "Named here")]
    )
    if literal:
        yield APP_NAME_MISMATCH.finding((), message, rename, location=literal)
