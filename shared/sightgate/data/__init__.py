"""Labelled folders: what each frame shows, and which part it belongs to."""
