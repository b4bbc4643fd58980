"""Running on a GPU, through torch. Only `choice` may be imported where there is no torch."""
