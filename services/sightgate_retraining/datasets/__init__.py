"""Labelled parts, in versions that never change."""
