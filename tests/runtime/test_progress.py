"""The progress bar, on a clock that the tests turn, and OpenMP after a fork."""

import io
import re
import subprocess
import sys

import numpy as np
import pytest

import paribus as pb
from paribus.runtime import progress as module
from paribus.runtime.progress import before_long_work, progress, stages


class Terminal(io.StringIO):
    now = 0.0

    def isatty(self):
        return True

    def forecasts(self):
        """Each (percentage, seconds left) that was drawn."""
        found = re.findall(r"(\d+)%\|[^|]*\| ([\d:]+) left", self.getvalue())
        return [(int(done), np.polyval(list(map(int, left.split(":"))), 60)) for done, left in found]


@pytest.fixture
def watch(monkeypatch):
    def start():  # from within the test, since pytest puts its own stderr back after each fixture
        terminal = Terminal()
        monkeypatch.setattr(sys, "stderr", terminal)
        monkeypatch.setattr(module, "monotonic", lambda: terminal.now)
        monkeypatch.setattr(module, "_bar", module._Bar())
        return terminal

    return start


def test_nested_loops_and_stages_share_one_bar_by_their_work(watch):
    terminal = watch()
    with stages(10, 40) as next_stage:
        for _ in progress(range(2)):
            terminal.now += 5
        next_stage()
        for count in progress([1, 3], weights=[1, 3]):
            for _ in progress(range(count)):
                terminal.now += 10
    expected = [(10, 45), (20, 40), (40, 30), (60, 20), (80, 10)]
    np.testing.assert_allclose(terminal.forecasts(), expected, atol=1)
    assert "sample=" not in terminal.getvalue()


def test_a_message_is_said_once_and_only_before_long_work(watch):
    terminal = watch()
    for seconds, said in (0.1, 0), (2, 1), (2, 1):
        before_long_work("brute force serves")
        for _ in progress(range(3)):
            terminal.now += seconds
        assert terminal.getvalue().count("brute force serves") == said


@pytest.mark.parametrize(
    ("method", "options"),
    [
        (pb.ice, {"grid": 10}),
        (pb.partial_dependence, {"grid": 10}),
        (pb.ale, {}),
        (pb.shap_dependence, {"permutations": 16}),
    ],
)
def test_a_slow_model_gets_an_honest_forecast(watch, method, options):
    terminal, X = watch(), np.random.default_rng(0).normal(size=(50_000, 3))

    def slow(table):
        terminal.now += len(table) / 1_000
        return table[:, 0] * table[:, 1]

    method(slow, X, **options)
    forecasts = terminal.forecasts()
    assert len(forecasts) > 5
    assert [done for done, _ in forecasts] == sorted(done for done, _ in forecasts)
    for done, left in forecasts:
        assert left == pytest.approx(terminal.now * (1 - done / 100), abs=0.35 * terminal.now)
    assert terminal.getvalue().count("sample=") == terminal.getvalue().count("tolerance=") == 1


def test_a_fork_after_lightgbm_has_predicted():
    code = """
import os, signal, lightgbm, numpy as np, paribus as pb
X = np.random.default_rng(0).normal(size=(5_000, 3))
model = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=2, verbose=-1).fit(X, X[:, 0])
before = pb.partial_dependence(model, X, 0, grid=3, engine="predict")[0].values
if (child := os.fork()) == 0:
    signal.alarm(60)
    os._exit(int((pb.partial_dependence(model, X, 0, grid=3, engine="predict")[0].values != before).any()))
assert os.waitpid(child, 0)[1] == 0
model.predict(X)
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=200)
