"""Statistics of tables and curves that need no model.

- How features depend on each other: `conditional` has the models. From them, `support` and `unrealistic` say
  which rows are unrealistic, `association` finds groups, and `matching` shuffles among similar rows.
- Where predictions miss: `strata` cuts a column into parts that may be published, `segments` joins those,
  `totals`, `noise` and `residuals` score a set of rows, and `misses` searches.
- What a curve says: `pattern` for its shape, `reversals` for monotonicity, `splits` and `rules` for regions,
  and `partner` for the colours of SHAP values.
- For all of them: `bins`, `rounding` and `words`.
"""
