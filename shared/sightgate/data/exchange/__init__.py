"""Labelled frames to and from the layouts that other tools use."""
