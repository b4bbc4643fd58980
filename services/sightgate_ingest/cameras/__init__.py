"""Cameras that ingest drives itself."""
