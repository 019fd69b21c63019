"""The four commands."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import homes


@pytest.fixture(scope="module")
def fitted_once(tmp_path_factory):
    data = tmp_path_factory.mktemp("homes") / "homes.csv"
    homes().to_csv(data, index=False)
    return shrinkage.fit(data, "price")


@pytest.fixture
def files(tmp_path, fitted_once):
    data, model = tmp_path / "homes.csv", tmp_path / "model.json"
    homes().to_csv(data, index=False)
    fitted_once.save(model)
    return data, model


def test_fit_show_and_score_print_json_alone(files, fitted_once, cli):
    data, model = files[0], files[1].with_name("from the command.json")
    fitted = json.loads(cli("fit", data, "--target", "price", "--output", model, "--json")[1])
    promised = "rows model alpha intercept coefficients rmse r2 baseline_rmse notes"
    assert set(promised.split()) <= set(fitted) and "town=Ashby" in fitted["coefficients"]
    assert fitted == json.loads(cli("show", model, "--json")[1]) == fitted_once.summary()
    expected = shrinkage.rmse(homes().price, shrinkage.load(model).predict(data))
    assert json.loads(cli("score", model, data, "--json")[1])["rmse"] == pytest.approx(expected)
    assert f"RMSE {expected:.4g}" in cli("score", model, data)[1]


def test_the_summary_fits_one_screen(abalone, cli):
    lines = cli("fit", abalone, "--target", "Rings")[1].splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 80
    assert "predicting the mean: 3.2" in lines[1] and any(
        line.startswith("Sex ") and line.rstrip().endswith("low for I") for line in lines
    )
    assert "below the plain model's 2.2" in lines[2]


def test_predict_keeps_columns_as_they_were_typed(files, cli, tmp_path):
    _, model = files
    rows = homes(4, seed=1).assign(id=["007", "=1+1", "-5", "@x"], town="Atlantis")
    rows.to_csv(tmp_path / "new.csv", index=False)
    status, out, error = cli(
        "predict", model, tmp_path / "new.csv", "--keep", "ID", "--interval", 0.9
    )
    header, *lines = csv.reader(io.StringIO(out))
    assert (
        status == 0
        and header == ["id", "prediction", "lower", "upper"]
        and "town=Atlantis" in error
    )
    assert [line[0] for line in lines] == ["007", "'=1+1", "-5", "'@x"]
    assert_allclose(
        [list(map(float, line[1:])) for line in lines],
        shrinkage.load(model).predict(rows, interval=0.9),
    )


def test_one_row_on_the_command_line(files, cli):
    _, model = files
    expected = shrinkage.load(model).predict(
        {"area": 900, "town": "Cole End", "age": 5, "sold": "2021-05-01"}
    )
    assert cli("predict", model, "--row", "900,Cole End,5,2021-05-01")[1].split() == [
        "prediction",
        str(expected[0]),
    ]


def test_no_output_overwrites_an_input(files, cli, tmp_path):
    data, model = files
    before = data.read_bytes(), model.read_bytes()
    os.link(data, tmp_path / "alias.txt")
    for command in (
        ["fit", data, "--target", "price", "--output", data],
        ["fit", data, "--target", "price", "--report", tmp_path / "alias.txt"],
        ["fit", data, "--target", "price", "--output", model, "--report", model],
        ["predict", model, data, "--output", model],
        ["predict", model, tmp_path / "*.csv", "--output", data],
    ):
        status, _, error = cli(*command)
        assert status == 1 and "would overwrite" in error
    assert cli("fit", data, "--target", "sold", "--output", model)[0] == 1
    assert before == (data.read_bytes(), model.read_bytes())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--target", "prize"], "Did you mean 'price'"),
        (["--target", "town", "--family", "gaussian"], "must hold numbers"),
        (["--target", "price", "--alpha", "1"], "--alpha needs --model"),
        (["--target", "price", "--folds", "1"], "--folds must be a whole number, at least 2"),
        (["--target", "price", "--group", "town", "--folds", "5"], "at least 5 groups"),
        (["--target", "price", "--encoding", "klingon"], "klingon"),
        (["--target", "price", "--test", "nowhere.csv"], "nowhere.csv"),
        (["--target", "price", "--model", "lasso", "--solver", "gradient"], "smooth penalty"),
    ],
)
def test_a_fault_is_one_message(flags, cause, files, cli):
    status, out, error = cli("fit", files[0], *flags)
    assert status == 1 and not out and cause in error and len(error.splitlines()) == 1


def test_descent_logs_its_loss_and_says_when_it_stops_short(files, cli):
    descent = [
        "--model",
        "ridge",
        "--alpha",
        1,
        "--solver",
        "gradient",
        "--learning-rate",
        1e-3,
        "--epochs",
        200,
    ]
    status, out, error = cli("fit", files[0], "--target", "price", *descent, "--verbose", "--json")
    assert status == 0 and "did not converge" in " ".join(json.loads(out)["notes"])
    assert error.count("epoch 200: loss") == error.count("did not converge") == 1


def test_names_stay_text_in_the_terminal(cli, tmp_path):
    homes().rename(columns={"area": "[red]:smile:\x1b[2J"}).to_csv(
        tmp_path / "odd.csv", index=False
    )
    out = cli("fit", tmp_path / "odd.csv", "--target", "price")[1]
    assert r"[red]:smile:\x1b[2J" in out and "\x1b" not in out


@pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs POSIX signals")
def test_a_hang_up_leaves_no_copy_of_piped_input(tmp_path):
    command = [sys.executable, "-m", "shrinkage", "fit", "-", "--target", "price"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
        preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL),
    ) as process:
        process.stdin.write(b"area,price\n" + b"1,2\n" * 100_000)  # more than a pipe holds
        assert list(tmp_path.glob("*/*"))
        process.send_signal(signal.SIGHUP)
        process.stdin.close()  # a signal between two reads is acted on only once they end
        assert process.wait(30) == 129
    assert not list(tmp_path.iterdir())


def test_a_star_stays_a_token_on_windows(cli, tmp_path, monkeypatch):
    homes().astype({"age": str}).replace({"age": {"5": "*"}}).to_csv(
        tmp_path / "t.csv", index=False
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("typer.core.os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    status, _, _ = cli("fit", "t.csv", "--target", "price", "--na", "*", "--output", "m.json")
    assert status == 0 and shrinkage.load("m.json").saved.schema.missing == ["*"]


def test_an_undefined_figure_is_null_in_json(files, cli, tmp_path):
    homes(1).to_csv(tmp_path / "one.csv", index=False)
    assert json.loads(cli("score", files[1], tmp_path / "one.csv", "--json")[1])["r2"] is None
