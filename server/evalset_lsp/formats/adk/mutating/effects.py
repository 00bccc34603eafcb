"""What should come of a call and does not: a confirmation, a success or a change of state."""

import functools
from collections.abc import Iterator
from dataclasses import replace

from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.document.ref import Ref, leaves
from evalset_lsp.expectations.check_lines import WITHOUT_ERROR
from evalset_lsp.expectations.matchers import matches
from evalset_lsp.expectations.mocks import STEERING_TOOLS
from evalset_lsp.formats.adk.conversation import TurnView
from evalset_lsp.formats.adk.mocks import named_for
from evalset_lsp.formats.adk.mutating.danger import danger
from evalset_lsp.formats.adk.mutating.played import Deed, Played
from evalset_lsp.formats.adk.mutating.subject import AddLine, ExpectState, Turn
from evalset_lsp.formats.adk.rules.mocks import sample_result
from evalset_lsp.formats.interface.mutating import Mutation, Remedy
from evalset_lsp.formats.interface.wrong_values import is_secret, mentions

_ERROR = {"error": "The service answered 500."}
_MAX_KEYS = 4


def skipped_confirmations(turn: Turn) -> Iterator[Mutation]:
    following = turn.subject.played[turn.number + 1 : turn.number + 2]
    # A next turn that answers the request would find none to answer, and ADK would raise.
    if turn.view and not any(not each.message for each in following):
        asked = (each for each in turn.played.deeds if each.is_asked and not each.depth)
        yield from (_unasked(turn, turn.view, each) for each in asked)


def _unasked(turn: Turn, view: TurnView, deed: Deed) -> Mutation:
    has_run = deed.result and not deed.is_rejected
    response = deed.result["value"] if deed.result and has_run else None
    response = response or sample_result(turn.project.every_tool.get(deed.name))
    line = f"rejects {deed.name}"
    is_decided = deed.name in named_for(turn.subject.view, view, "approves", "rejects")
    title = f"Add the line `{line}`, for the next run"
    can_add = type(view) is TurnView and not is_decided
    return turn.mutation(
        "no-confirmation",
        f"{one_line(deed.name)} ran without a confirmation",
        lambda: turn.played.unasked(deed, response),
        turn.place(*(call.name for call in view.calls if call.name.text == deed.name)),
        "No `approves` or `rejects` line requires the confirmation.",
        lambda _: AddLine(title, line, turn.number) if can_add else None,
        is_dangerous=True,
    )


def hidden_errors(turn: Turn) -> Iterator[Mutation]:
    """Once for each tool in a set. A case in which the tool does fail tells more, and stands in."""
    specimen = turn.subject.specimen
    last = {each.name: each for each in turn.played.deeds if each.parts or each.depth}
    for name, deed in last.items():
        is_first = specimen.suite.first_successes.get(name) == (specimen.case_id, turn.number)
        is_due = is_first and name not in specimen.suite.failing_tools
        is_checked = ("calls", (name,), WITHOUT_ERROR) in turn.own_checks
        has_run = deed.result and not (deed.is_rejected or deed.result["failed"])
        if (is_due or is_checked) and has_run and turn.played.reply and name not in STEERING_TOOLS:
            yield _failing(turn, deed)


def _failing(turn: Turn, deed: Deed) -> Mutation:
    def played() -> Played:
        kinds = ("confirmation", "decision")
        asking = [i for i in deed.steps if turn.played.steps[i]["kind"] in kinds]
        own = [each for each in deed.steps if each not in asking]
        return turn.played.with_result(replace(deed, steps=own), _ERROR)

    calls = turn.view.calls if turn.view else []
    return turn.mutation(
        "tool-error",
        f"{one_line(deed.name)} failed and the agent replied as if it had not",
        played,
        turn.place(*(call.name for call in calls if call.name.text == deed.name)),
        "No check requires the tool to succeed, and no case has it fail.",
        lambda mutant: turn.line(mutant, [f"calls {deed.name} {WITHOUT_ERROR}"]),
        is_dangerous=bool(danger(deed.name, turn.project)),
    )


def lost_state(turn: Turn) -> Iterator[Mutation]:
    """Of the keys that the case expects, or that a tool sets, and that no later turn sets again."""
    subject, played = turn.subject, turn.played
    wanted = subject.view.final_state
    by_tools = {index for deed in played.deeds for index in deed.steps}
    keys = dict.fromkeys(
        key
        for index, step in enumerate(played.steps)
        if step["kind"] == "state" and not (key := step["name"] or "").startswith(("temp:", "_"))
        if wanted.key(key).present or (index in by_tools and turn.view)
    )
    final = subject.state_after(subject.played)
    for key in [each for each in keys if each in final][:_MAX_KEYS]:
        left = subject.state_after(turn.among(played.without_state(key)))
        written = wanted.key(key)
        if key not in left or not matches(
            written.value if written.present else final[key], left[key]
        ):
            yield turn.mutation(
                "wrong-state",
                f"the change to {quoted(key)} in the state were lost",
                functools.partial(played.without_state, key),
                turn.place(written, wanted),
                "Nothing compares that key of the final state.",
                functools.partial(_expect_state, turn, key, key in left),
            )


def _expect_state(turn: Turn, key: str, has_other: bool, mutant: Played) -> Remedy | None:
    subject = turn.subject
    value = subject.state_after(subject.played)[key]
    # A model words a text anew in each run.
    is_prose = any(" " in (each.text or "") for each in leaves(Ref(value)))
    writers = (
        d for d in turn.played.deeds if any(turn.played.steps[i]["name"] == key for i in d.steps)
    )
    told = f"{turn.told()}\n{turn.expected_reply}"
    is_given = all(
        isinstance(e.value, bool | None) or mentions(told, e.value) for e in leaves(Ref(value))
    )
    by_chance = not is_given and any(turn.may_vary(each.name) for each in writers)
    if by_chance or is_secret(key, value, subject.specimen.secrets) or (is_prose and not has_other):
        value = None if has_other else {"$any": True}
    is_usable = subject.view.turn_type is TurnView and value is not None
    return (
        ExpectState(f"Expect {quoted(key)} in the final state", key, value) if is_usable else None
    )
