"""What ADK and its model client only log."""

import contextvars
import logging
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass, field

from ..errors import describe
from ..protocol import Raised
from . import internals, models
from .call_log import NotRecordedError

_RETRY = re.compile(r"Retrying \S+ in ([\d.]+) seconds as it raised (?:\w+: )?(.{0,40}?)(?:\. |$)")
_MAX_LINE = 500


@dataclass
class Notes:
    """About one case."""

    crashes: dict[str, Raised] = field(default_factory=dict)  # by ADK's `error_message`
    reasons: dict[str, str] = field(default_factory=dict)  # by metric


notes: contextvars.ContextVar[Notes] = contextvars.ContextVar("notes")


class _NoteTaker(logging.Handler):
    """Files ADK's log records under the case and metric that were being computed."""

    def emit(self, record: logging.LogRecord) -> None:
        if (taken := notes.get(None)) is None:
            return
        if (asker := models.caller()) and asker.metric:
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
        if error and describe(error)["path"]:
            return f"{record.levelname}: {super().format(record)}"
        text = " ".join(record.getMessage().split())
        # Cut at a space, since half of a secret would not be recognised and redacted.
        short = text if len(text) <= _MAX_LINE else text[:_MAX_LINE].rpartition(" ")[0] + " …"
        return f"{record.levelname}: {short}"

    def emit(self, record: logging.LogRecord) -> None:
        error = record.exc_info[1] if record.exc_info else None
        # A library of ADK 1.x sets up the root logger, which would print it all again in full.
        for handler in logging.getLogger().handlers:
            if getattr(handler, "stream", None) is sys.stderr:
                handler.addFilter(_is_not_shown_briefly)
        asker = models.caller()
        is_ours = isinstance(error, (NotRecordedError, models.BudgetSpentError))
        if is_ours or (asker and asker.call_log.unanswered):
            return  # the result says it better
        if (text := self.format(record)) not in self._printed:
            self._printed.add(text)
            super().emit(record)


def _is_not_shown_briefly(record: logging.LogRecord) -> bool:
    return record.levelno < logging.WARNING or not record.name.startswith("google_adk")


def take_notes() -> None:
    logging.getLogger("google_adk").addHandler(_NoteTaker(logging.WARNING))


def show_warnings() -> None:
    handler = _Brief()
    handler.setLevel(logging.WARNING)
    logging.getLogger("google_adk").addHandler(handler)


def report_retries(report: Callable[[str], None]) -> None:
    """Gemini's client waits for up to two minutes, and says so only below the usual level."""
    logger = logging.getLogger(internals.GEMINI_CLIENT_LOGGER)

    def overhear(record: logging.LogRecord) -> bool:
        if retry := _RETRY.match(record.getMessage()):
            asker = models.caller()
            models.note_refusal()
            report(
                f"The {asker.role if asker else 'agent'}'s model answered {retry[2] or 'nothing'}. "
                f"Trying again in {float(retry[1]):.0f} s."
            )
        return record.levelno >= logging.getLogger().level

    logger.setLevel(logging.INFO)
    logger.addFilter(overhear)
