"""The hooks that tell a recorder all that a running ADK agent does, at any depth.

They stand on public classes, and not in a plugin, which an `AgentTool` may leave out and
another plugin may answer before.
"""

import contextlib
import contextvars
import functools
import logging
import threading
import zlib
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from google.adk.runners import Runner
from google.adk.tools import BaseTool
from google.adk.tools.base_toolset import BaseToolset

from .. import trace
from ..contexts import set_to
from ..errors import describe
from ..trace import NORMAL_FINISH, Step
from . import effects, mocking
from .confirming import confirmed, refuse_stray_answers
from .plain import as_json, plain
from .recorder import Trace, TurnRecorder, text_of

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


@dataclass(frozen=True)
class _Place:
    """Where in a conversation the running code is."""

    whole: Trace
    recorder: TurnRecorder | None = None
    depth: int = 0
    inside: Any = None  # the tool or toolset that is at work
    question: str = ""  # a digest of the message that a run inside a tool began with


_place: contextvars.ContextVar[_Place | None] = contextvars.ContextVar("place", default=None)


def current() -> Trace:
    """Within `recording`."""
    place = _place.get()
    assert place
    return place.whole


def is_recording() -> bool:
    return _place.get() is not None


def recording(whole: Trace) -> contextlib.AbstractContextManager[None]:
    """Each run of a `Runner` in this block is a turn, unless it lies within another."""
    return set_to(_place, _Place(whole, depth=int(whole.is_live)))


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
        if place is None:
            return events
        resume = functools.partial(run, runner, *args, **options)
        return _events(events, place, options.get("new_message"), resume)

    return run_async


async def _events(
    events: Any, outer: _Place, message: Any, resume: Callable[..., Any]
) -> AsyncGenerator[Any, None]:
    recorder = outer.recorder or TurnRecorder(outer.whole, message)
    depth = outer.depth + bool(outer.recorder)
    question = f"{zlib.crc32(text_of(message).encode(errors='replace')):08x}" if depth else ""
    place = _Place(outer.whole, recorder, depth, question=question)

    async def recorded(events: Any) -> AsyncGenerator[Any, None]:
        async with contextlib.aclosing(events):
            while True:
                with set_to(_place, place):
                    event = await anext(events, None)
                if event is None:
                    break
                recorder.add_event(plain(event), depth, question)
                recorder.raise_if_stopped()
                yield event

    turn = recorded(events)
    if outer.whole.mocker and not depth:
        refuse_stray_answers(message, outer.whole)
        turn = confirmed(turn, lambda answer: recorded(resume(new_message=answer)), recorder)
    try:
        async with contextlib.aclosing(turn):
            async for event in turn:
                yield event
    finally:
        if not outer.recorder:
            recorder.finish()


def agent_of(request: Any) -> str | None:
    """`None` where a tool, a callback or a judge asks a model."""
    return (getattr(request.config, "labels", None) or {}).get("adk_agent_name")


def answers(request: Any, ask: Callable[[], Any]) -> Any:
    """What `ask` gives, recorded. An answer with no content never becomes an event."""
    place = _place.get()
    return _answers(request, ask, place.recorder, place) if place and place.recorder else ask()


async def _answers(
    request: Any, ask: Callable[[], Any], recorder: TurnRecorder, at: _Place
) -> AsyncGenerator[Any, None]:
    recorder.count_calls()
    recorder.raise_if_stopped()
    recorder.whole.report()
    agent = agent_of(request)
    author, has_answered = agent or "the agent's own code", False

    def add(step: Step) -> None:
        is_limited = not agent and getattr(request.config, "max_output_tokens", None)
        if is_limited and step["name"] == "MAX_TOKENS" and not step["failed"]:
            step["name"] = NORMAL_FINISH  # such as a classifier that asks for one word
        if at.inside is not None and step["name"] != NORMAL_FINISH:
            # What a tool makes of its own model's failure shows in its result.
            cause = f"{step['name']} {step['value']}".strip()
            step = trace.step("result", author, "a tool's model", cause, at.depth + 1, failed=True)
        recorder.add(step, at.question)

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
        if place is None or place.recorder is None:
            mocking.refuse_outside_a_turn(tool)
        if place is None or place.recorder is None or place.inside is tool:
            return await run(tool, *args, **options)
        with set_to(_place, replace(place, inside=tool)):
            call = functools.partial(run, tool, *args, **options)
            return await _run_tool(tool, options, call, place.recorder, place)

    run_async.is_traced = True  # type: ignore[attr-defined]
    tool_class.run_async = run_async


async def _run_tool(
    tool: Any, options: dict[str, Any], run: Callable[[], Any], recorder: TurnRecorder, at: _Place
) -> Any:
    """A workflow's node, a callback or another tool can run a tool, and no event shows that."""
    context, args, whole = options.get("tool_context"), as_json(options.get("args")), at.whole
    name, call_id, author = tool.name, getattr(context, "function_call_id", None), _author(context)
    if getattr(at.inside, "name", None) == name:
        return await run()  # a wrapper hands the call on
    if not getattr(context, "tool_confirmation", None):  # or it was counted when it was asked for
        recorder.before_a_tool(name, args)
    is_unseen = ("function_call", call_id, name) not in whole.in_events
    depth = at.depth + (at.inside is not None)
    if is_unseen:
        whole.seen_first |= {
            (kind, call_id, name) for kind in ("function_call", "function_response")
        }
        recorder.add(trace.step("call", author, name, args, depth))
    whole.report()  # if it blocks the process, this is the last that the server hears
    if whole.mocker:
        call = mocking.Call(tool, options.get("args") or {}, context, run, recorder, depth)
        run = functools.partial(whole.mocker.answer, call)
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
            with set_to(_place, place and replace(place, inside=toolset)):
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
        effects.note(tools)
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
            with set_to(_place, place):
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
