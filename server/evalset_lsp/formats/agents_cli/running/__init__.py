"""Runs a dataset through the user's own `agents-cli`."""
