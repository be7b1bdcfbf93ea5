"""Checking the options that all methods share."""

import numpy as np

from paribus.engines import ENGINES
from paribus.engines.base import Scale
from paribus.methods.options import Options, Seed
from paribus.models.model import Model
from paribus.runtime.checks import check_choice, check_count


def check_options(options: Options) -> None:
    check_choice("engine", options.engine, ENGINES)
    if options.sample is not None:
        check_count("sample", options.sample)
    n_jobs = options.n_jobs
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs is {n_jobs!r}; pass a number of threads, or None or -1 for all cores.")


def check_scale(model: Model, scale: Scale | None, has_offset: bool) -> Scale:
    """None is the link, where the model has one. Whatever would need a guess at the link is refused."""
    if scale is None:
        scale = "response" if model.margin is None else "link"
    check_choice("scale", scale, ("response", "link"))
    remedy = "Say which it has, with declare(model, link=)"
    if scale == "link" and model.margin is None and model.quantity != "score":  # a score is its own margin
        raise ValueError(
            f"scale='link': {model.name} has no margin behind its {model.quantity}, and its link is not "
            f"known. {remedy}, or use 'response'."
        )
    if has_offset and (model.margin is None or (model.link is None and scale == "response")):
        raise ValueError(
            f"offset is added on the link scale, and the link of {model.name} is not known. {remedy}."
        )
    if has_offset and model.base_score is not None and model.base_score().any():
        raise ValueError(
            f"offset: {model.name} does not record whether it was trained with a base_margin, and the "
            "answers differ. If it was, pass declare(model, base_margin=True), and the offset replaces "
            "base_score; if not, base_margin=False, and it is added."
        )
    return scale


def seed_of(random_state: Seed) -> int:
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    if random_state is None or isinstance(random_state, np.random.Generator):
        return int(np.random.default_rng(random_state).integers(2**31))
    check_count("random_state", random_state, least=0)
    return int(random_state)
