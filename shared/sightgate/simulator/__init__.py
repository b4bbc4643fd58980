"""A simulated production line, for the demo, tests and load."""
