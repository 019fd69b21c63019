"""A cell has one value, whatever kind of file or frame it comes in."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, homes

DATA = Path(__file__).parent.parent / "data"


def fit(data, target="y", **options):
    return shrinkage.fit(data, target, model="ridge", alpha=1e-6, **options)


def line(count=60):
    rng = np.random.default_rng(0)
    x = rng.integers(5, 95, count).astype(float)
    return pd.DataFrame({"x": x, "y": (2 * x + rng.standard_normal(count)).round(2)})


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize(
    ("form", "stand_in"),
    [("{:.2f}", "-200,0"), ("{:.2f}", "-200.00"), ("{:.3f}", "-200,000"), ("{:.2f} kg", "-200 kg")],
)
def test_a_numeric_token_matches_by_value(form, stand_in, column, tmp_path):
    table = line()
    typed = table.map(lambda value: form.format(value).replace(".", ","))
    typed.loc[::7, column], table.loc[::7, column] = stand_in, np.nan
    typed.to_csv(tmp_path / "t.csv", index=False, sep=";")
    found = fit(tmp_path / "t.csv", na="-200", decimal=",")
    assert_same_model(found, fit(table))
    assert "--na" not in " ".join(found.notes)


def test_a_token_does_not_match_a_thousand_times_itself(tmp_path):
    table = line().assign(x=lambda t: 1000 * (t.index % 5 + 1))
    table.assign(x=table.x.map("{:,}".format).str.replace(",", ".")).to_csv(
        tmp_path / "t.csv", index=False, sep=";", decimal=","
    )
    assert_same_model(fit(tmp_path / "t.csv", na="1"), fit(table))


def test_a_percentage_is_one_value_in_text_and_in_a_workbook(tmp_path):
    table, text, book = line(), tmp_path / "t.csv", tmp_path / "t.xlsx"
    table.assign(x=table.x.map("{:g}%".format)).to_csv(text, index=False)
    pl.from_pandas(table.assign(x=table.x / 100)).write_excel(book, column_formats={"x": "0%"})
    from_text, from_book = fit(text), fit(book)
    assert_same_model(from_text, from_book)
    assert from_text.coefficients["x"] == pytest.approx(200, rel=0.01)
    assert_allclose(from_text.predict(book), from_book.predict(text))
    with pytest.raises(ValueError, match=r"hundred times too large.*50% or as 0\.5"):
        from_text.predict({"x": 50})


def test_a_model_of_version_1_still_takes_cells_as_written():
    """Both files were written by release 0.1.0, as were the rows' `predicted` values."""
    model = shrinkage.load(DATA / "model-version-1-as-written.json")
    rows = pd.read_csv(DATA / "model-version-1-as-written.csv")
    assert_allclose(model.predict(rows), rows.predicted, rtol=1e-12)
    assert model.score(rows, target="predicted")["rmse"] < 1e-9


def hourly():
    """A target that follows the instant, and the hour and weekday of the local clock."""
    rng = np.random.default_rng(0)
    local = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 24 * 28, 900), "h")
    ahead = rng.choice([9, -8, 0, 5.5], 900)
    days = (local - pd.Timestamp("1970-01-01")) / pd.Timedelta("1D") - ahead / 24
    offsets = pd.Series(ahead).map({9: "+09:00", -8: "-0800", 0: "+00", 5.5: "+05:30"})
    y = 10 * (days - 19_700) + 3 * (local.hour == 8) + 5 * (local.day_of_week == 6)
    return pd.DataFrame({"at": local.strftime("%Y-%m-%d %H:%M:%S") + offsets, "y": y})


def test_the_trend_follows_the_instant_and_the_cycles_follow_the_clock():
    model = shrinkage.fit(hourly(), "y", model="lasso", alpha=1e-7)
    found = [model.coefficients[f"at {name}"] for name in ("(days)", "hour=8", "weekday=Sun")]
    assert found == pytest.approx([10, 3, 5], abs=1e-4)
    one_instant = ["2024-01-10T21:00:00+09:00", "2024-01-10 04:00-08:00", "2024-01-10 12:00:00+00"]
    assert np.ptp(model.predict({"at": one_instant})) < 1e-4


@pytest.mark.parametrize("time", ["25:99", "12:61", "24:30", "13:00 am", "12:00+27:00"])
def test_an_impossible_time_is_no_date(time):
    table = hourly()
    table.loc[3, "at"] = f"2024-01-10 {time}"
    with pytest.raises(ValueError, match=r"row 4, column 'at'.* is not a date"):
        fit(table, strict=True)


@pytest.mark.parametrize(
    "labels",
    [
        10**18 + np.arange(3),
        np.array([0.1, 0.2, 2**24], np.float32),
        np.array([0.1, 0.2, 1.7], np.float16),
        np.array([1e-5, 2e-7, 1e16]),
    ],
    ids=["long", "float32", "float16", "exponents"],
)
def test_labels_in_parquet_are_those_in_text(labels, tmp_path):
    table = pd.DataFrame({"code": labels.repeat(10), "y": np.repeat([1.0, 5, 9], 10)})
    table.to_csv(tmp_path / "t.csv", index=False)
    table.to_parquet(tmp_path / "t.parquet")
    for data in (tmp_path / "t.parquet", table):
        model = fit(data, categorical="code")
        assert_same_model(model, fit(tmp_path / "t.csv", categorical="code"))
        assert_allclose(model.predict(tmp_path / "t.csv"), table.y, atol=1e-4)


def test_a_token_matches_a_float32(tmp_path):
    table = line().astype({"x": np.float32})
    marked, empty = (
        table.assign(x=table.x.mask(table.x < 20, v)) for v in (np.float32(-9.9), np.nan)
    )
    assert_same_model(fit(marked, na="-9.9"), fit(empty))


def test_durations_under_a_millisecond(tmp_path):
    table = line()
    table.assign(x=pd.to_timedelta(table.x, "us")).to_parquet(tmp_path / "t.parquet")
    assert_same_model(fit(tmp_path / "t.parquet"), fit(table.assign(x=table.x / 1e6)))


@pytest.mark.parametrize("length", ["M", "D", "Q"])
def test_pandas_periods_are_dates(length, tmp_path):
    table = line().assign(when=pd.period_range("2019-01-01", periods=60, freq=length))
    table.to_parquet(tmp_path / "t.parquet")
    expected = fit(table.assign(when=table.when.dt.to_timestamp()))
    assert_same_model(fit(tmp_path / "t.parquet"), expected)
    assert_same_model(fit(table), expected)


def test_a_workbook_keeps_tiny_numbers_and_passes_over_hidden_sheets(tmp_path, cli):
    table = line().assign(x=lambda t: t.x * 1.234567e-12)
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        shown, hidden = book.add_worksheet("Data"), book.add_worksheet("Old")
        for sheet in (shown, hidden):
            sheet.write_row("A1", ["x", "y", "blank"])
            sheet.write_column("A2", ["n.a.", *table.x[1:]])
            sheet.write_column("B2", table.y * (1 if sheet is shown else -1))
        hidden.hide()
    flags = "--target", "y", "--model", "ridge", "--alpha", 1e-6, "--json"
    status, out, error = cli("fit", tmp_path / "t.xlsx", *flags)
    expected = fit(table.assign(x=table.x.mask(table.index == 0))).coefficients
    assert (status, error) == (0, "") and json.loads(out)["coefficients"] == pytest.approx(expected)
    assert fit(tmp_path / "t.xlsx", sheet="Old").coefficients["x"] < 0


@pytest.mark.parametrize("gap", ["   ", " "])
@pytest.mark.parametrize("header", [True, False])
def test_any_white_space_separates(header, gap, tmp_path):
    table = homes()[["area", "age", "price"]]
    rows = [f"{area}{gap}{age}\t{price}" for area, age, price in table.itertuples(index=False)]
    (tmp_path / "t.txt").write_text("\n".join([f"area{gap}age\tprice"] * header + rows))
    found = fit(tmp_path / "t.txt", "price" if header else 3, no_header=not header)
    assert_allclose([*found.coefficients.values()], [*fit(table, "price").coefficients.values()])


@pytest.mark.parametrize("name", ["Ann Lee", "Ann  Lee"])
def test_spaces_inside_the_cells_of_a_tabbed_file_stay(name, tmp_path):
    table = line().assign(**{"full name": [name, name.replace("Ann", "Bo")] * 30})
    table.to_csv(tmp_path / "t.tsv", index=False, sep="\t")
    assert f"full name={name}" in fit(tmp_path / "t.tsv").coefficients


def test_a_first_cell_that_looks_compressed_is_text(tmp_path):
    table = line().assign(term=["x^2", "x"] * 30)[["term", "x", "y"]]
    table.to_csv(tmp_path / "t.csv", index=False)
    assert_same_model(fit(tmp_path / "t.csv"), fit(table))


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
def test_matrices_masked_arrays_and_numpy_scalars():
    cells = line().to_numpy()
    expected = fit(cells, 2, seed=3, log_target=True)
    assert_same_model(fit(np.asmatrix(cells), 2, seed=np.int64(3), log_target=np.True_), expected)
    assert json.dumps(fit(cells, 2, log_target=np.True_).summary())
    hidden = (np.arange(120).reshape(60, 2) % 14) == 0
    assert_same_model(
        fit(np.ma.array(cells, mask=hidden), 2), fit(np.where(hidden, np.nan, cells), 2)
    )


def test_a_long_token_matches_by_its_digits_alone():
    table = pd.DataFrame({"code": 2**62 + np.arange(3).repeat(10), "y": np.repeat([1.0, 5, 9], 10)})
    for data in (table, table.astype({"code": str})):
        assert fit(data, categorical="code", na=str(2**62)).rmse < 1e-3


def test_percentages_and_stored_fractions_in_one_fit(tmp_path):
    table = line()
    table[:30].assign(x=table.x.map("{:g}%".format)).to_csv(tmp_path / "a.csv", index=False)
    table[30:].assign(x=table.x / 100).to_parquet(tmp_path / "b.parquet")
    assert_same_model(fit(tmp_path), fit(table.assign(x=table.x / 100)))


def test_whole_numbers_at_the_start_of_a_large_file_settle_nothing(in_batches, tmp_path):
    x = np.append(np.arange(2100) % 900, 1000 + np.arange(500))
    typed = pd.DataFrame({"x": [f"{v:,}".replace(",", ".") for v in x], "y": x})
    typed.to_csv(tmp_path / "t.csv", index=False)
    in_batches(20_000)
    assert fit(tmp_path / "t.csv", decimal=",").coefficients["x"] == pytest.approx(1)


def test_a_duration_in_one_row():
    table = line().assign(x=lambda t: pd.to_timedelta(t.x, "us"))
    model = fit(table)
    assert_allclose(model.predict({"x": table.x[0]}), model.predict(table)[:1])


def test_a_model_of_version_1_still_takes_stored_numbers_as_float64():
    """Release 0.1.0 wrote the model, and gave these predictions."""
    rows = {"code": np.array([0.1, 0.2], np.float32), "wait": pd.to_timedelta([900, 2400], "us")}
    model = shrinkage.load(DATA / "model-version-1-stored-numbers.json")
    assert_allclose(model.predict(pl.from_pandas(pd.DataFrame(rows))), [3.814595728, 8.679992514])
