"""The plots, and the HTML page as a browser sees it."""

import os
import re
import shutil
import subprocess

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import shrinkage
from reference import homes, planted
from shrinkage import plots
from shrinkage.report.shapes import Shapes

HOSTILE = "<img src=x onerror=alert(1)>"


@pytest.fixture
def ax():
    return Figure().subplots()


def test_a_path_names_its_largest_coefficients(ax):
    X, y = planted(60, 4000)
    found, names = shrinkage.path(X, y, eps=0.05), [f"_${j}^$" for j in range(4000)]
    assert found.plot(ax, names) is ax
    shown = [text.get_text() for text in ax.get_legend().get_texts()]
    assert len(shown) == 10 and names[np.abs(found.coefs).max(0).argmax()] in shown
    ax.figure.draw_without_rendering()  # these names are not valid mathematics


def test_the_curve_marks_both_choices(ax):
    X, y = planted(60, 8, noise=3)
    marks = plots.plot_cv(shrinkage.LassoCV().fit(X, y), ax).lines[1:]
    assert [line.get_xdata()[0] for line in marks] == [
        shrinkage.LassoCV(rule=rule).fit(X, y).alpha_ for rule in ("min", "1se")
    ]


def test_the_other_plots_draw_their_data():
    X, y = planted(60, 8)
    model = shrinkage.Ridge(solver="gradient").fit(X, y)
    fitted, axes = model.predict(X), Figure().subplots(5)
    assert_allclose(plots.plot_loss(model, axes[0]).lines[0].get_ydata(), model.loss_history_)
    assert_allclose(
        [line.get_ydata() for line in plots.plot_rows(y, fitted, axes[1]).lines], [y, fitted]
    )
    assert_allclose(plots.plot_predictions(y, fitted, axes[2]).lines[0].get_data(), [fitted, y])
    assert_allclose(plots.plot_residuals(y, fitted, axes[3]).lines[0].get_ydata(), y - fitted)
    assert [
        bar.get_width() for bar in plots.plot_effects([1, -5, 0, 3], ax=axes[4], most=2).patches
    ] == [3, -5]


def test_a_loaded_model_reports_without_its_training_rows(tmp_path):
    shrinkage.fit(homes(), "price", select="bic", stability=True, output=tmp_path / "model.json")
    shrinkage.load(tmp_path / "model.json").report(tmp_path / "report.html")
    captions = re.findall("<figcaption>(.*?)<", (tmp_path / "report.html").read_text("utf-8"))
    assert captions == ["Largest effects", "Choosing alpha", "Stability"]


def test_the_page_in_a_browser(tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if not browser:
        pytest.skip("needs Chromium")
    table = (
        homes()
        .replace({"town": {"Ashby": HOSTILE}})
        .rename(columns={"area": "面积", "price": "</title>价格"})
    )
    model = shrinkage.fit(table, "</title>价格", report=tmp_path / "report.html")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    flags += " --disable-component-update --disable-sync --dump-dom"
    flags += " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [
        browser,
        *flags.split(),
        f"--user-data-dir={tmp_path / 'profile'}",
        (tmp_path / "report.html").as_uri(),
    ]
    page = subprocess.run(
        command, capture_output=True, encoding="utf-8", check=True, timeout=90
    ).stdout
    assert f'<dd id="rmse">{model.rmse:.4g}</dd>' in page and page.count("<svg") == 6
    assert "<img" not in page and "<script" not in page and page.count("</title>") == 1
    assert "<td>town=&lt;img src=x onerror=alert(1)&gt;</td>" in page and ">面积</text>" in page
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="(.*?)"', page, re.S)
    )


def test_the_caller_s_settings_do_not_change_the_page(tmp_path):
    model = shrinkage.fit(homes(), "price", model="ridge", alpha=1, report=tmp_path / "plain.html")
    with matplotlib.rc_context({"font.size": 30, "text.color": "white", "axes.grid": True}):
        model.report(tmp_path / "styled.html")
        assert matplotlib.rcParams["font.size"] == 30
    assert (tmp_path / "plain.html").read_bytes() == (tmp_path / "styled.html").read_bytes()


def test_the_page_draws_curves_and_pairs_as_the_model_predicts_them(tmp_path):
    rng, hostile = np.random.default_rng(0), f"$^{HOSTILE}$"
    table = {"面积": rng.uniform(20, 90, 600), "区": rng.choice([hostile, "朝阳", "海淀"], 600)}
    slope = np.where(table["区"] == "海淀", 3, 1)
    table["y"] = 4 * np.abs(table["面积"] - 40) + slope * table["面积"] + rng.normal(0, 2, 600)
    model = shrinkage.fit(table, "y", folds=3, report=tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert re.findall("<figcaption>(.*?)<", page)[:3] == ["面积", "区", "面积 × 区"]
    assert "<img" not in page and ">海淀</text>" in page and "high for 海淀" in page

    shapes = Shapes(model.saved)
    ((axis, curve),) = shapes.curves(["面积"])
    _, districts, heights = shapes.surface(["面积", "区"])
    parts = model.explain({"面积": axis.points, "区": ["海淀"] * len(curve)})
    assert_allclose(curve, parts["面积"], atol=1e-9)
    assert_allclose(heights[:, districts.levels.index("海淀")], parts["面积 × 区"], atol=1e-9)
