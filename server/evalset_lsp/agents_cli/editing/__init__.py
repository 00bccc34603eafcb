"""Completion, hover and navigation."""
