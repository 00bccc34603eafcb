"""UiPath's rules. Each is defined beside its check and its fix."""
