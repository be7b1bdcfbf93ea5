"""The engine for sums of terms: linear models, formulas, splines, lookup tables and networks."""

from paribus.engines.terms.engine import TermsEngine

__all__ = ["TermsEngine"]
