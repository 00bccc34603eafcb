"""Matchers and one-line checks. Standard library only, since the worker uses them too."""
