"""The three names of `sklearn.inspection` that explain a model, computed by Paribus's engines."""

from paribus.sklearn.dependence import partial_dependence
from paribus.sklearn.display import PartialDependenceDisplay
from paribus.sklearn.importance import permutation_importance

__all__ = ["PartialDependenceDisplay", "partial_dependence", "permutation_importance"]
