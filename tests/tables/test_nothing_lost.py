"""No file, row or column is lost on its way in."""

import bz2
import csv
import lzma
import os
import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, homes, many_levels

QUICK = {"model": "ridge", "alpha": 1}


def test_a_file_of_one_column_gets_a_prediction_for_each_row(tmp_path):
    table = homes()[["area", "price"]]
    model, new = shrinkage.fit(table, "price", **QUICK), pd.DataFrame({"area": [900, None, 1200]})
    expected = model.intercept + model.coefficients["area"] * new.area.fillna(table.area.median())
    for text in (new.to_csv(index=False), "area\n900\n\n1200\n", '"area"\r\n900\r\nNA\r\n1200'):
        (tmp_path / "new.csv").write_text(text, newline="")
        assert_allclose(model.predict(tmp_path / "new.csv"), expected)
    (tmp_path / "new.csv").write_text("area\n900\n\n1200\n\n")
    assert len(model.predict(tmp_path / "new.csv")) == 4


@pytest.mark.parametrize("separator", [",", " "])
def test_a_long_quoted_cell_across_a_cut(separator, in_batches, tmp_path):
    table = homes(400).assign(remark="none")
    table.loc[150, "remark"] = "a line\n" * 3000
    table[:300].to_csv(tmp_path / "a.csv", index=False, sep=separator)
    table[300:].to_csv(tmp_path / "b.csv", index=False)
    expected = shrinkage.fit(table, "price", **QUICK)
    in_batches(8000)
    assert_same_model(shrinkage.fit(tmp_path, "price", **QUICK), expected)


@pytest.mark.parametrize("kind", ["parquet", "csv"])
def test_a_partitioned_folder_keeps_its_column(kind, tmp_path):
    table = homes().sort_values("town")
    for town, rows in table.groupby("town"):
        folder = tmp_path / f"town={town.replace(' ', '%20')}" / "2024"
        folder.mkdir(parents=True)
        getattr(rows.drop(columns="town"), f"to_{kind}")(folder / f"part.{kind}", index=False)
    model, expected = (shrinkage.fit(data, "price", **QUICK) for data in (tmp_path, table))
    assert model.coefficients == pytest.approx(expected.coefficients)
    assert_allclose(model.predict(tmp_path), expected.predict(table))


def test_every_file_of_a_folder_is_read_or_named(tmp_path):
    table, folder = homes(240), tmp_path / "sales"
    first, second, third, fourth = (
        table[i : i + 60].to_csv(index=False) for i in (0, 60, 120, 180)
    )
    (tmp_path / "elsewhere").mkdir()
    folder.mkdir()
    (folder / "part-2.csv.bz2").write_bytes(bz2.compress(first.encode()))
    (folder / "part-9.csv.xz").write_bytes(lzma.compress(second.encode()))
    with zipfile.ZipFile(folder / "part-10.csv.zip", "w") as archive:
        archive.writestr("part-10.csv", third)
    (tmp_path / "elsewhere" / "last.csv").write_text(fourth)
    (folder / "rest").symlink_to(tmp_path / "elsewhere")
    (folder / "_SUCCESS").touch()
    expected = shrinkage.fit(table, "price", **QUICK)
    for data in (
        folder,
        folder / "*",
        folder / "**",
        sorted(folder.iterdir(), key=os.path.getmtime),
    ):
        found = shrinkage.fit(data, "price", **QUICK)
        assert found.coefficients == pytest.approx(expected.coefficients) and not found.notes
    assert_allclose(expected.predict(folder), expected.predict(table))
    (folder / "part-11.csv.zst").touch()
    (folder / "part-12.csv").write_text("area,town,age,sold,price\n")
    notes = " ".join(shrinkage.fit(folder, "price", **QUICK).notes)
    assert "part-11.csv.zst" in notes and "part-12.csv" in notes


def test_empty_rows_between_rows_to_predict_are_counted(tmp_path, caplog):
    (tmp_path / "new.csv").write_text("area,age\n900,5\n,\n1200,7\n,\n")
    model = shrinkage.fit(homes()[["area", "age", "price"]], "price", **QUICK)
    assert len(model.predict(tmp_path / "new.csv")) == 2 and "1 empty row " in caplog.text


@pytest.mark.parametrize("even", [True, False])
def test_thousands_of_levels_give_one_model_at_any_size(even, in_batches, tmp_path):
    many_levels(20_000, 2000 if even else 3000, even=even).to_csv(tmp_path / "t.csv", index=False)
    whole = shrinkage.fit(tmp_path / "t.csv", "y", model="ridge")
    in_batches(100_000)
    assert_same_model(shrinkage.fit(tmp_path / "t.csv", "y", model="ridge"), whole, 1e-8)
    assert whole.r2 > (0.9 if even else 0.8) and len(whole.coefficients) > 1200


@pytest.mark.parametrize("change", ["cut short", "replaced"])
def test_a_file_that_changes_between_passes(change, in_batches, tmp_path, monkeypatch):
    path = tmp_path / "homes.csv"
    homes(600).to_csv(path, index=False)
    model = shrinkage.fit(path, "price", **QUICK)

    def spoil():
        lines = path.read_text().splitlines(keepends=True)
        path.write_text("".join(lines[:300] if change == "cut short" else lines[:1] + lines[:0:-1]))

    in_batches(4000)
    batches = model.predict_batches(path)
    next(batches)
    spoil()
    with pytest.raises(ValueError, match=r"homes\.csv changed while"):
        list(batches)
    homes(600).to_csv(path, index=False)
    monkeypatch.setattr("shrinkage.workflow.preparation.check_roles", lambda *_: spoil())
    with pytest.raises(ValueError, match=r"homes\.csv changed while"):
        shrinkage.fit(path, "price", **QUICK)


def test_rows_that_differ_only_in_a_long_number_are_no_duplicates(tmp_path):
    table = pd.DataFrame({"id": 10**18 + np.arange(40), "x": [1, 2] * 20, "y": [3, 5] * 20})
    table.to_csv(tmp_path / "t.csv", index=False)
    assert shrinkage.fit(tmp_path / "t.csv", "y", drop_duplicates=True, **QUICK).rows == 40


def test_the_limit_of_the_csv_module_is_left_as_it_was(tmp_path):
    homes().to_csv(tmp_path / "homes.csv", index=False, sep=" ")
    usual = csv.field_size_limit(4321)
    shrinkage.fit(tmp_path / "homes.csv", "price", **QUICK)
    assert csv.field_size_limit(usual) == 4321
