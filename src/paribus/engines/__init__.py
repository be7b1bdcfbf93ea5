"""Predictions with some features replaced: one engine for each kind of part in a model's structure."""

from typing import Literal, get_args

EngineName = Literal["auto", "trees", "linear", "terms", "kernel", "predict"]
ENGINES = get_args(EngineName)
