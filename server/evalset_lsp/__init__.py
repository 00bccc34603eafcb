"""A language server and command line for agent evaluation files."""

__version__ = "0.1.0"
