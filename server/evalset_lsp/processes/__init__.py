"""The runners' processes: starting them, keeping them warm, and ending all that they started."""
