"""Reads an agent from its source without running it."""
