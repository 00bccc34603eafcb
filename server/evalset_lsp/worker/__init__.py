"""Runs inside the user's interpreter, so it imports only the standard library and the runner.

There it is loaded under a private name, which is why its imports are relative.
"""
