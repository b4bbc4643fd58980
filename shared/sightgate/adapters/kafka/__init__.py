"""The plant's bus."""
