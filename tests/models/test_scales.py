"""Predictions in the target's own units and at a threshold; baselines, and levels from dates."""

import datetime
import shlex

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.cli.parser import parse_command

N = 200


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N)
    y = np.exp(1 + x / 2 + rng.normal(0, 0.5, N))
    day = np.datetime64("2024-01-01") + rng.integers(366, size=N)
    classes = {
        "sold": np.where(y > 3, "yes", "no"),
        "band": np.array(list("abc"))[np.digitize(y, [2, 4])],
    }
    return pl.DataFrame({"x": x, "y": y, "day": day, "g": rng.choice(list("pqr"), N)} | classes)


@pytest.mark.parametrize(
    ("target", "undo"),
    [
        ("log(y)", np.exp),
        ("log10(y + 2)", lambda z: 10**z - 2),
        ("log1p(y / 3)", lambda z: 3 * np.expm1(z)),
        ("I(1 - 100 * log2(y))", lambda z: 2 ** ((1 - z) / 100)),
        ("sqrt(y)", np.square),
        ("I(y / 1000)", lambda z: 1000 * z),
    ],
)
def test_the_mean_is_smeared_and_the_ends_are_transformed(target, undo, table, tmp_path):
    lineal.fit(table, formula=f"{target} ~ x", save=tmp_path / "model.json")
    model = lineal.load(tmp_path / "model.json")
    z, *ends = model.predict(table, interval=0.5).to_numpy().T
    residuals = model.diagnose(table)["residual"].to_numpy()
    mean = undo(z[:, None] + residuals).mean(axis=1)
    got = model.predict(table, interval=0.5, back_transform=True).to_numpy().T
    assert_allclose(got, [mean, *np.sort(undo(np.array(ends)), axis=0)], rtol=1e-10)
    errors = mean - table["y"].to_numpy()
    scores = model.evaluate(table, back_transform=True)
    assert (scores.mse, scores.mae) == pytest.approx((np.mean(errors**2), np.abs(errors).mean()))
    bounded = model.predict(table, interval=0.5, interval_kind="confidence", back_transform=True)
    assert bounded.select(pl.col("prediction").is_between("low", "high").all()).item()


def test_a_negative_root_ends_an_interval_at_zero(table):
    model = lineal.fit(table, formula="sqrt(y) ~ x")
    assert model.predict({"x": -3.0}, interval=0.999, back_transform=True)["low"][0] == 0


@pytest.mark.parametrize("target", ["I(1 / y)", "abs(y)", "log(sqrt(y))", "I(y + log(y))"])
def test_other_transforms_are_not_undone(target, table):
    with pytest.raises(lineal.LinealError, match="cannot undo"):
        lineal.fit(table, formula=f"{target} ~ x").predict(table, back_transform=True)


def test_the_scale_of_a_prediction_is_said_once(table, caplog):
    model = lineal.fit(table, formula="log(y) ~ x")
    model.predict(table, back_transform=True)
    lineal.fit(table, formula="y ~ x").predict(table)
    assert not caplog.text
    model.predict(table), model.predict(table)
    assert caplog.text.count("Predictions are of 'log(y)'") == 1


@pytest.mark.parametrize("threshold", [None, 0.2, 1])
def test_a_threshold(threshold, table):
    model = lineal.fit(table, formula="sold ~ x")
    got, truth = model.predict(table, threshold=threshold), (table["sold"] == "yes").to_numpy()
    called = (got["probability"] >= (threshold or 0.5)).to_numpy()
    assert ((got["prediction"] == "yes").to_numpy() == called).all()
    scores = model.evaluate(table, threshold=threshold)
    assert scores.sensitivity == pytest.approx(called[truth].mean())
    assert scores.specificity == pytest.approx(1 - called[~truth].mean())
    assert scores.accuracy == pytest.approx(np.mean(called == truth))
    assert scores.precision == (pytest.approx(truth[called].mean()) if called.any() else None)
    assert "sensitivity" in str(scores)


@pytest.mark.parametrize(
    ("target", "threshold"), [("y", 0.5), ("band", 0.5), ("sold", 30), ("sold", "a")]
)
def test_a_threshold_that_means_nothing_is_refused(target, threshold, table):
    with pytest.raises(lineal.LinealError, match=r"--threshold (is for|must be)"):
        lineal.fit(table, target, features=["x"]).evaluate(table, threshold=threshold)


def test_baselines_of_features_and_of_classes(table):
    settings = {"target": "band", "features": ["x", "g"]}
    model = lineal.fit(table, **settings, reference={"band": "c", "G": "q"})
    summary, usual = model.summary(), lineal.fit(table, **settings).predict(table)
    assert "against c" in summary.title and "g = q" in str(summary)
    assert [row.term for row in summary.coefficients[:4]] == ["Intercept", "x", "g[p]", "g[r]"]
    assert_allclose(model.predict(table)[usual.columns[1:]], usual[:, 1:], atol=1e-7)
    words = parse_command(shlex.split(model.command)[1:])[1]
    assert lineal.fit(**words | {"data": table}).summary() == summary
    in_formula = lineal.fit(table, formula='C(band, ref="c") ~ x + C(g, ref="q")')
    assert in_formula.summary().coefficients == summary.coefficients


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"reference": {"x": 1}}, "'x' is not a category"),
        ({"reference": "g"}, "COL=LEVEL"),
        ({"reference": ["g=p", "g=q"]}, "two baselines"),
        ({"reference": {"sold": "maybe"}}, "not a level of 'sold'"),
        ({"reference": {"sold": "yes"}, "positive": "yes"}, "cannot also be"),
    ],
)
def test_a_baseline_that_cannot_be_is_refused(settings, message, table):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(table, formula="sold ~ x + g", **settings)


def test_levels_from_dates_read_as_dates(table, caplog):
    spring = table.filter(pl.col("day").dt.month().is_between(3, 5))
    model = lineal.fit(spring, formula='y ~ C(month(day), ref="Apr") + weekday(day)')
    terms = [row.term.partition("[")[2][:-1] for row in model.summary().coefficients[1:]]
    assert terms == ["Mar", "May", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    got = model.predict({"day": [datetime.date(2031, 3, 1), datetime.date(2024, 6, 1), None]})
    assert got["prediction"].is_null().to_list() == [False, True, True]
    assert "1 has no 'day'; 1 has an unseen level in 'month(day)'" in caplog.text
    assert "extrapolated" not in caplog.text
    months = spring.with_columns(pl.col("day").dt.month_start())
    summary = lineal.fit(months, formula="y ~ C(day)", reference="day=2024-05-01").summary()
    assert summary.coefficients[1].term == "day[2024-03-01]" and "day = 2024-05-01" in str(summary)


def test_an_offset_in_the_formula_is_the_flags(table):
    counts = table.with_columns(n=pl.col("y").round(), t=pl.col("x").exp())
    written = lineal.fit(counts, formula="n ~ g + offset(log(t))", family="poisson")
    flagged = lineal.fit(counts, formula="n ~ g", exposure="t", family="poisson")
    assert written.summary() == flagged.summary()


def test_a_prediction_far_from_any_training_target_is_named(table, tmp_path, caplog):
    """No x is far from its own range, but the exponential is."""
    model = lineal.fit(table.with_columns(y=(3 * pl.col("x")).exp()), formula="log(y) ~ x")
    pl.DataFrame({"x": [0.0, 1.0]}).write_csv(tmp_path / "1.csv")
    pl.DataFrame({"x": [np.nan, table["x"].max() + 0.5]}).write_csv(tmp_path / "2.csv")
    model.predict(tmp_path / "1.csv", back_transform=True)
    assert not caplog.text
    model.predict(tmp_path, back_transform=True)
    assert "target's training range in 1 row. The first is row 4." in caplog.text
    assert "extrapolated" not in caplog.text


def test_scores_say_their_scale_and_count_frequencies_on_either(table, caplog):
    table = table.with_columns(times=3)
    model = lineal.fit(table, formula="log(y) ~ x", frequency="times")
    assert model.evaluate(table, back_transform=True).n == 3 * N and not caplog.text
    assert model.evaluate(table).n == 3 * N and "Scores are of 'log(y)'" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "y", "family": "binomial"}, "Write 'logistic'"),
        ({"target": "y", "family": "quasipoisson"}, "tweedie --power 1"),
        ({"target": "y", "family": "poisson", "positive": "1"}, "names a class"),
        ({"formula": "log(y) ~ x", "family": "logistic"}, "cannot predict"),
        ({"formula": "y / n ~ x"}, "--trials"),
        ({"formula": "y ~ x + (1 | g)"}, "no random effects"),
        ({"formula": "y ~ lag(x)"}, "as a column first"),
    ],
)
def test_habits_from_elsewhere_are_answered_before_any_reading(options, message, tmp_path):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(tmp_path / "absent.csv", **options)


def test_a_prediction_that_overflows_has_no_interval_and_scores_say_so():
    model = lineal.fit({"x": [1, 2, 3, 4], "y": [1, 2, 5, 9]}, "y", family="poisson")
    new = {"x": [2, 999_999_999], "y": [2, 3]}
    fair, lost = model.predict(new, interval=0.9).rows()
    assert None not in fair
    assert lost == (None, None, None)
    assert "overflows" in str(model.evaluate(new))


@pytest.mark.parametrize("target", ["log(y)", "I(1 - 100 * log2(y))"])
def test_the_interval_of_a_smeared_mean_covers_it(target):
    """Without the smearing's own error, it would in three fits of four."""
    asked, covered = {"back_transform": True, "interval": 0.95, "interval_kind": "confidence"}, 0
    for x, noise in np.random.default_rng(0).normal(size=(150, 2, N)):
        model = lineal.fit({"x": x, "y": np.exp(x / 3 + 1.5 * noise)}, formula=f"{target} ~ x")
        (row,) = model.predict({"x": 0.0}, **asked).to_dicts()
        covered += row["low"] < np.exp(1.5**2 / 2) < row["high"]
    assert 135 <= covered < 150


def test_smearing_says_where_one_factor_cannot_serve(caplog):
    rng = np.random.default_rng(0)
    x, noise = rng.uniform(0, 1, 1000), rng.normal(size=1000)
    for spread, said in ((1, 0), (x, 1)):
        model = lineal.fit({"x": x, "y": np.exp(x + spread * noise)}, formula="log(y) ~ x")
        for _ in range(2):
            model.predict({"x": 0.5}, back_transform=True)
        assert caplog.text.count("--family gamma") == said
