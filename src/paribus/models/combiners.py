"""The functions of `Combined` parts: from an array (outputs, rows) for each member to one such array."""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_expit, logit, logsumexp

from paribus.models.decisions import Decision
from paribus.models.links import Link


def stack(*responses: np.ndarray) -> np.ndarray:
    return responses[0] if len(responses) == 1 else np.vstack(responses)


def weighted_sum(weights: np.ndarray | Sequence[float], *responses: np.ndarray) -> np.ndarray:
    if len({len(response) for response in responses}) > 1:
        counts = [len(response) for response in responses]
        raise ValueError(f"The models have {counts} outputs. To be averaged, they must all have the same.")
    total = weights[0] * responses[0]
    for weight, response in zip(weights[1:], responses[1:], strict=True):
        total += weight * response
    return total


def affine(weights: np.ndarray, intercept: np.ndarray, *responses: np.ndarray) -> np.ndarray:
    """`weights` is (outputs, all members' outputs)."""
    return weights @ stack(*responses) + intercept[:, None]


def pick(outputs: np.ndarray, *responses: np.ndarray) -> np.ndarray:
    return stack(*responses)[outputs]


def both_classes(positive: np.ndarray) -> np.ndarray:
    return np.vstack([1 - positive, positive])


def normalised(*chances: np.ndarray) -> np.ndarray:
    """One-against-the-rest chances as probabilities. A row in which all are zero stays so."""
    values = np.vstack(chances)
    total = values.sum(axis=0)
    return np.divide(values, total, out=values, where=total != 0)


def indicators(decide: Decision, shown: np.ndarray, response: np.ndarray) -> np.ndarray:
    """1 where a row is given each of the classes numbered in `shown`."""
    return (decide(response) == shown[:, None]).astype(np.float64)


def majority(weights: np.ndarray, *votes: np.ndarray) -> np.ndarray:
    """1 for the class with most votes, the first of any that tie. Of two classes, the second alone."""
    counts = weighted_sum(weights, *votes)
    shown = np.arange(len(counts)) if len(counts) > 2 else np.array([1])
    return (counts.argmax(axis=0) == shown[:, None]).astype(np.float64)


def log_odds_of_mean(*log_odds: np.ndarray) -> np.ndarray:
    """In logarithms throughout, so that it stays finite where the probabilities round to 1."""
    margins = np.array(log_odds)
    return np.asarray(logsumexp(log_expit(margins), axis=0) - logsumexp(log_expit(-margins), axis=0))


def margins_of(link: Link, response: np.ndarray) -> np.ndarray:
    """Undo one of the named links. A response on the edge of its range has an infinite margin."""
    upper = np.inf if link.kind == "exp" else 1
    if link.kind != "identity" and (outside := (response < 0) | (response > upper)).any():
        raise ValueError(
            f"model returned {response[outside][0]:.4g}, which a {link.name} link cannot give. If it returns "
            "margins, such as logits, declare returns='margin'."
        )
    with np.errstate(divide="ignore", invalid="ignore"):
        if link.kind == "softmax":  # centred, as the margins of a multinomial model are
            logarithms = np.log(response)
            return logarithms - logarithms.mean(axis=0)
        if link.kind == "sigmoid":
            return logit(response)
        return np.log(response) if link.kind == "exp" else response
