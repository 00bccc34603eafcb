"""Completion, hover, navigation and refactors that know the evaluators and the agent."""
