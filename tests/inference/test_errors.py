"""Standard errors and tests, against statsmodels and against their definitions."""

import json
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import sparse, special, stats
from statsmodels.stats.sandwich_covariance import cov_cluster_2groups
from support import family_of

from lineal import DataError, LinealError
from lineal.data.blocks import DenseBlock
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.inference.assess import assess
from lineal.inference.summary import Labels
from lineal.inference.tabulate import summarise

KINDS = ["classical", "HC0", "HC1", "HC2", "HC3", "cluster"]


def linear(rng, n=90, p=4):
    X = rng.standard_normal((n, p)) + 2
    return X, X @ np.linspace(0, 1, p) + X[:, 0] * rng.standard_normal(n)


def classes(rng, count, n=240, p=3):
    X = rng.standard_normal((n, p)) + 1
    return X, (X @ rng.normal(0, 0.6, (p, count)) + rng.gumbel(size=(n, count))).argmax(axis=1)


def with_levels(rng, levels, each=4):
    """Two numbers, then a text column whose second level is common."""
    codes = np.append(np.repeat(np.arange(levels), each), np.ones(2 * levels * each, int))
    codes = rng.permutation(codes)
    X = np.hstack([rng.standard_normal((len(codes), 2)), np.eye(levels)[codes, 1:]])
    return X, X[:, 0] + 0.3 * rng.standard_normal(levels)[codes] + rng.standard_normal(len(X))


def peer(model, se, clusters):
    if se == "cluster":
        return model.fit(cov_type=se, cov_kwds={"groups": clusters}, use_t=True)
    return model.fit(cov_type=se.replace("classical", "nonrobust"), use_t=True)


@pytest.mark.parametrize("se", KINDS)
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_linear_errors_and_tests(assessed, rng, se, intercept, container):
    X, y = linear(rng)
    weights, clusters = rng.uniform(0.5, 3, len(y)), 3 * rng.integers(12, size=len(y))
    asked = {"se": se, "intercept": intercept, "groups": {"pair": [1, 2]}}
    got = assessed(container(X), y, weights, clusters, size=25, **asked)
    want = peer(sm.WLS(y, sm.add_constant(X) if intercept else X, weights), se, clusters)
    assert_allclose(got["se"], want.bse, rtol=1e-9)
    assert_allclose(got["p"], want.pvalues, rtol=1e-8)
    assert_allclose(np.column_stack([got["low"], got["high"]]), want.conf_int(), rtol=1e-8)
    overall, pair = got.summary.tests
    joint = want.f_test(np.eye(len(want.params))[np.array([1, 2]) + intercept])
    assert_allclose([overall.statistic, overall.p], [want.fvalue, want.f_pvalue], rtol=1e-8)
    assert_allclose([pair.statistic, pair.p], [joint.fvalue, joint.pvalue], rtol=1e-8)
    scores = got.summary.fit
    assert scores.r2_kind == ("centred" if intercept else "uncentred")
    assert_allclose([scores.r2, scores.adj_r2], [want.rsquared, want.rsquared_adj])
    assert_allclose([scores.loglik, scores.aic], [want.llf, want.aic + 2])


@pytest.mark.parametrize("se", ["classical", "HC1", "HC3", "cluster"])
@pytest.mark.parametrize("close", [False, True])
def test_many_levels_are_kept_compactly(assessed, rng, se, close):
    X, y = with_levels(rng, 210)
    clusters, groups = np.arange(len(y)) % 400, {"level": range(2, X.shape[1]), "pair": [0, 1]}
    want = peer(sm.OLS(y, sm.add_constant(X)), se, clusters)
    if close:  # the same model, with two columns that nearly coincide
        X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    got = assessed(
        sparse.csr_array(X),
        y,
        clusters=clusters,
        size=900,
        se=se,
        groups=groups,
        levels=groups["level"],
    )
    assert got.uncertainty.whitening.root.shape[1] <= 4
    assert got.uncertainty.whitening.ill_conditioned == close
    assert_allclose(got["se"][3:], want.bse[3:], rtol=1e-8)
    assert_allclose(got["se"][2] * (1e-5 if close else 1), want.bse[2], rtol=1e-8)
    terms = np.eye(len(want.params))
    tests = [want.f_test(terms[at]).fvalue for at in (slice(1, None), slice(3, None), [1, 2])]
    assert_allclose([test.statistic for test in got.summary.tests], tests, rtol=1e-7)
    assert_allclose(got.diagnose()["leverage"], want.get_influence().hat_matrix_diag, rtol=1e-8)
    if se != "classical":
        t = stats.t.ppf(0.975, 399 if se == "cluster" else want.df_resid)
        widths = np.diff(got.bounds(X[:5], kind="confidence"))[:, 0]
        assert_allclose(widths, 2 * t * want.get_prediction().se_mean[:5], rtol=1e-7)


@pytest.mark.parametrize("se", KINDS)
@pytest.mark.parametrize("count", [0, 2, 3])
def test_tests_do_not_depend_on_units_or_offsets(assessed, rng, se, count):
    X, y = classes(rng, count) if count else linear(rng, p=3)
    X = np.round(X * 1024) / 1024
    asked = {"clusters": np.arange(len(y)) % 30, "se": se, "classes": count}
    plain = assessed(X, y, **asked)
    odd = assessed(np.add(X, [0, 2.0**20, 0]) * [1e-60, 1, 1e60], y if count else 1e70 * y, **asked)
    slopes = [row.term != "Intercept" for row in plain.summary.coefficients]
    assert_allclose(odd["statistic"][slopes], plain["statistic"][slopes], rtol=1e-7)
    assert odd.summary.tests[0].statistic == pytest.approx(plain.summary.tests[0].statistic)


@pytest.mark.parametrize("se", KINDS)
def test_raw_powers_give_the_tests_of_orthogonal_ones(assessed, rng, se):
    x = rng.uniform(3, 9, 120)
    y, asked = np.sin(x) + x / 20 * rng.standard_normal(120), {"clusters": np.arange(120) % 40}
    raw = assessed(x[:, None] ** np.arange(1, 9), y, se=se, **asked)
    tame = assessed(np.polynomial.legendre.legvander((x - 6) / 3, 8)[:, 1:], y, se=se, **asked)
    assert raw["statistic"][-1] == pytest.approx(tame["statistic"][-1], rel=1e-7)
    assert raw.summary.tests[0].statistic == pytest.approx(tame.summary.tests[0].statistic, 1e-6)
    assert_allclose(raw.diagnose()["leverage"], tame.diagnose()["leverage"], rtol=1e-6)


@pytest.mark.parametrize("se", ["classical", "HC0", "cluster"])
@pytest.mark.parametrize("count", [2, 4])
def test_logistic_errors(assessed, rng, se, count):
    X, y = classes(rng, count)
    clusters = np.arange(len(y)) % 30
    got = assessed(X, y, clusters=clusters, size=70, se=se, classes=count, groups={"g": [0, 2]})
    model = sm.MNLogit(y, sm.add_constant(X))
    want = model.fit(tol=1e-13, disp=False)
    coef, covariance = want.params.T.ravel(), want.cov_params()
    if se != "classical":
        scores = model.score_obs(coef)
        if se == "cluster":
            factor = 30 / 29 * (len(y) - 1) / (len(y) - len(coef))
            scores = np.eye(30)[clusters].T @ scores * factor**0.5
        covariance = covariance @ scores.T @ scores @ covariance
    assert_allclose(got["coef"], coef, rtol=1e-7)
    assert_allclose(got["se"], np.sqrt(covariance.diagonal()), rtol=1e-7)
    assert_allclose(got["odds_high"], np.exp(got["high"]))
    at = np.flatnonzero(np.isin(np.arange(len(coef)) % 4, [1, 3]))
    wald = coef[at] @ np.linalg.solve(covariance[np.ix_(at, at)], coef[at])
    p = stats.f.sf(wald / len(at), len(at), 29) if se == "cluster" else stats.chi2.sf(wald, len(at))
    assert got.summary.tests[1].p == pytest.approx(p, rel=1e-6)
    scores = got.summary.fit
    assert_allclose([scores.aic, scores.bic], [want.aic, want.bic])
    assert scores.mcfadden_r2 == pytest.approx(want.prsquared, rel=1e-5)
    if se == "classical":
        assert got.summary.tests[0].statistic == pytest.approx(want.llr, rel=1e-5)


def test_multinomial_hc3_sums_one_newton_step_without_each_row(assessed, rng):
    X, y = classes(rng, 3, n=80)
    weights = rng.uniform(0.5, 2, 80)
    got = assessed(X, y, weights, se="HC3", classes=3)
    A = sm.add_constant(X)
    chances = special.softmax(X @ got.fit.coef + got.fit.intercept, axis=1)[:, 1:]
    rows = list(zip(weights, chances, A, np.eye(3)[y, 1:], strict=True))
    hessians = np.array(
        [w * np.kron(np.diag(p) - np.outer(p, p), np.outer(a, a)) for w, p, a, _ in rows]
    )
    gradients = np.array([w * np.kron(p - seen, a) for w, p, a, seen in rows])
    steps = np.linalg.solve(hessians.sum(axis=0) - hessians, gradients[..., None])[..., 0]
    assert_allclose(got["se"], np.sqrt((steps**2).sum(axis=0)), rtol=1e-8)


def test_firth_uses_the_information_at_its_estimate(assessed):
    hours, passed = np.arange(2.0, 15, 2)[:, None], [0, 0, 0, 1, 1, 1, 1]
    got = assessed(hours, passed, classes=2, firth="if separated")
    A = sm.add_constant(hours)
    chance = special.expit(A @ [-3.7712207464, 0.5344800586])
    variances = np.linalg.inv(A.T * chance * (1 - chance) @ A).diagonal()
    assert_allclose(got["se"], np.sqrt(variances), rtol=1e-8)
    assert "Firth" in got.summary.title
    assert "'x0'" in got.notes["separation"]


@pytest.mark.parametrize("se", ["HC2", "HC3"])
def test_a_row_with_leverage_one_gives_no_number_for_its_own_term(assessed, rng, se):
    X, y = linear(rng)
    got = assessed(np.column_stack([X, np.arange(len(y)) == 0]), y, se=se)
    assert np.isnan([got[key][-1] for key in ("se", "statistic", "p", "low", "high")]).all()
    assert_allclose(got["se"][:-1], assessed(X[1:], y[1:], se=se)["se"], rtol=1e-9)
    assert "'x4'" in got.notes["leverage-one"]
    assert got.summary.tests[0].p is None
    assert np.isnan([got.diagnose()[key][0] for key in ("studentised", "cooks_distance")]).all()


@pytest.mark.parametrize("se", ["classical", "HC3"])
@pytest.mark.parametrize("count", [0, 2])
def test_dependent_columns_are_named_and_untested(assessed, rng, se, count):
    X, y = classes(rng, 2, p=4) if count else linear(rng)
    plain = assessed(X, y, se=se, classes=count)
    got = assessed(
        np.column_stack([X, 1000 * X[:, 1], np.full(len(y), 5)]), y, se=se, classes=count
    )
    assert np.isnan(got["p"][[2, 5, 6]]).all()
    assert_allclose(got["p"][[0, 1, 3, 4]], plain["p"][[0, 1, 3, 4]], rtol=1e-7)
    assert got.summary.fit.aic == pytest.approx(plain.summary.fit.aic)
    assert got.summary.tests[0].p == pytest.approx(plain.summary.tests[0].p, rel=1e-6)
    assert "'x1', 'x4' and 'x5'" in got.notes["dependent-columns"]


def test_dummies_for_every_level_leave_the_intercept_unidentified(assessed, rng):
    X, y = linear(rng, p=1)
    got = assessed(np.hstack([X, np.eye(3)[np.arange(len(y)) % 3]]), y)
    assert np.isfinite(got["p"]).tolist() == [False, True, False, False, False]


@pytest.mark.parametrize("se", ["classical", "HC3"])
@pytest.mark.parametrize(
    ("shape", "target", "note"),
    [
        ((30, 3), lambda X: np.full(30, 0.1), "constant-target"),
        ((30, 3), lambda X: 0.3 * X[:, 0] - 0.7 * X[:, 2] + 0.1, "perfect-fit"),
        ((4, 3), lambda X: np.arange(4.0), "no-errors"),
        ((5, 9), lambda X: np.arange(5.0), "dependent-columns"),
        ((5, 900), lambda X: np.arange(5.0), "dependent-columns"),
        ((1, 1), lambda X: np.ones(1), "no-errors"),
    ],
)
def test_degenerate_fits_invent_nothing(assessed, rng, shape, target, note, se):
    X = rng.standard_normal(shape)
    got = assessed(X, target(X), se=se)
    assert note in got.notes
    assert np.isnan(got["p"]).all()
    assert (got.summary.fit.aic, got.summary.fit.f, got.summary.tests) == (None, None, ())
    assert got.summary.fit.r2 == pytest.approx(float(np.ptp(target(X)) > 0))
    assert json.dumps(got.summary.to_dict(), allow_nan=False)
    if note == "perfect-fit":
        assert "from 'x0' and 'x2'," in got.notes[note]


@pytest.mark.parametrize("size", [7, 40, 130, 400])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_two_ways_of_clusters_whose_cells_are_spread_over_the_parts(assessed, rng, size, container):
    X, y = linear(rng, n=400)
    clusters = rng.integers([30, 12], size=(400, 2))
    got = assessed(container(X), y, clusters=clusters, size=size, se="cluster")
    plain = sm.OLS(y, sm.add_constant(X)).fit()
    want = cov_cluster_2groups(plain, clusters, use_correction=False)[0] * 12 / 11 * 399 / 395
    assert_allclose(got["se"], np.sqrt(want.diagonal()), rtol=1e-9)


def test_clusters_cannot_test_more_terms_than_they_number(assessed, rng):
    X, y = linear(rng)
    got = assessed(X, y, clusters=np.arange(len(y)) % 3, se="cluster")
    assert got.summary.tests[0].p is None
    assert "few-clusters" in got.notes


def test_terms_that_only_mark_the_clusters_have_no_error(assessed, rng):
    clusters = np.arange(90) % 3
    got = assessed(np.eye(3)[clusters, 1:], rng.normal(size=90), clusters=clusters, se="cluster")
    assert np.isnan(got["se"]).all()
    assert "'x0' and 'x1'" in got.notes["no-errors"]


def test_errors_that_cannot_be_had_are_refused(assessed, rng):
    X, y = linear(rng)
    with pytest.raises(DataError, match="two clusters"):
        assessed(X, y, clusters=np.zeros(len(y), int), se="cluster")
    with pytest.raises(LinealError, match="penalised"):
        assessed(X, y, se="HC1", alpha=0.1)
    with pytest.raises(LinealError, match="HC3"):
        assessed(X, y, se="HC4")


def test_a_joint_test_whose_covariance_is_singular_has_no_statistic(assessed, rng):
    """Levels of one row have no residual, so the sandwich sees only the baseline in both."""
    level = np.append(np.zeros(30), [1, 2])
    X = (level[:, None] == [1, 2]) * 1.0
    found = assessed(X, rng.normal(size=32), se="HC0", groups={"level": [0, 1]})
    assert np.isfinite(found["se"]).all()
    assert [(test.statistic, test.p) for test in found.summary.tests] == [(None, None)] * 2


def test_classes_whose_information_is_singular_get_no_errors_and_a_note(rng):
    x = rng.normal(size=(60, 1))
    y = np.append(np.full(20, 2), rng.integers(2, size=40))
    x[:20] += 100
    data = Dataset.of(Rows(DenseBlock(x), y[:, None] * 1.0))
    sure = replace(estimate(data, Request(family_of(3), alpha=1.0)), alpha=0.0)
    sure = replace(sure, coef=np.array([[0.0, 0.0, 50.0]]), intercept=np.array([0, 0, -2500.0]))
    summary = summarise(assess(data, sure, "classical"), Labels(["x"], "y", range(3)))
    assert summary.se is None and "no-errors" in [note.kind for note in summary.notes]
