"""What a family gets with no code of its own, and the findings that point to one."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import lineal
from lineal.cli import run

OPTIONS = {
    "poisson": {"family": "poisson", "exposure": "t"},
    "gamma": {"family": "gamma", "exposure": "t"},
    "tweedie": {"family": "tweedie", "power": 1.5, "exposure": "t"},
    "trials": {"trials": "tries"},
}
PEERS = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
    "tweedie": sm.families.Tweedie(var_power=1.5),
    "trials": sm.families.Binomial(),
}
each_family = pytest.mark.parametrize("name", OPTIONS)


def policies(n=600):
    """`g` has enough levels to be held as sparse columns."""
    rng = np.random.default_rng(0)
    x, g, t = rng.normal(size=n), rng.integers(20, size=n), rng.uniform(0.5, 2, n)
    mean, tries = t * np.exp(x / 2 + g / 20), rng.integers(1, 20, n)
    return pl.DataFrame(
        {
            "x": x,
            "g": [f"g{level:02}" for level in g],
            "t": t,
            "tries": tries,
            "firm": rng.integers(40, size=n),
            "poisson": rng.poisson(mean),
            "gamma": rng.gamma(3, mean),
            "tweedie": rng.gamma(rng.poisson(mean), 100),
            "trials": rng.binomial(tries, 1 / (1 + np.exp(-x / 2 - g / 20))),
        }
    )


def fitted(name, data=None, **options):
    data = policies() if data is None else data
    return lineal.fit(data, name, features=["x", "g"], **OPTIONS[name], **options)


def reference(name):
    table = policies()
    X = sm.add_constant(
        table.select("x", "g").to_dummies("g", drop_first=False).drop("g_g00").to_numpy()
    )
    y, own = table[name].to_numpy(), {"offset": np.log(table["t"].to_numpy())}
    if name == "trials":
        y, own = y / table["tries"].to_numpy(), {"var_weights": table["tries"].to_numpy()}
    return sm.GLM(y, X, PEERS[name], **own).fit(tol=1e-12, tol_criterion="params")


@each_family
def test_classical_robust_and_clustered_errors(name):
    want = reference(name)
    influence = want.model.score_obs(want.params) @ want.cov_params()
    firms = policies()["firm"].to_numpy() == np.arange(40)[:, None]
    variances = [
        ({}, want.bse**2),
        ({"se": "HC1"}, (influence**2).sum(axis=0) * 600 / 579),
        ({"cluster": "firm"}, ((firms @ influence) ** 2).sum(axis=0) * 40 / 39 * 599 / 579),
    ]
    ratio = "odds_ratio" if name == "trials" else "rate_ratio"
    for options, variance in variances:
        rows = fitted(name, **options).summary().to_dict()["coefficients"]
        assert_allclose([row[ratio] for row in rows], np.exp(want.params), rtol=1e-8)
        assert_allclose([row["se"] for row in rows], np.sqrt(variance), rtol=1e-7)


@each_family
def test_a_saved_model_predicts_and_reports(name, tmp_path):
    table, want = policies(), reference(name)
    fitted(name, save=tmp_path / "model.json", report=tmp_path / "page.html")
    model = lineal.load(tmp_path / "model.json")
    got = model.predict(table, interval=0.9)
    assert_allclose(got["prediction"], want.mu, rtol=1e-8)
    X, link = want.model.exog, want.family.link
    reach = np.sqrt(np.einsum("ij,jk,ik->i", X, want.cov_params(), X))
    unit = 1.6448536 if name in ("poisson", "trials") else 1.6474896
    assert_allclose(link(got["high"].to_numpy()) - link(want.mu), unit * reach, rtol=1e-6)
    scores = model.evaluate(table)
    assert_allclose(scores.deviance_explained, 1 - want.deviance / want.null_deviance, rtol=1e-7)

    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Pearson residuals" in page and ("Q-Q" in page) == (name == "gamma")
    slope = (want.family.link.inverse_deriv(link(want.mu)) * want.params[1]).mean()
    assert model.effects(table, "x").to_dict()["rows"][0]["estimate"] == pytest.approx(slope)


@each_family
def test_tuning_and_comparing_go_by_deviance(name):
    result = lineal.compare(policies(), name, features=["x", "g"], **OPTIONS[name])
    assert result.loss == "mean_deviance" and result.ranking[-1].penalty == "baseline"
    held_out = fitted(name, penalty="lasso").fit.curves[0].mean.min()
    assert 1 < held_out / fitted(name).summary().fit.mean_deviance < 1.15


def test_the_command_line(tmp_path, capsys):
    policies().write_csv(path := str(tmp_path / "policies.csv"))
    assert run(["fit", path, "--formula", "tweedie ~ x", "--family=tweedie", "--power=1.5"]) == 0
    assert "Tweedie (power 1.5) regression" in capsys.readouterr().out
    assert run(["fit", path, "--formula", "trials ~ x", "--trials=tries", "--frequency=firm"]) == 0
    assert "regression of trials out of tries" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "column", "value", "message"),
    [
        ("gamma", "gamma", 0, "row 8.*not above zero"),
        ("tweedie", "tweedie", -1, "row 8.*negative"),
        ("gamma", "t", 0, "row 8.*exposure must be above zero"),
    ],
)
def test_a_value_that_cannot_be_is_named(name, column, value, message):
    table = policies()
    table[7, column] = value
    with pytest.raises(lineal.DataError, match=message):
        fitted(name, table)


def test_errors_about_an_exposure_offer_no_remedy_that_is_for_features():
    gappy, model = pl.when(pl.col("x") > 0).then("t"), fitted("poisson")
    for cells, options, message in [
        (pl.col("g"), {}, r"row 1.*not a number.*means missing\.$"),
        (pl.lit(None, float), {}, "empty, and each row needs its offset"),
        (gappy, {"missing": "error"}, r"give --missing drop\.$"),
    ]:
        with pytest.raises(lineal.DataError, match=message):
            fitted("poisson", policies().with_columns(t=cells), **options)
    with pytest.raises(lineal.DataError, match="no column 't', which the offset"):
        model.predict(policies().drop("t"))


def test_a_tweedie_level_of_only_zeros_is_named():
    table = policies().with_columns(pl.col("tweedie") * (pl.col("g") != "g07"))
    with pytest.raises(lineal.SeparationError, match=r"'g\[g07\]'"):
        fitted("tweedie", table)


def test_successes_that_are_separated_as_classes_are_sent_to_trials():
    table = {"age": range(8), "grown": [0, 0, 2, 5, 9, 14, 19, 20]}
    with pytest.raises(lineal.SeparationError, match=r"7 unordered classes.*give --trials"):
        lineal.fit(table, formula="grown ~ age", family="logistic")


@each_family
def test_an_interval_of_the_mean_is_not_passed_off_as_a_new_rows(name):
    with pytest.raises(lineal.LinealError, match="none for a new row's own value"):
        fitted(name).predict(policies(), interval=0.9, interval_kind="prediction")


def test_amounts_have_a_mean_ratio():
    assert "mean ratio  ratio low  ratio high" in str(fitted("gamma").summary())


def findings(model, kind):
    return [note.message for note in model.summary().notes if note.kind == kind]


def test_overdispersion_is_found_and_its_remedies_settle_it():
    table, rng = policies(), np.random.default_rng(1)
    assert not any(findings(fitted(name), "overdispersion") for name in OPTIONS)
    table = table.with_columns(
        poisson=rng.poisson(3 * table["gamma"]),
        trials=rng.binomial(table["tries"], rng.random(600)),
    )
    options = {"target": "poisson", "features": ["x", "g"], "exposure": "t"}
    quasi = lineal.fit(table, **options, family="tweedie", power=1)
    (message,) = findings(fitted("poisson", table), "overdispersion")
    assert f"{quasi.summary().fit.sigma ** 2:.1f} times" in message
    assert "--family tweedie --power 1" in message and "--se HC3" in message
    assert "--se HC3" in findings(fitted("trials", table), "overdispersion")[0]
    assert not findings(quasi, "overdispersion")
    assert not findings(fitted("poisson", table, se="HC3"), "overdispersion")


def test_overdispersion_makes_no_row_influential_but_a_mistyped_count_is():
    table = policies(80).with_columns(poisson=(100 * pl.col("gamma")).round())
    options = {"formula": "poisson ~ x", "family": "poisson", "exposure": "t"}
    model = lineal.fit(table, **options)
    assert model.diagnose(table)["cooks_distance"].max() > 1
    assert not findings(model, "influential-row")
    table[int(table["x"].arg_max()), "poisson"] *= 100
    (message,) = findings(lineal.fit(table, **options), "influential-row")
    assert message.startswith(f"Row {table['x'].arg_max() + 1} ")


def test_counts_with_an_exposure_and_no_family_are_refused():
    table = policies().with_columns(big=pl.col("poisson") + 50)
    for target in ("big", "gamma"):
        with pytest.raises(lineal.LinealError, match=r"makes a rate.*--family poisson"):
            lineal.fit(table, formula=f"{target} ~ x", exposure="t")
    (message,) = findings(lineal.fit(table, formula="big ~ x + offset(log(t))"), "count-target")
    assert "log(t) is only subtracted from 'big'" in message
    assert not findings(lineal.fit(table, formula="log(big) ~ x", exposure="t"), "count-target")


def test_successes_fitted_as_classes_are_found():
    options = {"formula": "trials ~ x", "family": "logistic"}
    assert "give --trials" in findings(lineal.fit(policies(), **options), "count-target")[0]
    grades = policies().with_columns(pl.col("trials") % 5)
    assert not findings(lineal.fit(grades, **options), "count-target")


def test_descent_says_which_targets_it_is_for():
    table = policies().with_columns(share=pl.col("trials") / pl.col("tries"))
    with pytest.raises(lineal.LinealError, match="not for counts, amounts or shares"):
        lineal.descend(table, formula="share ~ x", family="logistic", weights="tries")


def test_small_counts_fitted_as_linear_are_found():
    rng = np.random.default_rng(2)
    others = {"stars": rng.integers(1, 6, 600), "score": rng.integers(0, 8, 600)}
    table = policies().with_columns(**others, big=rng.poisson(200, 600))
    for target in ("poisson", "gamma", "big", *others):
        found = findings(lineal.fit(table, target, features="x"), "count-target")
        assert ["--family poisson" in message for message in found] == [True] * (
            target == "poisson"
        )


@pytest.mark.parametrize("name", ["Freq", "passengers"])
def test_a_column_of_frequencies_among_the_features_is_found(name):
    grid = np.indices((2, 3, 2)).reshape(3, -1)
    columns = {"lived": grid[0], "deck": np.array(list("abc"))[grid[1]], "adult": grid[2]}
    table = pl.DataFrame(columns | {name: np.random.default_rng(3).integers(1, 400, 12)})
    (message,) = findings(lineal.fit(table, "lived"), "frequency-column")
    assert f"--frequency {name}" in message
    assert not findings(lineal.fit(table, "lived", frequency=name), "frequency-column")
    assert not findings(lineal.fit(pl.concat([table] * 2), "lived"), "frequency-column")
    purchases = policies().select("gamma", "x", "g", frequency="tries")
    assert not findings(lineal.fit(purchases, "gamma"), "frequency-column")
