"""Finding, decoding and drawing on image files."""
