"""Runs ADK evals in a warm worker or on `adk web`, and reads the results ADK wrote itself."""
