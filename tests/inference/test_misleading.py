"""What a summary must not lead its reader to believe."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from questions.trial import MODELS, model_named, rows, rows_for

import lineal


def findings(model):
    return {note.kind: note.message for note in model.summary().notes}


def p_by_term(model):
    return {test.term: test.p for test in model.summary().tests}


@pytest.mark.parametrize("asked", [{}, {"se": "HC3"}, {"cluster": "unit"}])
def test_no_test_depends_on_a_levels_name_or_a_numbers_origin(asked):
    moved = rows().replace({"h": {"u": "z"}, "g": {"a": "d"}}).assign(x=rows().x + 7)
    one, other = (lineal.fit(d, formula="y ~ g * h + x * g", **asked) for d in (rows(), moved))
    assert p_by_term(one) == pytest.approx(p_by_term(other), rel=1e-6)
    assert set(p_by_term(one)) == {None, "g", "h", "x", "g:h", "x:g"}


@pytest.mark.parametrize("se", ["classical", "HC1"])
def test_a_confounded_interaction_leaves_the_other_tests(rng, se):
    a, b, c = np.unravel_index(np.arange(48) % 8, (2, 2, 2))
    data = pd.DataFrame({"a": a, "b": b, "c": c, "block": np.arange(48) // 8 * 2 + (a ^ b ^ c)})
    data["y"] = a + rng.normal(size=48)
    whole = lineal.fit(data, formula="y ~ C(block) + C(a) * C(b) * C(c)", se=se)
    p = p_by_term(whole)
    assert [term for term in p if p[term] is None] == ["a:b:c"]
    assert findings(whole)["dependent-columns"].endswith("leave out 'a:b:c'.")
    if se == "classical":
        pairs = lineal.fit(data, formula="y ~ C(block) + (C(a) + C(b) + C(c))^2")
        assert p["a"] == pytest.approx(p_by_term(pairs)["a"])


@pytest.mark.parametrize("se", ["classical", "HC1"])
def test_the_few_columns_that_hundreds_of_levels_determine_are_named(rng, se):
    shop = np.arange(2500) % 500
    data = pd.DataFrame({"shop": shop, "size": rng.normal(size=500)[shop], "town": shop % 3})
    data["x"], data["y"] = rng.normal(size=(2, 2500))
    model = lineal.fit(data, formula="y ~ size + C(town) + C(shop) + x", se=se)
    assert findings(model)["dependent-columns"].endswith("leave out 'town' and 'size'.")
    lines = [line.split() for line in str(model.summary()).splitlines()]
    assert ["size", "unidentified"] in lines
    table = model.coefficients().filter(identified=True)
    assert table["term"].to_list() == ["x"]
    smaller = lineal.fit(data, formula="y ~ size + C(town) + x")
    test = model.summary().tests[-1]
    assert (test.term, test.df) == ("shop", 496)
    if se == "classical":
        assert test.p == pytest.approx(model.anova(smaller).rows[0]["p"])


def series(**times):
    return rows()[["drift", "x"]].assign(**times)


DAYS = pd.date_range("2020-01-01", periods=360)
MONTHS = pd.date_range("1990-01-01", periods=360, freq="MS")


@pytest.mark.parametrize(
    ("times", "remedy"),
    [
        ({"when": DAYS}, "--se HAC"),
        ({"when": DAYS[::-1].strftime("%d/%m/%Y")}, "--se HAC"),
        ({"Period": MONTHS.strftime("%YM%m")}, "Newey-West"),
        ({"year": MONTHS.year, "month": MONTHS.month}, "Newey-West"),
        ({"year": MONTHS.year, "month": MONTHS.strftime("%b")}, "Newey-West"),
        ({"model_year": 70 + np.arange(360) // 28}, None),
        ({"year": MONTHS.year, "hours": np.random.default_rng(0).uniform(0, 60, 360)}, None),
        ({"week_no": np.arange(360)}, "--se HAC"),
        ({"in": rows().year}, "column of units"),
        ({"id": np.arange(360)}, None),
        ({"when": np.random.default_rng(0).permutation(DAYS)}, None),
        ({"year": 2000 + np.arange(360) // 180}, None),
    ],
)
def test_serial_correlation_is_found_only_in_time_order(times, remedy, tmp_path):
    series(**times).to_csv(tmp_path / "rows.csv", index=False)
    for data in (series(**times), tmp_path / "rows.csv", dd.from_pandas(series(**times), 2)):
        found = findings(lineal.fit(data, formula="drift ~ x")).get("serial-correlation")
        assert found is None if remedy is None else remedy in found


@pytest.mark.parametrize(
    ("asked", "stays"),
    [
        ({"se": "HC3"}, True),
        ({"cluster": "day"}, True),
        ({"cluster": "week"}, True),
        ({"se": "HAC", "lags": 1}, True),
        ({"se": "HAC"}, False),
    ],
)
def test_serial_correlation_stays_until_the_errors_allow_for_it(asked, stays):
    data = series(day=DAYS, week=np.arange(360) // 7)
    assert (
        "serial-correlation" in findings(lineal.fit(data, formula="drift ~ x", **asked))
    ) == stays


def test_newey_west_refuses_rows_whose_dates_are_in_no_order():
    data = series(day=DAYS)
    asked = {"formula": "drift ~ x", "se": "HAC"}
    for mixed in (data.sample(frac=1, random_state=0), data.sort_values("x")):
        for table in (mixed, mixed.astype({"day": str}), mixed.set_index("day")):
            with pytest.raises(lineal.DataError, match="sort them by time"):
                lineal.fit(table, **asked)
    want = lineal.fit(data, **asked).summary().coefficients
    born = data.assign(day=data.day.sample(frac=1, random_state=0).to_numpy(), t=range(len(data)))
    for table in (born, data.drop(columns="day")):
        assert lineal.fit(table, **asked).summary().coefficients == want


def test_newey_west_refuses_years_in_no_order():
    data = series(Year=1660 + np.arange(360)).sort_values("x")
    with pytest.raises(lineal.DataError, match="sort them by time"):
        lineal.fit(data, formula="drift ~ x", se="HAC")


@pytest.mark.parametrize("stray", [DAYS[48], pd.Timestamp("2002-02-20"), pd.NaT])
def test_a_series_with_a_stray_date_is_still_one(stray):
    asked = {"formula": "drift ~ x", "se": "HAC"}
    daily = series(day=DAYS.where(np.arange(360) != 50, stray))
    hourly = daily.assign(day=daily.day.dt.floor("24D"), hr=np.arange(360) % 24)
    for table in (daily, daily.set_index("day"), hourly):
        assert lineal.fit(table, **asked).summary() == lineal.fit(series(), **asked).summary()


@pytest.mark.parametrize("order", [["year", "unit"], ["unit", "year"]])
def test_newey_west_on_a_panel_points_to_clusters(order):
    with pytest.raises(lineal.DataError, match="--cluster"):
        lineal.fit(rows().sort_values(order), formula="y ~ x", se="HAC")


def test_newey_west_refuses_dates_that_were_sorted_as_text():
    months = pd.date_range("1990-01-28", periods=360, freq=pd.DateOffset(months=1))
    with pytest.raises(lineal.DataError, match="sort them by time"):
        data = series(day=months.strftime("%m/%d/%Y")).sort_values("day")
        lineal.fit(data, formula="drift ~ x", se="HAC")


def test_clustering_a_panel_by_unit_deals_with_it_and_by_year_does_not():
    data = rows().assign(y=rows().y + rows().unit % 5 * 3)
    for cluster, stays in [("year", True), ("unit", False), (["unit", "year"], False)]:
        found = findings(lineal.fit(data, formula="y ~ x", cluster=cluster))
        assert ("serial-correlation" in found) == stays


@pytest.mark.parametrize("family", ["linear", "logistic", "poisson"])
@pytest.mark.parametrize("n", [60, 2000])
def test_one_mistyped_row_is_no_curvature(rng, family, n):
    for name, factor in [("x", 10), ("x", 100), ("x", -1000), ("y", 100), ("y", 10_000)]:
        x, z = rng.uniform(3, 7, (2, n))
        signal = x - 5 + 0.2 * z
        draws = {
            "linear": 3 * signal + rng.normal(size=n),
            "logistic": 1.0 * (2 * signal + rng.logistic(size=n) > 2),
            "poisson": 1.0 * rng.poisson(np.exp(signal)),
        }
        data = pd.DataFrame({"x": x, "z": z, "y": draws[family]})
        row = data.y.idxmin() if name == "x" else data.y.idxmax()
        data.loc[row, name] *= 1 if (name, family) == ("y", "logistic") else factor
        assert "curvature" not in findings(lineal.fit(data, "y", family=family)), (name, factor)


def test_small_p_values_are_numbers_and_ratios_bounds_are_named_so():
    summary = lineal.fit(rows(), formula="sick ~ x + g").summary()
    header, _, *lines = str(summary).splitlines()[3:]
    row = min(summary.coefficients, key=lambda row: row.p)
    cells = next(line.split() for line in lines if line.startswith(row.term + " "))
    assert float(cells[4]) == pytest.approx(row.p, rel=0.05)
    assert row.p < 0.001
    assert header.split()[-4:] == ["odds", "low", "odds", "high"]
    assert float(cells[-1]) == pytest.approx(row.odds_high, rel=1e-3)
    assert "Baseline: g = a" in lines


@pytest.mark.parametrize("name", ["hac", "hac_counts", "two_way", "crowded"])
@pytest.mark.parametrize("parts", [2, 45])
def test_errors_do_not_depend_on_where_the_rows_are_cut(name, parts):
    cut = lineal.fit(dd.from_pandas(rows_for(name), parts), **MODELS[name])
    assert_allclose(cut.covariance(), model_named(name).covariance(), 1e-7, 1e-12)
    assert cut.summary().subtitle() == model_named(name).summary().subtitle()


def test_no_lags_are_hc1_for_any_family_and_too_many_are_refused():
    asked = {"data": rows_for("hac"), "formula": "pick ~ x"}
    hac, hc1 = lineal.fit(**asked, se="HAC", lags=0), lineal.fit(**asked, se="HC1")
    assert_allclose(hac.covariance(), hc1.covariance())
    with pytest.raises(lineal.LinealError, match="fewer than the 360 rows"):
        lineal.fit(**asked, se="HAC", lags=360)
    with pytest.raises(lineal.LinealError, match="--se HAC"):
        lineal.fit(**asked, lags=3)


def test_a_repair_drops_the_last_of_dependent_columns_in_any_order_of_the_rows():
    data = rows().assign(both=lambda d: 1000 * d.x + d.z + 5, twin=lambda d: -d.z)
    asked = {"cluster": "unit,year", "formula": "y ~ x + z + both + twin + C(year)"}
    want = lineal.fit(data, **asked | {"formula": "y ~ x + z + C(year)"})
    assert "negative-variance" in findings(want)
    for ordered in (data, data[::-1], data.sort_values("z")):
        got = lineal.fit(ordered, **asked)
        assert_allclose(got.covariance()[5:, 5:], want.covariance()[3:, 3:], 1e-7, 1e-12)


def test_two_ways_of_clusters_may_have_no_term_to_measure():
    model = lineal.fit(rows(), formula="y ~ I(2 * year) | unit + year", cluster="unit,year")
    assert not model.summary().coefficients[0].identified


def test_a_repaired_covariance_is_reported():
    assert "negative-variance" in findings(model_named("repaired"))
    assert "negative-variance" not in findings(
        lineal.fit(rows(), formula="y ~ 1", cluster="unit,year")
    )


def test_an_index_may_hold_the_times_and_unused_columns_anything():
    for index in (DAYS, DAYS.to_period()):
        assert "serial-correlation" in findings(lineal.fit(series().set_index(index), "drift"))
    odd = series(time=np.inf, lists=[[1]] * 360, huge=[10**40] * 360)
    assert "serial-correlation" not in findings(lineal.fit(odd, formula="drift ~ x"))


def test_no_remedy_names_a_term_that_filling_added():
    gap = rows().index < 20
    data = rows().assign(x=rows().x.mask(gap), z=rows().z.mask(gap), g=rows().g.mask(gap))
    shared = findings(lineal.fit(data, formula="y ~ x + z + g", missing="fill"))
    assert "only mark them" in shared["dependent-columns"]
    own = findings(lineal.fit(data.assign(gap=gap * 1), formula="y ~ gap + x", missing="fill"))
    assert own["dependent-columns"].endswith("leave out 'gap'.")


@pytest.mark.parametrize("asked", [{"se": "HC1"}, {"se": "HC3"}, {"cluster": "site"}])
def test_robust_errors_find_no_effect_in_a_small_group_without_events(asked, rng):
    """Fisher's exact p for 0 of 8 against 20 of 2,000 is 1."""
    data = {"g": ["a"] * 2000 + ["b"] * 8, "y": [1] * 20 + [0] * 1988}
    model = lineal.fit(data | {"site": rng.integers(40, size=2008)}, formula="y ~ g", **asked)
    assert model.summary().coefficients[1].p > 0.2


def test_firths_sandwich_is_that_of_the_rows_with_those_that_it_adds(rng):
    X = np.column_stack([np.ones(30), rng.normal(size=30)])
    y = 1.0 * (X[:, 1] > 0)
    model = lineal.fit({"x": X[:, 1], "y": y}, "y", se="HC0")
    p = 1 / (1 + np.exp(-X @ model.coefficients()["coef"].to_numpy()))
    bread = np.linalg.inv(X.T * p * (1 - p) @ X)
    h = p * (1 - p) * np.einsum("ij,jk,ik->i", X, bread, X)
    squares = (y - p) ** 2 + h / 2 * (1 - p) ** 2 + h / 2 * p**2
    assert_allclose(model.covariance(), bread @ (X.T * squares @ X) @ bread, rtol=1e-8)


def test_a_separating_term_is_tested_by_the_likelihood_ratio():
    """Fisher's exact p is 0.0009, and logistf's 0.0008."""
    data = {"g": np.repeat(list("abc"), 20), "y": [1] * 8 + [0] * 12 + [1] * 9 + [0] * 31}
    model = lineal.fit(data, formula="y ~ g")
    assert "anova LARGE SMALL" in str(model.anova())
    assert 0.0002 < model.anova(lineal.fit(data, formula="y ~ 1")).rows[0]["p"] < 0.001


def test_no_remedy_drops_a_term_of_which_only_a_part_is_redundant(rng):
    state, year = np.indices((6, 9)).reshape(2, -1)
    data = {"state": state, "year": year, "x": rng.normal(size=54), "y": rng.normal(size=54)}
    model = lineal.fit(data, formula="y ~ x + C(state):year | state + year")
    assert findings(model)["dependent-columns"].endswith("would give another model.")


def test_a_column_overlaps_its_own_square_by_design(rng):
    x = rng.uniform(20, 60, 200)
    data = {"x": x, "near": x + rng.normal(size=200), "y": x + rng.normal(size=200)}
    assert "collinearity" not in findings(lineal.fit(data, formula="y ~ x + I(x^2)"))
    assert "'near'" in findings(lineal.fit(data, formula="y ~ x + I(x^2) + near"))["collinearity"]


def test_a_tuned_fit_gives_its_held_out_error_and_names_an_effect_of_one_row(rng):
    g = np.array(["odd", *["a", "b"] * 100])
    data = {"g": g, "x": rng.normal(size=201)}
    data["y"] = data["x"] + 8 * (g == "b") - 30 * (g == "odd") + rng.normal(size=201)
    model = lineal.fit(data, "y", penalty="lasso")
    assert "of 'g[odd]' rests" in findings(model)["rare-level"]
    held = float(findings(model)["tuning"].split()[-1].rstrip("."))
    assert held == pytest.approx((1 + 34**2 / 201) ** 0.5, rel=0.15)
    assert model.summary().fit.rmse < 0.6 * held
