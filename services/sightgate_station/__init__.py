"""The command line, and the one place that composes services."""
