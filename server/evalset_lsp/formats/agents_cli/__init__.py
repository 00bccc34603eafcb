"""google-agents-cli: its datasets, and its configs in YAML or JSON."""
