"""The interface that each vendor's package implements, and that the editor and CLI use."""
