"""What ADK only logs."""

import contextvars
import logging
import re
import sys
from dataclasses import dataclass, field

from ..errors import describe, shortened, traceback_text
from ..protocol import Ballot, Raised
from . import models
from .call_log import NotRecordedError

# Advice on serving an agent, and the libraries' bookkeeping. No eval's result depends on these.
_IDLE = (
    "context_cache_config",
    "Skipping missing token usage metadata",
    "App name mismatch detected",
    "not found in llm_request_cache",
    "LlmBackedUserSimulator invocation limit",
    "Received empty candidates",
    "litellm: could not pre-load",
    "there are non-text parts in the response",
)
_UNREADABLE = re.compile(
    r"Auto-rater |Sentence validator |Semantic matcher got no|Rubric .* not found"
)
_JUDGE_RETRY = "Retrying judge LLM call"
_MAX_LINE = 500


@dataclass
class Notes:
    """About one case."""

    crashes: dict[str, Raised] = field(default_factory=dict)  # by ADK's `error_message`
    reasons: dict[str, str] = field(default_factory=dict)  # by metric
    ballots: list[Ballot] = field(default_factory=list)


notes: contextvars.ContextVar[Notes] = contextvars.ContextVar("notes")


class _NoteTaker(logging.Handler):
    """Files ADK's log records under the case and metric that were being computed."""

    def emit(self, record: logging.LogRecord) -> None:
        if (taken := notes.get(None)) is None:
            return
        if record.getMessage().startswith(_JUDGE_RETRY):
            models.forget_latest()
        elif (asker := models.caller()) and asker.metric:
            taken.reasons.setdefault(asker.metric, record.getMessage())
        elif record.exc_info and (error := record.exc_info[1]):
            taken.crashes[str(error)] = describe(error)


class _Brief(logging.StreamHandler):  # type: ignore[type-arg]
    """Each message once, with a traceback only where it passes through the user's code."""

    def __init__(self) -> None:
        super().__init__()
        self._printed: set[str] = set()

    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info[1] if record.exc_info else None
        text = shortened(" ".join(record.getMessage().split()), _MAX_LINE)
        if error and describe(error)["path"]:
            text += f"\n{traceback_text(error)}"
        return f"{record.levelname}: {text}"

    def emit(self, record: logging.LogRecord) -> None:
        # A library of ADK 1.x sets up the root logger, which would print it all again in full.
        for handler in logging.getLogger().handlers:
            if getattr(handler, "stream", None) is sys.stderr:
                handler.addFilter(_is_not_shown_briefly)
        if _is_in_the_result(record) or not _matters(record):
            return
        if (text := self.format(record)) not in self._printed:
            self._printed.add(text)
            super().emit(record)


def _matters(record: logging.LogRecord) -> bool:
    return not any(each in str(record.msg) for each in _IDLE)


def _is_in_the_result(record: logging.LogRecord) -> bool:
    """A model's failure, which the result tells in plainer words."""
    error = record.exc_info[1] if record.exc_info else sys.exc_info()[1]
    if isinstance(error, NotRecordedError) or (error and describe(error).get("is_explained")):
        return True
    asker = models.caller()
    if asker is None or asker.metric is None:
        return False
    if _UNREADABLE.match(record.getMessage()):
        return True
    own = (each for each in asker.call_log.exchanges if each.get("metric") == asker.metric)
    return bool(asker.call_log.unanswered) or any("error" in each for each in own)


def _is_not_shown_briefly(record: logging.LogRecord) -> bool:
    return record.levelno < logging.WARNING or not record.name.startswith("google_adk")


def take_notes() -> None:
    logging.getLogger("google_adk").addHandler(_NoteTaker(logging.WARNING))


def show_warnings() -> None:
    handler = _Brief()
    handler.setLevel(logging.WARNING)
    logging.getLogger("google_adk").addHandler(handler)
    for name in (None, "LiteLLM", "google_genai.types"):
        logging.getLogger(name).addFilter(_matters)
