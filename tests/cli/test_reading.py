"""Files as people and spreadsheets save them give the clean file's result, or a message with the cause."""

import csv
import re

import openpyxl
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge

from tests.cli.running import check_dependence, read_result, run, save_frame, save_model
from tests.cli.samples import SIGNAL, X, fitted, unfitted

CLEAN = X.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = X.to_csv(index=False, sep=";", decimal=",", lineterminator="\n")


def with_cell(text, column="income"):
    return X.astype(object).assign(**{column: [*X[column][:2], text, *X[column][3:]]}).to_csv(index=False)


@pytest.fixture
def plot(tmp_path):
    """Run on a file's path, bytes or text."""

    def attempt(data, *options, model=None):
        if isinstance(data, str | bytes):
            (tmp_path / "data.csv").write_bytes(data.encode() if isinstance(data, str) else data)
            data = tmp_path / "data.csv"
        path = save_model(model or fitted("linear"), tmp_path, ".pkl")
        return run("plot", path, data, "--trust-pickle", "--grid", 2, "-o", tmp_path / "out.json", *options)

    return attempt


@pytest.fixture
def check(plot, tmp_path):
    def compare(data, *options, rows=X, model=None):
        outcome = plot(data, *options, model=model)
        assert outcome.code == 0, outcome.err
        check_dependence(read_result(tmp_path / "out.json"), model or fitted("linear"), rows)
        return outcome.err

    return compare


SAME = {
    "byte-order mark": f"\ufeff{CLEAN}",
    "line ends": f"{HEADER}\r\n" + BODY.replace("\n", "\r", 9),
    "blank rows": f"\n{HEADER}\n\n  \n,,,,\n{BODY},,,,\n\n",
    "title": f"Staff, by age\nExported: today\n\n{CLEAN}",
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": GERMAN,
    "thousands points": re.sub(r"(\d)(\d{3},)", r"\1.\2", GERMAN),
    "thousands commas": X.assign(income=X["income"].map("{:,}".format)).to_csv(index=False),
    "spaces": CLEAN.replace(",", ", "),
    "other case": f"{HEADER.upper()}\n{BODY.replace('True', 'TRUE')}",
    "spaces before quotes": X.assign(remark="a;b")
    .to_csv(index=False, quoting=csv.QUOTE_ALL)
    .replace(",", ", "),
    "separators after the data": f"{HEADER}\n" + BODY.replace("\n", ",\n"),
    "a quote in the title": f'"Staff, by age\n{CLEAN}',
    "a line break in the header": X.rename(columns={"job type": "job\ntype"}).to_csv(index=False),
    "a line break in another name": X.assign(**{"see\nalso": 1}).iloc[:, ::-1].to_csv(index=False, sep=";"),
    "commas in a name": X.assign(**{"w, kg, net, a, b, c, d": 1}).to_csv(index=False, sep=";", decimal=","),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "typographic minus": CLEAN.replace("-", "−"),
    "index and extras": X.assign(remark="a, b\nc").to_csv(),
}
REFUSED = {
    "word": (with_cell("about 5"), "'income' has 'about 5' in data row 3"),
    "error cell": (with_cell("#DIV/0!"), "'income' has '#DIV/0!' in data row 3"),
    "hexadecimal": (with_cell("0x10", "age"), "'age' has '0x10' in data row 3"),
    "mixed marks": (with_cell("12,5"), "mix decimal marks"),
    "new level": (with_cell("mine", "job type"), "'job type' has 'mine' in 1 row"),
    "short row": (f"{HEADER}\n1,2\n{BODY}", "line 2 has fewer fields"),
    "long row": (f"Title\n{CLEAN}1,2,farm,4,True,6\n", "line 153 has more fields"),
    "total": (f"{CLEAN}1,2,Total,4,\n", "not an observation"),
    "absent column": (CLEAN.replace("income", "incomes"), "Did you mean 'incomes'"),
    "repeated column": (pd.concat([X, X["age"]], axis=1).to_csv(index=False), "several columns"),
    "no rows": (HEADER, "no rows"),
    "empty": ("", "empty"),
    "no header": (BODY, "has no header"),
    "no header, with semicolons": (GERMAN.split("\n", 1)[1], "has no header"),
    "open quote": (
        X.assign(remark="ok").to_csv(index=False)[:-1].replace(",ok", ',"ok', 1),
        "line 2 has a quot",
    ),
    "text after a quote": (with_cell("x", "job type").replace(",x,", ',"farm"s,'), "line 4 has a quot"),
    "UTF-16 without its mark": (CLEAN.encode("utf-16-le"), "--encoding"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_clean_files_result(name, check):
    assert check(SAME[name]).endswith("out.json\n")


@pytest.mark.parametrize("name", REFUSED)
def test_a_message_names_the_cause(name, plot):
    data, cause = REFUSED[name]
    assert cause in plot(data).refusal()


def with_towns(*names):
    rows = X.assign(**{"job type": X["job type"].cat.rename_categories(names)})
    return rows, clone(fitted("linear")).fit(rows, SIGNAL)


@pytest.mark.parametrize("towns", [("Köln", "Genève", "Århus"), ("São Tomé", "5 €", "Œuf"), ("a", "b", "ñ")])
@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_excels_encodings_need_no_option(towns, encoding, check):
    rows, model = with_towns(*towns)
    said = check(rows.to_csv(index=False).encode(encoding), rows=rows, model=model)
    assert ("read as cp1252" in said) == (encoding == "cp1252")


def test_another_code_page_is_asked_for(plot, check):
    rows, model = with_towns("Łódź", "Lublin", "Opole")
    data = rows.to_csv(index=False).encode("cp1250")
    assert "--encoding" in plot(data, model=model).refusal()
    check(data, "--encoding", "cp1250", rows=rows, model=model)
    assert "is not utf-8" in plot(data, "--encoding", "utf-8", model=model).refusal()


@pytest.mark.parametrize("other", ["age", "hours"])
def test_commas_in_a_name_do_not_separate_for_a_model_without_names(other, plot, tmp_path):
    rows = X[["income", other]].dropna()
    model = Ridge().fit(rows.to_numpy(), SIGNAL[rows.index])
    named = rows.set_axis(["w, kg, net", other], axis=1)
    assert plot(named.to_csv(index=False, sep=";", decimal=","), model=model).code == 0
    check_dependence(read_result(tmp_path / "out.json"), lambda t: model.predict(t.to_numpy()), named)


def weight(rows):
    return rows["w, kg"]


def test_a_comma_in_a_name_above_decimal_commas(check):
    rows = pd.DataFrame({"w, kg": X["income"], "town": "Ely"})
    check(rows.to_csv(index=False, sep=";", decimal=","), rows=rows, model=weight)


def first_two(rows):
    return rows.iloc[:, 0] * rows.iloc[:, 1]


@pytest.mark.parametrize("mark", ";|")
def test_another_separator_in_every_line_of_a_file_with_commas(mark, check):
    rows = X[["age", "income"]].assign(**{f"town{mark}county": f"Ely{mark}Cambs"})
    check(rows.to_csv(index=False), rows=rows, model=first_two)


@pytest.mark.parametrize("column", ["income", "job type"])
def test_formulas_that_xlsxwriter_stores_as_zero(column, plot, check, tmp_path):
    path, rows = tmp_path / "data.xlsx", X.assign(income=X["income"].mask(X.index == 1, 0))

    def write(values):
        with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
            rows.assign(unused="=1+1").to_excel(writer, index=False)
            for row, value in enumerate(values, 1):
                writer.sheets["Sheet1"].write_formula(row, list(X).index(column), "=A2*2", None, value)
        return path

    assert f"{column!r} has '=A2*2' in data row 1, a formula that was never" in plot(write([0, 0])).refusal()
    check(write(rows[column][:5]), rows=rows)


def test_a_zero_that_a_spreadsheet_calculated_is_read(check, tmp_path):
    rows = X.assign(income=X["income"].mask(X.index == 0, 0))
    with pd.ExcelWriter(tmp_path / "data.xlsx", engine="xlsxwriter") as writer:
        writer.book.calc_on_load = False
        rows.to_excel(writer, index=False)
        writer.sheets["Sheet1"].write_formula("D2", "=A2-A2")
    check(tmp_path / "data.xlsx", rows=rows)


def test_an_empty_workbook(plot, tmp_path):
    path = tmp_path / "data.xlsx"
    path.touch()
    assert "is empty" in plot(path).refusal()
    openpyxl.Workbook().save(path)
    assert "is empty" in plot(path).refusal()


@pytest.mark.parametrize(("text", "options"), [("n/a", []), ("NaN", []), ("-999", ["--missing", "-999"])])
def test_a_word_for_missing_is_noted(text, options, check):
    rows = X.assign(income=X["income"].mask(X.index == 2))
    assert f"read {text!r} as missing" in check(with_cell(text), *options, rows=rows)


@pytest.mark.parametrize(("separator", "mark", "decimal"), [(",", ",", "."), (";", ".", ",")])
def test_a_mark_that_may_be_for_thousands_is_not_guessed(separator, mark, decimal, plot, check):
    rows = X[["age"]].assign(income=X["income"].abs().astype(int))
    model = unfitted("sklearn").fit(rows, SIGNAL > 3)
    text = rows.assign(income=[f"{value:,}".replace(",", mark) for value in rows["income"]])
    assert "--decimal" in plot(text.to_csv(index=False, sep=separator), model=model).refusal()
    check(text.to_csv(index=False, sep=separator), "--decimal", decimal, rows=rows, model=model)


def test_workbooks(plot, check, tmp_path):
    path = tmp_path / "data.xlsx"
    with pd.ExcelWriter(path, engine="openpyxl") as writer:
        pd.DataFrame({"About": ["staff by age"]}).to_excel(writer, sheet_name="notes")
        X.to_excel(writer, sheet_name="staff", startrow=2, startcol=1, index=False)
        writer.sheets["staff"]["A1"] = "Title"
    check(path)
    book = openpyxl.load_workbook(path)
    book.copy_worksheet(book["staff"])["E4"] = "=B4*2"
    book.save(path)
    assert "--sheet" in plot(path).refusal()
    check(path, "--sheet", "staff")
    assert "'income' has '=B4*2'" in plot(path, "--sheet", "staff Copy").refusal()


@pytest.mark.parametrize("suffix", [".parquet", ".xlsx"])
def test_a_truncated_file(suffix, plot, tmp_path):
    path = save_frame(X, tmp_path, suffix)
    path.write_bytes(path.read_bytes()[:-50])
    assert f"{path} cannot be read" in plot(path).refusal()


@pytest.mark.parametrize("engine", ["openpyxl", "xlsxwriter"])
def test_a_level_that_pandas_writes_as_a_formula_stays_a_level(engine, check, tmp_path):
    rows, model = with_towns("=1+1", "=2", "three")
    rows.to_excel(tmp_path / "data.xlsx", index=False, engine=engine)
    check(tmp_path / "data.xlsx", rows=rows, model=model)
