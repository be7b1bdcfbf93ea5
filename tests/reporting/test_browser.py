"""The page in headless Chromium."""

import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright
from sklearn.linear_model import Ridge

import paribus as pb
from tests.reporting.reading import FORMULA, MARKUP, table

LINK = '<a href="x">&lt;%{x}'
QUICK = {"grid": 6, "time_budget": None}
X = table(150).rename(columns={"dose": MARKUP, "site": FORMULA})
X[FORMULA] = X[FORMULA].map({"north": LINK, "south": "@SUM(1)"})
X["day"] = pd.date_range("2021-01-01", periods=len(X)).where(X.index % 9 > 0)


def two_outputs(X):
    first = X[MARKUP] * (1 + (X[FORMULA] == LINK)) + 0.2 * X["age"]
    return np.column_stack([first, 100 - first + X["day"].dt.month.fillna(0)])


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@contextmanager
def opened(browser, path, html, width=1280):
    """Whatever is done on the page, it must log nothing and fetch nothing."""
    path.write_text(html, encoding="utf-8")
    page, events = browser.new_page(viewport={"width": width, "height": 900}), []
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda request: request.url == path.as_uri() or events.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert events == []


@pytest.fixture(scope="module")
def report():
    return pb.report(two_outputs, X, two_outputs(X), title=MARKUP, **QUICK)


@pytest.fixture
def page(browser, report, tmp_path):
    with opened(browser, tmp_path / "report.html", report.to_html()) as page:
        yield page


def card(page, title):
    return page.locator("#features .card").filter(has=page.get_by_role("heading", name=title, exact=True))


def drawn(plot):
    plot.scroll_into_view_if_needed()
    expect(plot.locator(".trace, .hm").first).to_be_attached()
    return plot


def downloaded(page, card):
    with page.expect_download() as download:
        card.get_by_role("button", name="Download CSV").click()
    return pd.read_csv(download.value.path(), dtype={"grid": str})


def titles(page):
    return page.locator("#features .card h3").all_inner_texts()


def test_every_chart_is_drawn_for_print_with_names_as_text(page):
    assert page.pdf().startswith(b"%PDF")
    plots = page.locator(".plot")
    assert plots.count() > 5 * 5
    assert plots.evaluate_all("plots => plots.every(plot => plot.querySelector('.trace, .hm'))")
    assert page.title() == page.inner_text("h1") == MARKUP
    assert {MARKUP, FORMULA, LINK} <= set(page.locator(".plot text").all_text_contents())
    assert page.locator("b, .plot a, .plot tspan[style*=bold]").count() == 0


def test_hover_gives_the_value_and_names_as_text(page):
    plot = drawn(card(page, FORMULA).locator("[data-view=pd] .plot"))
    plot.locator(".scatterlayer .point").first.hover(force=True)
    expect(plot.locator(".hovertext")).to_contain_text("partial dependence: ")
    level, value = plot.locator(".hovertext .line").all_text_contents()
    expected = two_outputs(X.assign(**{FORMULA: level}))[:, 0].mean()
    assert level == LINK
    assert float(value.split(": ")[1]) == pytest.approx(expected, abs=0.01)


def test_controls(page):
    assert titles(page)[0] == MARKUP
    page.select_option("#sort", "column")
    assert titles(page) == list(X.columns)
    page.fill("#search", "AG")
    assert titles(page) == ["age"]

    for view in ("pd", "observed", "ice", "ale", "shap"):
        page.uncheck(f"[value={view}]")
        expect(page.locator(f"[data-view={view}]")).to_be_hidden()
        page.check(f"[value={view}]")
    plot = drawn(page.locator("[data-view=pd] .plot"))
    expect(plot.locator(".bars")).to_have_count(1)
    page.uncheck("[value=density]")
    expect(plot.locator(".bars")).to_have_count(0)

    page.select_option("#output", "1")
    ages, means = drawn(plot).evaluate("plot => [plot.data[0].x, plot.data[0].y]")
    assert means == pytest.approx([two_outputs(X.assign(age=age))[:, 1].mean() for age in ages], abs=1e-4)

    page.locator("#findings li", has_text=f"{MARKUP}, for").get_by_role("link").click()
    expect(card(page, MARKUP)).to_be_in_viewport()


def test_csv_has_the_numbers_and_no_formula(page):
    frame = downloaded(page, card(page, FORMULA))
    assert set(frame["method"]) == {"partial dependence", "ALE", "observed", "ICE", "SHAP"}
    assert set(frame["feature"]) == {f"'{FORMULA}"}
    assert set(frame["grid"]) == {LINK, "'@SUM(1)"}
    (value,) = frame.query("method == 'partial dependence' and output == 1 and grid == @LINK")["value"]
    assert value == pytest.approx(two_outputs(X.assign(**{FORMULA: LINK}))[:, 1].mean())
    days = downloaded(page, card(page, "day")).query("method == 'SHAP' and output == 0")["grid"]
    assert sorted(days.dropna()) == sorted(X["day"].dropna().astype(str))


def test_fits_a_phone(browser, report, tmp_path):
    with opened(browser, tmp_path / "report.html", report.to_html(), width=360) as page:
        for section in ("features", "interactions"):
            assert drawn(page.locator(f"#{section} .plot").first).bounding_box()["width"] > 280
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_keeps_apart_from_a_notebook(browser, report, tmp_path):
    notebook = f'<meta charset="utf-8"><style>h1 {{ display: none }}</style>{report._repr_html_()}'
    with opened(browser, tmp_path / "notebook.html", notebook) as page:
        frame = page.frame_locator("iframe")
        expect(frame.locator("h1")).to_be_visible()
        frame.get_by_role("link", name="Importance").click()
        drawn(frame.locator("#importance .plot"))
        assert "importance" in set(downloaded(page, frame.locator("#importance"))["method"])
        assert page.evaluate("[typeof Plotly, getComputedStyle(document.body).maxWidth]") == [
            "undefined",
            "none",
        ]


def test_many_features_are_listed_in_pages_and_drawn_on_demand(browser, tmp_path):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 70))).add_prefix("x")
    report = pb.report(Ridge().fit(data, data["x0"]), data, **QUICK)
    with opened(browser, tmp_path / "report.html", report.to_html()) as page:
        assert len(titles(page)) == 30
        page.click("#more")
        assert len(titles(page)) == 60
        assert page.locator(".js-plotly-plot").count() < 40
        page.fill("#search", "x69")
        assert titles(page) == ["x69"]
        drawn(page.locator("#features .plot").first)
