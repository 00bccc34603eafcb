"""Two custom metrics for ADK, which need only the standard library and ADK.

{"criteria": {"calls": 1.0, "checks": 1.0},
 "custom_metrics": {"calls": {"code_config": {"name": "evalset_lsp.checks.calls"}},
                    "checks": {"code_config": {"name": "evalset_lsp.checks.checks"}}}}
"""

from typing import Any

from evalset_lsp.worker.adk import metrics

__all__ = ["calls", "checks"]


def calls(metric: Any, actual: list[Any], expected: list[Any] | None, scenario: Any = None) -> Any:
    """The share of turns whose calls match the expected ones, which may hold matchers."""
    return metrics.printable(metrics.calls(metric, actual, expected, scenario))


def checks(metric: Any, actual: list[Any], expected: list[Any] | None, scenario: Any = None) -> Any:
    """The mean, over the turns, of the share of CHECK rubrics that hold."""
    return metrics.printable(metrics.checks(metric, actual, expected, scenario))
