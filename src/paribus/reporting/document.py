"""The finished report, and the one HTML file that it becomes."""

import base64
import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from html import escape
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from paribus.reporting.tables import Lines, as_frame
from paribus.results.base import Provenance
from paribus.runtime.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """A model's review. It holds what the page shows, and neither the model nor X.

    Attributes
    ----------
    title : str
    findings : tuple of str
        The page's sentences, in its order. With several classes or outputs, those of each.
    provenance : Provenance
        Of the model, or of the champion among several.

    Examples
    --------
    >>> import numpy as np, paribus as pb
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> report = pb.report(lambda X: 3 * X[:, 0], X, title="A line")
    >>> report.findings[0]
    'The model relies most on x0, going by the size of the SHAP values.'
    """

    title: str
    findings: tuple[str, ...]
    provenance: Provenance
    _table: Sequence[Lines]
    _page: Mapping[str, Any]  # what the template writes
    _cards: str  # what the script draws, as JSON that is safe within a script element

    def to_html(self) -> str:
        """The whole page, with its styles and scripts.

        Returns
        -------
        str
        """
        return _template().render(title=self.title, cards=self._cards, **self._page)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. A file that is already there is replaced at once, or left as it was.

        Parameters
        ----------
        path : str or path
            It must end in .html or .htm. For a PDF, print the page from a browser.
        """
        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise ValueError(
                f"A report is an HTML page, and {os.fspath(path)!r} does not end in .html. For a PDF, print"
                " the page from a browser; for its numbers, use to_frame()."
            )
        write_atomically(path, self.to_html().encode())

    def to_frame(self) -> "pd.DataFrame":
        """The numbers behind the page's plots.

        Returns
        -------
        pandas.DataFrame
            Its column `method` tells the plots apart, and `model` the models where there are several.
        """
        return as_frame(self._table)

    def __repr__(self) -> str:
        return f"<Report {self.title!r}: {len(self.findings)} findings on {self.provenance}>"

    def _repr_html_(self) -> str:
        # A frame of its own keeps the notebook's styles and scripts apart from the page's.
        return (
            f'<iframe title="{escape(self.title)}" sandbox="allow-scripts allow-downloads"'
            f' style="width:100%;height:760px;border:1px solid #ccc"'
            f' srcdoc="{escape(self.to_html())}"></iframe>'
        )


@cache
def _template() -> Template:
    assets = files("paribus.reporting") / "assets"
    sources = [files("plotly") / "package_data" / "plotly.min.js"]
    sources += [assets / name for name in ("scales.js", "draw.js", "page.js")]
    scripts = [source.read_text(encoding="utf-8") for source in sources]
    hashes = [base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts]
    loader = PackageLoader("paribus.reporting", "assets")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    style = (assets / "page.css").read_text(encoding="utf-8")
    return environment.get_template(
        "page.html", globals={"style": style, "scripts": scripts, "hashes": hashes}
    )
