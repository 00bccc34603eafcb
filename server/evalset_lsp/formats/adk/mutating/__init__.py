"""Makes an ADK case's stored behaviour wrong, and tightens the case so that it would notice."""
