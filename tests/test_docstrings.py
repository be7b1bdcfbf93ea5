"""`help()` shows every parameter, what is returned, and an example that runs."""

import doctest
import inspect
import re

import matplotlib.pyplot as plt
import pytest

import paribus as pb
from paribus.results.base import Result

PUBLIC = {name: getattr(pb, name) for name in pb.__all__}
CLASSES = {name: kind for name, kind in PUBLIC.items() if inspect.isclass(kind)}
FUNCTIONS = {name: function for name, function in PUBLIC.items() if name not in CLASSES}
PLOTS = {kind.plot.__qualname__: kind.plot for kind in CLASSES.values() if issubclass(kind, Result)}
EXAMPLES = {
    test.name: test
    for thing in (*PUBLIC.values(), *PLOTS.values(), Result)
    for test in doctest.DocTestFinder().find(thing, thing.__qualname__, globs={})
    if test.examples
}


@pytest.mark.parametrize("name", FUNCTIONS | PLOTS)
def test_a_function_documents_and_types_everything(name):
    function = (FUNCTIONS | PLOTS)[name]
    text, parameters = inspect.getdoc(function), inspect.signature(function).parameters
    assert all(f"{section}\n---" in text for section in ("Parameters", "Returns", "Examples"))
    named = [p for p in parameters.values() if p.name != "self" and p.kind is not p.VAR_KEYWORD]
    assert [p.name for p in named if not re.search(rf"^[*\w, ]*\b{p.name}\b[\w, ]* : ", text, re.M)] == []
    assert [p.name for p in named if str(p.annotation) in ("typing.Any", "Any")] == []


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_lists_its_attributes(name):
    assert "Attributes\n---" in inspect.getdoc(CLASSES[name])


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_example_runs(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE).run(
        EXAMPLES[name]
    )
    plt.close("all")
    assert outcome.failed == 0
