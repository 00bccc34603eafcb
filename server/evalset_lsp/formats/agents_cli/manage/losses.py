"""What both directions of a conversion share: above all, the list of what does not carry over."""

from collections.abc import Callable, Collection
from typing import Any

from evalset_lsp.core.markup import listed, quoted
from evalset_lsp.document.ref import Ref
from evalset_lsp.document.spelling import snake

EXPECTED_CALLS = "expected_tool_calls"  # a custom key, which agents-cli hands to code metrics


class Losses:
    def __init__(self) -> None:
        self._cases: dict[str, dict[str, None]] = {}

    def of(self, case_id: str) -> Callable[[str], None]:
        return lambda what: self._cases.setdefault(what, {}).update({case_id: None})

    def others(self, case_id: str, owner: Ref, handled: Collection[str]) -> None:
        """Whatever else holds something is lost, so that no key goes unmentioned."""
        for member in owner.members():
            if snake(member.name) not in handled and member.value not in (None, "", [], {}):
                self.of(case_id)(f"Lost: {quoted(member.name)}")

    @property
    def notes(self) -> list[str]:
        return [f"{what} ({listed(ids)})." for what, ids in self._cases.items()]


def plain_content(content: Ref, role: str) -> dict[str, Any]:
    """Without the nulls that ADK writes, whose keys another release may not know."""
    parts = [
        {snake(each.name): each.value for each in part.members() if each.value is not None}
        for part in content.key("parts").items()
    ]
    return {"role": content.key("role").text or role, "parts": parts}
