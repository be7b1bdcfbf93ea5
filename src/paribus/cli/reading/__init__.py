"""From the data files to a table of cells, as they are written."""
