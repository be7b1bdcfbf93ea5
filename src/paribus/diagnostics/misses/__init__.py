"""Where predictions miss: `segments` lists sets of rows, `residuals` scores one, and `search` tries all."""
