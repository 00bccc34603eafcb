"""What the agent's server writes into its folder."""

import hashlib
from pathlib import Path

PORT = "port"
OBSERVED = "observed.json"
LIVE_STEPS = "steps"  # an `EventFile`, with long values cut short


def whole_trace(folder: Path, session: str) -> Path:
    return folder / f"{hashlib.sha256(session.encode()).hexdigest()[:32]}.json"
