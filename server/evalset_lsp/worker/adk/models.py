"""Stands between ADK and every model, whatever its class, to count, record and reuse answers."""

import contextlib
import contextvars
import functools
import json
import time
from collections.abc import AsyncGenerator, Callable, Iterator
from dataclasses import dataclass
from typing import Any

from google.adk.evaluation.eval_metrics import JudgeModelOptions
from google.adk.models import BaseLlm, LlmResponse
from google.adk.models.registry import LLMRegistry

from .. import model_versions
from ..contexts import set_to
from ..errors import describe, explain
from ..model_errors import Asked, failure_of
from ..observing import is_in_a_model
from ..protocol import Exchange, Role
from . import internals, tracing
from .call_log import NO_VERDICT, CallLog, cut_short
from .identity import identity_of
from .plain import plain, plain_once

# These say how a request travels, not what it asks.
_TRANSPORT = {"http_options", "labels"}


_BUDGET_SPENT = "The run has spent its budget of model calls."
_WHOSE = {"agent": "agent", "judge": "judge", "simulator": "simulated user"}


class NotSentError(Exception):
    """Stands for a call that the run may not, or need not, make."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        explain(self, text)


class Meter:
    """A run's model calls. `report` hears each change: a role, calls and tokens."""

    def __init__(self, limit: int | None, report: Callable[[Role, int, int], None]) -> None:
        self.limit = limit
        self.made = 0
        self.report = report
        self.stop: str | None = None  # why no further case may begin
        # A case that is under way may finish on other models, or what it has cost would be lost.
        self.used_up: dict[tuple[Role, str], str] = {}

    @property
    def has_refused(self) -> bool:
        return self.stop is not None

    def charge(self, asker: "Caller", model: str) -> None:
        is_spent = self.limit is not None and self.made >= self.limit
        if reason := self.used_up.get((asker.role, model), _BUDGET_SPENT if is_spent else None):
            self.halt(asker, reason)
            raise NotSentError(reason)
        self.made += 1
        self.report(asker.role, 1, 0)

    def halt(self, asker: "Caller", reason: str) -> None:
        self.stop = self.stop or reason
        asker.call_log.over_budget = asker.call_log.over_budget or asker.role


@dataclass(frozen=True)
class Caller:
    """On whose behalf models are asked in this task."""

    meter: Meter
    call_log: CallLog
    role: Role = "agent"
    metric: str | None = None


class _Bill:
    """One call. It counts from when it is sent, except while the model's last word is a refusal."""

    def __init__(self, asker: Caller, model: str) -> None:
        asker.meter.charge(asker, model)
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
# This task's, which is the one whose answer ADK is about to read.
latest = contextvars.ContextVar[Exchange | None]("latest", default=None)
# A thread that a tool starts inherits no context, but its calls are still this run's.
_default_caller: Caller | None = None


def caller() -> Caller | None:
    return _caller.get() or _default_caller


def whose() -> str:
    """Of the model that this task asks."""
    asker = caller()
    return _WHOSE[asker.role if asker else "agent"]


def note_refusal() -> None:
    """The model's client will try this task's call again."""
    if bill := _inside_model.get():
        bill.refused()


def forget_latest() -> None:
    """ADK makes this task's call anew, so its failure costs no sample."""
    if (asker := caller()) and (exchange := latest.get()) and exchange in asker.call_log.exchanges:
        asker.call_log.exchanges.remove(exchange)


def set_default_caller(default: Caller) -> None:
    global _default_caller
    _default_caller = default


def calling(new: Caller) -> contextlib.AbstractContextManager[None]:
    return set_to(_caller, new)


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
        internals.quieten_client(model)
        # A model that hands the request on to another is still one call.
        if _inside_model.get():
            return ask()
        if asker := caller():
            agent = tracing.agent_of(llm_request)
            exchange: Exchange = {"request": _request(model, llm_request, asker.call_log)}
            if identity := identity_of(model, llm_request):
                exchange["identity"] = identity
            ask = functools.partial(_exchange, asker, agent, exchange, ask)
        return tracing.answers(llm_request, ask)

    tapped.is_tapped = True  # type: ignore[attr-defined]
    model_class.generate_content_async = tapped


async def _exchange(
    asker: Caller, agent: str | None, exchange: Exchange, ask: Callable[[], Any]
) -> AsyncGenerator[Any, None]:
    model = exchange["request"]["model"]
    exchange["role"], exchange["responses"] = asker.role, []
    exchange["at"], exchange["utc_offset"] = time.time(), time.localtime().tm_gmtoff
    if asker.metric:
        exchange["metric"] = asker.metric
    stored = asker.call_log.answer(exchange)
    latest.set(exchange)
    if stored is not NO_VERDICT:
        asker.call_log.exchanges.append(exchange)
    answers = _recall(asker, exchange, stored) if stored else _send(asker, exchange, ask)
    try:
        async with contextlib.aclosing(answers):
            async for answer in answers:
                exchange["answered_at"] = time.time()
                if "reused_seconds" not in exchange:  # or a moved alias would seem not to have
                    model_versions.note(model, vars(answer))
                exchange.pop("error", None)  # a later piece may make the answer whole
                if asker.metric and (fault := cut_short(exchange)):
                    exchange["error"] = fault
                yield answer
    except Exception as error:
        if not stored and (failure := failure_of(error)):
            is_default = asker.role != "agent" and model == JudgeModelOptions().judge_model
            text = failure.text(Asked(whose(), model, _setting(asker, agent), is_default))
            if failure.ends_the_run:
                asker.meter.halt(asker, text)
                if asker.metric:  # every metric would repeat what the run's own error says
                    text = f"{text.partition('. ')[0]}."
                asker.meter.used_up[asker.role, model] = text
            explain(error, text)
        exchange["error"] = describe(error)["text"]
        raise


async def _recall(asker: Caller, exchange: Exchange, stored: Exchange) -> AsyncGenerator[Any, None]:
    exchange["responses"], exchange["identity"] = stored["responses"], stored.get("identity", "")
    await asker.call_log.await_turn(stored)
    exchange["answered_at"] = time.time()
    for response in stored["responses"]:
        yield response_from(response)
    if "error" in stored:
        raise NotSentError(f"The recorded call had failed. {stored['error']}")


async def _send(
    asker: Caller, exchange: Exchange, ask: Callable[[], Any]
) -> AsyncGenerator[Any, None]:
    bill = _Bill(asker, exchange["request"]["model"])
    try:
        async with contextlib.aclosing(_answers(ask, bill)) as answers:
            async for answer in answers:
                exchange["responses"].append(plain(answer))
                bill.answered(getattr(answer.usage_metadata, "total_token_count", None))
                yield answer
    except Exception:
        if not exchange["responses"]:
            bill.refused()
        raise


def _setting(asker: Caller, agent: str | None) -> str:
    """Where the user chooses this model."""
    if asker.role == "simulator":
        return "`model` in the config's `user_simulator_config`"
    if asker.metric is None:
        return f"the `model` of {agent or 'the agent'}"
    if asker.metric == "tool_parameter_match":
        return "`model` in the config's `semantic` matcher"
    if not internals.takes_judge_model(asker.metric):
        return f"the model in the code of {asker.metric}"
    return "`judge_model` in the config's `judge_model_options`"


async def _answers(ask: Callable[[], Any], bill: _Bill) -> AsyncGenerator[Any, None]:
    """Tools run between two answers, and a model that one of them asks is a call of its own."""

    async def step(action: Callable[[], Any]) -> Any:
        with set_to(_inside_model, bill), set_to(is_in_a_model, True):
            return await action()

    async def begin() -> Any:
        return ask()

    async with contextlib.aclosing(await step(begin)) as answers:
        while (answer := await step(lambda: anext(answers, None))) is not None:
            yield answer


def response_from(stored: dict[str, Any]) -> Any:
    return LlmResponse.model_validate_json(json.dumps(stored))


def _request(model: Any, llm_request: Any, call_log: CallLog) -> dict[str, Any]:
    return {
        "model": llm_request.model or model.model,
        "config": plain(llm_request.config, exclude=_TRANSPORT) if llm_request.config else {},
        "contents": [plain_once(each, call_log.contents) for each in llm_request.contents],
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
