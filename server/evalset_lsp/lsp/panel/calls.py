"""What the agents did in a turn, with the calls that the case expects standing against it."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evalset_lsp.api.case_edits import as_written
from evalset_lsp.core.markup import one_line, quoted
from evalset_lsp.expectations.matchers import FRAMEWORK_CALLS, matcher_name
from evalset_lsp.formats.interface.viewing import EditKind, Fact, WrittenCall, WrittenTurn
from evalset_lsp.lsp.panel.blocks import Action, Block, Tone, block, compared, dim, span, value_text
from evalset_lsp.lsp.panel.messages import message_block
from evalset_lsp.lsp.panel.source import Source
from evalset_lsp.lsp.panel.steps import Branch, branches
from evalset_lsp.results.alignment import Step, align, call_problems
from evalset_lsp.results.labels import SEPARATOR
from evalset_lsp.results.model import MetricResult, ToolCall, TraceStep, TurnResult

_ANY = {"$any": True}
_STANDINGS = {"missing": "not called", "extra": "not expected", "moved": "in another order"}
_LABELS = {
    "confirmation": "asks to confirm",
    "decision": "the user",
    "answer": "the model ends with",
    "stop": "stopped after",
    "code": "runs code",
    "search": "searches",
}
_EDITS: dict[EditKind, tuple[str, str]] = {
    "accept": ("Accept", "Expect what the agent did about {}"),
    "forbid": ("Forbid", "Fail the case if {} is called"),
    "mock": ("Mock", "Answer {} from the case, and do not run it"),
    "fail": ("Make it fail", "Copy the case, with {} failing"),
}


@dataclass
class Doings:
    source: Source
    ran: TurnResult | None
    number: int | None = None  # of the turn, if the case has it
    written: WrittenTurn | None = None
    metrics: Sequence[MetricResult] = ()  # which say how calls are matched
    mocked: Collection[str] = ()  # in a turn that the case does not have

    def __post_init__(self) -> None:
        ran = (self.ran or TurnResult()).model_copy(update={"metrics": list(self.metrics)})
        self._turn = as_written(ran, self.written) if self.written else ran
        self._mocks = list(self.written.mocks) if self.written else []  # that no call has taken
        self._steps = [  # that are not shown yet
            step
            for step in align(self._turn)
            if step.actual or (step.expected and step.expected.name not in FRAMEWORK_CALLS)
        ]

    def blocks(self, reply: Block | None) -> list[Block]:
        """By agent. `reply` takes the place of its own words in the trace."""
        tree, found = branches(self._turn.trace), list[tuple[str, Block]]()
        texts = (each for each in reversed(tree) if each.step.kind == "text")
        last = next(texts, None) if reply else None
        for branch in tree:
            author = branch.step.author
            if reply and branch is last and _is_reply(branch.step, self._turn):
                found += [(author, each) for each in (*self._missing(len(self._steps)), reply)]
                reply = None
            else:
                found += [(author, each) for each in self._compared(branch)]
        # A long trace is cut, and a case that never ran has none.
        rest = [*(self._call(step, None) for step in self._steps), *map(self._mock, self._mocks)]
        author = found[-1][0] if found else "agent"
        return _by_agent([*found, *((author, each) for each in (*rest, reply) if each)])

    def _compared(self, branch: Branch) -> list[Block]:
        """A call comes after those that were expected before it, and never made."""
        for position, step in enumerate(self._steps if branch.step.kind == "call" else ()):
            if step.actual and step.actual.name == branch.step.name:
                del self._steps[position]
                return [*self._missing(position), self._call(step, branch)]
        return [self._branch(branch)]

    def _missing(self, end: int) -> list[Block]:
        missing = [step for step in self._steps[:end] if not step.actual]
        self._steps[:end] = [step for step in self._steps[:end] if step.actual]
        return [self._call(step, None) for step in missing]

    @cached_property
    def _problems(self) -> set[tuple[int | None, int]] | None:
        """`None` if no current score rests on the calls."""
        scored = (each for each in self.metrics if each.status in ("passed", "failed"))
        metrics = [each for each in scored if each.subject == "calls"]
        if self.source.is_stale or not metrics:
            return None
        return {(s.index, id(s.actual)) for m in metrics for s in call_problems(self._turn, m)}

    def _tone(self, step: Step) -> Tone | None:
        if self._problems is None:
            return None
        if (step.index, id(step.actual)) in self._problems:
            return "failed"
        return "passed" if step.kind == "same" else None

    def _call(self, step: Step, branch: Branch | None) -> Block:
        call, made = step.actual or step.expected, self._turn.actual_calls
        assert call
        position = next((n for n, each in enumerate(made) if each is step.actual), None)
        # A call inside a tool is in no list of expected calls.
        is_listed = bool(step.expected) or position is not None
        is_compared = bool(
            self.ran and self.written and self.written.can_expect_calls and is_listed
        )
        calls = (self.written and self.written.calls) or ()
        written = None if step.index is None else calls[step.index]
        is_mocked = self.written.is_mocked(call.name) if self.written else call.name in self.mocked
        kinds = set(self.source.edit_kinds(self.number, call.name))
        if step.kind == "same" or not is_compared:
            kinds.discard("accept")
        if is_mocked and branch and not branch.has("refused"):
            kinds.discard("mock")
        about = {"turn": self.number, "tool": call.name, "call": step.index, "made": position}
        edits = [
            self.source.edit(title, detail.format(quoted(call.name)), kind, **about)
            for kind, (title, detail) in _EDITS.items()
            if kind in kinds
        ]
        is_stated = is_compared and self._turn.expected_calls is not None
        words = [_STANDINGS.get(step.kind) if is_stated else None, "mocked" if is_mocked else None]
        return block(
            "call",
            call.name,
            dim(SEPARATOR.join(filter(None, words))),
            link=self.source.to_json(written),
            tone=self._tone(step) if is_compared else None,
            actions=[
                *edits,
                *self.source.to_python(call.name, branch.step.author if branch else ""),
            ],
            children=[
                *self._arguments(step, written, about if "loosen" in kinds else None),
                *self._inside(call.name, branch),
            ],
        )

    def _arguments(
        self, step: Step, written: WrittenCall | None, loosening: dict[str, Any] | None
    ) -> Iterator[Block]:
        wanted, sent = ((each and each.args) or {} for each in (step.expected, step.actual))
        if matcher_name(wanted):  # one for all of them
            yield block("value", "arguments", value_text(wanted))
            wanted = {}
        for name in wanted | sent:
            given = written.args.key(name) if written and name in wanted else None
            rest: dict[str, Any] = {"link": self.source.to_json(given)}
            if loosening and given and given.value != _ANY:
                detail = f"Allow any value for {quoted(name)}"
                loosen = self.source.edit("Loosen", detail, "loosen", argument=name, **loosening)
                rest["actions"] = [loosen]
            expected, actual = (value_text(e[name]) if name in e else "" for e in (wanted, sent))
            if name in step.differing_arguments:
                yield compared(name, expected, actual, **rest)
            else:
                is_met = given and actual and given.value != sent[name]
                matcher = dim(f"  fits {one_line(expected, 60)}" if is_met else "")
                yield block("value", name, [span(actual or expected), *matcher], **rest)

    def _inside(self, tool: str, branch: Branch | None) -> Iterator[Block]:
        mock = next((each for each in self._mocks if each.label == tool), None)
        self._mocks = [each for each in self._mocks if each is not mock]
        link = self.source.to_json(mock.value if mock else None)
        depth, children = (branch.step.depth, branch.children) if branch else (0, [])
        for is_deeper, group in itertools.groupby(children, lambda each: each.step.depth > depth):
            own = [(each.step.author, self._branch(each, link)) for each in group]
            yield from _by_agent(own) if is_deeper else (each for _, each in own)
        if mock and (self.source.is_stale or not (branch and branch.has("result"))):
            yield self._mock(mock)

    def _mock(self, mock: Fact) -> Block:
        link = self.source.to_json(mock.value)
        return block("value", f"mock of {mock.label}", value_text(mock.value.value), link=link)

    def _branch(self, branch: Branch, mock: Action | None = None) -> Block:
        step, value = branch.step, branch.value
        if step.kind == "call":
            args = value if isinstance(value, dict) else {"arguments": value}
            made = ToolCall(name=step.name or "", args=args if step.text != "null" else None)
            return self._call(Step("extra", None, None, made), branch)
        if step.kind in ("text", "thought"):
            return message_block("thinks" if step.kind == "thought" else "says", step.text)
        text = value if isinstance(value, str) and step.kind != "state" else value_text(value)
        # What ended the turn is told as the case's or the conversation's error.
        is_told = step.kind == "answer" and step is self._turn.trace[-1]
        return block(
            "value",
            _label(step),
            "" if is_told or step.kind == "confirmation" else text,
            tone="incomplete" if step.failed and step.kind != "result" else None,
            link=mock if step.kind == "result" else None,
        )


def _label(step: TraceStep) -> str:
    if step.kind == "result":
        return "fails with" if step.failed else "returns"
    is_named = step.name and step.kind in ("state", "answer", "media")
    return f"{_LABELS.get(step.kind, step.kind)} {step.name if is_named else ''}".rstrip()


def _is_reply(said: TraceStep, turn: TurnResult) -> bool:
    """A trace holds only the start of a long text."""
    return (turn.actual_response or "").startswith(said.text.removesuffix("…"))


def _by_agent(doings: Sequence[tuple[str, Block]]) -> list[Block]:
    return [
        block("agent", author, children=[each for _, each in group])
        for author, group in itertools.groupby(doings, lambda each: each[0])
    ]
