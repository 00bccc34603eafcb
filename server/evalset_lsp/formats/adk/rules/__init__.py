"""ADK's rules. Each stands beside its check, with its documentation and a tested example."""
