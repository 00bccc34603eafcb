"""The use cases, once. The command line, the editor and Python programs all go through these."""
