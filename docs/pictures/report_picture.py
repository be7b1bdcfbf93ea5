"""The screenshot of the report. It needs playwright, and `chromium` on the PATH."""

import shutil

from playwright.sync_api import sync_playwright

import paribus as pb

WIDTH = 1280


def draw(model, X, y, path):
    """Save the top of the report, down to its first card, as a PNG."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 2600})
        page.set_content(pb.report(model, X, y, time_budget=None).to_html())
        page.wait_for_function("() => !document.querySelector('#ranking .plot:not(:has(.trace))')")
        card = page.locator("#ranking").bounding_box()
        height = card["y"] + card["height"] + 12
        page.screenshot(path=path, clip={"x": 0, "y": 0, "width": WIDTH, "height": height})
