"""Start-up, growth with rows, memory, and our overhead around an opaque model."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

from sklearn.ensemble import GradientBoostingRegressor, RandomForestRegressor
from sklearn.neural_network import MLPRegressor
from threadpoolctl import threadpool_limits

import paribus as pb
from benchmarks import workloads as load
from benchmarks.timing import describe_machine, warm

# The model is loaded before the clock starts, as it is in a user's program.
FIRST_CALL = """
import pickle, sys, time
model, X = pickle.loads(open(sys.argv[1], "rb").read())
start = time.perf_counter()
import paribus as pb
pb.partial_dependence(model, X)
print(time.perf_counter() - start)
"""
IMPORT = "import time; start = time.perf_counter(); import paribus; print(time.perf_counter() - start)"


def seconds_in_a_new_process(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *arguments]
    return float(
        subprocess.run(command, env=os.environ | environment, capture_output=True, check=True).stdout
    )


def start_up():
    yield "`import paribus`", f"{seconds_in_a_new_process(IMPORT):.3f} s"
    X, y = load.synthetic(5_000, 8)
    for model in (GradientBoostingRegressor(), RandomForestRegressor(10)):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.pickle")
            path.write_bytes(pickle.dumps((model.fit(X, y), X)))
            for when in ("ever", "of a later process"):
                seconds = seconds_in_a_new_process(FIRST_CALL, str(path), NUMBA_CACHE_DIR=folder)
                yield f"First call {when}, {type(model).__name__}", f"{seconds:.2f} s"


def calls():
    model, classifier = load.large().model, load.large(2).model
    return {
        "curves": lambda X: pb.partial_dependence(model, X),
        "curves of 2,000 points": lambda X: pb.partial_dependence(model, X, grid=2_000),
        "probabilities": lambda X: pb.partial_dependence(classifier, X),
        "ICE": lambda X: pb.ice(model, X, [0, 1]),
        "ALE": lambda X: pb.ale(model, X),
        "H": lambda X: pb.h_statistic(model, X),
        "SHAP": lambda X: pb.shap_dependence(model, X),
        "importance": lambda X: pb.permutation_importance(model, X, X[:, 0], n_repeats=2),
        "a function's curve": lambda X: pb.partial_dependence(lambda rows: rows[:, 0] * rows[:, 1], X, 0),
    }


def growth():
    X, _ = load.synthetic(2_000_000, 20)
    for name, call in calls().items():
        small, large = (warm(lambda rows=rows, call=call: call(rows))[0] for rows in (X[:200_000], X))
        tracemalloc.start()  # NumPy reports its arrays to it, and the kernels allocate nothing
        call(X)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        figures = f"{large / small:.1f}× the time; {peak / 1e6:.0f} MB beside an X of {X.nbytes / 1e6:.0f} MB"
        yield f"From 200,000 to 2 million rows: {name}", figures


def overhead():
    X, y = load.synthetic(20_000, 8)
    network, inside = MLPRegressor(early_stopping=True, random_state=0).fit(X.astype(float), y), []

    def predict(rows):
        start = time.perf_counter()
        predictions = network.predict(rows)
        inside.append(time.perf_counter() - start)
        return predictions

    with threadpool_limits(1):
        for _ in range(2):  # the first run pays for imports
            inside.clear()
            start = time.perf_counter()
            pb.partial_dependence(predict, X.astype(float))
            share = (time.perf_counter() - start) / sum(inside) - 1
    yield "Overhead around an MLP's own time", f"{share:.1%}"


if __name__ == "__main__":
    print(f"{describe_machine()}\n\n| measure | result |\n|---|---|")
    for measures in (start_up, growth, overhead):
        for title, result in measures():
            print(f"| {title} | {result} |", flush=True)
