"""Decides who answers each call of a tool: its body, the case, an earlier run or a person."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from google.adk.tools import AgentTool

from ...expectations import mocks
from ...expectations.mocks import CaseMocks, Json, Result
from .. import made_ids, trace
from ..errors import explain
from ..protocol import Answer, Question, Request, ToolResult
from . import bodies, effects, tree
from .plain import as_json
from .recorder import TurnRecorder

Ask = Callable[[Question], Awaitable[Answer]]
AnyResult = TypeVar("AnyResult", bound=Result)

_NOT_RUN = {"error": "This tool is not available in this evaluation, and was not run."}
_NO_PLACE = (
    'The mocked tool "{}" was refused: a simulated conversation has no turns to hold its result. '
    "Write this case's turns, or record them."
)
_never_run: list[Request] = []


class Call(NamedTuple):
    tool: Any
    args: Json
    context: Any
    run: bodies.Body  # the real tool
    recorder: TurnRecorder
    depth: int


@dataclass
class Mocker:
    """For one repetition of a case."""

    case: CaseMocks = field(default_factory=lambda: CaseMocks(case=mocks.no_mocks(), turns=[]))
    mock_tools: Sequence[str] = ()
    tools_with_effects: Collection[str] = ()
    random_tools: Collection[str] = ()
    earlier: Sequence[Sequence[ToolResult]] = ()  # by turn
    expected: Sequence[Sequence[ToolResult]] = ()  # the case's own, for a call unlike the earlier
    repeats_effects: bool = False  # or else such a tool is answered from `earlier`
    is_replay: bool = False  # then it does not run even where `earlier` has nothing for it
    is_simulated: bool = False
    ask: Ask | None = None  # in the turns that follow the case's own
    results: defaultdict[int, list[ToolResult]] = field(default_factory=lambda: defaultdict(list))
    _served: set[int] = field(default_factory=set)  # the ids of results
    _decided: Counter[tuple[int, str]] = field(default_factory=Counter)

    @classmethod
    def of(cls, request: Request, case_id: str, repetition: int = 0) -> "Mocker":
        earlier = request.earlier_results.get(case_id, ())
        mocker = cls(
            mock_tools=request.mock_tools,
            tools_with_effects=request.tools_with_effects,
            random_tools=request.random_tools,
            repeats_effects=request.repeats_effects,
            earlier=earlier[repetition % len(earlier)] if earlier else (),
            expected=request.expected_results.get(case_id, ()),
            is_replay=request.task == "replay",
        )
        mocker.is_simulated = case_id in request.simulated
        mocker.case = request.mocks.get(case_id, mocker.case)
        return mocker

    def new_ids(self) -> dict[str, str]:
        """For each id that a tool made up in the earlier run, the one that it has made up now."""
        pairs: dict[str, str] = {}
        for turn, earlier in enumerate(self.earlier):
            left = list(earlier)
            for new in (each for each in self.results[turn] if each["response"]):
                if old := next((each for each in left if each["name"] == new["name"]), None):
                    left.remove(old)
                    is_maker = new["has_effect"] or new["name"] in self.random_tools
                    pairs |= made_ids.pairs(old["response"], new["response"], is_maker=is_maker)
        return pairs

    def decides(self, turn: int, tool: str) -> bool:
        return bool(self._person(turn) or self._decisions(turn, tool))

    async def decision(self, turn: int, tool: str, args: Json) -> bool:
        """Several lines answer a tool's requests in order, and the last answers any more."""
        if ask := self._person(turn):
            return await ask({"about": "confirmation", "tool": tool, "args": args}) is True
        given = self._decisions(turn, tool)
        scope = turn if tool in dict(mocks.of_turn(self.case, turn)["decisions"]) else -1
        self._decided[scope, tool] += 1
        return given[min(self._decided[scope, tool], len(given)) - 1]

    def _decisions(self, turn: int, tool: str) -> list[bool]:
        owners = (mocks.of_turn(self.case, turn), self.case["case"])
        found = ([yes for name, yes in each["decisions"] if name == tool] for each in owners)
        return next(filter(None, found), [])

    def _person(self, turn: int) -> Ask | None:
        return self.ask if turn >= len(self.case["turns"]) else None

    async def answer(self, call: Call) -> Any:
        tool = call.tool
        if self._is_mocked(tool, call.recorder.index):
            body = self._from_the_case
        elif self._would_repeat_an_effect(tool):
            body = self._from_earlier
        else:
            return await (call.run() if _only_steers(tool) else self._run(call))
        return await bodies.call_with(lambda: body(call), tool, call.args, call.context)

    def _is_mocked(self, tool: Any, index: int) -> bool:
        turn = mocks.of_turn(self.case, index)
        is_all = self.mock_tools == mocks.ALL
        named = (*(() if is_all else self.mock_tools), *self.case["case"]["tools"], *turn["tools"])
        if tool.name in named or not is_all or _only_steers(tool):
            return tool.name in named
        if not isinstance(tool, AgentTool) or tree.has_remote_agent(tool.agent):
            return True
        # Its agent is among what is being tested, and reaches the world only through mocks.
        given = {each["name"] for each in turn["results"]}
        return tool.name in given and given.isdisjoint(tree.held_names(tool.agent))

    def _would_repeat_an_effect(self, tool: Any) -> bool:
        is_again = self.is_replay or bool(self.earlier)
        return is_again and not self.repeats_effects and self._has_effect(tool)

    def _has_effect(self, tool: Any) -> bool:
        return tool.name in self.tools_with_effects or bool(effects.effect_of(tool))

    async def _from_the_case(self, call: Call) -> Any:
        name, turn = call.tool.name, call.recorder.index
        if ask := self._person(turn):
            answer = await ask({"about": "result", "tool": name, "args": as_json(call.args)})
            if isinstance(answer, dict):
                return self._serve(call, answer, "mock")
            return await self._run(call) if answer else _refuse(call, _no_result(name, 0))
        given = [each for each in mocks.of_turn(self.case, turn)["results"] if each["name"] == name]
        if self.is_simulated:
            return _refuse(call, _NO_PLACE.format(name))
        if (result := self._take(given)) is None:
            return _refuse(call, _no_result(name, len(given)))
        if fault := mocks.fault(result["response"]):
            return _refuse(call, f'The result of "{name}" cannot be served. {fault[1]}')
        return self._serve(call, result["response"], "mock")

    async def _from_earlier(self, call: Call) -> Any:
        name, turn, args = call.tool.name, call.recorder.index, as_json(call.args)
        own = [each for t in self.earlier[turn : turn + 1] for each in t if each["name"] == name]
        if not self.is_replay:
            expected = (each for t in self.expected[turn : turn + 1] for each in t)
            own += [each for each in expected if (each["name"], each["args"]) == (name, args)]
        # Parallel calls may come in another order.
        if result := self._take(sorted(own, key=lambda each: each.get("args") != args)):
            if result.get("asks_to_confirm"):
                call.context.request_confirmation(hint="As in the earlier run.")
            return self._serve(call, result["response"], "earlier")
        if not self.is_replay:
            return await self._run(call)
        return _refuse(
            call,
            f'The recording has no result of "{name}", and a replay does not run a tool that '
            "changes the world. Run the case.",
        )

    def _take(self, results: Sequence[AnyResult]) -> AnyResult | None:
        found = next((each for each in results if id(each) not in self._served), None)
        self._served.add(id(found))
        return found

    def _serve(self, call: Call, response: Json, source: Any) -> Any:
        self._note(call, response, source)["asks_to_confirm"] = _has_asked(call.context)
        return bodies.perform(response, call.tool, call.context)

    async def _run(self, call: Call) -> Any:
        """Notes what the body did, as a case would hold it."""
        noted, before = self._note(call, {}, "tool"), _changes(call.context)
        try:
            result = await call.run()
        except Exception as error:
            noted["response"] = _with_changes(bodies.as_raised(error), before, call.context)
            raise
        if mocks.is_held_back(result):
            turn = self.results[call.recorder.index]
            turn[:] = [each for each in turn if each is not noted]
        else:
            response, noted["is_binary"] = bodies.as_response(result)
            noted["response"] = _with_changes(response, before, call.context)
            noted["asks_to_confirm"] = _has_asked(call.context)
        return result

    def _note(self, call: Call, response: Json, source: Any) -> ToolResult:
        """As the call begins, which is the order in which results are served."""
        noted: ToolResult = {"name": call.tool.name, "response": response, "source": source}
        noted |= {"args": as_json(call.args), "has_effect": self._has_effect(call.tool)}
        self.results[call.recorder.index].append(noted)
        return noted


def _only_steers(tool: Any) -> bool:
    return tool.name in mocks.STEERING_TOOLS and bodies.is_adks(getattr(tool, "func", type(tool)))


def _has_asked(context: Any) -> bool:
    requests = getattr(getattr(context, "actions", None), "requested_tool_confirmations", None)
    return getattr(context, "function_call_id", None) in (requests or ())


def _changes(context: Any) -> tuple[Json, Json]:
    """To the state and to the actions, so far. Callbacks may have made some."""
    actions = getattr(context, "actions", None)
    steered = {name: getattr(actions, name, None) for name in mocks.ACTION_TYPES}
    return as_json(getattr(actions, "state_delta", {})), steered


def _with_changes(response: Json, before: tuple[Json, Json], context: Any) -> Json:
    state, actions = (
        {key: value for key, value in new.items() if key not in old or old[key] != value}
        for old, new in zip(before, _changes(context), strict=True)
    )
    return mocks.with_changes(response, state, actions)


def _no_result(name: str, given: int) -> str:
    lack = f"was called more often than its {given} results allow" if given > 1 else None
    lack = lack or ("was called again, and has only one result" if given else "has no result")
    return f'The mocked tool "{name}" {lack}, so the call was refused. Add one to "tool_responses".'


def _refuse(call: Call, why: str) -> Json:
    """The turn goes on, so that a call that should never be made is reported as that."""
    call.recorder.add(
        trace.step("refused", "evalset-lsp", call.tool.name, why, call.depth, failed=True)
    )
    return dict(_NOT_RUN)


def guard(request: Request) -> None:
    """From now on, this request's mocked tools do not run where no case could answer for them."""
    _never_run[:] = [request]


def named_in(request: Request) -> set[str]:
    owners = (each for case in request.mocks.values() for each in (case["case"], *case["turns"]))
    by_lines = {name for each in owners for name in each["tools"]}
    return by_lines if request.mock_tools == mocks.ALL else by_lines | set(request.mock_tools)


def refuse_outside_a_turn(tool: Any) -> None:
    """As at import, or in a thread that was started before the run."""
    for request in _never_run:
        if tool.name in named_in(request) or request.mock_tools == mocks.ALL:
            text = f'The mocked tool "{tool.name}" was called outside any turn, so it was refused.'
            explain(error := RuntimeError(text), text)
            raise error
