"""One turn of a case: the message, what the agents did, the reply, and how all that scored."""

from collections.abc import Iterator
from typing import Any

from evalset_lsp.formats.interface.viewing import EditKind, Script, WrittenTurn
from evalset_lsp.lsp.panel.blocks import Action, Block, block, note, tone_of
from evalset_lsp.lsp.panel.calls import Doings
from evalset_lsp.lsp.panel.messages import message_block
from evalset_lsp.lsp.panel.scores import score_blocks, unjudged_blocks
from evalset_lsp.lsp.panel.shown import Shown
from evalset_lsp.lsp.panel.source import Source
from evalset_lsp.results.model import MetricResult, RubricVerdict

_WORDS: dict[EditKind, tuple[str, str]] = {
    "require": ("Require words", "Words that the reply must contain"),
    "forbid": ("Forbid words", "Words that the reply must not contain"),
}


def turn_block(source: Source, script: Script, shown: Shown, number: int) -> Block:
    """A simulated user brings about turns that the case does not have."""
    written = script.turns[number] if script.turns else None
    ran, metrics, own = (
        shown.turn(number),
        shown.metrics_at(number),
        written.rubrics if written else (),
    )
    if written:
        text, _, attachments, _ = asked = written.message
        message = message_block("user", text, attachments, link=source.to_json(asked))
    else:
        message = message_block("simulated user", ran.user_text if ran else "")
    doings = Doings(source, ran, number if written else None, written, shown.matching(number))
    # A repetition keeps why it failed, and no scores.
    faults = [] if shown.repetition is None else [e for e in shown.failures if e.turn == number]

    def is_about_it(metric: MetricResult, verdict: RubricVerdict) -> bool:
        is_own = len(shown.played.turns) == 1 or any(each.label == verdict.id for each in own)
        return is_own or metric.subject != "checks" or verdict.score != 1

    children = [
        message,
        *doings.blocks(_reply(source, shown, number, written)),
        *([note(ran.note)] if ran and ran.note else []),
        *(note(each.message, tone_of("failed", is_stale=source.is_stale)) for each in faults),
        *score_blocks(source, metrics, [*own, *script.rubrics], is_about_it),
        *unjudged_blocks(source, own, metrics),
    ]
    link = source.to_json(written)
    return block("turn", f"Turn {number + 1}", key=f"turn {number}", link=link, children=children)


def _reply(source: Source, shown: Shown, number: int, written: WrittenTurn | None) -> Block | None:
    ran, wanted, sent = shown.turn(number), written and written.reply, shown.attachments(number)
    said, expected = (ran and ran.actual_response) or "", wanted.text if wanted else ""
    if not (said or wanted or sent):
        return None
    statuses = {each.status for each in shown.metrics_at(number) if each.subject == "response"}
    worst = next((s for s in ("failed", "not_evaluated", "passed") if s in statuses), None)
    rest: dict[str, Any] = {
        "link": source.to_json(wanted),
        "tone": worst and tone_of(worst, is_stale=source.is_stale),
        "actions": list(_edits(source, number if written else None, said not in ("", expected))),
    }
    if wanted and not ran:
        return message_block("expected reply", expected, wanted.attachments, **rest)
    if not wanted or said == expected:
        return message_block("reply", said, sent, **rest)
    sides = [
        message_block("expected", expected, wanted.attachments, (said, "expected")),
        message_block("actual", said or "(nothing)", sent, (expected, "actual")),
    ]
    return block("message", "reply", children=sides, **rest)


def _edits(source: Source, turn: int | None, differs: bool) -> Iterator[Action]:
    kinds = source.edit_kinds(turn, None)
    if differs and turn is not None and "accept" in kinds:
        yield source.edit("Accept", "Expect this reply", "accept", turn=turn)
    for kind in (each for each in _WORDS if each in kinds):
        title, prompt = _WORDS[kind]
        edit = source.edit(title, prompt, kind, turn=turn)
        yield edit | {"ask": {"key": "text", "prompt": prompt, "value": ""}}
