"""Files as people save them give the clean file's model, or a message that names the cause."""

import gzip
import io
import unicodedata

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, homes

TABLE = homes()
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
LINES = CLEAN.splitlines()


def fit(data, target="price", **options):
    return shrinkage.fit(data, target, model="ridge", alpha=1, **{"folds": 3} | options)


@pytest.fixture(scope="module")
def clean():
    return fit(TABLE)


@pytest.fixture
def saved(tmp_path):
    def save(text, name="homes.csv"):
        path = tmp_path / name
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return save


def written(separator=",", decimal=".", **columns):
    changed = {name: TABLE[name].map(form) for name, form in columns.items()}
    return TABLE.assign(**changed).to_csv(index=False, sep=separator, decimal=decimal)


def with_cell(row, column, text):
    lines = [line.split(",") for line in LINES]
    lines[row - 1][column] = text
    return "\n".join(map(",".join, lines))


FORMS = {
    "plain": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "semicolons with decimal commas": written(";", ","),
    "tabs": written("\t"),
    "bars": written("|"),
    "runs of spaces": CLEAN.replace("Cole End", '"Cole End"').replace(",", "   "),
    "space after each comma": CLEAN.replace(",", ", "),
    "all quoted": TABLE.to_csv(index=False, quoting=1),
    "titles": 'Price list, "spring"\nprice\n\n' + CLEAN,
    "empty rows and trailing columns": "\n".join(
        [*(line + ",," for line in LINES[:9]), "", ",,,,,,", " ", *LINES[9:], ",,,,", ""]
    ),
    "a footnote": CLEAN + "\nSource: the land registry\n",
    "thousands commas and currency": written(area="{:,.1f}".format, price="${:,.2f}".format),
    "thousands points": written(
        ";", price=lambda v: f"{v:,.2f}".translate(str.maketrans(",.", ".,"))
    ),
    "units": written(area="{} m²".format, age="{} years".format),
    "day first": written(sold=lambda d: f"{d:%d/%m/%Y}"),
    "month first": written(sold=lambda d: f"{d.month}/{d.day}/{d:%y} 12:00 AM"),
    "month names": written(sold=lambda d: f"{d:%b %d, %Y}"),
    "timestamps": written(sold=lambda d: f"{d:%Y-%m-%dT%H:%M:%SZ}"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "a level in capitals": CLEAN.replace("Ashby", " ASHBY", 2),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_form_gives_the_clean_model_and_predictions(form, saved, clean):
    path = saved(FORMS[form])
    model = fit(path)
    assert_same_model(model, clean)
    assert_allclose((model if form == "units" else clean).predict(path), clean.predict(TABLE))


def test_other_containers(tmp_path, saved, clean, monkeypatch):
    frame = pl.from_pandas(TABLE)
    frame.write_parquet(tmp_path / "homes.parquet")
    with xlsxwriter.Workbook(tmp_path / "homes.xlsx") as book:
        book.add_worksheet("About").write("A1", "Nothing here")
        sheet = book.add_worksheet("Homes")
        sheet.write("B2", "House prices")
        frame.write_excel(book, sheet, position="B4")
        sheet.write_blank("M400", None, book.add_format({"bold": True}))
        sheet.write("L300", " ")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    halves = [
        saved("\n".join(LINES[:50]), "a.csv"),
        saved(TABLE[49:].iloc[:, ::-1].to_csv(index=False, sep=";"), "b.csv"),
    ]
    compressed = saved(gzip.compress(CLEAN.encode()), "homes.csv.gz")
    for data in (
        frame,
        frame.lazy(),
        pa.table(TABLE),
        tmp_path / "homes.parquet",
        tmp_path / "homes.xlsx",
        "-",
        halves,
        tmp_path / "?.csv",
        compressed,
    ):
        assert_same_model(fit(data), clean)
    assert_same_model(fit(tmp_path / "homes.xlsx", sheet="homes"), clean)
    with pytest.raises(ValueError, match="no sheet 'Flats', only 'About', 'Homes'"):
        fit(tmp_path / "homes.xlsx", sheet="Flats")


def test_the_real_estate_workbook_gives_the_model_of_its_csv(data_dir):
    book, text = (
        shrinkage.fit(data_dir / f"real_estate.{kind}", "y house price of unit area", folds=3)
        for kind in ("xlsx", "csv")
    )
    assert_same_model(book, text)


def test_names_match_loosely_and_wrong_ones_get_a_suggestion(saved, clean):
    path = saved(CLEAN.replace("area,town", " AREA ,Town", 1))
    assert fit(path, " PRICE", drop="town").rmse == fit(TABLE, drop=["town"]).rmse > clean.rmse
    assert_allclose(clean.predict(path), clean.predict(TABLE))
    with pytest.raises(ValueError, match=r"no column 'prise'\. Did you mean 'price'"):
        fit(path, "prise")


@pytest.mark.parametrize("name", ["*", "^a", "a,b", "count", "level", "literal", "a\nb"])
def test_odd_column_names(name, saved, clean):
    for column in ("area", "town", "sold"):
        path = saved(TABLE.rename(columns={column: name}).to_csv(index=False))
        model = fit(path, drop_duplicates=True)
        assert_allclose(model.predict(path), clean.predict(TABLE))


def test_without_a_header(saved, clean):
    model = fit(saved("\n".join(LINES[1:])), 5, no_header=True)
    assert list(model.coefficients.values()) == pytest.approx(list(clean.coefficients.values()))
    assert_allclose(model.predict(saved(LINES[1].rsplit(",", 1)[0])), clean.predict(TABLE[:1]))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_another_encoding_must_be_named(encoding, saved, clean):
    path = saved(CLEAN.encode(encoding))
    with pytest.raises(ValueError, match="encoding="):
        fit(path)
    assert_same_model(fit(path, encoding=encoding), clean)


@pytest.mark.parametrize("token", ["?", "n/a", "#DIV/0!", "NA", "NaN"])
def test_a_missing_token_leaves_a_column_numeric(token, saved):
    model = fit(saved(with_cell(5, 0, token)))
    assert {"area", "area (missing)"} <= set(model.coefficients)
    assert_same_model(model, fit(saved(with_cell(5, 0, ""))))


def test_none_and_na_stay_levels(saved):
    model = fit(saved(CLEAN.replace("Ashby", "None").replace("Cole End", "NA")))
    assert model.coefficients["town=None"] > model.coefficients["town=NA"] + 300


TOTALS = f"{TABLE.area.sum():.1f},,{TABLE.age.sum()},,{TABLE.price.sum():.2f}\n"
REFUSED = {
    r"row 8, column 'area': 'about 12' is not a finite number": with_cell(8, 0, "about 12"),
    r"row 8, column 'area': '12k' is not a plain number": with_cell(8, 0, "12k"),
    r"row 8, column 'area': 'inf'": with_cell(8, 0, "inf"),
    r"row 8, column 'price': 'sold'": with_cell(8, 4, "sold"),
    r"row 8, column 'sold': 'soon' is not a date": with_cell(8, 3, "soon"),
    r"row 8, column 'area': '12,5' is not a number with the decimal mark '\.'": with_cell(
        8, 0, '"12,5"'
    ),
    r"row 8: it has 6 cells": with_cell(8, 0, "1,200"),
    r"row 122: it has 2 cells": CLEAN + "1200,Ash",
    r"quotation mark": with_cell(8, 1, '"Ashby'),
    r"row 2 is a row of units": "\n".join([LINES[0], "sq ft,,years,,1000", *LINES[1:]]),
    r"row 122 is a totals row": CLEAN + TOTALS,
    r"row 122 is a totals row, labelled 'Total'": CLEAN + ",Total,,,5\n",
    r"usual currency \$": written(area=lambda v: f"${v}" if v > 900 else f"€{v}"),
    r"either century": written(sold=lambda d: f"25/12/{40 + d.day}"),
    r"usual unit, 'm'": written(area=lambda v: f"{v} m" if v > 900 else f"{v} cm"),
    r"ambiguous.*dates=": written(sold=lambda d: f"{d.day % 12 + 1}/{d.month}/2021"),
    r"thousands separator.*decimal=": written(";", area="{:,.0f}".format, price="{:,.0f}".format),
    r"two columns named 'price'": CLEAN.replace("town", "price", 1),
    r"starts with \^ and ends with": CLEAN.replace("town", "^t.*$", 1),
    r"is empty": "",
    r"no rows": LINES[0],
    r"no_header=True": "\n".join(LINES[1:]),
    r"limit is 50,000": ",".join(f"c{j}" for j in range(50_000)) + ",price\n",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_doubtful_file_gets_a_message(cause, saved):
    with pytest.raises(ValueError, match=cause):
        fit(saved(REFUSED[cause]), strict=True)


def test_flags_settle_what_is_ambiguous(saved):
    early = TABLE[TABLE.sold.dt.day <= 12].assign(
        area=lambda t: t.area.round(), price=lambda t: t.price.round()
    )
    typed = early.assign(
        sold=early.sold.dt.strftime("%m/%d/%Y"),
        area=early.area.map("{:,.0f}".format),
        price=early.price.astype(int),
    )
    path = saved(typed.to_csv(index=False, sep=";"))
    assert_same_model(fit(path, dates="month-first", decimal="."), fit(early))


def test_npy_files_are_read_and_never_unpickled(tmp_path):
    X, y = TABLE[["area", "age"]].to_numpy(), TABLE.price.to_numpy()
    for name, values in {"X": X, "y": y, "objects": X.astype(object)}.items():
        np.save(tmp_path / name, values)
    model = fit(tmp_path / "X.npy", tmp_path / "y.npy")
    expected = shrinkage.Ridge(1, scale="standard").fit(X, y).predict(X)
    assert_allclose(model.predict(tmp_path / "X.npy"), expected)
    assert_allclose(model.predict(X[0].tolist()), expected[:1])
    assert model.score(tmp_path / "X.npy", target=tmp_path / "y.npy")["rmse"] == pytest.approx(
        shrinkage.rmse(y, expected)
    )
    with pytest.raises(ValueError, match="Pickles are never loaded"):
        fit(tmp_path / "objects.npy", tmp_path / "y.npy")


@pytest.mark.parametrize(
    "labels",
    [
        ["1st", "2nd", "Crew"],
        ["1. < HS Grad", "2. College", "3. Advanced Degree"],
        ["1a", "1b", "2a"],
        ["<1 year", "2 years", "10+ years"],
    ],
)
def test_labels_that_start_with_digits(labels, saved, clean):
    renamed = dict(zip(["Ashby", "Büren", "Cole End"], labels, strict=True))
    assert fit(saved(written(town=renamed))).rmse == pytest.approx(clean.rmse)


def test_a_saved_index_with_gaps_is_left_out(saved):
    some = TABLE.sort_values("price", ignore_index=True).sample(frac=0.7, random_state=0)
    assert_same_model(fit(saved(some.to_csv())), fit(some))


def test_a_number_is_never_sought_as_a_header(saved):
    with pytest.raises(ValueError, match="no_header=True"):
        fit(saved("\n".join(f"{row},{row + 7},{row**2 + 20}" for row in range(30))), 3)


def test_two_digit_years_stay_in_one_run(saved):
    earlier = TABLE.assign(sold=TABLE.sold - pd.DateOffset(years=52))
    assert_same_model(fit(saved(earlier.to_csv(index=False, date_format="%d-%b-%y"))), fit(earlier))


def test_an_ambiguous_new_date_follows_the_training_order_or_is_refused(saved, clean):
    row = {"area": 900, "town": "Ashby", "age": pd.NA, "sold": "3/4/2021"}
    with pytest.raises(ValueError, match="ambiguous"):
        clean.predict(row)
    expected = clean.predict(row | {"sold": "2021-03-04"})
    assert_allclose(fit(saved(FORMS["month first"])).predict(row), expected)


def test_pandas_categories_and_named_indexes(clean):
    assert_same_model(fit(TABLE.set_index("area")), clean)
    codes = TABLE.assign(
        town=TABLE.town.map({"Ashby": 2, "Büren": 1, "Cole End": 3}).astype("category")
    )
    assert fit(codes).rmse == pytest.approx(clean.rmse)


def test_levels_carry_over_between_formats(saved):
    path = saved(TABLE.assign(old=TABLE.age > 40).to_csv(index=False).replace("Ashby", "NA"))
    model, frame = fit(path), pd.read_csv(path)
    assert_allclose(model.predict(frame.assign(old=frame.old.astype(int))), model.predict(path))


def test_a_totals_row_is_not_scored(saved, clean):
    with pytest.raises(ValueError, match="row 122 is a totals row"):
        clean.score(saved(CLEAN + TOTALS), strict=True)
    assert clean.score(saved(CLEAN + TOTALS)) == clean.score(TABLE)
