"""Calls from threads, forks, joblib workers, read-only installs, other CPUs and a terminal."""

import os
import pty
import signal
import subprocess
import sys
import termios
import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.svm import SVR

import paribus as pb
from paribus.runtime.files import spreadsheet_text, write_atomically

X = np.random.default_rng(0).normal(size=(5_000, 3))
MODEL = GradientBoostingClassifier(n_estimators=20).fit(X[:300], X[:300, 0] > X[:300, 1])
SETUP = """
import numpy as np, paribus as pb
from sklearn.ensemble import GradientBoostingRegressor
X = np.random.default_rng(0).normal(size=(9_000, 3))
model = GradientBoostingRegressor(n_estimators=50, max_depth=5).fit(X[:300], X[:300, 0] * X[:300, 1])
"""


def values(model=MODEL, rows=X):
    return pb.partial_dependence(model, rows, n_jobs=2)[0].values


def python(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=200,
    )
    assert done.returncode == 0, done.stderr
    return done


def test_importing_loads_nothing_heavy_and_computing_does_not_plot():
    python(
        "import sys, paribus as pb\n"
        "assert not {'numba', 'matplotlib', 'sklearn', 'pandas'} & set(sys.modules)\n"
        "pb.partial_dependence(lambda X: X[:, 0], [[1.0, 2.0]])\n"
        "assert not {'numba', 'matplotlib', 'xgboost', 'lightgbm', 'catboost', 'dask'} & set(sys.modules)"
    )


@pytest.mark.parametrize("model", [MODEL, SVR().fit(X[:20], X[:20, 0])])
def test_several_threads(model):
    expected, filters = values(model, X[:500]), list(warnings.filters)
    with ThreadPoolExecutor(4) as pool, warnings.catch_warnings():
        assert all(np.array_equal(found, expected) for found in pool.map(values, [model] * 4, [X[:500]] * 4))
    assert warnings.filters == filters


def test_joblib_workers():
    found = joblib.Parallel(2)(joblib.delayed(pb.partial_dependence)(MODEL, X) for _ in range(2))
    np.testing.assert_array_equal(found[1][0].values, values())


def test_after_a_fork():
    python(
        SETUP + "import os\n"
        "before = pb.partial_dependence(model, X, n_jobs=2)[0].values\n"
        "if (child := os.fork()) == 0:\n"
        "    os._exit(int((pb.partial_dependence(model, X, n_jobs=2)[0].values != before).any()))\n"
        "assert os.waitpid(child, 0)[1] == 0"
    )


ON_A_GENERIC_CPU = """
import lightgbm
from paribus.engines.trees.kernels.counting import count_left
assert count_left.stats.cache_path is None
X[:, 2] = np.arange(len(X)) % 40
model = lightgbm.LGBMRegressor(n_estimators=5, verbose=-1).fit(X, X.prod(axis=1), categorical_feature=[2])
for method, weights in [(pb.ice, None), (pb.ice, X[:, 0] ** 2), (pb.ale, None)]:
    fast, slow = (method(model, X, [0, 2], engine=e, sample_weight=weights) for e in ("trees", "predict"))
    np.testing.assert_allclose(fast.to_frame().value, slow.to_frame().value, atol=1e-9)
from sklearn.ensemble import RandomForestRegressor
forest = RandomForestRegressor(2).fit(X, X.prod(axis=1))  # deep enough for row lists
for method in pb.partial_dependence, pb.ale:
    fast, slow = (method(forest, X, 0, engine=e)[0].values for e in ("trees", "predict"))
    np.testing.assert_allclose(fast, slow, atol=1e-9)
shap = pb.shap_dependence(model, X)
total = shap.values.sum(axis=2)[0] + shap.base
np.testing.assert_allclose(total, model.predict(X[shap.row_indices]), atol=1e-9)
"""


def test_a_generic_cpu_with_no_cache_folder():
    # Told to look for its cache only beside a notebook, numba finds no folder, as in a read-only install.
    environment = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    assert python(SETUP + ON_A_GENERIC_CPU, **environment).stderr == ""


def test_long_work_shows_time_left_on_a_terminal_and_stops_at_ctrl_c():
    code = (
        "import time, signal, numpy as np, paribus as pb\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "X = np.random.default_rng(0).normal(size=(20_000, 20))\n"
        "pb.partial_dependence(lambda X: time.sleep(0.2) or X[:, 0], X, n_jobs=2)"
    )
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    with subprocess.Popen([sys.executable, "-c", code], stderr=theirs) as process:
        os.close(theirs)
        shown = b""
        while b"left" not in shown:
            shown += os.read(ours, 1_000)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=30) == -signal.SIGINT  # the whole job would take minutes
    os.close(ours)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "out.csv"
    write_atomically(path, b"old")
    with pytest.raises(TypeError):
        write_atomically(path, None)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
    assert [spreadsheet_text(text) for text in ("=1+1", "a=b")] == ["'=1+1", "a=b"]
