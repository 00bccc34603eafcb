"""One class for each kind of file."""
