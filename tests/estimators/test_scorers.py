"""How cross-validation treats scorers, splitters and very small folds."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, LeaveOneOut
from sklearn.pipeline import make_pipeline

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(40, 5))
Y = X[:, 0] + RNG.normal(size=40)
WEIGHTS, GROUPS = RNG.uniform(0.1, 5, 40), np.arange(40) // 5
ALPHAS = np.logspace(-3, 3, 7)
SEARCH = {"Cs": [0.1, 1.0], "use_legacy_attributes": False}


@pytest.mark.parametrize("cv", [LeaveOneOut(), 40, KFold(30)])
def test_folds_of_one_row_are_scored_by_squared_error(cv):
    got = lineal.RidgeCV(ALPHAS, cv=cv).fit(X, Y)
    folds = LeaveOneOut() if cv == 40 else cv
    want = linear_model.RidgeCV(ALPHAS, cv=folds, scoring="neg_mean_squared_error").fit(X, Y)
    assert got.alpha_ == want.alpha_ < ALPHAS[-1]
    assert got.best_score_ == pytest.approx(want.best_score_)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_a_score_that_one_row_cannot_have_is_refused():
    for scoring in ("explained_variance", "r2"):
        with pytest.raises(lineal.DataError, match="Use fewer"):
            lineal.RidgeCV(ALPHAS, cv=LeaveOneOut(), scoring=scoring).fit(X, Y)
    model = lineal.RidgeCV(ALPHAS, cv=LeaveOneOut(), scoring="neg_mean_squared_error").fit(X, Y)
    assert model.alpha_ == lineal.RidgeCV(ALPHAS).fit(X, Y).alpha_


def test_a_constant_fold_is_not_perfect():
    y = np.where(np.arange(40) < 10, 2.0, Y)
    got, want = (
        kind(ALPHAS, cv=KFold(4)).fit(X, y) for kind in (lineal.RidgeCV, linear_model.RidgeCV)
    )
    assert (got.alpha_, got.best_score_) == pytest.approx((want.alpha_, want.best_score_))


def test_folds_that_are_all_constant_still_choose():
    y = np.repeat(np.arange(8.0), 5)
    model = lineal.RidgeCV(ALPHAS, cv=KFold(8)).fit(np.c_[X, y + 0.1 * Y], y)
    assert model.alpha_ < 10


def fold_scores(scoring, weights):
    model = lineal.LogisticRegressionCV(cv=KFold(2), scoring=scoring, **SEARCH)
    return model.fit(X, Y > 0, weights).scores_


def test_a_scorer_gets_weights_unless_it_declines_them():
    def plain(model, X, y):
        return -metrics.log_loss(y, model.predict_proba(X))

    with sklearn.config_context(enable_metadata_routing=True):
        declined, asked, renamed = (
            metrics.get_scorer("neg_log_loss").set_score_request(sample_weight=request)
            for request in (False, True, "other")
        )
        assert_allclose(fold_scores(declined, WEIGHTS), fold_scores(plain, WEIGHTS))
        assert_allclose(fold_scores(asked, WEIGHTS), fold_scores(None, WEIGHTS))
        assert not np.allclose(fold_scores(asked, WEIGHTS), fold_scores(plain, WEIGHTS))
        with pytest.raises(lineal.LinealError, match="'other'"):
            fold_scores(renamed, WEIGHTS)


@pytest.mark.parametrize(
    "settings",
    [
        {"cv": LeaveOneOut(), "scoring": "neg_log_loss"},
        {"cv": LeaveOneOut(), "scoring": "neg_brier_score"},
        {"cv": KFold(2), "scoring": "neg_log_loss", "class_weight": {"a": 5.0}},
    ],
)
@pytest.mark.parametrize("cuts", [[0], [-1, 1]])
def test_fold_scores_are_scikit_learns(settings, cuts):
    y = np.array([*"abc"])[np.digitize(Y, cuts)]
    got = lineal.LogisticRegressionCV(**settings, **SEARCH).fit(X, y)
    want = linear_model.LogisticRegressionCV(solver="newton-cholesky", tol=1e-12, **SEARCH)
    assert_allclose(got.scores_, want.set_params(**settings).fit(X, y).scores_, atol=1e-6)


@pytest.mark.parametrize("name", ["LassoCV", "RidgeCV", "LogisticRegressionCV"])
def test_routing_brings_groups_to_a_splitter_that_asks(name):
    kind, y = getattr(lineal, name), (Y > 0) * 1
    want = kind(cv=GroupKFold(4)).fit(X, y, groups=GROUPS).coef_
    with sklearn.config_context(enable_metadata_routing=True):
        got = make_pipeline(kind(cv=GroupKFold(4))).fit(X, y, groups=GROUPS)
        assert_allclose(got[-1].coef_, want)
        renamed = GroupKFold(4).set_split_request(groups="site")
        assert_allclose(make_pipeline(kind(cv=renamed)).fit(X, y, site=GROUPS)[-1].coef_, want)
        # Groups that are meant for an outer search are no concern of plain folds.
        search = GridSearchCV(kind(), {"one_se": [False]}, cv=GroupKFold(2))
        assert_allclose(
            search.fit(X, y, groups=GROUPS).best_estimator_.coef_, kind().fit(X, y).coef_
        )
