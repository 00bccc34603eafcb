"""`--log-level` and `--log-file`, which `uip` takes on every command."""

import functools
import logging
from collections.abc import Callable
from typing import Any

import click

from evalset_lsp.cli.options import Misuse, UserPath

_LEVELS = click.Choice(["debug", "info", "warn", "error"], case_sensitive=False)


def with_logging(command: Callable[..., None]) -> Callable[..., None]:
    @click.option("--log-level", type=_LEVELS, help="Default: warn, or info with --log-file.")
    @click.option("--log-file", type=UserPath(dir_okay=False), help="Default: stderr.")
    @functools.wraps(command)
    def wrapped(log_level: str | None, log_file: str | None, **arguments: Any) -> None:
        if log_level or log_file:
            _log_to(log_file, log_level or "info")
        command(**arguments)

    return wrapped


def _log_to(path: str | None, level: str) -> None:
    logger, context = logging.getLogger("evalset_lsp"), click.get_current_context()
    try:
        handler = logging.FileHandler(path, encoding="utf-8") if path else logging.StreamHandler()
    except OSError as error:
        raise Misuse(f"Cannot write {path}: {error.strerror or error}.") from None
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    context.call_on_close(handler.close)
    context.call_on_close(functools.partial(logger.removeHandler, handler))
    context.call_on_close(functools.partial(logger.setLevel, logger.level))
    logger.addHandler(handler)
    logger.setLevel(level.upper())
    # Without the arguments, which may hold anything.
    logger.info("%s", context.command_path)
