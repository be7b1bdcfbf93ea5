"""The page in headless Chromium and Firefox, and through a notebook's kernel."""

import pickle
import re
import shutil
import subprocess
import time
from contextlib import contextmanager

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient
from playwright.sync_api import expect, sync_playwright
from sklearn.linear_model import Ridge

import paribus as pb
from tests.reporting import firefox
from tests.reporting.reading import FORMULA, MARKUP, table

LINK = '<a href="x">&lt;%{x}'
DESKTOP, PHONE = {"width": 1280, "height": 600}, {"width": 360, "height": 600}
QUICK = {"grid": 6, "time_budget": None}
X = table(150).drop(columns="noise").rename(columns={"dose": MARKUP, "site": FORMULA, "age": "the_age"})
X[FORMULA] = X[FORMULA].map({"north": LINK, "south": "@SUM(1)"})
X["day"] = pd.date_range("2021-01-01", periods=len(X)).where(X.index % 9 > 0)


def two_outputs(X):
    first = X[MARKUP] * (1 + (X[FORMULA] == LINK)) + 0.2 * X["the_age"]
    return np.column_stack([first, 100 - first + X["day"].dt.month.fillna(0)])


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        options = ["--disable-background-networking", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=path, args=options).new_context(viewport=DESKTOP)


@contextmanager
def opened(browser, path, html):
    """Whatever is done on the page, it must log nothing and fetch nothing."""
    path.write_text(html, encoding="utf-8")
    page, events, folder = browser.new_page(), [], path.parent.as_uri()
    for kind in ("console", "pageerror", "dialog"):
        page.on(kind, lambda event: events.append(str(event)))
    page.on("request", lambda request: request.url.startswith(folder) or events.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert events == []


@pytest.fixture(scope="module")
def report():
    """The second output is too low for the young."""
    y = two_outputs(X) + np.outer(X["the_age"] < 24, [0, 9])
    return pb.report(two_outputs, X, y, title=MARKUP, **QUICK)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("pages")


@pytest.fixture(scope="module")
def loaded(browser, report, folder):
    with opened(browser, folder / "report.html", report.to_html()) as page:
        yield page, page.evaluate("history.state")


@pytest.fixture
def page(loaded):
    """Loading takes seconds, so the tests share a page, whose controls are put back as they were."""
    page, settings = loaded
    page.bring_to_front()
    page.set_viewport_size(DESKTOP)
    page.evaluate("settings => { history.replaceState(settings, ''); scrollTo(0, 0) }", settings)
    page.evaluate("dispatchEvent(new Event('popstate'))")
    return page


def card(page, title):
    return page.locator("#features .card").filter(has=page.get_by_role("heading", name=title, exact=True))


def drawn(plot):
    plot.scroll_into_view_if_needed()
    # It may still be as it was drawn for another width.
    expect(plot.locator(".main-svg").first).to_have_attribute(
        "width", str(plot.evaluate("plot => plot.clientWidth"))
    )
    expect(plot.locator(".trace, .hm").first).to_be_attached()
    return plot


def downloaded(page, card):
    with page.expect_download() as download:
        card.get_by_role("button", name="Download CSV").click()
    return pd.read_csv(download.value.path(), dtype={"grid": str})


def titles(page):
    return page.locator("#features .card h3").all_inner_texts()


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
    page.fill("#search", "THE ag")
    assert titles(page) == ["the_age"]

    for view in ("pd", "observed", "ice", "ale", "shap"):
        page.uncheck(f"[value={view}]")
        expect(page.locator(f"#features [data-view={view}]")).to_be_hidden()
        page.check(f"[value={view}]")
    plot = drawn(page.locator("[data-view=pd] .plot"))
    expect(plot.locator(".bars")).to_have_count(1)
    page.uncheck("[value=density]")
    expect(plot.locator(".bars")).to_have_count(0)

    page.select_option("#output", "1")
    ages, means = drawn(plot).evaluate("plot => [plot.data[0].x, plot.data[0].y]")
    assert means == pytest.approx([two_outputs(X.assign(the_age=age))[:, 1].mean() for age in ages], abs=1e-4)

    page.fill("#search", "weight")
    expect(page.locator("#count")).to_have_text("No feature has such a name.")


def test_findings_warnings_and_downloads_follow_the_menu(page):
    for chosen, other in ("01", "10"):
        page.select_option("#output", chosen)
        shown = page.inner_text("main")
        assert f"prediction of output {chosen}" in shown
        assert f"output {other}" not in shown
        assert ("too low" in page.inner_text("#findings")) == (chosen == "1")
        assert ("too low" in card(page, "the_age").inner_text()) == (chosen == "1")
        assert set(downloaded(page, card(page, "the_age"))["output"].dropna()) == {int(chosen)}
    assert "rank 1 over all outputs" in shown


def test_a_match_comes_into_view(page):
    card(page, titles(page)[-1]).scroll_into_view_if_needed()
    page.fill("#search", "day")
    expect(card(page, "day").locator("h3")).to_be_in_viewport()
    page.fill("#search", "")
    page.locator("#features .card").last.scroll_into_view_if_needed()
    page.select_option("#sort", "name")
    expect(page.locator("#features .card h3").first).to_be_in_viewport()


def until(page, condition):
    deadline = time.monotonic() + 60
    while not page.evaluate(condition):
        assert time.monotonic() < deadline, condition
        time.sleep(0.05)


def follow_links_and_come_back(page, folder):
    """With nothing but what both browsers' drivers can do."""

    def choose(selector, change, event="change"):
        control = f"document.querySelector('{selector}')"
        page.evaluate(f"({control}.{change}, {control}.dispatchEvent(new Event('{event}')))")

    def state():
        return page.evaluate(
            """[output.value, search.value, document.querySelector('[value=observed]').checked,
            [...document.querySelectorAll('#features .card header')]
                .map(one => one.innerText.split(/\\s+/, 2)),
            document.querySelectorAll('#features [data-view=observed]:not([hidden])').length]"""
        )

    choose("#output", "value = '1'")
    choose("#search", "value = 'day'", "input")
    choose("[value=observed]", "checked = false")
    before = ["1", "day", False, [["day", "1"]], 0]
    assert state() == before

    items = "[...document.querySelectorAll('#findings li')]"
    page.evaluate(f"{items}.find(item => /^Where/.test(item.textContent)).lastChild.click()")
    assert page.evaluate("[document.activeElement.querySelector('h3').textContent, output.value]") == [
        "the_age",
        "1",
    ]
    assert page.evaluate("location.hash === '#' + document.activeElement.id")
    until(page, "!!document.activeElement.querySelector('[data-view=observed]:not([hidden]) .trace')")

    page.go_back()
    until(page, "search.value === 'day'")
    assert state() == before
    (folder / "other.html").write_text("<title>Another page</title><link rel=icon href=data:,>")
    page.goto((folder / "other.html").as_uri())
    page.go_back()
    until(page, "!!document.querySelector('#features .card')")
    assert state() == before


def test_history_and_focus_in_chromium(page, folder):
    follow_links_and_come_back(page, folder)


def test_history_and_focus_in_firefox(report, tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if program is None:
        pytest.skip("Firefox is not on the PATH")
    report.save(tmp_path / "report.html")
    (tmp_path / "profile").mkdir()
    with firefox.launched(program, tmp_path / "profile") as page:
        page.goto((tmp_path / "report.html").as_uri())
        follow_links_and_come_back(page, tmp_path)


def test_hovers_give_ranges_and_grid_values(page):
    def hovers(selector, holder=page):
        texts = drawn(holder.locator(f"{selector} .plot").first).evaluate(
            "plot => plot.data.map(one => one.hovertext)"
        )
        return " ".join(map(str, texts))

    assert re.search(
        r"the_age: \d+ to \d+|the_age: \d+<", hovers("[data-view=observed]", card(page, "the_age"))
    )
    assert re.search(
        r"day: above 2021-\S+ and at most 2021", hovers("[data-view=observed]", card(page, "day"))
    )
    assert "middle 90%" in hovers("[data-view=ice]", card(page, MARKUP))
    assert not re.search(r"\d to \d", hovers("[data-view=surface]"))


@pytest.fixture(scope="module")
def page_with_rows(browser, folder):
    groups = (np.arange(len(X)) % 17).astype(str)
    report = pb.report(two_outputs, X, features="day", by=groups, include_rows=True, **QUICK)
    with opened(browser, folder / "rows.html", report.to_html()) as page:
        yield page


def test_each_of_17_groups_has_a_key_of_its_own(page_with_rows):
    swatches = page_with_rows.locator("[data-view=pd] .legend i")
    keys = swatches.evaluate_all("all => all.map(i => [i.className, i.style.color, i.textContent].join())")
    assert len(set(keys)) == len(keys) >= 18
    assert sum("dashed" in key for key in keys) <= 1


def test_csv_has_the_numbers_and_no_formula(page):
    frame = downloaded(page, card(page, FORMULA))
    methods = {"partial dependence", "ALE", "observed", "ICE percentiles", "SHAP summary", "distribution"}
    assert set(frame["method"]) == methods
    assert set(frame["feature"]) == {f"'{FORMULA}"}
    assert set(frame["grid"]) == {LINK, "'@SUM(1)"}
    (value,) = frame.query("method == 'partial dependence' and grid == @LINK")["value"]
    assert value == pytest.approx(two_outputs(X.assign(**{FORMULA: LINK}))[:, 0].mean())
    days = downloaded(page, card(page, "day")).query("method == 'partial dependence'")["grid"]
    assert days.iloc[-1] == "(missing)"


def test_included_rows_are_drawn_and_downloaded(page_with_rows):
    plot = drawn(page_with_rows.locator("[data-view=ice] .plot"))
    assert plot.evaluate("plot => plot.data.every(one => one.hovertext)")
    frame = downloaded(page_with_rows, card(page_with_rows, "day"))
    assert frame["curve"].nunique() >= 40
    days = frame.query("method == 'SHAP'")["grid"]
    assert sorted(days) == sorted(X["day"].astype(str).where(X["day"].notna(), "(missing)"))


def test_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    for section in ("features", "interactions"):
        assert drawn(page.locator(f"#{section} .plot").first).bounding_box()["width"] > 280
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    names = drawn(page.locator("#pairs .plot").last).locator(".ytick").all_text_contents()
    assert names
    assert not any("…" in name for name in names)


def test_every_chart_is_drawn_for_print_with_names_as_text(page, tmp_path):
    page.pdf(path=tmp_path / "report.pdf", format="A4", prefer_css_page_size=False)
    plots = page.locator(".plot")
    assert plots.count() > 4 * 5
    assert plots.evaluate_all("plots => plots.every(plot => plot.querySelector('.trace, .hm'))")
    assert page.title() == page.inner_text("h1") == MARKUP
    assert {MARKUP, FORMULA, LINK} <= set(page.locator(".plot text").all_text_contents())
    assert page.locator("b, .plot a, .plot tspan[style*=bold]").count() == 0
    if shutil.which("pdftohtml") is None:
        pytest.skip("poppler's pdftohtml is not on the PATH")
    command = ["pdftohtml", "-xml", "-stdout", "-i", "-zoom", "10", "-noroundcoord", tmp_path / "report.pdf"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    width = float(re.search(r'<page .* width="([\d.]+)"', printed)[1])
    sizes = np.array(re.findall(r'<fontspec .*? size="([\d.]+)"', printed), float) * 595.3 / width
    assert sizes[sizes > 0].min() >= 8
    assert re.search(r"Page 2 of \d+", printed)
    assert "The mean prediction when every row is given this value" in printed


def test_keeps_apart_from_a_notebook(browser, report, tmp_path):
    (tmp_path / "report.pickle").write_bytes(pickle.dumps(report))
    cell = nbformat.v4.new_code_cell(
        f"import pickle; pickle.load(open({str(tmp_path / 'report.pickle')!r}, 'rb'))"
    )
    executed = NotebookClient(nbformat.v4.new_notebook(cells=[cell]), timeout=120).execute()
    (output,) = executed.cells[0].outputs
    notebook = f'<meta charset="utf-8"><style>h1 {{ display: none }}</style>{output["data"]["text/html"]}'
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
