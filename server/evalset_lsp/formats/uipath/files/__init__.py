"""The kinds of file that UiPath has."""
