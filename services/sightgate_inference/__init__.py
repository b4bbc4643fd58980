"""Scoring: frames.verified to frames.scored."""
