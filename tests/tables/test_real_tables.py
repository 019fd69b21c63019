"""Tables as they are found: each fits with no flag, or gets one message whose advice works."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import homes

CASES = Path(__file__).parent.parent / "data" / "cases"


def case(name, target="price", **options):
    return shrinkage.fit(CASES / f"{name}.csv", target, **options)


def notes(model):
    return "\n".join(model.notes)


def least_squares(table, target="y"):
    return shrinkage.fit(table, target, model="ridge", alpha=1e-9)


def advice(text, flag):
    """The flag and its value, as a shell would pass them on."""
    return shlex.split(re.search(rf"{flag} ('[^']*'|[^ .,;]+)", text)[0])


def test_stray_cells_are_missing_and_counted():
    model = case("many_strays")
    assert list(model.coefficients) == ["sqft", "sqft (missing)"] and model.rows == 20
    assert "4 stray cells in 'sqft'" in notes(model) and "'900 - 1100'" in notes(model)


def test_rows_with_a_stray_target_are_left_out():
    model = case("stray_target")
    assert model.rows == 14 and "1 row with a stray target: 'Ask For Price'" in notes(model)


def test_ragged_rows_are_left_out_and_still_predicted():
    model = case("ragged_rows")
    assert model.rows == 18 and "rows 6, 11, 22" in notes(model)
    assert len(model.predict(CASES / "ragged_rows.csv")) == 21


def test_two_footnotes():
    model = case("two_footnotes", "2024年")
    assert model.rows == 15 and "rows 18, 19" in notes(model)
    assert len(model.predict(CASES / "two_footnotes.csv")) == 15


def test_a_mostly_blank_header():
    assert case("survey_blank_headers", "Age").rows == 14


def test_chinese_missing_tokens():
    model = case("chinese_missing", "总价", strict=True)
    assert list(model.coefficients) == ["面积", "建成年份", "建成年份 (missing)"]


def test_the_suggested_encoding_works(cli):
    command = "fit", CASES / "gbk.csv", "--target", "总价"
    status, _, error = cli(*command)
    assert status == 1 and advice(error, "--encoding")[1] == "gb18030"
    assert cli(*command, *advice(error, "--encoding"))[0] == 0


def test_prefixed_numbers():
    model = case("prefixed_numbers", "总价")
    assert {"单价 (元)", "带看 (次)", "楼层 (层)", "面积"} <= set(model.coefficients)
    assert model.r2 > 0.8 and advice(notes(model), "--drop") == ["--drop", "单价"]


@pytest.mark.parametrize("name", ["units_new", "units_new2"])
def test_other_spellings_of_a_unit(name):
    model = case("units")
    expected = model.intercept + 89 * model.coefficients["area"] + 2 * model.coefficients["weight"]
    assert_allclose(model.predict(CASES / f"{name}.csv"), [expected])


def test_the_hour_of_a_timestamp():
    assert case("hours", "cars").rmse < 14


def test_a_long_identifier_is_no_number():
    model = case("huge_id")
    assert "CommunityID" not in model.coefficients and model.rmse < 20


def test_a_rounded_multiple_of_the_target_is_a_leak():
    assert advice(notes(case("leak_missed")), "--drop") == ["--drop", "deposit"]
    assert "leak" not in notes(case("leak_missed", drop="deposit"))  # area correlates by 0.975


def test_a_missing_token_for_one_column():
    _, token = advice(notes(case("na_zero_global")), "--na")
    model = case("na_zero_global", na=token, strict=True)
    assert list(model.coefficients) == ["power", "power (missing)", "accidents"]


def test_no_advice_to_take_the_logarithm_of_zero():
    assert "log" not in notes(case("zero_price"))


@pytest.mark.parametrize(
    ("name", "row"), [("many_strays", 4), ("stray_target", 6), ("ragged_rows", 6)]
)
def test_strict_refuses_by_row(name, row):
    with pytest.raises(ValueError, match=f"row {row}"):
        case(name, strict=True)


@pytest.fixture
def untidy(tmp_path):
    lines = [line.split(",") for line in homes().to_csv(index=False).splitlines()]
    lines[3][0], lines[5][2] = "about 900", "new"
    del lines[8][1]
    path = tmp_path / "untidy.csv"
    path.write_text("\n".join(map(",".join, lines)), "utf-8")
    return path


def test_one_message_lists_all_problems(untidy):
    with pytest.raises(ValueError, match="3 problems") as refusal:
        shrinkage.fit(untidy, "price", strict=True)
    assert all(f"row {row}" in str(refusal.value) for row in (4, 6, 9))


@pytest.mark.parametrize("flag", ["--na", "--categorical"])
def test_the_advice_of_a_refusal_works(flag, cli):
    command = "fit", CASES / "na_zero_global.csv", "--target", "price", "--strict"
    status, _, error = cli(*command)
    assert status == 1 and cli(*command, *advice(error, flag))[0] == 0


def test_units_and_totals_rows_change_nothing(tmp_path):
    table = homes()[["area", "age", "price"]]
    head, *rows = table.to_csv(index=False).splitlines()
    total = ",".join(f"{value:.2f}" for value in table.sum())
    (tmp_path / "t.csv").write_text("\n".join([head, "sqft,years,dollars", *rows, total]))
    found, clean = least_squares(tmp_path / "t.csv", "price"), least_squares(table, "price")
    assert found.coefficients == pytest.approx(clean.coefficients)
    assert "row of units" in notes(found) and "totals row" in notes(found)


def test_the_header_that_r_writes(tmp_path):
    rows = [f'"{i + 1}" {i * i % 7} {3 * (i * i % 7) + 1}' for i in range(12)]
    (tmp_path / "t.txt").write_text("\n".join(['"x" "y"', *rows]))
    assert least_squares(tmp_path / "t.txt").coefficients == pytest.approx({"x": 3})


def full_width(number):
    return str(number).translate({ord("0") + digit: ord("０") + digit for digit in range(10)})


# How a whole number is written, the feature that it becomes, and that feature's value.
SPELLINGS = {
    "ranges": (lambda n: f"{n - 5} - {n + 5}" if n % 3 == 0 else str(n), "x", 1),
    "ranges with multipliers": (lambda n: f"{n - 2}k-{n + 2}k", "x (range)", 1000),
    "full-width digits": (full_width, "x", 1),
    "units in two spellings": (lambda n: f"{n}{'㎡' if n % 2 else '平米'}", "x", 1),
    "units in two cases": (lambda n: f"{n} {'Kg' if n % 2 else 'kg'}", "x", 1),
    "multipliers": (lambda n: f"{n}万" if n % 5 else f"{n / 1e4}亿", "x", 1),
    "a sign set apart": (lambda n: f"+ {n},0 %", "x", 0.01),
    "a sign inside text": (lambda n: f"low {n - 200}C today", "x (c)", 1),
    "a hyphen inside text": (lambda n: f"type-{n}hp", "x (hp)", 1),
    "rooms": (lambda n: f"{n}室{n % 3}厅", "x (室)", 1),
    "a duration": (lambda n: f"{n}h {n * 7 % 60}m", "x (h)", 1),
    "torque": (lambda n: f"{n}Nm@ {n * n % 11}000rpm", "x (nm)", 1),
}


@pytest.mark.parametrize(("write", "feature", "factor"), SPELLINGS.values(), ids=SPELLINGS)
def test_numbers_as_people_write_them(write, feature, factor):
    numbers = np.random.default_rng(0).permutation(np.arange(10, 400))[:60]
    model = least_squares({"x": [write(n) for n in numbers], "y": 2.0 * numbers + 1})
    assert model.coefficients[feature] == pytest.approx(2 / factor)
    assert_allclose(model.predict({"x": [write(501)]}), [1003])


@pytest.mark.parametrize("form", ["%H:%M", "%I:%M %p", "%H.%M.%S", "%H:%M 22 Mar"])
def test_clock_times_give_the_hour(form):
    times = pd.Series(pd.date_range("2024-01-01", periods=240, freq="37min"))
    model = least_squares({"at": times.dt.strftime(form), "y": 10.0 * (times.dt.hour == 17)})
    assert model.rmse < 1e-3
    assert_allclose(model.predict({"at": ["17:05", "5:05"]}), [10, 0], atol=1e-3)


@pytest.mark.parametrize(
    "write",
    [
        lambda day: f"{day.year}年{day.month}月{day.day}日",
        lambda day: (day - pd.Timestamp("1899-12-30")).days,
        lambda day: int(day.strftime("%Y%m%d")),
    ],
)
def test_dates_in_other_forms(write):
    days = pd.Series(pd.date_range("2023-01-01", periods=80, freq="5D"))
    y = np.random.default_rng(0).normal(size=80) + 5.0 * (days.dt.day_of_week == 6)
    found, clean = (
        shrinkage.fit({"sale_date": dates, "y": y}, "y", model="ridge", alpha=1)
        for dates in (days.map(write), days)
    )
    assert found.coefficients == pytest.approx(clean.coefficients)


def test_a_duration_is_no_serial_date():
    seconds = np.arange(20_000, 50_000, 701)
    assert list(least_squares({"运行时间": seconds, "y": seconds % 7}).coefficients) == ["运行时间"]


@pytest.mark.parametrize(("name", "form"), [("price index", "{}"), ("trip", "ran {} km in all")])
def test_a_measurement_is_not_advised_as_a_group(name, form):
    rng = np.random.default_rng(0)
    values = rng.integers(20, 200, 300)
    table = {name: [form.format(v) for v in values], "y": values + rng.normal(0, 9, 300)}
    assert "--group" not in notes(shrinkage.fit(table, "y"))


def test_a_column_that_numbers_runs_of_rows_is_advised_as_a_group():
    rng = np.random.default_rng(0)
    chick, traits = np.arange(400) // 10 + 1, rng.standard_normal((41, 31))
    table = pd.DataFrame(traits[chick, 1:]).add_prefix("trait ")
    table = table.assign(Chick=chick, y=traits[chick, 0] + rng.normal(0, 0.1, 400))
    assert advice(notes(shrinkage.fit(table, "y", terms="linear")), "--group")[1] == "Chick"


def test_a_time_column_that_counts_the_rows_gives_a_trend():
    table = line().assign(t=np.arange(1, 301), y=lambda t: t.y + t.t / 2)
    assert "t" not in least_squares(table).coefficients
    model = shrinkage.fit(table, "y", time="t", terms="linear")
    assert model.coefficients["t"] == pytest.approx(0.5, rel=0.02)


def line(rows=300):
    rng = np.random.default_rng(0)
    x = rng.normal(50, 10, rows)
    return pd.DataFrame({"x": x, "y": 3 * x + rng.normal(size=rows)})


def test_one_wild_input_does_not_ruin_the_model():
    table = line()
    table.loc[7, "x"] = 5e7
    model = shrinkage.fit(table, "y")
    assert model.coefficients["x"] == pytest.approx(3, rel=0.1) and "x = 5e+07" in notes(model)
    named = shrinkage.fit(table, "y", model="lasso")
    clipped = shrinkage.fit(table, "y", model="lasso", clip=True)
    assert "use --clip" in notes(named) and clipped.rmse < named.rmse / 3


def test_one_wild_target_does_not_ruin_the_model():
    table = line()
    table.loc[7, "y"] = 8e8
    model = shrinkage.fit(table, "y")
    assert model.coefficients["x"] == pytest.approx(3, rel=0.02)
    told = float(re.search(r"not wild, RMSE is ([\d.]+),", notes(model))[1])
    followed = shrinkage.fit(table, "y", na=advice(notes(model), "--na")[1])
    assert told == pytest.approx(1, rel=0.1) and followed.rmse == pytest.approx(told, rel=0.02)


def test_a_long_tail_is_not_wild():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 1.5, 2000)
    assert "wild" not in notes(shrinkage.fit({"x": x, "y": x + rng.normal(size=2000)}, "y"))


@pytest.mark.parametrize("kinds", [("flat", "mall"), (0, 1)])
def test_large_targets_of_one_kind_are_not_wild(kinds):
    table, large = line(1000), np.arange(1000) % 100 == 0
    table = table.assign(kind=np.array(kinds)[large * 1], y=table.y + 50_000 * large)
    model = shrinkage.fit(table, "y")
    assert model.r2 > 0.99 and "wild" not in notes(model)
