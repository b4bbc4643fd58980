"""Models on Triton."""
