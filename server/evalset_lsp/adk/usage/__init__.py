"""Where a project's own tests, Makefile, scripts and workflows call one of ADK's runners."""

from evalset_lsp.adk.usage.search import runner_uses, uses_near
from evalset_lsp.adk.usage.use import Runner, Use

__all__ = ["Runner", "Use", "runner_uses", "uses_near"]
