"""Where a project's own tests, Makefile, scripts and workflows call one of ADK's runners."""

from evalset_lsp.formats.adk.usage.search import is_for_adk, runner_uses, uses_near
from evalset_lsp.formats.adk.usage.use import Runner, Use

__all__ = ["Runner", "Use", "is_for_adk", "runner_uses", "uses_near"]
