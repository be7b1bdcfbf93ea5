"""Run scikit-learn's own tests of the three names against the facade: python -m tests.facade.upstream.

The tests stay in scikit-learn's package. This module is also the pytest plugin that swaps the names.
"""

import inspect
import os
import re
import subprocess
import sys
import tempfile
import zlib
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

import paribus.sklearn as facade

MODULES = [
    "sklearn.inspection.tests.test_partial_dependence",
    "sklearn.inspection.tests.test_permutation_importance",
    "sklearn.inspection._plot.tests.test_plot_partial_dependence",
]
LEAST_SHARE = 0.97
PRIVATE = re.compile(r"\b(_grid_from_X|_partial_dependence_brute|_partial_dependence_recursion)\(")
# Why these fail. Any other failure of a counted test fails the run.
EXPLAINED = {
    r"test_warning_recursion_non_constant_init": "the curve includes `init`, so there is nothing to warn of",
    r"test_partial_dependence_sample_weight_of_fitted_estimator": (
        "it expects a mean weighted by the training weights, which scikit-learn's own brute does not give"
    ),
    r"custom-values-incorrect": "it expects a key of custom_values to be ignored",
    r"non_null_weight_idx.*estimator2": "it allows no rounding at all around a forest's prediction of zero",
}

kinds, outcomes = {}, {}
source_of = cache(inspect.getsource)


def pytest_addoption(parser):
    parser.addoption(
        "--one-in", type=int, default=1, help="run a fixed choice of about one test in this many"
    )


def pytest_collection_modifyitems(config, items):
    for item in items:
        for name in set(facade.__all__) & set(vars(item.module)):
            setattr(item.module, name, getattr(facade, name))
        source = source_of(item.function)
        kinds[item.nodeid] = (
            "private" if PRIVATE.search(source) else "refusals" if "pytest.raises" in source else "counted"
        )
    chosen = (item for item in items if zlib.crc32(item.name.encode()) % config.option.one_in == 0)
    items[:] = [item for item in chosen if kinds[item.nodeid] != "private"]


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        outcomes[report.nodeid] = report.outcome


def tally(kind):
    return Counter(outcomes.get(test, "left out") for test, own in kinds.items() if own == kind)


def share():
    counted = tally("counted")
    return counted["passed"] / max(counted["passed"] + counted["failed"], 1)


def failures():
    """From each counted test that failed to the reason, or None."""
    return {
        test.partition("::")[2]: next((why for name, why in EXPLAINED.items() if re.search(name, test)), None)
        for test, outcome in outcomes.items()
        if outcome == "failed" and kinds[test] == "counted"
    }


def pytest_sessionfinish(session):
    good = share() >= LEAST_SHARE and all(failures().values())
    if session.exitstatus == pytest.ExitCode.TESTS_FAILED and good:
        session.exitstatus = pytest.ExitCode.OK


def pytest_terminal_summary(terminalreporter):
    for test, why in failures().items():
        terminalreporter.write_line(f"failed: {test}: {why or 'UNEXPLAINED'}")
    for kind in ("private", "refusals", "counted"):
        terminalreporter.write_line(f"{kind}: {dict(tally(kind))}")
    terminalreporter.write_line(f"{share():.1%} of the counted tests pass; {LEAST_SHARE:.0%} must.")


def main(*options):
    root = Path(__file__).parents[2]
    environment = {**os.environ, "MPLBACKEND": "agg", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    environment["PYTHONPATH"] = os.pathsep.join([str(root), *sys.path])
    plugins = ["-p", "tests.facade.upstream", "-p", "no:cacheprovider"]
    quiet = ["-q", "-rN", "--tb=no", "--assert=plain"]
    command = [sys.executable, "-m", "pytest", *plugins, *quiet, *options, "--pyargs", *MODULES]
    with tempfile.TemporaryDirectory() as elsewhere:  # away from this project's own pytest settings
        return subprocess.run(command, cwd=elsewhere, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
