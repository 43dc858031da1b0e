"""A large category as an ordinary term; and what is refused or left out for its size."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels import column, panel
from polars.testing import assert_frame_equal

import lineal
from lineal.absorbing import sparse_columns
from lineal.inference import covariance
from lineal.models import beside_category
from lineal.solvers.newton import firth
from lineal.terms import size_limits

FAMILIES = {
    "linear": ("y", {}),
    "logistic": ("won", {}),
    "firth": ("won", {"firth": True}),
    "poisson": ("count", {"family": "poisson", "exposure": "t"}),
    "gamma": ("t", {"family": "gamma"}),
    "tweedie": ("count", {"family": "tweedie", "power": 1.4}),
    "trials": ("count", {"trials": "trials"}),
}


def absorb(monkeypatch, arrows=True):
    """As if a few dozen levels were thousands."""
    monkeypatch.setattr(size_limits, "_LARGE", 30)
    monkeypatch.setattr(beside_category, "_MANY_TERMS", 0)
    monkeypatch.setattr(sparse_columns, "_FEWEST", 4)
    if arrows:
        monkeypatch.setattr(covariance, "MOST_KEPT", 0)
        monkeypatch.setattr(covariance, "_FEW_SHARED", 1)


def both(monkeypatch, frame, formula, arrows=True, **options):
    """By absorbing the indicators, and by the cross-products of them all."""
    want = lineal.fit(frame, formula=formula, **options)
    absorb(monkeypatch, arrows)
    return lineal.fit(frame, formula=formula, **options), want


def workers(years=6, lone=0):
    """The first few rows are `lone` in their levels."""
    frame = panel(years=years).with_row_index()
    frame = frame.with_columns(
        worker=pl.when(pl.col("index") < lone).then(pl.col("index") + 5000).otherwise("worker")
    )
    return frame.with_columns(
        spell=pl.col("worker") * 3 + pl.col("year") % 3,
        pair=pl.col("index") // 2,
        team=pl.format("t{}", pl.col("worker") // 7),
        trials=pl.col("count") + pl.col("index") % 3 + 1,
        copies=pl.col("index") % 4 + 1,
        total=pl.col("a") + pl.col("worker") % 5,
    )


def assert_same(model, want, frame, rtol=1e-6):
    assert model.fit.route == "absorbed" != want.fit.route
    for key in ("coef", "se", "p", "vif", "identified"):
        assert_allclose(column(model, key), column(want, key), rtol, atol=1e-8, err_msg=key)
    got, expected = model.summary().to_dict(), want.summary().to_dict()
    assert (got["title"], got["notes"]) == (expected["title"], expected["notes"])
    for key in ("adj_r2", "sigma", "f", "df_residual", "aic", "deviance"):
        assert got["fit"].get(key) == pytest.approx(expected["fit"].get(key))
    tests = ([[t["statistic"], t["df"], t["p"]] for t in each["tests"]] for each in (got, expected))
    assert_allclose(*(np.array(each, float) for each in tests), 100 * rtol, atol=1e-12)
    bounds = (
        each.predict(frame, interval=0.9, interval_method="classical") for each in (model, want)
    )
    assert_allclose(*(each.select(pl.selectors.float()) for each in bounds), rtol)
    assert_allclose(model.diagnose(frame), want.diagnose(frame), rtol, atol=rtol)


def stores(rows, levels):
    rng = np.random.default_rng(0)
    codes, x = rng.permutation(rows) % levels, rng.normal(size=rows)
    y = x + 3 * rng.normal(size=levels)[codes] + rng.normal(size=rows)
    return pl.DataFrame(
        {"x": x, "store": np.char.add("s", codes.astype(str)), "y": y, "won": y > 0}
    )


@pytest.mark.parametrize("lone", [0, 1, 3])
@pytest.mark.parametrize(
    "errors",
    [
        {},
        {"se": "HC1"},
        {"se": "HC3"},
        *({"cluster": name} for name in ("firm", "worker", "spell")),
    ],
    ids=str,
)
@pytest.mark.parametrize("terms", ["", "+ a * kind + b + offset(t)"])
def test_the_output_is_that_of_the_indicators(terms, errors, lone, monkeypatch):
    frame = workers(lone=lone)
    model, want = both(monkeypatch, frame, f"y ~ C(worker) {terms}", weights="w", **errors)
    assert_same(model, want, frame, 1e-7)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"se": "HC3", "weights": "w"},
        {"se": "HC1", "frequency": "copies"},
        {"cluster": "firm", "frequency": "copies"},
        {"cluster": "spell"},
        {"cluster": "pair"},
        {"cluster": "firm,year"},
        {"se": "HAC", "lags": 2},
    ],
    ids=str,
)
def test_every_family_and_kind_of_error(family, options, monkeypatch):
    (target, own), frame = FAMILIES[family], workers(years=30)
    frame = frame.drop("year") if "lags" in options else frame
    formula = f"{target} ~ a * kind + C(worker) + b + firm"
    assert_same(*both(monkeypatch, frame, formula, **own, **options), frame)


@pytest.mark.parametrize("family", ["logistic", "poisson", "gamma", "tweedie", "trials"])
@pytest.mark.parametrize("errors", ["classical", "HC3", "spell"])
def test_the_answers_are_those_of_r(family, errors, monkeypatch):
    want = json.loads(Path(__file__).with_name("glm_answers.json").read_text())[family]
    frame = panel(workers=32, years=30).with_columns(
        b=pl.col("b") - 2000,
        spell=pl.col("worker") * 3 + pl.col("year") % 3,
        trials=pl.col("count") + pl.col("year") % 3 + 1,
    )
    absorb(monkeypatch)
    (target, own), se = FAMILIES[family], {"cluster" if errors == "spell" else "se": errors}
    model = lineal.fit(frame, formula=f"{target} ~ a + b + C(worker)", **own, **se)
    assert model.fit.route == "absorbed"
    assert_allclose(column(model, "coef"), want["coef"], atol=1e-7)
    assert_allclose(column(model, "se"), want[errors]["se"], rtol=1e-6)
    test = model.summary().tests[-1]
    chi2 = test.statistic * (1 if "chi2" in test.kind else test.df)
    assert chi2 == pytest.approx(want[errors]["chi2"], rel=1e-6)


@pytest.mark.parametrize("family", ["linear", "poisson", "firth"])
@pytest.mark.parametrize("se", ["classical", "HC1"])
@pytest.mark.parametrize(
    "terms",
    [
        "0 + C(worker) + a + firm",
        "0 + C(worker)",
        "a + firm * C(copies)",
        "C(worker) * a",
        "C(worker) + a + I(worker / 7)",
        "team + C(worker) + a + firm",
        "C(worker) + a + total + I(0 * a + 3)",
        "C(worker) + kind * firm + I(2 * a) + a",
        "C(worker) + b + I(b ** 2) + kind",
        "C(worker) + firm + team:I(worker + a / 1000)",
    ],
)
def test_dependent_and_ill_conditioned_columns(terms, se, family, monkeypatch):
    (target, own), frame = FAMILIES[family], workers(years=30)
    assert_same(*both(monkeypatch, frame, f"{target} ~ {terms}", se=se, **own), frame, 1e-5)


@pytest.mark.parametrize("family", ["linear", "firth"])
def test_parts_do_not_matter(family, monkeypatch, tmp_path):
    (target, own), frame = FAMILIES[family], workers(years=30).sort("firm")
    request = {"formula": f"{target} ~ a + team + C(worker) + firm", "cluster": "spell", **own}
    want = lineal.fit(frame, **request)
    for number, part in enumerate(frame.iter_slices(700)):
        part.write_parquet(tmp_path / f"{number}.parquet")
    absorb(monkeypatch)
    monkeypatch.setattr(sparse_columns, "_PART_CELLS", 5000)
    assert_same(lineal.fit(tmp_path, **request), want, frame)


def test_a_row_of_leverage_one_is_blamed_only_for_identified_terms(monkeypatch):
    frame = workers(lone=2).with_columns(rare=1.0 * (pl.col("index") == 9))
    model, want = both(monkeypatch, frame, "y ~ rare + team + C(worker)", se="HC3")
    assert "leverage 1 decides 'rare' by itself" in " ".join(str(model.summary()).split())
    assert model.summary().notes == want.summary().notes


def test_a_crossing_with_empty_cells_keeps_the_cross_products(monkeypatch):
    model, want = both(monkeypatch, workers(), "y ~ a + firm * team")
    assert model.fit.route == want.fit.route == "cholesky"
    assert np.isnan(column(want, "se")).any()
    assert_allclose(column(model, "se"), column(want, "se"), rtol=1e-8)


def test_two_large_categories_have_the_tests_of_their_sums_of_squares():
    frame = stores(9000, 700).with_columns(maker=pl.format("m{}", pl.int_range(pl.len()) % 600))
    model, less = (
        lineal.fit(frame, formula=f"y ~ x + {terms}") for terms in ("store + maker", "maker")
    )
    assert model.fit.route == "absorbed"
    (want,) = model.anova(less).rows
    assert model.summary().tests[1].statistic == pytest.approx(want["statistic"], rel=1e-9)


@pytest.mark.parametrize("family", ["linear", "logistic"])
def test_questions_have_the_same_answers(family, monkeypatch, tmp_path):
    frame, formula = workers(), f"{FAMILIES[family][0]} ~ a * kind + C(worker)"
    model, want = both(monkeypatch, frame, formula, arrows=False, se="HC1")
    model.save(tmp_path / "model.json")
    for ask in (
        lambda one: one.anova(),
        lambda one: one.effects(frame),
        lambda one: one.means(frame, "kind"),
        lambda one: one.test("a = 0.3"),
    ):
        answers = (ask(one).rows for one in (lineal.load(tmp_path / "model.json"), want))
        assert_frame_equal(*map(pl.DataFrame, answers), rel_tol=1e-5)


@pytest.mark.parametrize(
    "restate",
    [
        pl.col("won"),
        pl.when(pl.col("worker") == 1000).then(1).otherwise("won"),
        pl.when(pl.col("worker").is_in([1003, 1010])).then(0).otherwise("won"),
        (pl.col("a") > pl.col("worker") % 3 / 3).cast(int),
    ],
    ids=["none", "baseline", "levels", "together"],
)
def test_separated_classes_get_the_same_fit_by_firths_method(restate, monkeypatch):
    frame = workers(years=40).with_columns(won=restate)
    model, want = both(monkeypatch, frame, "won ~ a + C(worker)")
    assert model.fit.firth == want.fit.firth == (not restate.meta.is_column())
    assert_same(model, want, frame)


@pytest.mark.parametrize("level", [1000, 1007])
def test_far_rows_beside_a_separated_level_leave_firths_fit_as_it_was(level, monkeypatch):
    won = (pl.col("a") > pl.col("a").mean()) ^ (pl.col("index") % 5 == 0)
    frame = workers(years=40).with_columns(won=(won & (pl.col("worker") != level)).cast(int))
    far = frame.filter(pl.col("worker") == 1002)[:3].with_columns(a=99_999.0, won=pl.lit(1, int))
    want = lineal.fit(frame, formula="won ~ a + C(worker)")
    absorb(monkeypatch)
    model = lineal.fit(pl.concat([frame, far]), formula="won ~ a + C(worker)")
    assert model.fit.route == "absorbed"
    assert_allclose(column(model, "coef"), column(want, "coef"), atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_small_levels_beside_a_skewed_column_cost_firths_method_few_passes(seed, monkeypatch):
    rng, evaluate, trials = np.random.default_rng(seed), firth._Firth.evaluate, []
    level, size = rng.integers(0, 1200, 8000), rng.lognormal(0, 1.5, 8000)
    won = size / 5 + rng.normal(size=1200)[level] > rng.logistic(size=8000)

    def counted(newton, coefs):
        trials.extend(coefs)
        return evaluate(newton, coefs)

    monkeypatch.setattr(firth._Firth, "evaluate", counted)
    frame = pl.DataFrame({"won": won, "size": size, "store": level})
    lineal.fit(frame, formula="won ~ size + C(store)")
    assert 0 < len(trials) < 100


@pytest.mark.parametrize("level", [1000, 1007])
def test_a_level_of_zeros_is_named(level, monkeypatch):
    frame = workers(years=30).with_columns(pl.col("count") * (pl.col("worker") != level))
    absorb(monkeypatch)
    with pytest.raises(lineal.SeparationError, match=rf"above zero in 'worker\[{level}\]'\."):
        lineal.fit(frame, formula="count ~ a + C(worker)", family="poisson")


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ 0 + kind + C(worker) + a", {"se": "HC3"}),
        ("y ~ C(worker):kind + a", {"cluster": "spell"}),
        ("y ~ C(worker):a", {}),
        ("kind ~ C(worker) + a", {"se": "HC1"}),
    ],
)
def test_a_fit_that_does_not_absorb_still_keeps_no_square(formula, options, monkeypatch):
    model, want = both(monkeypatch, workers(years=40), formula, **options)
    assert model.fit.route == want.fit.route
    assert model.uncertainty.whitening.root.shape[1] < 6 < want.uncertainty.whitening.root.shape[1]
    assert_allclose(column(model, "se"), column(want, "se"), rtol=1e-8)
    assert_allclose(
        *(np.array([t.p for t in m.summary().tests], float) for m in (model, want)), 1e-6
    )


def test_a_logistic_fit_takes_more_levels_than_a_square_has_room_for():
    frame = stores(60_000, 20_000)
    model = lineal.fit(frame, formula="won ~ store")
    wins = frame.select(pl.col("won").sum().over("store"))["won"].to_numpy()
    assert model.fit.firth  # which adds half a row of each class to each level
    assert_allclose(model.predict(frame)["probability"], (wins + 0.5) / 4, rtol=1e-6)


def test_memory_does_not_follow_the_square_of_the_levels(tmp_path):
    frame = stores(60_000, 20_000)
    lineal.fit(frame[:3000], formula="y ~ x + store")  # loads the kernels
    tracemalloc.start()
    model = lineal.fit(frame, formula="y ~ x + store", se="HC1")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    want = lineal.fit(frame, formula="y ~ x | store", se="HC1")
    assert column(model, "se")[1] == pytest.approx(column(want, "se")[0])
    model.save(tmp_path / "model.json")
    assert_allclose(lineal.load(tmp_path / "model.json").predict(frame), want.predict(frame))


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + store", {"se": "HAC"}),
        ("won ~ x * store", {}),
        ("y ~ store + maker", {"se": "HC1"}),
        ("y ~ 0 + won + store", {"se": "HC1"}),
    ],
)
def test_what_needs_the_square_is_refused(formula, options):
    frame = stores(27_000, 9000).with_columns(maker=pl.format("m{}", pl.int_range(pl.len()) % 2500))
    with pytest.raises(lineal.DataError, match=r"'store'.*--absorb, add a --penalty"):
        lineal.fit(frame, formula=formula, **options)


@pytest.mark.parametrize("levels", [12_000, 25_000])
def test_a_penalty_takes_a_column_of_many_levels(levels):
    frame = (
        stores(36_000, levels)
        .drop("won")
        .with_columns(note=pl.format("n{}", pl.int_range(pl.len())))
    )
    model = lineal.fit(frame, "y", penalty="ridge", alpha=0.1, cv=2)
    assert model.schema.p == levels + 1
    assert "'note', which is an identifier" in str(model.summary())
    if levels == 12_000:
        notes = [note.message for note in lineal.fit(frame, "y").summary().notes]
        assert any("12,000 levels" in note and "--absorb" in note for note in notes)


def test_clusters_across_levels_lose_only_a_joint_test_that_has_no_room(monkeypatch):
    frame = panel().with_columns(pair=pl.int_range(pl.len()) // 2)
    want = lineal.fit(frame, formula="y ~ C(worker) + kind", cluster="pair")
    absorb(monkeypatch)
    monkeypatch.setattr(covariance, "has_room_for_sandwich", lambda terms: False)
    model = lineal.fit(frame, formula="y ~ C(worker) + kind", cluster="pair")
    assert_allclose(column(model, "se"), column(want, "se"), rtol=1e-9)
    expected = [None, None, pytest.approx(want.summary().tests[2].p)]
    assert [test.p for test in model.summary().tests] == expected


def test_many_rows_keep_the_cross_products():
    routes = (
        lineal.fit(stores(n, 1050), formula="y ~ x + store").fit.route for n in (500_000, 1_700_000)
    )
    assert list(routes) == ["absorbed", "cholesky"]


@pytest.mark.parametrize("target", ["y", "won"])
def test_a_path_in_runs_gives_the_same_curve(target, monkeypatch):
    request = {"formula": f"{target} ~ x + store", "penalty": "ridge", "cv": 2}
    want = lineal.fit(stores(400, 40), **request).fit
    monkeypatch.setattr("lineal.fitting.tuning._MANY_COLUMNS", 10)
    got = lineal.fit(stores(400, 40), **request).fit
    assert_allclose(got.curves[0].mean, want.curves[0].mean, rtol=1e-4)
    assert 12 <= len(got.path.alphas) < 24


def test_compare_gives_its_penalties_a_column_of_many_levels():
    frame = stores(150, 80).drop("won")
    found = lineal.compare(frame, "y", cv=3)
    want = lineal.compare(frame, "y", features=["x", "store"], cv=3)
    assert found.ranking == [row for row in want.ranking if row.penalty != "none"] != want.ranking
    assert "the levels of 'store' are too many" in str(found)
