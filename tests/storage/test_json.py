"""A saved result opens whole, in this release and in every later one."""

import datetime
import decimal
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import paribus as pb
from paribus.runtime import limits
from paribus.storage import documents, values
from tests.storage.results import FIXTURES, KINDS, X, premium, result_of

pytestmark = pytest.mark.filterwarnings("ignore:More than 20 figures")


def pixels(result):
    figure = result.plot()
    figure.set_dpi(30)
    figure.canvas.draw()
    return np.asarray(figure.canvas.buffer_rgba())


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_result_has_the_same_numbers_dtypes_and_plot(kind, tmp_path):
    result = result_of(kind)
    result.save(tmp_path / "first.json")
    loaded = pb.load(tmp_path / "first.json")
    assert (type(loaded), loaded.provenance, repr(loaded)) == (type(result), result.provenance, repr(result))
    pd.testing.assert_frame_equal(loaded.to_frame(), result.to_frame(), check_exact=True)
    np.testing.assert_array_equal(pixels(loaded), pixels(result))
    loaded.save(tmp_path / "second.json")
    assert (tmp_path / "second.json").read_bytes() == (tmp_path / "first.json").read_bytes()


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("*/*.json")), ids=lambda path: f"{path.parent.name}-{path.stem}"
)
def test_every_release_s_files_open_with_all_that_they_hold(path, tmp_path):
    stored, loaded = json.loads(path.read_bytes()), pb.load(path)
    loaded.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_bytes())
    assert stored["provenance"].items() <= again["provenance"].items()
    assert len(again["rows"]) == len(stored["rows"])
    for old, new in zip(stored["rows"], again["rows"], strict=True):
        assert {key: new.get(key) for key in old} == old
    assert loaded.plot().axes


def test_the_current_format_has_a_fixture_of_each_kind():
    assert {path.stem for path in (FIXTURES / str(documents.VERSION)).iterdir()} == set(KINDS)


def test_a_file_of_the_first_release_gives_its_grid_to_a_new_result():
    before = pb.load(FIXTURES / "0" / "ice.json")
    table = pd.DataFrame({"age": [20, 60], "area": ["A", "B"]})
    now = pb.partial_dependence(lambda rows: rows["age"], table, "age", grid=before)
    np.testing.assert_array_equal(
        pb.difference(now, before)["age"].values, now["age"].values - before["age"].values
    )


def test_it_records_when_and_from_what(tmp_path):
    result_of("ale").save(tmp_path / "a.json")
    record = json.loads((tmp_path / "a.json").read_bytes())["provenance"]
    assert (record["method"], record["paribus"], record["versions"]["numpy"]) == (
        "ale",
        pb.__version__,
        np.__version__,
    )
    assert (
        abs(datetime.datetime.now(datetime.UTC) - datetime.datetime.fromisoformat(record["date"])).days == 0
    )
    assert len(record["model_fingerprint"]) == len(record["data_fingerprint"]) == 16
    assert pb.load(tmp_path / "a.json").provenance.origin["date"] == record["date"]


@pytest.mark.parametrize(
    "value",
    [
        ("a", 1, None, True, 2.5, float("inf"), b"\x00", [decimal.Decimal("1.10")]),
        (
            np.float32(0.1),
            np.uint16(50_000),
            np.str_("x"),
            np.datetime64("2024-01-01"),
            np.timedelta64(3, "h"),
        ),
        (pd.Timestamp("2024-10-27 01:30Z").tz_convert("Europe/Paris"), pd.Timedelta(1), pd.Period("2024Q1")),
        (
            datetime.date(2024, 1, 1),
            datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC),
            pd.Interval(0, 1),
            pd.NA,
        ),
    ],
)
def test_levels_of_any_usual_type_keep_it(value):
    assert repr(values.decode(json.loads(json.dumps(values.encode(value))))) == repr(value)


def test_a_saved_mean_holds_no_row(tmp_path):
    table = X.assign(email=[f"user{number}@example.org" for number in range(len(X))])
    pb.partial_dependence(premium, table, "age").save(tmp_path / "a.json")
    assert b"example.org" not in (tmp_path / "a.json").read_bytes()


def resigned(document, result):
    return document | {"result": result, "checksum": documents._checksum(document["rows"], result)}


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda text, _: text[: len(text) // 2], "damaged, or is not JSON"),
        (lambda text, _: "[" * 100_000, "damaged, or is not JSON"),
        (lambda text, _: text.replace('"<f8"', '"<i8"', 1), "checksum"),
        (lambda _, document: [document], "not a result"),
        (lambda _, document: {"learner": {}, "version": [3, 2, 0]}, "not a result"),
        (lambda _, document: document | {"version": 2}, "newer than this release"),
        (lambda _, document: {"provenance": {}, "rows": []}, "damaged"),
        (lambda _, document: resigned(document, {"os.system": ["true"]}), "unknown type 'os.system'"),
        (lambda _, document: resigned(document, {"array": [[10**12], "<f8", ""]}), "damaged"),
        (lambda _, document: resigned(document, {"array": [[1], "|O", "AAAAAAAAAAA="]}), "damaged"),
        (lambda _, document: resigned(document, "text"), "holds a str"),
    ],
)
def test_a_file_that_cannot_be_opened_says_why(spoil, message, tmp_path):
    text = (FIXTURES / "1" / "ale.json").read_text(encoding="utf-8")
    spoilt = spoil(text, json.loads(text))
    (tmp_path / "a.json").write_text(
        spoilt if isinstance(spoilt, str) else json.dumps(spoilt), encoding="utf-8"
    )
    with pytest.raises(ValueError, match=message):
        pb.load(tmp_path / "a.json")


def test_what_would_be_too_large_to_load_is_not_saved(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 1_000)
    (tmp_path / "a.json").write_text("kept")
    with pytest.raises(ValueError, match="over the limit"):
        result_of("ale").save(tmp_path / "a.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["kept"]
    with pytest.raises(ValueError, match="too large to load"):
        pb.load(FIXTURES / "1" / "ale.json")


@pytest.mark.parametrize(
    ("kind", "said", "unsaid"),
    [
        ("permutation_importance", "one standard error", ["nan", "one shuffle"]),
        ("regions", "does not record how much", ["no split", "all rows", "data (rows)"]),
        ("partial_dependence", "unrealistic points are not marked", []),
        ("observed_vs_predicted", "rows and outcomes vary", ["model fixed"]),
        ("ice", "unrealistic points are not marked", ["off the axis"]),
    ],
)
def test_the_plot_of_an_old_file_claims_nothing_that_it_lacks(kind, said, unsaid):
    figure = pb.load(FIXTURES / "0" / f"{kind}.json").plot()
    words = " ".join(" ".join(text.get_text() for text in figure.findobj(Text)).split())
    assert said in words
    assert not [phrase for phrase in unsaid if phrase in words]


def test_an_old_file_has_no_base_for_a_waterfall():
    explained = pb.load(FIXTURES / "0" / "shap_dependence.json")
    with pytest.raises(ValueError, match="base value"):
        explained.plot(kind="waterfall", row=explained.row_indices[0])


def test_a_file_whose_table_was_edited_is_damaged(tmp_path):
    pb.ice(premium, X, "age", rows=[4, 1]).save(tmp_path / "a.json")
    document = json.loads((tmp_path / "a.json").read_bytes())
    (tmp_path / "a.json").write_text(json.dumps(document, indent=2))
    assert pb.load(tmp_path / "a.json").row_indices.tolist() == [4, 1]
    document["rows"][0]["value"] += 1
    (tmp_path / "a.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match="damaged"):
        pb.load(tmp_path / "a.json")


def test_old_regions_do_not_claim_to_explain_nothing():
    regions = pb.load(FIXTURES / "0" / "regions.json")
    assert np.isnan(regions.explained)
    assert "not recorded" in repr(regions)
