"""Domain checks: frames.captured to frames.verified."""
