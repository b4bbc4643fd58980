"""The events between services."""
