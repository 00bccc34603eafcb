"""The warm worker that runs and scores ADK's cases."""
