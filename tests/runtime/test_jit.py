"""The cache of compiled kernels follows the contents of their folder."""

import subprocess
import sys

KERNEL = """
from inlined import amount
from paribus.runtime.jit import kernel

@kernel
def plus(x):
    return x + amount()

print(plus(1), sum(plus.stats.cache_hits.values()))
"""
INLINED = """
from paribus.runtime.jit import helper

@helper
def amount():
    return {}
"""


def test_an_edit_to_an_inlined_helper_recompiles_and_a_mere_rewrite_does_not(tmp_path):
    def value_and_hits(amount):
        (tmp_path / "adding.py").write_text(KERNEL)
        (tmp_path / "inlined.py").write_text(INLINED.format(amount))
        command = [sys.executable, "-B", tmp_path / "adding.py"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()

    assert [value_and_hits(amount) for amount in (1, 1, 20)] == [["2", "0"], ["2", "1"], ["21", "0"]]
