"""Chance that gives the same answer every time."""

import hashlib


def steady_draw(name: str) -> float:
    """Uniform from 0 to 1."""
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:6]) / 2**48
