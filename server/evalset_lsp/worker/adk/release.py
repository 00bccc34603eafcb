"""The installed release of ADK, and how the worker refuses one that it cannot work with."""

import re

from google.adk import version

INSTALLED: str = version.__version__
NEWEST_TESTED = "2.17.1"
OLDEST_SUPPORTED = (1, 20)

_NUMBERS = tuple(map(int, re.findall(r"\d+", INSTALLED)[:3]))


def is_from(*first: int) -> bool:
    return first <= _NUMBERS


class IncompatibleError(Exception):
    """Made from what does not work, such as "model calls are not counted"."""

    def __str__(self) -> str:
        # A release that is tested can still be patched or half upgraded.
        verb = "reinstall" if INSTALLED == NEWEST_TESTED else "install"
        return (
            f"evalset-lsp cannot run evals on google-adk {INSTALLED}: {self.args[0]}. "
            f"Upgrade evalset-lsp, or {verb} google-adk {NEWEST_TESTED}, the newest release that "
            "it is tested with. Until then, `adk eval` can run the set."
        )
