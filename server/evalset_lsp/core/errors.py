"""The error that every layer of a run may raise."""


class RunError(Exception):
    """A run cannot start or go on. The message gives the cause and the next step."""
