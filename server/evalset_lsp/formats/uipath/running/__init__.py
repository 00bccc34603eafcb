"""Runs a set on this machine, through the project's own `uipath eval`."""
