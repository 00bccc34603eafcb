"""One view of a dataset's case."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalset_lsp.core.naming import id_from_words
from evalset_lsp.document.ref import Ref
from evalset_lsp.formats.adk.conversation import text_of


@dataclass(frozen=True)
class CaseView:
    ref: Ref

    @property
    def own_id(self) -> Ref:
        return self.ref.field("eval_case_id")

    @property
    def id(self) -> str:
        """A case without one is named after what it asks, which moving it does not change."""
        return self.own_id.text or id_from_words(text_of(self.message), self.asked)

    @property
    def prompt(self) -> Ref:
        return self.ref.key("prompt")

    @property
    def data(self) -> Ref:
        return self.ref.field("agent_data")

    @property
    def turns(self) -> list[Ref]:
        return self.data.key("turns").items()

    @cached_property
    def events(self) -> list[Ref]:
        return [event for turn in self.turns for event in turn.key("events").items()]

    @property
    def user_events(self) -> list[Ref]:
        return [event for event in self.events if event.key("author").value == "user"]

    @property
    def message(self) -> Ref:
        """The content that the agent answers."""
        if self.prompt.value or not self.user_events:
            return self.prompt
        return self.user_events[-1].key("content")

    @property
    def reference(self) -> Ref:
        """The expected answer's content."""
        return self.ref.key("reference").key("response")

    @property
    def asked(self) -> Any:
        """All that reaches the agent."""
        return [self.prompt.value, [event.value for event in self.events]]
