"""Where a project's tests, Makefile, scripts and workflows call `adk eval` or AgentEvaluator."""
