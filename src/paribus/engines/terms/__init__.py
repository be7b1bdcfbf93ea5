"""The engine for sums of terms: linear models, formulas, splines, lookup tables and networks."""
