"""Records the trace of a running ADK agent, and stops a turn that loops.

The hooks stand on public classes, and not in a plugin, which an `AgentTool` may leave out and
another plugin may answer before.
"""

import contextlib
import contextvars
import functools
import json
import logging
import threading
import zlib
from collections import Counter
from collections.abc import AsyncGenerator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from google.adk.runners import Runner
from google.adk.tools import BaseTool
from google.adk.tools.base_toolset import BaseToolset

from .. import trace
from ..disclosing import abridged
from ..errors import describe
from ..trace import NORMAL_FINISH, Step, Turn
from .plain import as_json, plain

# ADK logs these as mere warnings, although the agent goes on without something that it needs.
_LOST = (
    "Failed to preload memory",
    "Failed to get auth credential",
    "Failed to fetch skill",
    "Failed to list MCP resources",
)

_NODE_RAISED = "Node execution failed"

# The names of the tools that each toolset has given, by its id.
listed_tools: dict[int, set[str]] = {}


class LoopingError(Exception):
    """The turn was stopped."""


class Trace:
    """Of one conversation. `allowed` says how often a turn, by its index, may make one call."""

    def __init__(
        self,
        allowed: Callable[[int, str], int] | None = None,
        report: Callable[..., None] = lambda **news: None,
    ) -> None:
        """`report` hears the `text` that begins a turn, each `step`, and that a model is asked."""
        self.turns: list[Turn] = []
        self.is_live = False  # then only what runs inside tools passes through the hooks
        self.allowed = allowed
        self.report = report
        # The calls and results that events have shown, and those that were seen before any did.
        self.in_events: set[tuple[str, Any, Any]] = set()
        self.seen_first: set[tuple[str, Any, Any]] = set()

    def add_error(self, author: str, cause: str) -> None:
        """One that belongs to the whole conversation."""
        if not self.turns:
            self.turns.append({"user": "", "invocation_id": None, "steps": []})
        self.turns[-1]["steps"].append(trace.step("error", author, None, cause, failed=True))


class _TurnRecorder:
    def __init__(self, whole: Trace, message: Any) -> None:
        self.turn: Turn = {"user": _text_of(message), "invocation_id": None, "steps": []}
        self.whole = whole
        self.logged: list[Step] = []
        self.raised: set[str] = set()  # the texts of the exceptions that ended a node
        self._index = len(whole.turns)
        self._made: Counter[tuple[str, str]] = Counter()
        self._ran: Counter[tuple[str, str]] = Counter()
        self._last_answers: dict[str, str | None] = {}
        self._stop: str | None = None
        whole.turns.append(self.turn)
        whole.report(text=self.turn["user"])

    def add(self, step: Step) -> None:
        if step["kind"] == "call":
            self._made[_call_key(step["name"], step["value"])] += 1
        elif step["kind"] == "answer":
            self._last_answers[step["author"]] = step["name"]
        self.turn["steps"].append(step)
        self.whole.report(step=abridged(step))

    def add_event(self, event: dict[str, Any], at: "_Place") -> None:
        whole, depth = self.whole, at.depth
        if not depth:
            self.turn["invocation_id"] = self.turn["invocation_id"] or event.get("invocation_id")
        parts = event.get("content", {}).get("parts", [])
        for part in list(parts):
            for kind in ("function_call", "function_response"):
                if kind in part:
                    whole.in_events.add(key := (kind, part[kind].get("id"), part[kind].get("name")))
                    if key in whole.seen_first:
                        parts.remove(part)
        for step in trace.steps_of(event, depth):
            if self._repeats_an_answer(step):
                continue
            if step["kind"] == "error" and event.get("error_message") in self.raised:
                # Like a tool's: it ends the run, unless a retry or the agent's code deals with it.
                step = {**step, "kind": "result", "name": step["author"]}
            self.add(at.placed(step))

    def _repeats_an_answer(self, step: Step) -> bool:
        """ADK passes on in an event how a model's answer ended, which is recorded already."""
        last = self._last_answers.get(step["author"])
        if step["kind"] == "answer":
            return step["name"] == last
        return step["kind"] == "error" and last not in (None, NORMAL_FINISH)

    def before_a_tool(self, name: str, args: Any) -> None:
        """One answer may hold a call hundreds of times, and a workflow loops without a model."""
        self._ran[key := _call_key(name, args)] += 1
        self._stop_at(key, self._ran[key] - 1)
        self.raise_if_stopped()

    def count_calls(self) -> None:
        for key, times in self._made.items():
            self._stop_at(key, times)

    def _stop_at(self, key: tuple[str, str], times: int) -> None:
        allowed = self.whole.allowed
        if allowed and not self._stop and times >= allowed(self._index, key[0]):
            self._stop = key[0]
            self.add(trace.step("stop", "evalset-lsp", key[0], times, failed=True))

    def raise_if_stopped(self) -> None:
        """Again and again, since the agent's callbacks may swallow the error."""
        if self._stop:
            raise LoopingError(f"The agent kept calling {self._stop}, so its turn was stopped.")

    def finish(self) -> None:
        self.count_calls()
        # ADK also logs most of the failures that a step shows.
        if not any(s["failed"] and s["kind"] != "result" for s in self.turn["steps"]):
            for step in self.logged:
                self.add(step)


def _text_of(message: Any) -> str:
    return "\n".join(filter(None, (part.text for part in getattr(message, "parts", None) or ())))


def _call_key(name: str | None, args: Any) -> tuple[str, str]:
    return name or "", json.dumps(args, sort_keys=True)


@dataclass(frozen=True)
class _Place:
    """Where in a conversation the running code is."""

    whole: Trace
    recorder: _TurnRecorder | None = None
    depth: int = 0
    inside: Any = None  # the tool or toolset that is at work
    question: str = ""  # a digest of the message that a run inside a tool began with

    def placed(self, step: Step) -> Step:
        return {**step, "question": self.question} if self.question else step


_place: contextvars.ContextVar[_Place | None] = contextvars.ContextVar("place", default=None)


@contextlib.contextmanager
def _at(place: _Place | None) -> Iterator[None]:
    token = _place.set(place)
    try:
        yield
    finally:
        _place.reset(token)


def current() -> Trace:
    """Within `recording`."""
    place = _place.get()
    assert place
    return place.whole


def is_recording() -> bool:
    return _place.get() is not None


def recording(whole: Trace) -> contextlib.AbstractContextManager[None]:
    """Each run of a `Runner` in this block is a turn, unless it lies within another."""
    return _at(_Place(whole, depth=int(whole.is_live)))


def install() -> None:
    Runner.run_async = _traced_runner(Runner.run_async)
    BaseToolset.get_tools_with_prefix = _traced_toolset(BaseToolset.get_tools_with_prefix)
    classes = [BaseTool]
    for each in classes:
        classes += each.__subclasses__()
        _trace_tool(each)
    BaseTool.__init_subclass__ = classmethod(lambda new, **options: _after_subclass(new, options))
    logging.getLogger("google_adk").addHandler(_Swallowed(logging.WARNING))
    _follow_threads()


def _traced_runner(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def run_async(runner: Any, *args: Any, **options: Any) -> Any:
        events, place = run(runner, *args, **options), _place.get()
        return _events(events, place, options.get("new_message")) if place else events

    return run_async


async def _events(events: Any, outer: _Place, message: Any) -> AsyncGenerator[Any, None]:
    recorder = outer.recorder or _TurnRecorder(outer.whole, message)
    depth = outer.depth + bool(outer.recorder)
    question = f"{zlib.crc32(_text_of(message).encode(errors='replace')):08x}" if depth else ""
    place = _Place(outer.whole, recorder, depth, question=question)
    try:
        async with contextlib.aclosing(events):
            while True:
                with _at(place):
                    event = await anext(events, None)
                if event is None:
                    break
                recorder.add_event(plain(event), place)
                recorder.raise_if_stopped()
                yield event
    finally:
        if not outer.recorder:
            recorder.finish()


def answers(request: Any, ask: Callable[[], Any]) -> Any:
    """What `ask` gives, recorded. An answer with no content never becomes an event."""
    place = _place.get()
    return _answers(request, ask, place.recorder, place) if place and place.recorder else ask()


async def _answers(
    request: Any, ask: Callable[[], Any], recorder: _TurnRecorder, at: _Place
) -> AsyncGenerator[Any, None]:
    recorder.count_calls()
    recorder.raise_if_stopped()
    recorder.whole.report()
    agent = (getattr(request.config, "labels", None) or {}).get("adk_agent_name")
    author, has_answered = agent or "the agent's own code", False

    def add(step: Step) -> None:
        is_limited = not agent and getattr(request.config, "max_output_tokens", None)
        if is_limited and step["name"] == "MAX_TOKENS" and not step["failed"]:
            step["name"] = NORMAL_FINISH  # such as a classifier that asks for one word
        if at.inside is not None and step["name"] != NORMAL_FINISH:
            # What a tool makes of its own model's failure shows in its result.
            cause = f"{step['name']} {step['value']}".strip()
            step = trace.step("result", author, "a tool's model", cause, at.depth + 1, failed=True)
        recorder.add(at.placed(step))

    depth = at.depth + (at.inside is not None)
    try:
        async with contextlib.aclosing(ask()) as responses:
            async for response in responses:
                step = trace.answer_step(author, plain(response), depth)
                # After an answer, a piece with nothing in it only reports the usage.
                if not (response.partial or (has_answered and step["name"] == trace.NO_ANSWER)):
                    add(step)
                    has_answered = True
                yield response
    except Exception as error:
        add(trace.step("answer", author, "ERROR", _text(error), depth, failed=True))
        raise
    if not has_answered:
        add(trace.answer_step(author, {}, depth))


def _after_subclass(new: Any, options: dict[str, Any]) -> None:
    super(BaseTool, new).__init_subclass__(**options)
    _trace_tool(new)


def _trace_tool(tool_class: Any) -> None:
    run = vars(tool_class).get("run_async")
    if run is None or hasattr(run, "is_traced"):
        return

    @functools.wraps(run)
    async def run_async(tool: Any, *args: Any, **options: Any) -> Any:
        place = _place.get()
        if place is None or place.recorder is None or place.inside is tool:
            return await run(tool, *args, **options)
        with _at(replace(place, inside=tool)):
            call = functools.partial(run, tool, *args, **options)
            return await _run_tool(tool.name, options, call, place.recorder, place)

    run_async.is_traced = True  # type: ignore[attr-defined]
    tool_class.run_async = run_async


async def _run_tool(
    name: str, options: dict[str, Any], run: Callable[[], Any], recorder: _TurnRecorder, at: _Place
) -> Any:
    """A workflow's node, a callback or another tool can run a tool, and no event shows that."""
    context, args, whole = options.get("tool_context"), as_json(options.get("args")), at.whole
    call_id, author = getattr(context, "function_call_id", None), _author(context)
    if getattr(at.inside, "name", None) == name:
        return await run()  # a wrapper hands the call on
    recorder.before_a_tool(name, args)
    is_unseen = ("function_call", call_id, name) not in whole.in_events
    depth = at.depth + (at.inside is not None)
    if is_unseen:
        whole.seen_first |= {
            (kind, call_id, name) for kind in ("function_call", "function_response")
        }
        recorder.add(trace.step("call", author, name, args, depth))
    whole.report()  # if it blocks the process, this is the last that the server hears
    try:
        result = await run()
    except Exception as error:
        recorder.raise_if_stopped()
        recorder.add(trace.step("result", author, name, _text(error), depth, failed=True))
        raise
    if is_unseen:
        recorder.add(trace.result_step(author, name, as_json(result), depth))
    return result


def _author(context: Any) -> str:
    with contextlib.suppress(Exception):  # a workflow's node has no agent
        return str(context.agent_name)
    return "agent"


def _text(error: BaseException) -> str:
    return describe(error)["text"]


def _traced_toolset(get_tools: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(get_tools)
    async def get_tools_with_prefix(toolset: Any, *args: Any, **options: Any) -> Any:
        place = _place.get()
        try:
            with _at(place and replace(place, inside=toolset)):
                tools = await get_tools(toolset, *args, **options)
        except Exception as error:
            # A toolset that holds another may have a way around its failure.
            if place and place.recorder and not isinstance(place.inside, BaseToolset):
                author, depth = f"the toolset {type(toolset).__name__}", place.depth
                step = trace.step("error", author, None, _text(error), depth, failed=True)
                if step not in place.recorder.turn["steps"]:
                    place.recorder.add(step)
            raise
        listed_tools.setdefault(id(toolset), set()).update(tool.name for tool in tools)
        return tools

    return get_tools_with_prefix


class _Swallowed(logging.Handler):
    """Any other failure that ADK only logs. One within a tool shows in the tool's result."""

    def emit(self, record: logging.LogRecord) -> None:
        place, text = _place.get(), record.getMessage()
        if place is None or place.recorder is None or place.inside is not None:
            return
        error = str(record.exc_info[1]) if record.exc_info else None
        if error is not None and (text.startswith(_NODE_RAISED) or error in place.recorder.raised):
            place.recorder.raised.add(error)
            return
        step = trace.step("error", "ADK", None, text, place.depth, failed=True)
        if (record.levelno >= logging.ERROR or text.startswith(_LOST)) and (
            step not in place.recorder.logged
        ):
            place.recorder.logged.append(step)


def _follow_threads() -> None:
    """A plain function that needs an agent runs it in a thread, which inherits no context."""

    def here(function: Callable[..., Any]) -> Callable[..., Any]:
        place = _place.get()

        def run(*args: Any, **options: Any) -> Any:
            with _at(place):
                return function(*args, **options)

        return run

    start, submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start_here(thread: Any) -> None:
        if _place.get():
            thread.run = here(thread.run)
        start(thread)

    def submit_here(pool: Any, function: Any, /, *args: Any, **options: Any) -> Any:
        return submit(pool, here(function), *args, **options)

    threading.Thread.start = start_here  # type: ignore[method-assign, assignment]
    ThreadPoolExecutor.submit = submit_here  # type: ignore[method-assign]
