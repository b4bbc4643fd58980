"""Heat maps for held and rejected parts, and other methods on request, to frames.explained."""
