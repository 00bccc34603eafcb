"""A conversation as a case: its last message is answered, and all before it is history."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from evalset_lsp.core.markup import quoted
from evalset_lsp.document.ref import Ref, replaced
from evalset_lsp.formats.adk.conversation import with_text
from evalset_lsp.formats.agents_cli.cases import CaseView
from evalset_lsp.formats.interface.manager import Row
from evalset_lsp.formats.interface.plan import ManageError

if TYPE_CHECKING:
    from evalset_lsp.results.model import TurnResult

Json = dict[str, Any]

ROOT_AGENT = "model"  # agents-cli puts the root agent's name in place of this author


class Exchange(NamedTuple):
    """Both are contents."""

    message: Json
    reply: Json | None = None
    author: str = ROOT_AGENT


def content(role: str, text: str) -> Json:
    return {"role": role, "parts": [{"text": text}]}


def exchanges_of(turns: Sequence[TurnResult]) -> list[Exchange]:
    return [
        Exchange(
            content("user", turn.user_text),
            content("model", turn.actual_response) if turn.actual_response else None,
            next(
                (s.author for s in reversed(turn.trace) if s.kind == "text" and not s.depth),
                ROOT_AGENT,
            ),
        )
        for turn in turns
    ]


def asking(exchanges: Sequence[Exchange]) -> Json:
    """The part of a case that the agent sees."""
    *earlier, last = exchanges
    if not earlier:
        return {"prompt": last.message}
    turns = []
    for index, (message, reply, author) in enumerate([*earlier, last._replace(reply=None)]):
        events = [{"author": "user", "content": message}]
        events += [{"author": author, "content": reply}] if reply else []
        turns.append({"turn_index": index, "events": events})
    return {"agent_data": {"turns": turns}}


def new_case(case_id: str, exchanges: Sequence[Exchange]) -> Json:
    reference = {"reference": {"response": reply}} if (reply := exchanges[-1].reply) else {}
    return {"eval_case_id": case_id, **asking(exchanges), **reference}


def imported_case(row: Row, old: Ref | None) -> Json:
    """A row is the message that an `old` case asks last, and its reference."""
    if old is None:
        reply = content("model", row.reply) if row.reply else None
        return new_case(row.id, [Exchange(content("user", row.message), reply)])
    view, reference = CaseView(old), old.key("reference")
    if not view.message.present:
        raise ManageError(f"The case {quoted(row.id)} has no message that its row could update.")
    case: Json = replaced(
        old.value, view.message.path, with_text(view.message, "user", row.message)
    )
    if row.reply:
        kept = reference.value if reference.is_object else {}
        case["reference"] = kept | {"response": with_text(view.reference, "model", row.reply)}
    return case
