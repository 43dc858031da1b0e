"""Intervals: the textbook's where it holds, and the promised coverage where it does not."""

from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from support import ROOT

from lineal import LinealError
from lineal.fitted import FittedModel
from lineal.inference.residual_scale import ResidualScale
from lineal.models.file_records import SavedModel


@pytest.mark.parametrize("se", ["classical", "HC3"])
def test_equal_variance_gives_the_textbook_bounds(assessed, rng, se):
    X, new = rng.standard_normal((200, 3)), 3 * rng.standard_normal((6, 3))
    weights, new_weights = rng.uniform(1, 9, 200), rng.uniform(1, 9, 6)
    y = X[:, 0] + rng.standard_normal(200) / weights**0.5
    got, model = assessed(X, y, weights, se=se), sm.WLS(y, sm.add_constant(X), weights)
    plain = model.fit().get_prediction(sm.add_constant(new), weights=new_weights)
    robust = model.fit(cov_type=se.replace("classical", "nonrobust"), use_t=True)
    mean = robust.get_prediction(sm.add_constant(new)).conf_int(alpha=0.1)
    assert_allclose(got.bounds(new, 0.9, weights=new_weights), plain.conf_int(True, 0.1))
    assert_allclose(got.bounds(new, 0.9, kind="confidence"), mean)
    assert_allclose(got.bounds(new, kind="confidence", method="classical"), plain.conf_int())
    heavy = assessed(X, y, 1e6 * weights).bounds(new, weights=1e6 * new_weights)
    assert_allclose(heavy, got.bounds(new, weights=new_weights))


def test_bounds_of_a_probability(assessed, rng):
    X = rng.standard_normal((150, 2))
    y = X[:, 0] + rng.logistic(size=150) > 0
    want = sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit(tol=1e-14).get_prediction()
    assert_allclose(assessed(X, y, classes=2).bounds(X), want.conf_int(), rtol=1e-7)


@pytest.mark.parametrize("penalty", ["none", "lasso"])
@pytest.mark.parametrize("noise", ["equal", "growing", "shrinking", "exponential", "skewed"])
def test_coverage_overall_and_in_each_third(penalty, noise, monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from benchmarks.coverage import coverage

    overall, *thirds = coverage(noise, penalty, n=1000, repeats=4)
    assert overall == pytest.approx(0.95, abs=0.012)
    assert_allclose(thirds, 0.95, atol=0.025)


@pytest.mark.parametrize("level", [0.5, 0.8, 0.95])
def test_tails_that_change_shape_are_followed(rng, level):
    fitted = rng.uniform(1, 4, 70_000)
    sizes = fitted * np.where(fitted < 3, rng.uniform(size=70_000), rng.lognormal(size=70_000) / 3)
    held = sizes <= ResidualScale.of(fitted[:10_000], sizes[:10_000], follow=True).reach(
        fitted, level
    )
    assert_allclose([held[fitted // 1 == third].mean() for third in (1, 2, 3)], level, atol=0.025)


def test_quantiles_are_conformal_ranks():
    sizes = np.arange(1.0, 40)
    spread = ResidualScale.of(np.zeros(39), sizes, follow=False)
    reaches = [spread.reach(np.zeros(1), level)[0] for level in (0.5, 0.9, 0.94, 0.95, 0.975)]
    assert_allclose(reaches, [20, 36, 38, 38, 39])
    assert spread.reach(np.zeros(1), 0.999) > 1.4 * 39


def test_the_width_goes_on_growing_and_never_vanishes(assessed, rng):
    x = rng.uniform(1, 10, (3000, 1))
    got = assessed(x, x[:, 0] * (1 + 0.2 * rng.standard_normal(3000)))
    widths = np.diff(got.bounds(np.array([[-50.0], [5.0], [30.0]])))[:, 0]
    assert widths[0] > 0.3
    assert_allclose(widths[1:], 2 * 1.96 * 0.2 * np.array([5, 30]), rtol=0.15)


@pytest.mark.parametrize(
    ("asked", "how", "words"),
    [
        ({}, {"level": 95}, "between 0 and 1"),
        ({}, {"kind": "mean"}, "prediction or confidence"),
        ({}, {"method": "exact"}, "auto or classical"),
        ({"alpha": 0.1}, {"method": "classical"}, "penalised"),
        ({"classes": 3}, {}, "three classes"),
    ],
)
def test_bounds_that_do_not_exist_are_refused(assessed, rng, asked, how, words):
    X = rng.standard_normal((60, 2))
    with pytest.raises(LinealError, match=words):
        assessed(X, np.arange(60) % 3, **asked).bounds(X, **how)


def test_a_damaged_record_does_not_fit(assessed, rng):
    x = rng.uniform(1, 10, (500, 1))
    found = assessed(x, x[:, 0] * rng.uniform(size=500), se="HC1")
    sound = SavedModel.of(FittedModel("", None, found.fit, None, found.uncertainty)).uncertainty
    assert sound.fits(1)
    assert not sound.fits(2)
    for damage in (
        {"inner": np.eye(3)},
        {"sigma": np.nan},
        {"df": -1},
        {"spread": replace(sound.spread, knots=sound.spread.knots[::-1])},
        {"spread": replace(sound.spread, levels=np.empty(0), quantiles=np.empty(0))},
        {"whitening": replace(sound.whitening, root=np.full((2, 2), np.inf))},
    ):
        assert not replace(sound, **damage).fits(1)
