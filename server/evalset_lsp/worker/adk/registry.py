"""What a worker does so that ADK finds our own metrics, and keeps nothing of a config."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from google.adk.evaluation import metric_evaluator_registry

from . import metrics

OWN_METRICS = frozenset({"evalset_lsp.checks.calls", "evalset_lsp.checks.checks"})


def provide_own_metrics() -> None:
    """Under the name that configs use, so that the project need not install this package."""
    sys.modules["evalset_lsp.checks"] = metrics


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Later runs inherit this process's registry, in which a config can replace a built-in."""
    registry = metric_evaluator_registry.DEFAULT_METRIC_EVALUATOR_REGISTRY
    names = ("_registry", "_custom_function_paths")
    tables: list[dict[str, Any]] = [getattr(registry, name, {}) for name in names]
    copies = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, copy in zip(tables, copies, strict=True):
            table.clear()
            table.update(copy)
