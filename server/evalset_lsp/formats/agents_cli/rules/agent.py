"""Names in a case's history that the agent does not have. The rules are ADK's."""

from collections.abc import Iterator

from evalset_lsp.core.findings import Finding
from evalset_lsp.formats.adk.rules.agents import unknown_agent, unknown_agents
from evalset_lsp.formats.adk.rules.tools import impossible_calls
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, as_adk_case

# agents-cli turns "model" into the root agent's name, and Google's guide allows "tool".
_GENERAL_AUTHORS = ("user", "model", "tool")
_OUTCOME = ", so the agent is shown this as a stranger's words"


def unknown_names(view: CaseView, around: Surroundings) -> Iterator[Finding]:
    case, project = as_adk_case(view), around.adk
    yield from impossible_calls(case, project)
    yield from unknown_agents(case, project)
    # The last event has to be the user's, which is another rule.
    for author in (event.key("author") for event in view.events[:-1]):
        if author.value not in _GENERAL_AUTHORS:
            yield from unknown_agent(author, project.all_agents, _OUTCOME, "warning")
