"""Fitting, calibration and export."""

import os

# Read when torch loads. Its threads would otherwise spin, which makes training several times slower on a busy machine.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
