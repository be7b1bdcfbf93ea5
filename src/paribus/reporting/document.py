"""The finished report, and the one HTML file that it becomes."""

import base64
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps

from paribus.results.base import Provenance
from paribus.runtime.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A model's review. It holds what the page shows, and neither the model nor X."""

    title: str
    findings: tuple[str, ...]
    provenance: Provenance
    _numbers: "pd.DataFrame"
    _page: Mapping[str, Any]  # what the template writes
    _cards: str  # what the script draws, as JSON that is safe within a script element

    @classmethod
    def of(
        cls,
        title: str,
        findings: tuple[str, ...],
        provenance: Provenance,
        numbers: "pd.DataFrame",
        page: Mapping[str, Any],
        cards: Mapping[str, Any],
    ) -> "Report":
        text = htmlsafe_json_dumps(cards, separators=(",", ":"), allow_nan=False)
        return cls(title, findings, provenance, numbers, page, str(text))

    def to_html(self) -> str:
        """The whole page, with its styles and scripts."""
        assets = files("paribus.reporting") / "assets"
        sources = [files("plotly") / "package_data" / "plotly.min.js", assets / "draw.js", assets / "page.js"]
        scripts = [source.read_text(encoding="utf-8") for source in sources]
        hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
        loader = PackageLoader("paribus.reporting", "assets")
        environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
        return environment.get_template("page.html").render(
            title=self.title,
            cards=self._cards,
            style=(assets / "page.css").read_text(encoding="utf-8"),
            scripts=scripts,
            hashes=hashes,
            **self._page,
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A file that is already there is replaced at once, or left as it was."""
        write_atomically(path, self.to_html().encode())

    def to_frame(self) -> "pd.DataFrame":
        """The numbers behind the rankings, curves and surfaces, told apart by the column `method`."""
        return self._numbers.copy()

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: {len(self.findings)} findings on {self.provenance}>"

    def _repr_html_(self) -> str:
        # A frame of its own keeps the notebook's styles and scripts apart from the page's.
        return (
            f'<iframe title="{escape(self.title)}" sandbox="allow-scripts allow-downloads"'
            f' style="width:100%;height:760px;border:1px solid #ccc"'
            f' srcdoc="{escape(self.to_html())}"></iframe>'
        )
