"""Running the examples in the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def run_examples(page):
    """Run a page's examples in the current folder, after the tutorial's first, and return their names."""
    names = {"__name__": "__main__"}
    for code in [examples(ROOT / "docs" / "tutorial.md")[0], *examples(page)]:
        exec(compile(code, str(page), "exec"), names)
    return names
