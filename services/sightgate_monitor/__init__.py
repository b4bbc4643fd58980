"""Drift and trends, for each camera, to alerts."""
