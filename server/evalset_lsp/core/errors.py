"""The errors that any layer may raise, and the user is shown."""


class RunError(Exception):
    """A run cannot start or go on. The message gives the cause and the next step."""


class HistoryError(Exception):
    """The history cannot be read or written, or has no such run. The message is for the user."""
