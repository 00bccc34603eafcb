"""Builds the JSON Schemas from the vendors' own models. Run it with `make schemas`."""
