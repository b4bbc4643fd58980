"""Explanation methods other than the model's own heat map. `methods` and `stored` need no torch."""
