"""The logistic estimators beside R and scikit-learn."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import check_hard_case, hard_cases, shared, shared_case, shared_cases

from lineal import DataError, LinealError, LogisticRegression, LogisticRegressionCV

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
EXACT = {"solver": "newton-cholesky", "tol": 1e-12}


def problem(classes=2, n=150):
    rng = np.random.default_rng(classes)
    X = rng.normal(size=(n, 4))
    y = np.argmax(X @ rng.normal(size=(4, classes)) + rng.gumbel(size=(n, classes)), axis=1)
    return X, np.array(["no", "yes", "perhaps"])[y], rng.integers(0, 4, n) * 1.0


@pytest.mark.parametrize("name", hard_cases("LogisticRegression"))
def test_hard_cases(name):
    check_hard_case(name)


@pytest.mark.parametrize(
    "name", shared_cases("real/reference", lambda case: case["family"] == "logistic")
)
def test_matches_r(name):
    case = shared_case("real/reference", name)
    frame = pd.read_csv(shared(f"real/{case['file']}")).dropna(subset=case["features"])
    columns = (
        pd.get_dummies(
            frame[[each]], columns=[each] * (each in case["categorical"]), drop_first=True
        )
        for each in case["features"]
    )
    X, weights = pd.concat(columns, axis=1).astype(float), frame.get(case["weights"])
    model = LogisticRegression(C=np.inf).fit(X, frame[case["target"]], weights)
    assert_allclose([*model.intercept_, *model.coef_[0]], case["coef"], rtol=1e-8)
    summary = model.summary().to_dict()
    assert_allclose([row["se"] for row in summary["coefficients"]], case["se"]["classical"], 1e-7)
    assert_allclose(summary["fit"]["deviance"], case["deviance"], rtol=1e-9)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"yes": 3.0}])
@pytest.mark.parametrize("classes", [2, 3])
def test_matches_scikit_learn(classes, class_weight):
    X, y, weights = problem(classes)
    got = LogisticRegression(C=0.3, class_weight=class_weight).fit(X, y, weights)
    want = linear_model.LogisticRegression(C=0.3, class_weight=class_weight, **EXACT)
    want.fit(X, y, weights)
    for name in ("decision_function", "predict_proba", "predict_log_proba"):
        assert_allclose(getattr(got, name)(X), getattr(want, name)(X), atol=1e-8)
    assert_array_equal(got.predict(X), want.predict(X))
    assert got.score(X, y, weights) == pytest.approx(want.score(X, y, weights))
    assert got.n_iter_.shape == want.n_iter_.shape


def test_scale_is_a_scaler_in_front():
    X, y, _ = problem(3)
    X = X * [1e-3, 1, 50, 1e4] + 100
    got = LogisticRegression(C=0.1, l1_ratio=0.5, scale="standard").fit(X, y)
    peer = linear_model.LogisticRegression(
        C=0.1, l1_ratio=0.5, solver="saga", tol=1e-11, max_iter=9999
    )
    want = make_pipeline(StandardScaler(), peer).fit(X, y)
    assert_allclose(got.predict_proba(X), want.predict_proba(X), atol=1e-7)


def test_extreme_rows_have_finite_log_probabilities():
    X, y, _ = problem()
    assert np.isfinite(LogisticRegression().fit(X, y).predict_log_proba(X * 1e100)).all()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"use_legacy_attributes": False},
        {"refit": False, "fit_intercept": False},
        {"scoring": "neg_brier_score", "l1_ratios": [0.0], "class_weight": {"no": 1.0}},
    ],
)
@pytest.mark.parametrize("classes", [2, 3])
def test_cv_matches_scikit_learn(classes, settings):
    X, y, _ = problem(classes)
    settings = {"Cs": [1.0, 0.01, 30.0, 0.2], "cv": StratifiedKFold(3)} | settings
    if classes == 2 and "scoring" in settings:
        y, settings["class_weight"] = (y == "yes") * 1, None
    got = LogisticRegressionCV(**settings).fit(X, y)
    want = linear_model.LogisticRegressionCV(**{"scoring": "neg_log_loss"} | settings, **EXACT)
    want.fit(X, y)
    for name in ("coef_", "intercept_", "C_", "Cs_", "scores_", "coefs_paths_"):
        ours, theirs = getattr(got, name), getattr(want, name)
        if isinstance(theirs, dict):
            ours, theirs = [ours[label] for label in theirs], list(theirs.values())
        assert_allclose(ours, theirs, atol=1e-7, strict=True, err_msg=name)
    assert got.n_iter_.shape == want.n_iter_.shape


def test_cv_scores_are_those_of_fits_on_each_fold():
    X, y, weights = problem(3)
    splits = list(StratifiedKFold(3).split(X, y))
    settings = {"l1_ratios": [0.2, 1.0], "Cs": [0.05, 2.0], "use_legacy_attributes": False}
    tuned = LogisticRegressionCV(cv=splits, scale="standard", **settings).fit(X, y, weights)
    for fold, ratio, at in np.ndindex(tuned.scores_.shape):
        train, test = splits[fold]
        model = LogisticRegression(
            C=tuned.Cs_[at], l1_ratio=tuned.l1_ratios_[ratio], scale="standard"
        )
        chances = model.fit(X[train], y[train], weights[train]).predict_proba(X[test])
        loss = metrics.log_loss(y[test], chances, sample_weight=weights[test])
        assert tuned.scores_[fold, ratio, at] == pytest.approx(-loss, rel=1e-8)


def test_the_default_grid_follows_the_units():
    X, y, _ = problem()
    small, large = (LogisticRegressionCV().fit(X * unit, y) for unit in (1e-6, 1e6))
    assert_allclose(small.coef_ * 1e-12, large.coef_, rtol=1e-6)
    assert small.Cs_[0] < small.C_[0] < small.Cs_[-1]


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize(("others", "rare"), [(1, "a"), (1, "zz"), (2, "a"), (2, "pp")])
def test_a_class_missing_from_a_fold(others, rare, l1_ratio):
    X, y, _ = problem(2, 60)
    y = np.array([rare, *(y[1:] if others == 2 else ["no"] * 59)])
    model = LogisticRegressionCV(l1_ratios=[l1_ratio], use_legacy_attributes=False).fit(X, y)
    assert model.scores_.min() > -3
    assert model.predict_proba(X).shape == (60, others + 1)


@pytest.mark.parametrize("kind", [LogisticRegression, LogisticRegressionCV])
def test_targets_that_are_refused(kind):
    X, y, _ = problem(3, 3000)
    with pytest.raises(DataError, match="only one class, 'no'"):
        kind().fit(X, ["no"] * len(X))
    with pytest.raises(DataError, match="every row a weight of zero"):
        kind(class_weight={"no": 0}).fit(X, y, y == "no")
    with pytest.raises(DataError, match="30,000 distinct labels"):
        kind().fit(np.zeros((30_000, 1)), np.arange(30_000))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"C": 0}, "C must be"),
        ({"C": np.nan}, "C must be"),
        ({"l1_ratio": 2}, "l1_ratio"),
        ({"class_weight": "even"}, "class_weight must be"),
        ({"class_weight": {"no": -1}}, "class_weight must be"),
        ({"class_weight": {"Yes": 2}}, "names 'Yes'"),
    ],
)
def test_settings_that_are_refused(settings, words):
    with pytest.raises(LinealError, match=words):
        LogisticRegression(**settings).fit(*problem())


@pytest.mark.parametrize(
    "settings", [{}, {"C": np.inf}, {"l1_ratio": 1}, {"C": np.inf, "firth": True}]
)
@pytest.mark.parametrize("value", [np.nan, np.inf, 1e200])
def test_a_bad_cell_is_named(value, settings):
    X, y, _ = problem()
    X[17, 2] = value
    with pytest.raises(DataError, match="column 2, row 17"):
        LogisticRegression(**settings).fit(X, y)


def test_a_small_smooth_fit_loads_no_compiler():
    code = (
        "import sys, lineal;"
        "lineal.LogisticRegression(C=float('inf')).fit([[1], [2], [3]], [0, 1, 0]);"
        "print({'numba', 'scipy.optimize'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
