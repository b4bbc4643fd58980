"""Data sets, training jobs, gates, shadow runs and releases."""
