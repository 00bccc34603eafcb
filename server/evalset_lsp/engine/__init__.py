"""The one way that cases run: planning, the session, the gate, and whether a result is current."""
