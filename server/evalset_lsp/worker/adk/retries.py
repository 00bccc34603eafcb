"""The retries of the models' clients: each is announced, and none is made that cannot succeed."""

import logging
import re
import sys
from collections.abc import Callable
from typing import Any

import tenacity

from ..model_errors import failure_of
from . import internals, models

# These retry through tenacity. A project's own use of it may know better, such as another key.
_CLIENTS = ("google.genai.", "litellm.")
_WAIT = re.compile(r"Retrying request.* in ([\d.]+) seconds")
_Announce = Callable[[BaseException | None, float], None]


def watch(report: Callable[[str], None]) -> None:
    def announce(error: BaseException | None, seconds: float) -> None:
        failure = failure_of(error) if error else None
        models.note_refusal()
        report(
            f"The {models.whose()}'s model {failure.in_short if failure else 'gave no answer'}. "
            f"Trying again{f' in {seconds:.0f} s' if round(seconds) else ''}."
        )

    _watch_tenacity(announce)
    for name, logger in internals.SDK_LOGGERS.items():
        _watch_sdk(name, logging.getLogger(logger), announce)


def _watch_tenacity(announce: _Announce) -> None:
    decide = tenacity.AsyncRetrying.iter

    async def next_step(retrying: Any, retry_state: Any) -> Any:
        client = getattr(retry_state.fn, "__module__", None) or ""
        if not client.startswith(_CLIENTS):
            return await decide(retrying, retry_state)
        error = retry_state.outcome and retry_state.outcome.exception()
        # LiteLLM turns to tenacity only while it handles the first failure.
        if client.startswith("litellm") and retry_state.attempt_number == 1:
            error = error if retry_state.outcome else sys.exc_info()[1]
        if error and (failure := failure_of(error)) and failure.is_final:
            raise error
        step = await decide(retrying, retry_state)
        if isinstance(step, tenacity.DoSleep):
            announce(error, step)
        elif error:
            announce(error, 0)
        return step

    tenacity.AsyncRetrying.iter = next_step


def _watch_sdk(name: str, logger: logging.Logger, announce: _Announce) -> None:
    """It has a loop of its own, which only logs."""

    def overhear(record: logging.LogRecord) -> bool:
        if wait := _WAIT.match(record.getMessage()):
            error: Any = sys.exc_info()[1]  # the line is logged while that is handled
            failure = failure_of(error) if error else None
            if failure and failure.ends_the_run:
                text = error.response.text
                raise sys.modules[name].RateLimitError(text, response=error.response, body=text)
            if failure and failure.kind == "down":
                raise error
            announce(error, float(wait[1]))
        return record.levelno >= logging.getLogger(name).getEffectiveLevel()

    logger.setLevel(min(logging.INFO, logger.getEffectiveLevel()))
    logger.addFilter(overhear)
