"""Drawing sheets with matplotlib. Nothing here knows of results."""
