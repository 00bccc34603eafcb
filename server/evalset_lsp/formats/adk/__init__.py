"""Google ADK evalsets and configs."""
