"""The manual's examples run, its links lead somewhere, and its reference matches the code."""

import inspect
import re
import runpy
import sys

import pytest

import paribus as pb
from paribus.runtime import limits
from tests.datasets import load
from tests.manual import PAGES, ROOT, examples, run_examples

REFERENCE = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run_and_save_what_they_name(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page)
    named = re.findall(r'\.(?:savefig|save)\("(.*?)"', "".join(examples(page)))
    assert set(named) <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+)(?:#.*?)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_manual_has_every_option_and_the_reference_every_limit():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    functions = [getattr(pb, name) for name in pb.__all__ if name.islower()]
    parameters = [p for function in functions for p in inspect.signature(function).parameters.values()]
    options = {parameter.name for parameter in parameters if parameter.kind is parameter.KEYWORD_ONLY}
    assert [option for option in options if not re.search(rf"`{option}`|\b{option}=", manual)] == []
    values = [value for name, value in vars(limits).items() if name.isupper()]
    assert re.findall(r"\| ([\d,]+) \|\n", REFERENCE) == [f"{value:,}" for value in values]


def test_the_california_example(tmp_path, monkeypatch):
    load("california").iloc[::10].to_parquet(tmp_path / "houses.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["california_housing.py", "houses.parquet"])
    names = runpy.run_path(str(ROOT / "examples" / "california_housing.py"))
    assert names["effects"]["MedInc"].pattern.direction == "increasing"
    assert {path.name for path in tmp_path.glob("*.png")} == {"pdp.png", "ice.png"}
