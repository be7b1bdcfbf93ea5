"""The common scores, row by row: quicker than scikit-learn's scorers, and they give a standard error."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import xlogy

from paribus.data.rows import Block
from paribus.methods.targets import as_outputs, as_survival, class_numbers, classes_by_target
from paribus.models.model import Model


@dataclass(frozen=True, eq=False)
class Metric:
    """A score of one block of rows, written as a weighted mean over them. Higher is better.

    Where the score is no such mean, as with AUC, a row's value is the score plus the row's influence on it.
    """

    # From the predictions (outputs, rows) of a slice of the rows to their values (rows,).
    by_row: Callable[[np.ndarray, slice], np.ndarray]
    piecewise: bool = True  # whether the slice may be less than all rows
    divisor: np.ndarray | None = None  # (rows,), of mean 1: each row's part in what the score is divided by


# From the model, the rows and the number of outputs to a metric; None leaves the case to scikit-learn.
MetricFactory = Callable[[Model, Block, int], Metric | None]


def shares_of(block: Block) -> np.ndarray:
    """Weights that sum to 1."""
    weights = block.weights_or_ones()
    return weights / weights.sum()


def _over_outputs(values: np.ndarray) -> np.ndarray:
    return values[0] if len(values) == 1 else values.mean(axis=0)


def _negated(
    loss: Callable[[np.ndarray, np.ndarray], np.ndarray], model: Model, block: Block, n_outputs: int
) -> Metric:
    """`loss` takes the observed and the predicted values."""
    observed = as_outputs(model, block, n_outputs)
    return Metric(lambda predicted, rows: -_over_outputs(loss(observed[:, rows], predicted)))


def _r2(model: Model, block: Block, n_outputs: int) -> Metric | None:
    observed, shares = as_outputs(model, block, n_outputs), shares_of(block)
    squares = (observed - np.vecdot(observed, shares)[:, None]) ** 2
    variances = np.vecdot(squares, shares)[:, None]
    if not np.ptp(observed, axis=1).all() or not variances.all():
        return None
    return Metric(
        lambda predicted, rows: 1 - _over_outputs((predicted - observed[:, rows]) ** 2 / variances),
        divisor=_over_outputs(squares / variances),
    )


def _root_mean_square(model: Model, block: Block, n_outputs: int) -> Metric:
    observed, shares = as_outputs(model, block, n_outputs), shares_of(block)

    def by_row(predicted: np.ndarray, _: slice) -> np.ndarray:
        squares = (predicted - observed) ** 2
        roots = np.sqrt(np.vecdot(squares, shares))[:, None]
        return -_over_outputs(roots + squares / np.where(roots > 0, roots, 1)) / 2

    return Metric(by_row, piecewise=False)


def _deviance(power: float | None, model: Model, block: Block, n_outputs: int) -> Metric:
    """Tweedie's. A power of None is the model's own."""
    if power is None and model.objective is not None:
        power = model.objective.power
    if power is None:
        raise ValueError(_unknown_setting(model, "variance power", "mean_tweedie_deviance", "power=1.5"))
    observed = as_outputs(model, block, n_outputs)
    if (power >= 1 and observed.min() < 0) or (power >= 2 and observed.min() == 0):
        raise ValueError(
            f"y holds {observed.min():g}, for which a deviance of power {power:g} is not defined;"
            " pass another scoring=."
        )
    # The part of half the deviance that does not depend on the prediction.
    if power == 1:
        own = xlogy(observed, observed) - observed
    elif power == 2:
        own = -np.log(observed) - 1
    else:
        own = (observed if power == 0 else observed.clip(0)) ** (2 - power) / ((1 - power) * (2 - power))

    def by_row(predicted: np.ndarray, rows: slice) -> np.ndarray:
        if power != 0 and predicted.min() <= 0:
            raise ValueError(
                f"{model.name} predicts {predicted.min():g} for some rows, and a deviance needs positive"
                " predictions; pass another scoring=."
            )
        y = observed[:, rows]
        if power == 1:
            rest = predicted - y * np.log(predicted)
        elif power == 2:
            rest = np.log(predicted) + y / predicted
        else:
            rest = predicted ** (1 - power) * (predicted / (2 - power) - y / (1 - power))
        return -2 * _over_outputs(own[:, rows] + rest)

    return Metric(by_row)


def _tilted(exponent: int, model: Model, block: Block, n_outputs: int) -> Metric:
    """The pinball loss of quantiles, or with an exponent of 2 the loss of expectiles."""
    if model.objective is None or len(model.objective.quantiles) not in (1, n_outputs):
        raise ValueError(_unknown_setting(model, "quantile", "mean_pinball_loss", "alpha=0.9"))
    levels = np.array(model.objective.quantiles)[:, None]

    def loss(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return np.where(y > predicted, levels, 1 - levels) * np.abs(y - predicted) ** exponent

    return _negated(loss, model, block, n_outputs)


def _unknown_setting(model: Model, setting: str, function: str, example: str) -> str:
    return (
        f"scoring: the {setting} of {model.name} is not known;"
        f" pass make_scorer({function}, {example}, greater_is_better=False)."
    )


def _log_loss(model: Model, block: Block, n_outputs: int) -> Metric | None:
    if model.classes is not None and model.quantity != "probability":
        return None
    # A model that sums in float32 cannot tell a smaller probability from none, so no engine may.
    least = np.finfo(np.float32 if model.precision > 1e-9 else np.float64).eps

    def log(probabilities: np.ndarray) -> np.ndarray:
        return np.log(probabilities.clip(least, 1 - least))

    if model.classes is not None:
        classes = class_numbers(model.classes, block.targets[0])
        if n_outputs == 1:
            return Metric(lambda predicted, rows: log(np.abs(classes[rows] - 1 + predicted[0])))
        return Metric(lambda predicted, rows: log(np.take_along_axis(predicted, classes[None, rows], 0)[0]))
    observed, n_targets = as_outputs(model, block, n_outputs), len(block.targets)
    if classes_by_target(model, n_outputs) is not None:
        return Metric(lambda predicted, rows: (observed[:, rows] * log(predicted)).sum(axis=0) / n_targets)
    if observed.min() < 0 or observed.max() > 1:
        raise ValueError("y must lie between 0 and 1 for the log loss of this model; pass another scoring=.")
    return _negated(lambda y, p: -y * log(p) - (1 - y) * log(1 - p), model, block, n_outputs)


def _accuracy(model: Model, block: Block, _: int) -> Metric | None:
    if model.classes is None or (decide := model.decide) is None:
        return None
    classes = class_numbers(model.classes, block.targets[0])
    return Metric(lambda predicted, rows: (decide(predicted) == classes[rows]).astype(float))


def _area_under_curve(model: Model, block: Block, n_outputs: int) -> Metric | None:
    if model.classes is None or n_outputs != 1:
        return None
    positive, shares = class_numbers(model.classes, block.targets[0]) == 1, shares_of(block)
    sizes = np.bincount(positive, shares, 2)
    if not sizes.all():
        return None
    positives, negatives = shares * positive / sizes[1], shares * ~positive / sizes[0]

    def by_row(predicted: np.ndarray, _: slice) -> np.ndarray:
        ranks = np.unique(predicted[0], return_inverse=True)[1]
        # For each row, the share of the other class with which it is in the right order.
        placed = np.where(positive, _below(ranks, negatives), 1 - _below(ranks, positives))
        area = placed @ positives
        return area + (placed - area) / np.where(positive, sizes[1], sizes[0])

    return Metric(by_row, piecewise=False)


def _below(ranks: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row, the weight of the rows of lower rank, and half that of its own rank."""
    at_rank = np.bincount(ranks, weights)
    return (at_rank.cumsum() - at_rank / 2)[ranks]


def _concordance(model: Model, block: Block, n_outputs: int) -> Metric:
    """Harrell's C."""
    from paribus.methods.importance.concordance import concordant_pairs  # loads numba

    survival = as_survival(model, block)
    if survival is None or n_outputs != 1:
        raise ValueError("scoring='concordance' needs a model with one output, and y as (event, time).")
    shares = shares_of(block)
    is_time = model.objective is not None and model.objective.family == "survival time"
    comparable = 2 * concordant_pairs(*survival, np.zeros(len(block)), shares)  # a tie counts half
    if not (total := comparable @ shares):
        raise ValueError("y has no event that another row outlives, so concordance is not defined.")

    def by_row(predicted: np.ndarray, _: slice) -> np.ndarray:
        concordant = concordant_pairs(*survival, -predicted[0] if is_time else predicted[0], shares)
        index = concordant @ shares / total
        return index + 2 * (concordant - index * comparable) / total

    return Metric(by_row, piecewise=False)


# Scores of the predictions as numbers, by scikit-learn's names where it has them.
OF_NUMBERS: dict[str, MetricFactory] = {
    "r2": _r2,
    "neg_mean_squared_error": partial(_negated, lambda y, predicted: (y - predicted) ** 2),
    "neg_mean_absolute_error": partial(_negated, lambda y, predicted: np.abs(y - predicted)),
    "neg_root_mean_squared_error": _root_mean_square,
    "neg_mean_poisson_deviance": partial(_deviance, 1),
    "neg_mean_gamma_deviance": partial(_deviance, 2),
    "neg_mean_tweedie_deviance": partial(_deviance, None),
    "neg_mean_pinball_loss": partial(_tilted, 1),
    "neg_mean_expectile_loss": partial(_tilted, 2),
    "concordance": _concordance,
}
OF_CLASSES: dict[str, MetricFactory] = {
    "neg_log_loss": _log_loss,
    "accuracy": _accuracy,
    "roc_auc": _area_under_curve,
}
