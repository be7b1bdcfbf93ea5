"""How often the 95% interval of an observed mean holds a right model's mean prediction.

Run it with ``python -m benchmarks.observed_coverage``.
"""

import numpy as np
import pandas as pd

import paribus as pb

BINS = 20


def _claims(random, x):
    exposure = random.uniform(0.02, 1, len(x))
    rate = 0.07 * np.exp(x + 0.3 * random.normal(size=len(x)))
    return random.poisson(rate * exposure), rate, exposure


def claim_frequency(random, x):
    claims, rate, exposure = _claims(random, x)
    return claims / exposure, rate, exposure


def pure_premium(random, x):
    claims, rate, exposure = _claims(random, x)
    return random.gamma(claims, 1_000) / exposure, 1_000 * rate, exposure


def pure_premium_with_lognormal_claims(random, x):
    claims, rate, exposure = _claims(random, x)
    sizes = 1_000 * random.lognormal(-(1.3**2) / 2, 1.3, claims.sum())
    return np.bincount(np.repeat(np.arange(len(x)), claims), sizes, len(x)) / exposure, 1_000 * rate, exposure


def rare_events(random, x):
    chance = 0.01 * np.exp(x)
    return (random.random(len(x)) < chance).astype(float), chance, None


def common_events_with_survey_weights(random, x):
    chance = 1 / (1 + np.exp(-6 * x - 3 * random.normal(size=len(x))))
    return (random.random(len(x)) < chance).astype(float), chance, random.lognormal(size=len(x))


def shares_of_a_few_trials(random, x):
    trials, chance = random.integers(1, 20, len(x)), 0.05 * np.exp(x)
    return random.binomial(trials, chance) / trials, chance, trials


def lognormal_amounts(random, x):
    mean = np.exp(2 * x)
    return mean * random.lognormal(-0.5, 1, len(x)), mean, None


def normal_noise(random, x):
    return x + random.normal(size=len(x)), x, None


def noise_that_grows_twentyfold(random, x):
    return x + np.exp(3 * x) * random.normal(size=len(x)), x, None


# Each gives y, its true mean and the weights, for a feature x between -0.5 and 0.5.
OUTCOMES = [
    claim_frequency,
    pure_premium,
    pure_premium_with_lognormal_claims,
    rare_events,
    common_events_with_survey_weights,
    shares_of_a_few_trials,
    lognormal_amounts,
    normal_noise,
    noise_that_grows_twentyfold,
]


def simulate(outcome, rows_a_bin, repeats, seed=0):
    """The intervals' lower ends, the mean predictions and the upper ends, each (repeats, bins)."""
    random, found = np.random.default_rng(seed), []
    band = np.repeat(np.arange(BINS), rows_a_bin)
    for _ in range(repeats):
        y, truth, weights = outcome(random, (band + random.random(len(band))) / BINS - 0.5)
        X = pd.DataFrame({"band": band, "truth": truth})
        bins = pb.observed_vs_predicted(lambda table: table["truth"], X, y, "band", sample_weight=weights)[
            "band"
        ]
        found.append([bins.lower[0], bins.predicted[0], bins.upper[0]])
    return np.swapaxes(found, 0, 1)


def coverage(lower, predicted, upper):
    return float(np.mean((lower <= predicted) & (predicted <= upper)))


def main():
    sizes = (30, 100, 1_000)
    print("| Outcome | " + " | ".join(f"{size:,} rows a bin" for size in sizes) + " |")
    print("| --- |" + " --: |" * len(sizes))
    for outcome in OUTCOMES:
        shares = [coverage(*simulate(outcome, size, repeats=100)) for size in sizes]
        name = outcome.__name__.replace("_", " ").capitalize()
        print(f"| {name} | " + " | ".join(f"{share:.1%}" for share in shares) + " |")


if __name__ == "__main__":
    main()
