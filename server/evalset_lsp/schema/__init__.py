"""Validation, completion and hover from a JSON Schema. Knows no eval format."""
