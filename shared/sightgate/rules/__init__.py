"""The rules that decide, as pure functions."""
