"""Statistics of tables and curves that need no model.

- How features depend on each other: `conditional` has the models. From them, `support` and `unrealistic` say
  which rows are unrealistic, `association` finds groups, and `matching` shuffles among similar rows.
- Observed against predicted: `totals` sums them, `noise` says how far chance moves the sums, and `misses`
  searches for segments, which are made of `strata`.
- What a curve says: `pattern` for its shape, `reversals` for monotonicity, `regions` for where it differs,
  and `partner` for the colours of SHAP values.
- For all of them: `bins`, `rounding` and `words`.
"""
