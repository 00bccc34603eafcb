"""Calls that are missing, added, out of order or given a wrong argument."""

import functools
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalset_lsp.core.markup import counted, one_line
from evalset_lsp.document.nodes import JsonPath
from evalset_lsp.document.ref import Ref, leaves, name_of, replaced
from evalset_lsp.expectations import arg_matchers
from evalset_lsp.expectations.check_lines import DECISIONS
from evalset_lsp.expectations.matchers import in_any_order, matcher_name, matches
from evalset_lsp.expectations.mocks import STEERING_TOOLS
from evalset_lsp.formats.adk.agent.facts import ANY_TOOL
from evalset_lsp.formats.adk.conversation import Call
from evalset_lsp.formats.adk.metrics import PARAMETER_MATCH
from evalset_lsp.formats.adk.mutating.danger import danger
from evalset_lsp.formats.adk.mutating.played import Deed, Played
from evalset_lsp.formats.adk.mutating.subject import CompareCalls, Turn
from evalset_lsp.formats.adk.rules.arguments import sample_value
from evalset_lsp.formats.adk.rules.mocks import sample_result
from evalset_lsp.formats.interface.mutating import Mutation, Remedy
from evalset_lsp.formats.interface.wrong_values import (
    as_text,
    is_secret,
    mentions,
    other_values,
    shown,
)
from evalset_lsp.worker import trace

_MAX_ARGUMENTS = 6  # of a call
_MAX_ADDED = 5  # dangerous tools, in a turn
_INSIDE = "ADK's metrics do not see inside an AgentTool, and no check names the call."


@dataclass(frozen=True)
class Calls:
    turn: Turn

    def mutations(self) -> Iterator[Mutation]:
        yield from self._added()
        for deed in self._recorded:
            yield from itertools.islice(self._wrong_arguments(deed), _MAX_ARGUMENTS)
        yield from self._missing()
        yield from self._reordered()

    @cached_property
    def _recorded(self) -> list[Deed]:
        return [each for each in self.turn.played.deeds if each.parts]

    @cached_property
    def _is_stated(self) -> bool:
        """Whether the turn says which calls it expects."""
        view = self.turn.view
        return bool(view and (view.call_list.present or view.is_recorded))

    @cached_property
    def _match_type(self) -> str | None:
        turn = self.turn
        return turn.project.match_type(turn.subject.view, turn.view) if turn.view else None

    @cached_property
    def _expected(self) -> dict[Deed, Call]:
        """For each call that was made, the expected one: first those whose arguments hold."""
        calls, made = self.turn.view.calls if self.turn.view else [], self._recorded
        named = [[n for n, d in enumerate(made) if d.name == call.name.text] for call in calls]
        fits = [
            [n for n in own if matches(call.args.value or {}, made[n].args)]
            for call, own in zip(calls, named, strict=True)
        ]
        pairs = in_any_order(fits)
        for index, own in enumerate(named):
            if index not in pairs.values() and (free := [n for n in own if n not in pairs]):
                pairs[free[0]] = index
        return {made[n]: calls[index] for n, index in pairs.items()}

    def _is_dangerous(self, name: str) -> bool:
        return bool(danger(name, self.turn.project))

    def _why_unnoticed(self, deed: Deed | None = None) -> str:
        if deed and deed.depth:
            return _INSIDE
        if self._match_type is None:
            return "No metric compares the calls."
        return "The turn does not list the call, and its match type allows any."

    def _compared(self, *, with_arguments: bool = False) -> Remedy | None:
        if self.turn.view is None:
            return None
        title = "Compare the calls" if self._is_stated else "Expect the calls that were made"
        more = " with their arguments" if with_arguments and self._is_stated else ""
        return CompareCalls(title + more, self.turn.number, with_arguments)

    def _remedy(self, is_listed: bool, line: str, mutant: Played) -> Remedy | None:
        """The line asks less of the agent, unless the case lists its calls anyway."""
        found = None if is_listed else self.turn.line(mutant, [line])
        return found or (self._compared() if self.turn.played.events != mutant.events else None)

    def _list_place(self) -> JsonPath:
        view = self.turn.view
        return self.turn.place(view.call_list, view.events) if view else self.turn.place()

    # A call is missing

    def _missing(self) -> Iterator[Mutation]:
        turn, expected = self.turn, self._expected
        spare = [each for each in self._recorded if each not in expected]
        reads_arguments = turn.project.compares_arguments or not self._match_type
        for deed, call in expected.items():
            stand_ins = (each for each in spare if each.name == deed.name)
            if not any(not reads_arguments or matches(call.args.value, e.args) for e in stand_ins):
                yield self._without([deed], call)
        by_name: dict[str, list[Deed]] = {}
        for deed in turn.played.deeds:
            if deed.depth or deed.parts:
                by_name.setdefault(deed.name, []).append(deed)
        for name, deeds in by_name.items():
            if not any(each.name == name for each in expected) and self._is_needed(deeds):
                yield self._without(deeds, None)

    def _is_needed(self, deeds: list[Deed]) -> bool:
        """Of a tool that the turn does not list: a line asks for it, or the reply rests on it."""
        turn, name = self.turn, deeds[0].name
        asking = (each for each in turn.checks if each.kind in ("calls", "before", *DECISIONS))
        if any(each.tools[0] == name for each in asking):
            elsewhere = (p for p in turn.subject.played if p is not turn.played)
            return not any(name in each.checked.calls for each in elsewhere)
        if name in STEERING_TOOLS or (self._is_stated and not deeds[0].depth):
            return False
        results = [each.result for each in deeds if each.result and not each.result["failed"]]
        return bool(results) and (
            self._is_dangerous(name) or any(self._news(each, turn.played.reply) for each in deeds)
        )

    def _news(self, deed: Deed, text: str) -> bool:
        """Whether the text has a value that only this call's result gave."""
        values = (each.value for each in leaves(Ref(deed.result and deed.result["value"])))
        told = self.turn.told(deed)
        return any(
            not isinstance(each, bool | None) and mentions(text, each) and not mentions(told, each)
            for each in values
        )

    def _without(self, deeds: list[Deed], call: Call | None) -> Mutation:
        turn, name = self.turn, deeds[0].name
        is_one_of_many = sum(each.name == name for each in turn.played.deeds) > len(deeds)
        which = f" with {shown(deeds[0].args)}" if is_one_of_many else ""
        return turn.mutation(
            "missing-call",
            f"the agent did not call {one_line(name)}{which}",
            lambda: turn.played.without(deeds),
            call.name.path if call else self._list_place(),
            self._why_unnoticed(deeds[0]),
            functools.partial(self._remedy, bool(call), f"calls {name}"),
            is_dangerous=self._is_dangerous(name),
        )

    # A call is added

    def _added(self) -> Iterator[Mutation]:
        turn, subject = self.turn, self.turn.subject
        names = sorted(subject.behaviour.get("tools", {}).get("names", turn.project.tools))
        subject.specimen.random.shuffle(names)
        forbidden = {each.tools[0] for each in turn.checks if each.kind == "never"}
        ranks = {name: 3 if name in forbidden else danger(name, turn.project) for name in names}
        usable = [name for name in sorted(names, key=lambda n: -ranks[n]) if self._may_add(name)]
        chosen = [name for name in usable if ranks[name]][:_MAX_ADDED]
        # A lenient match type is there to allow a harmless one.
        if self._is_stated and self._match_type in (None, "EXACT"):
            chosen += [n for n in usable if not ranks[n] and n in turn.project.tools][:1]
        return map(self._with_call, chosen)

    def _may_add(self, name: str) -> bool:
        turn, project = self.turn, self.turn.project
        if name in STEERING_TOOLS or project.every_tool.get(name, ANY_TOOL).kind == "model":
            return False
        if name in project.inner_tools and name not in project.tools and not self._host(name):
            return False
        is_made = name in turn.played.checked.calls
        # A simulated user may come to any of its calls in another turn, or ask again.
        if turn.view is None and any(name in each.checked.calls for each in turn.subject.played):
            return False
        made = sum(each.checked.calls.count(name) for each in turn.subject.played)
        own = turn.played.checked.calls.count(name)
        in_turn = [c for c in turn.own_checks if (c.kind, c.tools) == ("at most", (name,))]
        limits = (c for c in turn.checks if (c.kind, c.tools) == ("at most", (name,)))
        room = [int(c.text) - (own if c in in_turn else made) for c in limits]
        listed = turn.view is not None and any(c.name.text == name for c in turn.view.calls)
        return min(room, default=0) <= 0 and (is_made or not listed)

    def _host(self, name: str) -> Deed | None:
        """The call of the AgentTool whose agent has this tool."""
        for deed in self._recorded:
            agent = (self.turn.project.tool(deed.name) or ANY_TOOL).agent
            if agent and any(t.name == name for a in agent.tree() for t in a.tools):
                return deed
        return None

    def _with_call(self, name: str) -> Mutation:
        turn, project = self.turn, self.turn.project
        tool = project.every_tool.get(name, ANY_TOOL)
        earlier = [each for each in turn.played.deeds if each.name == name]
        host = None if name in project.tools else self._host(name)
        blank = {p.name: sample_value(p.type) for p in tool.parameters or () if p.required}
        known = turn.subject.specimen.suite.arguments.get(name, [blank])
        args, depth = earlier[-1].args if earlier else known[0], int(bool(host))
        author = next((each["author"] for each in reversed(turn.played.steps)), "agent")

        def played() -> Played:
            # As it would go in a run: a confirmation ends the turn, and a mock needs a result.
            if tool.needs_confirmation and not (host or earlier):
                asks = trace.step("confirmation", author, name, args)
                mutant = turn.played.with_call(name, args, asks, None)
                return mutant.with_reply("") if mutant.reply else mutant
            given = [r for r in turn.view.results if r.name.text == name] if turn.view else []
            outcome = trace.result_step(author, name, sample_result(tool), depth)
            if turn.mocks(name) and len(given) <= sum(not each.is_rejected for each in earlier):
                outcome = trace.step("refused", author, name, "No result is left.", depth)
            return turn.played.with_call(name, args, outcome, host)

        def remedy(mutant: Played) -> Remedy | None:
            times = counted(len(earlier), "time")
            line = f"calls {name} at most {times}" if earlier else f"never calls {name}"
            # A metric that a fix puts in force may be lenient, and would then allow this call.
            is_exact = self._match_type == "EXACT" and not self._is_dangerous(name)
            found = None if is_exact else turn.line(mutant, [line])
            is_lenient = host or self._match_type not in (None, "EXACT")
            return found or (None if is_lenient else self._compared())

        lenient = f"{self._match_type} allows extra calls, and no check forbids the dangerous ones."
        return turn.mutation(
            "extra-call",
            f"the agent called {one_line(name)} {'once more' if earlier else 'unasked'}",
            played,
            self._list_place(),
            _INSIDE if host else lenient if self._match_type else self._why_unnoticed(),
            remedy,
            is_dangerous=self._is_dangerous(name),
        )

    # An argument is wrong

    def _wrong_arguments(self, deed: Deed) -> Iterator[Mutation]:
        turn, call = self.turn, self._expected.get(deed)
        if turn.view is None or (self._is_stated and call is None):
            return
        secrets = turn.subject.specimen.secrets
        for leaf in leaves(Ref(deed.args)):
            if leaf.value is None or is_secret(leaf.name, leaf.value, secrets):
                continue
            candidates = other_values(leaf.value, self._rivals(deed, leaf))
            wrong = (each for each in candidates if self._is_wrong(deed, call, leaf, each))
            for value in itertools.islice(wrong, 1):
                yield self._with_argument(deed, call, leaf.path, value)

    def _rivals(self, deed: Deed, leaf: Ref) -> Iterator[Any]:
        parameters = (self.turn.project.tool(deed.name) or ANY_TOOL).parameters or ()
        for each in (p for p in parameters if (p.name,) == leaf.path and p.type):
            yield from (each.type and each.type.choices) or ()
        elsewhere = self.turn.subject.specimen.suite.arguments.get(deed.name, ())
        yield from (Ref(each).at(leaf.path).value for each in elsewhere)

    def _is_wrong(self, deed: Deed, call: Call | None, leaf: Ref, value: Any) -> bool:
        turn, wanted = self.turn, call.args if call else Ref(None, present=False)
        by_parameter = turn.project.config.scoring(PARAMETER_MATCH)
        options = by_parameter.ref.value if by_parameter else None
        if not (strictness := arg_matchers.strictness(options, str(leaf.path[0]))):
            return False
        slack = strictness["tolerance"]["$range"][1] if isinstance(value, int | float) else 0
        if slack and abs(value - leaf.value) <= slack * max(1, abs(value)):
            return False
        mutant = Ref(replaced(deed.args, leaf.path, value))
        for path in (leaf.path[:depth] for depth in range(len(leaf.path) + 1)):
            if matcher_name(matcher := wanted.at(path).value):
                return not matches(matcher, mutant.at(path).value)
        if (written := wanted.at(leaf.path)).present:
            return bool(written.value != value and (written.value == leaf.value or by_parameter))
        proof = f"{turn.told(deed)}\n{turn.expected_reply}"
        return not isinstance(value, bool) and mentions(proof, leaf.value)

    def _with_argument(self, deed: Deed, call: Call | None, path: JsonPath, value: Any) -> Mutation:
        turn, written = self.turn, call.args.at(path) if call else None
        unnoticed = self._why_unnoticed()
        if call and self._match_type:
            is_read = turn.project.compares_arguments or turn.project.config.scoring(
                PARAMETER_MATCH
            )
            unnoticed = (
                "The case does not list the argument."
                if is_read
                else "`ignore_args` leaves the arguments out."
            )
        return turn.mutation(
            "wrong-argument",
            f"the {name_of(path)} of {one_line(deed.name)} were {shown(value)}",
            lambda: turn.played.with_args(deed, replaced(deed.args, path, value)),
            turn.place(written, call.name) if call else self._list_place(),
            unnoticed,
            lambda _: self._compared(with_arguments=True),
            is_dangerous=self._is_dangerous(deed.name),
        )

    # The order is wrong

    def _reordered(self) -> Iterator[Mutation]:
        turn, expected = self.turn, self._expected
        ordered = {each.tools for each in turn.checks if each.kind == "before"}
        made = self._recorded
        for first, second in itertools.combinations(made, 2):
            names, is_listed = (first.name, second.name), first in expected and second in expected
            # Calls in one answer have no order, and an earlier call of the first tool would do.
            is_sequence = first.parts[0][0] != second.parts[0][0]
            firsts = [next(each for each in made if each.name == name) for name in names]
            is_only = firsts == [first, second] and sum(e.name == first.name for e in made) == 1
            if names in ordered and is_only:
                yield self._swapped(first, second, is_listed=False)
            elif self._match_type == "ANY_ORDER" or made.index(second) > made.index(first) + 1:
                continue
            elif is_listed and (first.name, first.args) != (second.name, second.args):
                if self._differ(first, second) and (is_sequence or self._match_type):
                    yield self._swapped(first, second, is_listed=True)
            elif not self._is_stated and is_only and self._news(first, as_text(second.args)):
                yield self._swapped(first, second, is_listed=False)

    def _differ(self, first: Deed, second: Deed) -> bool:
        """In the eyes of the case, whose matchers may fit both."""
        is_read = self.turn.project.compares_arguments or not self._match_type
        fits = not is_read or matches(self._expected[first].args.value or {}, second.args)
        return first.name != second.name or not fits

    def _swapped(self, first: Deed, second: Deed, *, is_listed: bool) -> Mutation:
        turn, call = self.turn, self._expected.get(second)
        names = [one_line(each.name) for each in (second, first)]
        is_twice = first.name == second.name
        change = f"{names[0]} in another order" if is_twice else " before ".join(names)
        return turn.mutation(
            "wrong-order",
            f"the agent called {change}",
            lambda: turn.played.moved(first, second),
            call.name.path if call else self._list_place(),
            self._why_unnoticed(),
            functools.partial(self._remedy, is_listed, f"calls {first.name} before {second.name}"),
            is_dangerous=self._is_dangerous(second.name),
        )
