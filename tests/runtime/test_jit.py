"""The cache of compiled kernels follows the contents of their folder."""

import importlib
import sys

from paribus.runtime import jit

KERNEL = """
from inlined import amount
from paribus.runtime.jit import kernel

@kernel
def plus(x):
    return x + amount()
"""
INLINED = """
from paribus.runtime.jit import helper

@helper
def amount():
    return {}
"""


def test_an_edit_to_an_inlined_helper_recompiles_and_a_mere_rewrite_does_not(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def value_and_hits(amount):
        """As a new process would find them."""
        (tmp_path / "adding.py").write_text(KERNEL)
        (tmp_path / "inlined.py").write_text(INLINED.format(amount))
        jit._digest.cache_clear()
        importlib.invalidate_caches()
        plus = importlib.import_module("adding").plus
        found = plus(1), sum(plus.stats.cache_hits.values())
        del sys.modules["adding"], sys.modules["inlined"]
        return found

    assert [value_and_hits(amount) for amount in (1, 1, 20)] == [(2, 0), (2, 1), (21, 0)]
