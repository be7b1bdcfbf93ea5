"""Small training sets."""

import numpy as np
import pandas as pd

_rng = np.random.default_rng(0)
X = _rng.normal(size=(120, 3))
Y = X[:, 0] + X[:, 1] * X[:, 2]
TARGETS = {
    "number": Y,
    "positive": np.exp(Y / 2),
    "numbers": np.column_stack([Y, X[:, 1]]),
    "two": (Y > 0.3).astype(int),
    "three": np.digitize(Y, [-0.5, 0.5]),
    "labels": np.column_stack([Y > 0.3, X[:, 1] > 0]).astype(int),
}
KINDS = ["ash", "elm", "fir", "oak"]
FRAME = pd.DataFrame(
    {"x": X[:, 0], "kind": pd.Categorical(_rng.choice(KINDS, len(X))), "count": _rng.integers(5, size=len(X))}
)
FRAME_Y = FRAME["x"].to_numpy() + 3 * (FRAME["kind"].cat.codes.to_numpy() % 2) + FRAME["count"].to_numpy()
