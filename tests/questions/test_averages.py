"""Effects and means: exact derivatives, coverage, sources, and what gets no answer."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from questions.trial import column, model_named, rows
from scipy import special, stats

import lineal
from lineal.inference.studentised_range import tukey
from lineal.questions import averages


def notes_of(answer):
    return {note.kind: note.message for note in answer.notes}


def test_the_gradient_is_that_of_the_formula_written_out():
    data = rows()
    model = lineal.fit(data, formula="sick ~ poly(x, 2) + z + x:z")
    x, z, one = data.x, data.z, np.ones(len(data))
    X, D = np.c_[one, x, x**2, z, x * z], np.c_[0 * one, one, 2 * x, 0 * one, z]
    coef = model.coefficients()["coef"].to_numpy()
    p = special.expit(X @ coef)
    gradient = (p * (1 - p) * (1 - 2 * p) * (D @ coef) @ X + p * (1 - p) @ D) / len(data)
    (row,) = model.effects(data, of="x").rows
    assert row["estimate"] == pytest.approx(np.mean(p * (1 - p) * (D @ coef)), rel=1e-12)
    assert row["se"] == pytest.approx((gradient @ model.covariance() @ gradient) ** 0.5, rel=1e-12)


def test_a_year_has_its_slope_by_the_day_and_a_jump_has_none():
    data = rows().assign(day=pd.date_range("2001-01-01", periods=len(rows()), freq="9D"))
    model = lineal.fit(data, formula="y ~ year(day) + I(2 * (x > 0)) + I(z * (z > 2))")
    answer, coef = model.effects(data), model.coefficients()["coef"]
    slopes = {row["term"]: row["estimate"] for row in answer.rows}
    assert slopes["day"] == pytest.approx(coef[1] / 365.2425)
    assert slopes["z"] == pytest.approx(coef[3] * (data.z > 2).mean())
    assert slopes["x"] is None and "no slope in 'x'" in notes_of(answer)["undefined"]


def mean_prediction(model, data, **cells):
    return model.predict(data.assign(**cells))["prediction"].mean()


@pytest.mark.parametrize(
    "asked",
    [
        {"formula": "count ~ x * g + t", "family": "poisson", "exposure": "t"},
        {"formula": "count ~ t * C(unit)", "family": "tweedie", "power": 1.5},
        {"formula": "y ~ t * g + poly(t, 3)", "penalty": "ridge", "alpha": 0.1},
        {"formula": "y ~ ns(t, 4) * h + I(x / t) + log(t + z) + offset(sqrt(t))"},
        {"formula": "y ~ t + x + g", "missing": "fill"},
    ],
)
def test_a_slope_is_that_of_the_predictions(asked):
    data = rows().assign(x=rows().x.mask(rows().index < 9 * ("missing" in asked)))
    model = lineal.fit(data, **asked)
    above, below = (mean_prediction(model, data, t=data.t + step) for step in (1e-6, -1e-6))
    assert_allclose(column(model.effects(data, of="t"), "estimate"), (above - below) / 2e-6, 1e-6)
    means = model.means(data, at={"t": [1, 1.5]})
    assert_allclose(
        column(means, "estimate"), [mean_prediction(model, data, t=t) for t in (1, 1.5)]
    )


def test_rows_come_in_the_columns_order_and_name_their_contrast():
    got = model_named("weighted").effects(rows()).to_frame()["term", "contrast"].rows()
    levels = [("g", "b - a"), ("g", "c - a")]
    assert got == [("x", "slope"), *levels, ("z", "slope"), ("flag", "1 - 0"), ("h", "v - u")]


def test_a_share_that_reaches_both_ends_has_a_slope():
    data = rows().assign(share=rows().x.clip(0, 1))
    assert lineal.fit(data, formula="sick ~ share").effects(data).rows[0]["contrast"] == "slope"


def test_categories_made_from_a_column_are_compared_by_level():
    data = rows().assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows().index, "D"))
    model = lineal.fit(data, formula="y ~ weekday(day) + I(z > 2) + x")
    coef = dict(model.coefficients()["term", "coef"].rows())
    effects = model.effects(data)
    assert_allclose(sorted(column(effects, "estimate")), sorted(list(coef.values())[1:]), 1e-9)
    assert model.effects(data, of="day").rows[0]["contrast"] == "Tue - Mon"
    by_day = model.means(data, by="weekday(day)")
    assert_allclose(column(by_day, "estimate"), data.y.groupby(data.day.dt.weekday).mean())
    (row,) = model.means(data, at={"day": "2020-01-06"}).rows
    monday = mean_prediction(model, data, day=pd.Timestamp("2020-01-06"))
    assert row["estimate"] == pytest.approx(monday)
    assert model.means(data, of="day").rows == model.means(data, of="weekday(day)").rows


def test_a_date_is_read_as_iso_8601():
    data = rows().assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows().index, "D"))
    model = lineal.fit(data, formula="y ~ day + x")
    want = mean_prediction(model, data, day=pd.Timestamp("2020-03-01"))
    for day in ("20200301", "2020-03-01T09:00+09:00", np.datetime64("2020-03-01", "ns")):
        assert_allclose(column(model.means(data, at={"day": day}), "estimate"), want)
    for asked in ({"at": "day=today"}, {"at": "day=18322"}, {"of": "day"}):
        with pytest.raises(lineal.LinealError, match="2024-01-31"):
            model.means(data, **asked)


def test_a_repeated_column_keeps_all_its_values_and_far_ones_are_noted():
    model = model_named("weighted")
    answer = model.means(rows(), at=["x=1", "x=50,1"])
    want = [mean_prediction(model, rows(), x=x) for x in (1, 50)]
    assert_allclose(column(answer, "estimate"), want)
    assert "to 'x=50', beyond" in notes_of(answer)["out-of-range"]
    assert not model.means(rows(), at="x=1").notes


def test_each_row_holds_what_its_labels_say():
    data = rows()
    model = lineal.fit(data, formula="pick ~ x * h + g")
    answer = model.means(data, of="g", by="flag", at={"x": [-1, 1]}, pairwise=True)
    assert len(answer.rows) == 3 * 2 * 2 * 3
    for row in answer.rows:
        own = data[data.flag == int(row["flag"])].assign(x=float(row["x"]))
        later, earlier = (model.predict(own.assign(g=one[2])) for one in row["term"].split(" - "))
        (name,) = (name for name in later if row["class"] in name)
        assert row["estimate"] == pytest.approx((later[name] - earlier[name]).mean())


def test_the_pairs_of_many_levels_are_the_coefficients_differences():
    data = rows().assign(level=np.arange(360) % 60)
    model = lineal.fit(data, formula="y ~ 0 + C(level)", se="HC1")
    coef, variance = model.coefficients()["coef"].to_numpy(), model.covariance().diagonal()
    answer, (earlier, later) = model.means(data, "level", pairwise=True), np.triu_indices(60, 1)
    assert_allclose(column(answer, "estimate"), coef[later] - coef[earlier])
    assert_allclose(column(answer, "se") ** 2, variance[later] + variance[earlier])


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
def test_intervals_cover_at_their_level(family):
    rng, n = np.random.default_rng(3), 400
    x, g = rng.normal(size=n), rng.choice(list("abc"), n)
    inverse = {"linear": lambda z: z, "logistic": special.expit, "poisson": np.exp}[family]
    draw = {"linear": rng.normal, "logistic": lambda p: rng.binomial(1, p), "poisson": rng.poisson}

    def mean(x, g):
        return inverse(0.3 * x + (g == "b") * (0.5 + 0.4 * x))

    steps = [np.mean(mean(x, level) - mean(x, "a")) for level in "bc"]
    truth = np.array([np.mean(mean(x + 1e-6, g) - mean(x, g)) * 1e6, *steps, 0.0])
    covered = []
    for _ in range(120):
        data = pl.DataFrame({"x": x, "g": g, "y": draw[family](mean(x, g))})
        model = lineal.fit(data, formula="y ~ x * g", family=family)
        found = [*model.effects(data).rows, *model.test("g[b] - g[c] = 0.5").rows]
        covered.append([r["low"] < true < r["high"] for r, true in zip(found, truth, strict=True)])
    assert np.mean(covered) == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("name", ["logistic", "multinomial"])
def test_parts_tiles_files_and_dask_agree(name, tmp_path, monkeypatch):
    model, data = model_named(name), rows()
    whole = model.effects(data, by=["year", "h"]).to_frame()
    monkeypatch.setattr(averages, "_TILE_CELLS", 1)
    for at in range(3):
        data[at * 120 : at * 120 + 120].to_csv(tmp_path / f"{at}.csv", index=False)
    for source in (str(tmp_path / "*.csv"), dd.from_pandas(data, 5)):
        got = model.effects(source, by=["year", "h"]).to_frame()
        assert got["term", "year", "h"].equals(whole["term", "year", "h"])
        assert_allclose(got["estimate", "se"], whole["estimate", "se"], 1e-9)
    tiled = model.means(data, of="z", at={"z": [1, 2]})
    monkeypatch.undo()
    assert_allclose(column(tiled, "se"), column(model.means(data, at="z=1,2"), "se"), 1e-12)


def test_groups_are_in_order_and_keep_their_gaps():
    data = rows().assign(p=np.resize([10, 9, np.nan], 360))
    answer = model_named("logistic").means(data, by="p")
    assert [row["`p`"] for row in answer.rows] == ["9", "10", None]
    chances = model_named("logistic").predict(data)["probability"]
    assert_allclose(column(answer, "estimate"), chances.groupby(data.p, dropna=False).mean())


def test_a_penalised_model_gives_estimates_without_errors():
    model = lineal.fit(rows(), formula="pick ~ x + g", penalty="ridge", alpha=0.01)
    answer = model.means(rows(), of="g")
    want = [model.predict(rows().assign(g=level)).iloc[:, 1:].mean() for level in "abc"]
    assert_allclose(column(answer, "estimate"), np.ravel(want))
    assert np.isnan([column(answer, key) for key in ("se", "p", "low")]).all()
    assert "penalised" in notes_of(answer)["no-errors"]
    assert "std err" not in str(answer)
    for question in (model.covariance, model.anova, lambda: model.test("car:x")):
        with pytest.raises(lineal.LinealError, match="penalised"):
            question()


@pytest.mark.parametrize("empty", ["g == 'c' and h == 'v'", "g == 'a' and h == 'u'"])
@pytest.mark.parametrize("target", ["y", "sick"])
def test_what_rests_on_an_empty_cell_gets_no_estimate(empty, target):
    data = rows().query(f"not ({empty})")
    model = lineal.fit(data, formula=f"{target} ~ g * h + x")
    cells = lineal.fit(data.assign(cell=data.g + data.h), formula=f"{target} ~ cell + x")
    answer = model.means(data, of="g")
    lacking = [row["g"] for row in answer.rows if row["estimate"] is None]
    assert lacking == [empty[6]]
    assert "never occur together" in notes_of(answer)["unidentified"]
    got, want = model.effects(data, of="x"), cells.effects(data.assign(cell=data.g + data.h), "x")
    assert_allclose(column(got, "se"), column(want, "se"), 1e-6)
    assert json.dumps(answer.to_dict(), allow_nan=False)


def test_what_is_undefined_gets_no_estimate():
    answer = model_named("logistic").means(rows(), at={"z": [-1, 1]})
    assert [row["estimate"] is None for row in answer.rows] == [True, False]
    assert "'z[-1]'" in notes_of(answer)["undefined"]


@pytest.mark.parametrize(
    ("asked", "words"),
    [
        ({"of": "flags"}, "Did you mean 'flag'"),
        ({"of": "x"}, "--at 'x=1,2'"),
        ({"at": {"g": "d"}}, "no level 'd'"),
        ({"at": "x=few"}, "a number"),
        ({"at": {"x": []}}, "no value"),
        ({"at": 5}, "as x=1,2"),
        ({"of": "g", "by": "g"}, "both"),
        ({"pairwise": True}, "needs --of"),
        ({"by": "nothing"}, "no column 'nothing'"),
        ({"level": 95}, "between 0 and 1"),
        ({"at": {"x": range(5000)}, "pairwise": True}, "fewer"),
    ],
)
def test_bad_questions_are_refused(asked, words):
    with pytest.raises(lineal.LinealError, match=words):
        model_named("logistic").means(rows(), **asked)


@pytest.mark.parametrize(("means", "df"), [(3, 1), (4, 55), (30, 3), (200, 900), (5, None)])
def test_tukeys_tail_is_scipys(means, df):
    t = np.array([0.3, 2.0, 4.5])
    p, critical = tukey(t, 0.95, means, df)
    want = stats.studentized_range.sf(np.append(t, critical) * 2**0.5, means, df or np.inf)
    assert_allclose([*p, 0.05], want, 2e-5)


def test_tukeys_tail_keeps_its_digits_far_out():
    t = np.array([0.0, 1, 12, 30])
    assert_allclose(tukey(t, 0.95, 2, 80)[0], 2 * stats.t.sf(t, 80), 1e-5)


def test_a_value_must_not_make_a_level_that_was_never_fitted():
    data = rows().assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(rows().index // 9, "D"))
    model = lineal.fit(data, formula="y ~ month(day) + x")
    with pytest.raises(lineal.DataError, match="no fitted row had"):
        model.means(data, at="day=2020-07-01")


def test_more_columns_than_rows_identify_no_effect():
    answer = lineal.fit(rows()[:3], formula="y ~ x + z + w + t").effects(rows()[:3])
    assert np.isnan(column(answer, "estimate")).all()


def test_the_pictures_show_the_means_and_their_band():
    model = model_named("logistic")
    figures = model.figures(rows())
    assert next(name for name in figures if ":" in name) == "adjusted:x"
    (axes,) = figures["adjusted:z"].axes
    along, drawn = axes.lines[0].get_data()
    means = model.means(rows(), at={"z": along})
    assert_allclose(drawn, column(means, "estimate"))
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert_allclose([band.min(), band.max()], [column(means, "low")[0], column(means, "high")[-1]])
    dots = [dot.get_xdata()[0] for dot in figures["adjusted:g"].axes[0].lines[1::2]]
    assert_allclose(dots, column(model.means(rows(), "g"), "estimate"))


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("days", [0.09, 2.6, 75, 890])
def test_any_span_of_dates_is_drawn_without_a_warning(days):
    steps = pd.to_timedelta(np.linspace(0, days, 360), "D").round("s")
    data = rows().assign(day=pd.Timestamp("2020-01-01") + steps)
    figure = lineal.fit(data, formula="y ~ day").figures(data)["adjusted:day"]
    figure.to_bytes("svg")
    assert 2 <= len(figure.axes[0].get_xticks()) <= 7


def test_the_interval_of_a_mean_holds_only_what_the_mean_can_be():
    model = lineal.fit(rows(), formula="sick ~ x")
    rare, sure = sorted(model.means(rows(), at={"x": [-12, 12]}).rows, key=lambda r: r["estimate"])
    assert (rare["low"], sure["high"]) == (0, 1)
    assert rare["high"] == pytest.approx(rare["estimate"] + 1.959964 * rare["se"])


def test_an_exposure_of_one_gives_rates_and_is_no_extrapolation():
    table = {"age": ["18-24", "25-34"], "claims": [30, 40], "years": [200, 800]}
    model = lineal.fit(table, formula="claims ~ C(age)", family="poisson", exposure="years")
    answer = model.means(table, "age", at={"years": 1})
    assert_allclose(column(answer, "estimate"), [0.15, 0.05])
    assert not answer.notes
    assert model.effects(table).rows[0]["contrast"] == "(25-34) - (18-24)"


def test_a_two_by_two_table_has_the_textbook_risk_difference():
    table = {"arm": ["a", "b"], "ill": [30, 40], "n": [200, 800]}
    model = lineal.fit(table, formula="ill ~ C(arm)", trials="n")
    (row,) = model.effects(table).rows
    assert row["estimate"] == pytest.approx(-0.1)
    error = (0.15 * 0.85 / 200 + 0.05 * 0.95 / 800) ** 0.5
    assert row["se"] == pytest.approx(error)


@pytest.mark.filterwarnings("error")
def test_a_mean_that_overflows_spoils_no_other():
    table = {"x": [0, 1, 2, 3, 4], "y": [3, 5, 12, 19, 50]}
    model = lineal.fit(table, formula="y ~ x", family="poisson")
    beyond, vast, plain = model.means(table, at={"x": [5000, 800, 1]}).rows
    assert (beyond["estimate"], vast["se"], vast["p"]) == (None, None, None)
    assert plain["estimate"] == pytest.approx(model.predict({"x": [1]})["prediction"][0])


def test_a_saturated_absorbed_fit_says_why_it_has_no_tests():
    table = {"f": list("aabb"), "x": [0, 1, 0, 0], "z": [0, 0, 0, 1], "y": [3, 5, 2, 9]}
    with pytest.raises(lineal.LinealError, match="too many columns"):
        lineal.fit(table, formula="y ~ x + z | f", family="poisson").anova()


def test_logistic_means_at_many_values_are_those_at_each_by_itself():
    """Many are interpolated, which must cost no digits, even in the tails."""
    data = rows()
    model = lineal.fit(data, formula="sick ~ x + z + g")
    values = np.linspace(-30, 10, 1500) / model.coefficients()["coef"][1]
    together = model.means(data, at={"x": values}).rows
    for at in range(0, len(values), 149):
        (alone,) = model.means(data, at={"x": values[at]}).rows
        for key in ("estimate", "se"):
            assert together[at][key] == pytest.approx(alone[key], rel=1e-12, abs=0)


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Seoul", None])
def test_a_date_to_set_is_read_by_its_own_clock(zone):
    days = pd.date_range("2023-01-01", periods=700, tz=zone)
    noise = np.random.default_rng(0).normal(size=700)
    data = pd.DataFrame({"d": days, "y": 10 * (days.day_of_week == 0) + noise / 10})
    model = lineal.fit(data, formula="y ~ weekday(d) + d")
    at = {"d": ["2024-01-08", "2024-01-09", "2024-01-08T00:30+09:00", "2024-01-08T23:30-05:00"]}
    assert_allclose(column(model.means(data, at=at), "estimate"), [10, 0, 10, 10], atol=0.05)
