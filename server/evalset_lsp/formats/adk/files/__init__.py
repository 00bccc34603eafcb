"""The kinds of file that ADK reads."""
