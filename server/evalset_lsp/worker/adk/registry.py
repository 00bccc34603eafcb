"""ADK's registry of metrics: what a config and the project put into it, and taking that out."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

from ...expectations import arg_matchers
from . import internals, metrics

_OWN_MODULE = "evalset_lsp.checks"
_OWN_METRICS = frozenset({f"{_OWN_MODULE}.calls", f"{_OWN_MODULE}.checks"})
# ADK computes these in an instant, without a model.
_LOCAL_METRICS = frozenset(
    {
        "tool_trajectory_avg_score",
        "response_match_score",
        "tool_parameter_match",
        "tool_call_count_v1",
        "inference_call_count_v1",
        "invocation_duration_v1",
        "token_usage_v1",
    }
)


def custom_functions(config: Any) -> dict[str, str]:
    """The dotted name of each custom metric's function."""
    custom = internals.option(config, "custom_metrics") or {}
    return {name: metric.code_config.name for name, metric in custom.items()}


def register_custom_metrics(config: Any) -> None:
    if custom_functions(config):
        # Under the name that configs use, so that the project need not install this package.
        sys.modules[_OWN_MODULE] = metrics
        internals.register_custom_metrics(config)


def is_projects(name: str) -> bool:
    """Whether the project's code has registered an evaluator of its own under this name."""
    evaluator = internals.evaluator_class(name)
    return bool(evaluator) and not evaluator.__module__.startswith("google.adk")


def is_adks(name: str, config: Any) -> bool:
    is_known = bool(internals.evaluator_class(name))
    return is_known and name not in custom_functions(config) and not is_projects(name)


def is_local(name: str, config: Any) -> bool:
    """Whether this metric asks no judge and runs none of the project's code."""
    if function := custom_functions(config).get(name):
        return function in _OWN_METRICS
    options = config.model_dump(include={"criteria"})["criteria"].get(name)
    has_plain_matchers = arg_matchers.types_in(options) <= arg_matchers.LOCAL
    return name in _LOCAL_METRICS and has_plain_matchers and not is_projects(name)


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Later runs inherit this process's registry, in which a config can replace a built-in."""
    tables = internals.registry_tables()
    copies = [dict(table) for table in tables]
    try:
        yield
    finally:
        sys.modules.pop(_OWN_MODULE, None)
        for table, copy in zip(tables, copies, strict=True):
            table.clear()
            table.update(copy)
