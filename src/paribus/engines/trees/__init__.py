"""Tree ensembles without predicting again: row bitsets for shallow trees, row lists for deep ones."""
