"""Heat maps for held and rejected parts: decisions to frames.explained."""
