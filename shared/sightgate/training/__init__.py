"""Fitting, calibration and export."""
