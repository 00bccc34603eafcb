"""Completion, hover, navigation and refactors that know the agent."""
