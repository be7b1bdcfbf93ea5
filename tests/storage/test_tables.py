"""Tables and pictures of results."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import paribus as pb
from tests.storage.results import KINDS, result_of


@pytest.mark.parametrize("kind", KINDS)
def test_each_format_holds_the_whole_table(kind, tmp_path):
    result = result_of(kind)
    frame = result.to_frame()
    if kind == "shap_dependence":
        frame = frame[frame["feature"] == "load"]
    last = frame.select_dtypes(np.float64).dropna(axis=1).columns[-1]
    readers = {
        "csv": pd.read_csv,
        "parquet": pd.read_parquet,
        "xlsx": lambda path: pd.concat(pd.read_excel(path, sheet_name=None)),
    }
    for suffix, read in readers.items():
        result.save(tmp_path / f"a.{suffix}")
        np.testing.assert_allclose(read(tmp_path / f"a.{suffix}")[last], frame[last], rtol=1e-12)


def test_text_stays_text(tmp_path):
    effects = result_of("partial_dependence")
    for suffix in ("xlsx", "csv", "parquet"):
        effects.save(tmp_path / f"a.{suffix}")
    workbook = openpyxl.load_workbook(tmp_path / "a.xlsx")
    assert workbook.sheetnames == ["age", "load", "=area", "new", "start", "age × =area"]
    cells = [(cell.value, cell.data_type) for row in workbook["=area"]["A2:B4"] for cell in row]
    assert set(cells) == {("=area", "s"), ("=1+1", "s"), ("#N/A", "s"), ("007", "s")}
    assert "'=area,'=1+1," in (tmp_path / "a.csv").read_text()
    stored = pd.read_parquet(tmp_path / "a.parquet").set_index("feature")
    assert stored.loc["=area", "grid"].tolist() == ["#N/A", "007", "=1+1"]
    assert stored.loc["age", "grid_number"][:3].tolist() == effects["age"].grid[0].tolist()


def test_any_name_makes_a_sheet(tmp_path):
    names = ["a/b", "A:B", "x" * 40, "x" * 41, "History", "bell\a"]
    table = pd.DataFrame(np.eye(6), columns=names)
    pb.partial_dependence(lambda rows: rows.sum(axis=1), table).save(tmp_path / "a.xlsx")
    expected = ["a_b", "A_B 2", "x" * 31, "x" * 29 + " 2", "History 2", "bell_"]
    assert openpyxl.load_workbook(tmp_path / "a.xlsx").sheetnames == expected


@pytest.mark.parametrize(("name", "start"), [("a.png", b"\x89PNG"), ("a.SVG", b"<?xml"), ("a.pdf", b"%PDF")])
def test_pictures(name, start, tmp_path):
    result_of("ale").save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)


@pytest.mark.parametrize("name", ["a.pkl", "a.html", "a"])
def test_any_other_extension_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match="extension chooses the format"):
        result_of("ale").save(tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "levels",
    [pd.interval_range(0, 3), pd.period_range("2020-01", periods=3, freq="M"), np.uint64([1, 2, 2**63])],
    ids=["intervals", "periods", "huge"],
)
def test_parquet_holds_any_level_beside_other_features(levels, tmp_path):
    X = pd.DataFrame({"level": pd.Categorical(levels), "n": [1, 2, 3]})
    for result in (
        pb.shap_dependence(lambda X: X["n"], X, ["level"]),
        pb.partial_dependence(lambda X: X["n"], X),
    ):
        result.save(tmp_path / "a.parquet")
        table = pd.read_parquet(tmp_path / "a.parquet").query("feature == 'level'")
        assert list(map(str, table.get("grid", table.get("feature_value")))) == list(map(str, levels))
