"""Completion and hover in a case, from the project's metrics and its agent."""

from collections.abc import Iterator

from evalset_lsp.core.markup import code
from evalset_lsp.document.snippets import Hole, Suggestion
from evalset_lsp.formats.adk.editing.mentions import in_case
from evalset_lsp.formats.adk.editing.navigation import Subject, subject_at
from evalset_lsp.formats.adk.editing.suggestions import agent_suggestions
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.agents_cli.needs import ALWAYS_GIVEN
from evalset_lsp.formats.agents_cli.schemas import case_shape
from evalset_lsp.formats.agents_cli.surroundings import Surroundings, as_adk_case
from evalset_lsp.formats.interface.evalfile import Place
from evalset_lsp.formats.interface.tools import Mention, call_mentions


def suggestions(place: Place, around: Surroundings) -> Iterator[Suggestion]:
    if place.in_key and not place.inner:
        for key, metric in around.needs.readers.items():
            if key not in (*ALWAYS_GIVEN, *case_shape().properties):
                yield Suggestion(key, Hole(), f"read by {metric}")
    yield from agent_suggestions(as_adk_case(CaseView(place.scope)), place, around.adk)


def subject(place: Place, around: Surroundings) -> Subject | None:
    if place.case is None:
        return None
    if not (place.in_key and len(place.inner) == 1):
        return subject_at(as_adk_case(CaseView(place.scope)), place, around.adk)
    key, config = case_shape().canonical(str(place.inner[0])), around.project.config
    if name := around.needs.readers.get(key):
        entry = config.metric(name).definition
        places = [config.file.location(entry.path)] if config.file and entry.present else []
        return Subject(f"The metric {code(name)} reads this.", places)
    if key not in case_shape().keys:
        return Subject("A key of your own. Metrics are given it, and the agent is not.", ())
    return None


def mentions(view: CaseView, around: Surroundings) -> Iterator[Mention]:
    """A call in the history expects nothing. A key such as `expected_tools` does."""
    for mention in in_case(as_adk_case(view)):
        yield mention._replace(role="names") if mention.role == "expects" else mention
    for member in view.ref.members():
        if "expected" in member.name and "tool" in member.name.lower():
            for item in member.items() or [member]:
                name = item if item.text else item.key("tool_name")
                name = name if name.present else item.key("name")
                if name.text in around.adk.tools:
                    yield from call_mentions(name, item.key("args"), "expects")
