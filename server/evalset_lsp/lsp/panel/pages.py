"""Puts a page together: a set's table, or a case's turns and then those that are being recorded."""

from typing import Any

from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.lsp.conversations import Conversations, OpenConversation
from evalset_lsp.lsp.editor import Editor, View
from evalset_lsp.lsp.panel import talk
from evalset_lsp.lsp.panel.blocks import Block, block, note
from evalset_lsp.lsp.panel.case import CasePage
from evalset_lsp.lsp.panel.source import Place, Source
from evalset_lsp.lsp.panel.table import set_page

TURNS = 20  # on a page


def page(editor: Editor, view: View, place: Place, cursor: JsonPath | None) -> dict[str, Any]:
    """`cursor` is a path in the case, and decides the turn."""
    file, conversations = view.file, editor.shared(Conversations)
    index = place.case_in(file)
    # Under a case that cannot be continued, the box starts a new one.
    case_id = file.cases[index].id if index is not None and file.viewing.can_talk(index) else None
    held = conversations.about(file, case_id) if case_id or place.is_new else None
    if index is not None:
        case = CasePage(editor, view, place, index)
        case.place.turn = place.turn if cursor is None else case.turn_at(cursor)
        content = _turns(editor, view, case.place, case, held)
    elif place.is_new:
        content = _turns(editor, view, place, None, held)
    else:
        content = set_page(editor, view, place)
    notes = [talk.reminder(view, each) for each in conversations.of(file) if each is not held]
    if not file.document.is_valid():
        notes.append(note("The file has a syntax error, so this may be incomplete.", "incomplete"))
    content["blocks"][1:1] = notes
    box = talk.message_box(view, place, case_id, held) if file.viewing.can_talk(None) else None
    return content | {"box": box}


def _turns(
    editor: Editor, view: View, place: Place, case: CasePage | None, held: OpenConversation | None
) -> dict[str, Any]:
    """Some at a time: those around the wanted one, or else the first, or while talking the last."""
    source, known = Source(editor, view, place), case.turn_count if case else 0
    count = known + (len(held.draft.turns) if held else 0)
    wanted = None if place.turn is None else min(place.turn, max(count - 1, 0))
    first = max(count - TURNS, 0) if held and wanted is None else (wanted or 0) // TURNS * TURNS
    end = min(first + TURNS, count)

    def other_turns(title: str, turn: int) -> Block:
        shown = f"Turns {first + 1} to {end} of {count}"
        return note(shown, key=title, actions=[place.to(title, turn=turn)])

    blocks = list(case.opening()) if case else [_new_head(view, place, held)]
    blocks += [other_turns("Earlier turns", first - 1)] if first else []
    if case:
        blocks += map(case.turn, range(first, min(end, known)))
    if held:
        blocks += (talk.new_turn(source, held, n, known) for n in range(max(first, known), end))
    if end < count:
        blocks.append(other_turns("Later turns", end))
    elif held:
        blocks += talk.unanswered_turns(source, held, count)
    elif case:
        blocks += case.closing()
    focus = None if wanted is None else f"turn {wanted}"
    return {"place": place.dumped(), "blocks": blocks, "focus": focus}


def _new_head(view: View, place: Place, held: OpenConversation | None) -> Block:
    name = (held.draft.name if held else place.name) or "A new case"
    back = Place(uri=view.uri).to("All cases")
    return block("head", name, f"for {view.file.path.name}", key="head", actions=[back])
