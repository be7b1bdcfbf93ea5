"""Redraw the manual's pictures: from the pages' own examples, and two from the California housing data."""

import re
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
from PIL import Image
from sklearn.datasets import fetch_california_housing
from sklearn.ensemble import HistGradientBoostingRegressor

import paribus as pb
from docs.pictures.report_picture import draw
from tests.datasets import FOLDER
from tests.manual import PAGES, run_examples

HERE = Path(__file__).parent


def keep(picture: Path) -> None:
    """Store a picture here with a palette of colours, which takes a third of the space."""
    Image.open(picture).convert("RGB").quantize(256, Image.Quantize.FASTOCTREE).save(
        HERE / picture.name, optimize=True
    )


for page in PAGES:
    shown = re.findall(r"\]\(pictures/(.*?)\)", page.read_text(encoding="utf-8"))
    if shown:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            run_examples(page)
            for picture in filter(Path.exists, map(Path, shown)):
                keep(picture)

saved = FOLDER / "california.parquet"
X = pd.read_parquet(saved) if saved.exists() else fetch_california_housing(as_frame=True).frame
y = X.pop("MedHouseVal")
model = HistGradientBoostingRegressor(max_iter=200, random_state=0).fit(X, y)
effects = pb.partial_dependence(model, X, ["MedInc", "Latitude", ("Longitude", "Latitude")])
effects.plot().savefig(HERE / "california.png")
draw(model, X, y, HERE / "report.png")
keep(HERE / "california.png")
keep(HERE / "report.png")
