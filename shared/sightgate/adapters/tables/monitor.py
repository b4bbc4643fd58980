"""The monitor service's tables."""
