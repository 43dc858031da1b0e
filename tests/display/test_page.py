import os
import re
import shutil
from itertools import pairwise

import matplotlib
import numpy as np
import polars as pl
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score
from support import ROOT

import lineal
from lineal.cli import run
from lineal.display.style import log_ticks, picture

HOUSES = ROOT / "examples" / "houses.csv"
DOSES = {"dose": [4, 1, 2, 8, 6], "died": [9, 1, 4, 19, 21], "tried": [20, 25, 20, 20, 30]}
QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run"
MARKUP, SCRIPT = "<b>면적</b> $x_$", "</svg><script>document.title='run'</script>{{ 7*7 }}"


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = [*QUIET.split(), "--disable-quic"]
        with playwright.chromium.launch(executable_path=path, args=flags) as chromium:
            yield chromium


@pytest.fixture(scope="module", params=["linear", "lasso", "classes"])
def report(request, tmp_path_factory):
    """A report with Korean and hostile names, and the figures that it should have."""
    names = {"area": MARKUP, "age": SCRIPT, "district": "지역", "price": "가격", "sold": "x" * 90}
    frame = pl.read_csv(HOUSES).rename(names).with_columns(pl.col("가격") ** 3)
    frame = frame.with_columns(pl.col("지역").replace({"hills": '_"강남" <i>$\''}))
    options, expected = {
        "linear": ({"target": "가격", "test_size": 0.2}, "fitted residuals qq"),
        "lasso": ({"target": "가격", "penalty": "lasso"}, "fitted residuals qq path cv"),
        "classes": ({"target": "지역"}, "roc calibration"),
    }[request.param]
    path = tmp_path_factory.mktemp("report") / "보고서.html"
    return lineal.fit(frame, report=path, **options), path, ["coefficients", *expected.split()]


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_in_a_browser(browser, report, width):
    model, path, expected = report
    page, requests, complaints = browser.new_page(viewport={"width": width, "height": 800}), [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert not complaints
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.title() == model.summary().title
    assert page.locator("script, b, i").count() == 0
    assert page.locator("h2").first.inner_text() == "Findings"
    assert {MARKUP, SCRIPT} <= set(page.locator("td").all_text_contents())
    assert MARKUP in page.locator("#coefficients text").all_text_contents()
    assert all(note.message in page.inner_text("main") for note in model.summary().notes)
    assert page.inner_text("pre") == model.command
    assert page.eval_on_selector_all("figure[id]", "all => all.map(one => one.id)") == expected
    assert MARKUP in page.locator(".adjusted h3").all_text_contents()
    labels = page.eval_on_selector_all(
        "svg text",
        """all => all.map(text => {
            const box = text.getBoundingClientRect(), svg = text.closest("svg");
            const frame = svg.getBoundingClientRect();
            const scale = frame.width / svg.viewBox.baseVal.width;
            const spill = Math.max(frame.left - box.left, box.right - frame.right);
            return [parseFloat(getComputedStyle(text).fontSize) * scale, spill];
        })""",
    )
    sizes, spills = np.transpose(labels)
    assert sizes.min() >= 10 and spills.max() <= 1
    page.close()


def test_figures_show_the_models_own_numbers():
    frame = pl.read_csv(HOUSES)
    model = lineal.fit(frame, "price", features="bedrooms,area")
    figures, rows = model.figures(frame), model.diagnose(frame)
    drawn = {name: figure.axes[0].lines for name, figure in figures.items()}
    np.testing.assert_allclose(drawn["fitted"][0].get_data(), [rows["fitted"], frame["price"]])
    np.testing.assert_allclose(drawn["residuals"][0].get_ydata(), rows["residual"])
    normal, ordered = drawn["qq"][0].get_data()
    assert ordered[[0, -1]] == pytest.approx([rows["studentised"].min(), rows["studentised"].max()])
    assert normal[0] == pytest.approx(stats.norm.ppf(0.5 / len(frame)))
    area, bar = model.summary().coefficients[2], drawn["coefficients"][1].get_xdata()
    assert bar == pytest.approx(np.multiply([area.low, area.high], frame["area"].std(ddof=0)))


def test_the_roc_curve_encloses_the_auc():
    frame = pl.read_csv(HOUSES)
    model = lineal.fit(frame, "garden", features="area,district")
    x, y = model.figures(frame)["roc"].axes[0].lines[1].get_data()
    auc = roc_auc_score(frame["garden"], model.predict(frame)["probability"])
    assert np.trapezoid(y, x) == pytest.approx(auc, abs=2e-3)


@pytest.mark.parametrize("weak", [{}, {"penalty": "ridge", "alpha": 20}])
def test_the_thresholds_on_the_roc_curve_give_its_sensitivity(weak):
    model = lineal.fit(HOUSES, "garden", features="area,district", **weak)
    marks = model.figures(HOUSES)["roc"].axes[0].texts
    assert len(marks) == 6
    for mark in marks:
        scores = model.evaluate(HOUSES, threshold=float(mark.get_text()))
        assert mark.xy == pytest.approx((1 - scores.specificity, scores.sensitivity), abs=0.01)


@pytest.mark.parametrize(
    ("options", "effect", "mean", "scale"),
    [
        ({"family": "linear"}, "died", "died", "linear"),
        ({"family": "gamma"}, "the log of the mean", "died", "log"),
        ({"trials": "tried"}, "log-odds", "probability", "linear"),
    ],
)
def test_the_axes_follow_the_family(options, effect, mean, scale):
    figures = lineal.fit(DOSES, formula="died ~ dose", **options).figures(DOSES)
    assert figures["coefficients"].axes[0].get_xlabel() == f"effect on {effect}"
    assert figures["adjusted:dose"].axes[0].get_ylabel() == mean
    assert figures["residuals"].axes[0].get_xscale() == scale


@pytest.mark.parametrize("sizes", [[100, 100, 100, 100], [100, 310, 4, 200]])
def test_tied_rows_get_short_thresholds_that_stand_apart(tmp_path, sizes):
    shares = dict(zip("abcd", [0.17, 0.37, 0.5, 0.77], strict=True))
    groups = zip(shares, sizes, strict=True)
    rows = [(g, at <= shares[g] * size) for g, size in groups for at in range(size + 1)]
    frame = pl.DataFrame(rows, ["g", "y"], orient="row")
    model = lineal.fit(frame, "y", report=tmp_path / "a.html")
    marks = model.figures(frame)["roc"].axes[0].texts
    assert len(marks) >= 3 and np.diff([sum(mark.xy) for mark in marks]).min() > 0.1
    for mark in marks:
        scores = model.evaluate(frame, threshold=float(mark.get_text()))
        assert mark.xy == pytest.approx((1 - scores.specificity, scores.sensitivity))
        assert len(mark.get_text()) <= 4
    assert "tenth" not in (tmp_path / "a.html").read_text("utf-8")


def test_long_names_are_whole_and_do_not_touch():
    frame = pl.read_csv(HOUSES).rename({"area": "floor_area"})
    model = lineal.fit(frame, formula="price ~ ns(floor_area, 4) * district")
    figure = model.figures(frame)["coefficients"]
    figure.draw_without_rendering()
    names = figure.axes[0].get_yticklabels()
    assert {name.get_text().replace("\n", "") for name in names} == {*model.schema.term_names}
    boxes = [name.get_window_extent() for name in names]
    assert all(upper.y0 > lower.y1 for upper, lower in pairwise(boxes))


@pytest.mark.parametrize(("formula", "counted"), [("y ~ x + g", ["30"]), ("y ~ x + g + twin", [])])
def test_the_caption_counts_only_terms_that_can_be_drawn(tmp_path, formula, counted):
    x, y = np.random.default_rng(0).normal(size=(2, 120))
    levels = [f"g{at % 30}" for at in range(120)]
    columns = {"x": x, "y": y, "g": levels, "twin": levels}
    lineal.fit(columns, formula=formula, report=tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text("utf-8")
    assert re.findall(r"largest 20 of (\d+)", page) == counted
    assert ("Unidentified terms are left out" in page) == (not counted)


@pytest.mark.parametrize("span", [1.2, 4.2, 9.9, 10.1, 31, 49, 51, 90, 990, 1010, 1e6, 1e12])
def test_a_log_axis_has_enough_numbers_to_read(span):
    axes = picture().add_subplot(xscale="log")
    for low in np.geomspace(1.01, 10.1, 15):
        axes.set_xlim(low, low * span)
        log_ticks(axes.xaxis)
        assert 3 <= sum(low <= tick <= low * span for tick in axes.get_xticks()) <= 7


@pytest.mark.parametrize(
    ("se", "wave", "shown"), [("HAC", 0, True), ("classical", 5, True), ("classical", 0, False)]
)
def test_a_series_gets_its_residuals_in_row_order(tmp_path, se, wave, shown):
    t, (x, noise) = np.arange(1, 201), np.random.default_rng(0).normal(size=(2, 200))
    frame = pl.DataFrame({"t": t, "x": x, "y": x + noise + wave * np.sin(t / 9)})
    model = lineal.fit(frame, formula="y ~ x", se=se, report=tmp_path / "a.html")
    assert ('<figure id="order">' in (tmp_path / "a.html").read_text("utf-8")) == shown
    if shown:
        drawn = model.figures(frame)["order"].axes[0].lines[0].get_data()
        np.testing.assert_allclose(drawn, [t, model.diagnose(frame)["residual"]])


def test_a_dose_response_curve_has_the_observed_shares():
    frame = pl.DataFrame(DOSES | {"age": [3, 1, 4, 1, 5]})
    alone, adjusted = (
        lineal.fit(frame, formula=formula, trials="tried").figures(frame)["adjusted:dose"]
        for formula in ("died ~ log(dose)", "died ~ log(dose) + age")
    )
    *others, shares = alone.axes[0].lines
    np.testing.assert_allclose(shares.get_data(), [frame["dose"], frame["died"] / frame["tried"]])
    assert len(adjusted.axes[0].lines) == len(others)


def test_a_trend_is_drawn_without_its_seasons_from_parts_with_zones(tmp_path):
    days = np.arange(300)
    times = np.datetime64("2024-01-01T05:10:00") + days.astype("m8[D]")
    y = days / 100 + 5 * (days % 7 == 0) + np.random.default_rng(0).normal(size=300)
    frame = pl.DataFrame({"d": [f"{time}+09:00" for time in times], "y": y})
    for at, part in enumerate(frame.iter_slices(200)):
        part.write_csv(tmp_path / f"{at}.csv")
    model = lineal.fit(tmp_path, formula="y ~ d + weekday(d)")
    figures = model.figures(tmp_path)
    along, trend = figures["adjusted:d"].axes[0].lines[0].get_data()
    assert np.diff(trend) / np.diff(along) == pytest.approx(model.summary().coefficients[1].coef)
    monday = figures["adjusted:weekday(d)"].axes[0].lines[1].get_xdata()
    assert monday == pytest.approx(model.means(tmp_path, "weekday(d)").rows[0]["estimate"])


def test_a_loaded_model_reports_without_rows_and_leaves_matplotlib_as_it_was(tmp_path):
    before = repr(matplotlib.rcParams["font.family"]), matplotlib.rcParams["text.parse_math"]
    saved, first, second = (str(tmp_path / name) for name in ("m.json", "a.html", "b.html"))
    assert (
        run(["fit", str(HOUSES), "--target", "price", "--penalty", "ridge", "--save", saved]) == 0
    )
    model = lineal.load(saved)
    assert list(model.figures()) == ["coefficients", "path", "cv"]
    model.report(first)
    model.report(second)
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()
    assert before == (
        repr(matplotlib.rcParams["font.family"]),
        matplotlib.rcParams["text.parse_math"],
    )


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"x": [1, 2, 3], "y": [2, 4, 6]}, {}),
        ({"x": [1, 2], "y": [2, 5]}, {}),
        ({"x": [1, 2, 4], "y": [7.5, 7.5, 7.5]}, {}),
        ({"x": [1, 2, 4], "y": [2, 5, 4]}, {"formula": "y ~ 1"}),
        ({"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}, {}),
        ({"x": [1, 2, 4, 5, 7], "y": [2, 5, 4, 4, 9]}, {"penalty": "lasso", "alpha": 1e9}),
    ],
)
def test_degenerate_fits_still_get_a_page(tmp_path, columns, options):
    lineal.fit(columns, report=tmp_path / "a.html", **{"formula": "y ~ x"} | options)
    assert (tmp_path / "a.html").read_text("utf-8").count("<svg") >= 3


@pytest.mark.parametrize(
    ("n", "levels", "options"), [(1_000_000, 3, {}), (6000, 2000, {"penalty": "ridge", "alpha": 1})]
)
def test_the_page_stays_small(tmp_path, n, levels, options):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"x": rng.random(n), "y": rng.random(n), "g": np.arange(n) % levels})
    lineal.fit(frame, formula="y ~ x + C(g)", report=tmp_path / "a.html", **options)
    assert (tmp_path / "a.html").stat().st_size < 1_000_000
