"""A language server and command line for agent evaluation files, and their Python API.

The API is imported on first use, because `evalset_lsp.checks` runs in environments that have none
of this package's dependencies.
"""

__version__ = "0.2.0"
__all__ = [
    "CaseResult",
    "Comparison",
    "Gate",
    "HistoryError",
    "MetricResult",
    "Mutants",
    "Problem",
    "Run",
    "RunError",
    "Runner",
    "UsageError",
    "check",
    "compare",
    "history",
    "import_cases",
    "mutate",
    "rescore",
    "run",
]

TYPE_CHECKING = False  # type checkers take the name for true, and `typing` is not imported
if TYPE_CHECKING:
    from evalset_lsp.api.findings import Problem
    from evalset_lsp.api.project import UsageError
    from evalset_lsp.api.public import (
        Runner,
        check,
        compare,
        history,
        import_cases,
        mutate,
        rescore,
        run,
    )
    from evalset_lsp.core.errors import HistoryError, RunError
    from evalset_lsp.results.compare import Comparison
    from evalset_lsp.results.model import CaseResult, Gate, MetricResult, Run
    from evalset_lsp.results.mutants import Mutants
else:
    _HOMES = {
        "Gate": "results.model",
        "MetricResult": "results.model",
        "HistoryError": "core.errors",
    }

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from importlib import import_module

        return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api.public')}"), name)

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
