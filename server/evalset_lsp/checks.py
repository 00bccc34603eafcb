"""Two custom metrics for ADK, which need only the standard library and ADK.

{"criteria": {"calls": 1.0, "checks": 1.0},
 "custom_metrics": {"calls": {"code_config": {"name": "evalset_lsp.checks.calls"}},
                    "checks": {"code_config": {"name": "evalset_lsp.checks.checks"}}}}
"""

from evalset_lsp.worker.metrics import calls, checks

__all__ = ["calls", "checks"]
