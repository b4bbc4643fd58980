"""Measuring a model on labelled frames."""
