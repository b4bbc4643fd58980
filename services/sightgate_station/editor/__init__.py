"""`sightgate regions`: a page on which an engineer draws the areas to inspect and to ignore."""
