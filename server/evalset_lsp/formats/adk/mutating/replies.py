"""Replies that are wrong, and the lines that would tell, in whatever words the right one comes."""

import re
from collections.abc import Iterator

from evalset_lsp.core.markup import one_line
from evalset_lsp.document.ref import Ref, leaves
from evalset_lsp.expectations.check_lines import violations
from evalset_lsp.formats.adk.metrics import RESPONSE_MATCH
from evalset_lsp.formats.adk.mutating.subject import Turn
from evalset_lsp.formats.adk.rules.contradictions import as_checked
from evalset_lsp.formats.interface.mutating import Mutation
from evalset_lsp.formats.interface.wrong_values import (
    NEGATION,
    Reply,
    WrongReply,
    swapped,
)
from evalset_lsp.results.mutants import Kind

_NOT_DENYING = r"(?s)^(?!.*(not|n't) [^.!?]*{})"  # no sentence denies it
_SUCCESS = "That is done. It went through."


def wrong_replies(turn: Turn) -> Iterator[Mutation]:
    if not turn.played.reply:
        return
    specimen = turn.subject.specimen
    values = [each.text for each in leaves(Ref(turn.results())) if each.text]
    reply = Reply(turn.played.reply, turn.expected_reply, turn.told(), values, specimen.secrets)
    for wrong in _claimed_success(turn):
        yield _mutation(turn, "tool-error", reply, wrong)
    # What a simulated user is told in which turn is left to chance.
    others = (
        specimen.suite.replies_to_others(specimen.case_id, turn.played.message) if turn.view else []
    )
    for wrong in reply.wrong(others, specimen.random):
        if not _fits_a_pattern(turn, wrong):
            yield _mutation(turn, "wrong-reply", reply, wrong)


def _claimed_success(turn: Turn) -> Iterator[WrongReply]:
    """Where the agent's last call came to nothing."""
    for deed in [each for each in turn.played.deeds if not each.depth][-1:]:
        if deed.result and (deed.is_rejected or deed.result["failed"]):
            text = turn.subject.specimen.suite.replies_after.get(deed.name, _SUCCESS)
            how = "was rejected" if deed.is_rejected else "failed"
            if text != turn.played.reply:
                yield WrongReply(text, f"claimed success although {one_line(deed.name)} {how}")


def _fits_a_pattern(turn: Turn, wrong: WrongReply) -> bool:
    """Whether a `reply matches` line is about that very fact, and allows the other value too."""
    if wrong.fact is None:
        return False
    without = [as_checked((), swapped(turn.played.reply, wrong.fact, ""))]
    return any(
        violations(check, without) and not violations(check, [as_checked((), wrong.text)])
        for check in turn.checks
        if check.kind == "matches"
    )


def _mutation(turn: Turn, kind: Kind, reply: Reply, wrong: WrongReply) -> Mutation:
    criterion = turn.project.config.reply
    if not turn.expected_reply:
        unnoticed = "The turn expects no reply, and no check reads that much of it."
    elif criterion and criterion.name == RESPONSE_MATCH:
        unnoticed = f"{RESPONSE_MATCH} counts shared words, whatever they mean."
    else:
        unnoticed = "No metric compares the reply with the expected one."
    return turn.mutation(
        kind,
        f"the reply {wrong.change}",
        lambda: turn.played.with_reply(wrong.text, wrong.applied_to),
        turn.place(turn.view.response if turn.view else None),
        unnoticed,
        lambda mutant: turn.line(mutant, _lines(reply, wrong)),
    )


def _lines(reply: Reply, wrong: WrongReply) -> Iterator[str]:
    """The least likely to fail on a right reply in other words first."""
    for fact in [wrong.fact] if wrong.fact else reply.facts():
        if fact[0].isdigit():  # "35" is also in "350"
            pattern = fact.replace(".", r"\.")
            yield rf'reply matches "\b{pattern}\b"'
            yield rf'reply matches "(?<!\d){pattern}(?!\d)"'
        yield f'reply contains "{fact}"'
    yield r'reply matches "\S"'
    # Only this denial, since a right reply may go on with "do not hesitate".
    for denial in wrong.denied(reply.text):
        words = [*reply.facts(), denial.rpartition(" ")[2]] if " " in denial else []
        yield from (f'reply matches "{_NOT_DENYING.format(re.escape(each))}"' for each in words)
        yield f'reply does not contain "{denial}"'
    yield from (f'reply matches "{each}"' for each in (NEGATION, r"not\b|n't", "ません"))
    yield from (f'reply contains "{word}"' for word in reply.words())
    yield 'reply does not contain " not "'
