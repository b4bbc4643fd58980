"""Explanation methods other than the model's own heat map."""
