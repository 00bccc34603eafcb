"""Stands between ADK and every model, whatever its class, to count, record and reuse answers."""

import contextlib
import contextvars
import functools
import json
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.registry import LLMRegistry

from .. import model_versions
from ..errors import describe
from ..protocol import Exchange, Role
from . import tracing
from .call_log import NO_VERDICT, CallLog
from .plain import plain

# These say how a request travels, not what it asks.
_TRANSPORT = {"http_options", "labels"}


class BudgetSpentError(Exception):
    """The run has made all the model calls that it may."""


class Meter:
    """A run's model calls. `report` hears each change: a role, calls and tokens."""

    def __init__(self, limit: int | None, report: Callable[[Role, int, int], None]) -> None:
        self.limit = limit
        self.made = 0
        self.has_refused = False
        self.report = report

    def charge(self, role: Role, call_log: CallLog) -> None:
        if self.limit is not None and self.made >= self.limit:
            self.has_refused, call_log.over_budget = True, call_log.over_budget or role
            raise BudgetSpentError("The run's budget of model calls is spent.")
        self.made += 1
        self.report(role, 1, 0)


@dataclass(frozen=True)
class Caller:
    """On whose behalf models are asked in this task."""

    meter: Meter
    call_log: CallLog
    role: Role = "agent"
    metric: str | None = None


class _Bill:
    """One call. It counts from when it is sent, except while the model's last word is a refusal."""

    def __init__(self, asker: Caller) -> None:
        asker.meter.charge(asker.role, asker.call_log)
        self._report = functools.partial(asker.meter.report, asker.role)
        self._calls, self._tokens = 1, 0

    def answered(self, tokens: int | None) -> None:
        # The pieces of a streamed answer each give the total so far.
        self._settle(1, tokens or self._tokens)

    def refused(self) -> None:
        self._settle(0, 0)

    def _settle(self, calls: int, tokens: int) -> None:
        self._report(calls - self._calls, tokens - self._tokens)
        self._calls, self._tokens = calls, tokens


_caller: contextvars.ContextVar[Caller | None] = contextvars.ContextVar("caller", default=None)
_inside_model = contextvars.ContextVar[_Bill | None]("inside_model", default=None)
# A thread that a tool starts inherits no context, but its calls are still this run's.
_default_caller: Caller | None = None


def caller() -> Caller | None:
    return _caller.get() or _default_caller


def note_refusal() -> None:
    """The model's client will try this task's call again."""
    if bill := _inside_model.get():
        bill.refused()


def set_default_caller(default: Caller) -> None:
    global _default_caller
    _default_caller = default


@contextlib.contextmanager
def calling(new: Caller) -> Iterator[None]:
    token = _caller.set(new)
    try:
        yield
    finally:
        _caller.reset(token)


def install() -> None:
    """Covers the model classes that exist, and those that are defined later."""
    classes = [BaseLlm]
    for each in classes:
        classes += each.__subclasses__()
        _tap(each)
    BaseLlm.__pydantic_init_subclass__ = classmethod(lambda new, **options: _tap(new))
    tracing.install()


def _tap(model_class: Any) -> None:
    original = model_class.generate_content_async
    if hasattr(original, "is_tapped"):
        return

    @functools.wraps(original)
    def tapped(model: Any, llm_request: Any, *args: Any, **kwargs: Any) -> Any:
        ask = functools.partial(original, model, llm_request, *args, **kwargs)
        # A model that hands the request on to another is still one call.
        if _inside_model.get():
            return ask()
        if asker := caller():
            ask = functools.partial(_exchange, asker, _request(model, llm_request), ask)
        return tracing.answers(llm_request, ask)

    tapped.is_tapped = True  # type: ignore[attr-defined]
    model_class.generate_content_async = tapped


async def _exchange(
    asker: Caller, request: dict[str, Any], ask: Callable[[], Any]
) -> AsyncGenerator[Any, None]:
    exchange: Exchange = {"role": asker.role, "request": request, "responses": []}
    exchange["at"], exchange["utc_offset"] = time.time(), time.localtime().tm_gmtoff
    if asker.metric:
        exchange["metric"] = asker.metric
    if stored := asker.call_log.answer(exchange):
        exchange["responses"] = stored["responses"]
        if "error" in stored:
            exchange["error"] = stored["error"]
        if stored is not NO_VERDICT:
            asker.call_log.exchanges.append(exchange)
        await asker.call_log.await_turn(stored)
        exchange["answered_at"] = time.time()
        for response in stored["responses"]:
            model_versions.note(request["model"], response)
            yield response_from(response)
        if "error" in stored:
            raise RuntimeError(f"The recorded call failed with {stored['error']}")
        return
    bill = _Bill(asker)
    asker.call_log.exchanges.append(exchange)
    try:
        async with contextlib.aclosing(_answers(ask, bill)) as answers:
            async for answer in answers:
                exchange["responses"].append(plain(answer))
                model_versions.note(request["model"], exchange["responses"][-1])
                exchange["answered_at"] = time.time()
                bill.answered(getattr(answer.usage_metadata, "total_token_count", None))
                yield answer
    except Exception as error:
        exchange["error"] = describe(error)["text"]
        if not exchange["responses"]:
            bill.refused()
        raise


async def _answers(ask: Callable[[], Any], bill: _Bill) -> AsyncGenerator[Any, None]:
    """Tools run between two answers, and a model that one of them asks is a call of its own."""

    async def step(action: Callable[[], Any]) -> Any:
        token = _inside_model.set(bill)
        try:
            return await action()
        finally:
            _inside_model.reset(token)

    async def begin() -> Any:
        return ask()

    async with contextlib.aclosing(await step(begin)) as answers:
        while (answer := await step(lambda: anext(answers, None))) is not None:
            yield answer


def response_from(stored: dict[str, Any]) -> Any:
    return LlmResponse.model_validate_json(json.dumps(stored))


def _request(model: Any, llm_request: Any) -> dict[str, Any]:
    return {
        "model": llm_request.model or model.model,
        "config": plain(llm_request.config, exclude=_TRANSPORT) if llm_request.config else {},
        "contents": [plain(content) for content in llm_request.contents],
    }


class _Absent(BaseLlm):  # type: ignore[misc]
    async def generate_content_async(self, llm_request: Any, stream: bool = False) -> Any:
        raise RuntimeError("No model is asked here.")
        yield


@contextlib.contextmanager
def without_models() -> Iterator[None]:
    """Any judge's name resolves, though the project that registers it is not imported."""
    resolve = vars(LLMRegistry)["resolve"]
    LLMRegistry.resolve = staticmethod(lambda model: _Absent)
    try:
        yield
    finally:
        LLMRegistry.resolve = resolve
