"""Cameras, watched folders and uploads to the store and frames.captured."""
