"""`to_sklearn` gives models that predict the same, and that other tools can read."""

import pickle

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import BaggingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import lineal

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 4)) * [1, 10, 0.1, 1] + 2
SIGNAL = X @ [1, 0.1, 5, 0] - 12 + RNG.normal(size=90)
THREE = np.array([*"abc"])[np.digitize(SIGNAL, [-1, 1])]
CASES = [
    (lineal.LinearRegression(), SIGNAL),
    (lineal.LinearRegression(fit_intercept=False), np.c_[SIGNAL, X[:, 0] ** 2]),
    (lineal.Ridge(scale="standard"), SIGNAL),
    (lineal.RidgeCV(), SIGNAL),
    (lineal.Lasso(0.1), SIGNAL),
    (lineal.LassoCV(one_se=True), SIGNAL),
    (lineal.ElasticNet(0.1), SIGNAL),
    (lineal.ElasticNetCV(l1_ratio=[0.5, 1]), SIGNAL),
    (lineal.PoissonRegressor(alpha=0.1), np.round(np.exp(SIGNAL / 2))),
    (lineal.GradientDescentRegressor(), SIGNAL),
    (lineal.LogisticRegression(), (SIGNAL > 0) * 1),
    (lineal.LogisticRegression("l1", solver="liblinear"), THREE),
    (lineal.LogisticRegressionCV(penalty="l1", Cs=3), THREE),
    (lineal.GradientDescentClassifier(alpha=0.1), THREE),
]
IDS = [repr(model) for model, _ in CASES]


def outputs(model, rows):
    return model.predict_proba(rows) if is_classifier(model) else model.predict(rows)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("model", "y"), CASES, ids=IDS)
def test_each_model_predicts_the_same_and_can_be_fitted_again(model, y):
    frame = pd.DataFrame(X, columns=[*"abcd"])
    ours = clone(model).fit(frame, y)
    theirs = lineal.to_sklearn(ours)
    assert b"lineal" not in pickle.dumps(theirs)
    assert_allclose(outputs(theirs, frame), outputs(ours, frame), rtol=1e-11, atol=1e-13)
    assert theirs.score(frame, y) == pytest.approx(ours.score(frame, y))
    assert theirs.feature_names_in_.tolist() == [*"abcd"]
    assert not np.shares_memory(theirs.coef_, ours.coef_)
    clone(theirs).fit(frame, y)


@pytest.mark.parametrize(("model", "y"), CASES, ids=IDS)
def test_a_pipeline_runs_in_onnxruntime(model, y):
    scalers = (lineal.StandardScaler(), [0, 1]), (lineal.MinMaxScaler((-1, 1)), [2, 3])
    ours = make_pipeline(make_column_transformer(*scalers), clone(model)).fit(X, y)
    rows, options = X.astype(np.float32), {"zipmap": False} if is_classifier(model) else None
    exported = skl2onnx.to_onnx(lineal.to_sklearn(ours), rows, options=options)
    session = onnxruntime.InferenceSession(exported.SerializeToString())
    got, want = session.run(None, {"X": rows}), outputs(ours, rows)
    assert_allclose(got[-1].reshape(want.shape), want, rtol=1e-5, atol=1e-5)  # float32
    if is_classifier(model):
        assert_array_equal(got[0], ours.predict(rows))


@pytest.mark.parametrize(
    "holder",
    [
        lambda model: GridSearchCV(Pipeline([("last", model)]), {"last": [model]}, cv=2),
        lambda model: BaggingClassifier(model, 3),
        lambda model: CalibratedClassifierCV(model, cv=2),
        lambda model: make_pipeline(FunctionTransformer(np.tanh), "passthrough", model),
    ],
)
def test_models_are_replaced_however_deep(holder):
    ours = holder(lineal.LogisticRegression()).fit(X, THREE)
    theirs = lineal.to_sklearn(ours)
    assert b"lineal" not in pickle.dumps(theirs)
    assert b"lineal" in pickle.dumps(ours)
    assert_allclose(theirs.predict_proba(X), ours.predict_proba(X))


def test_routing_requests_and_spent_splits_are_no_obstacle():
    with sklearn.config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
    ours = make_pipeline(scaler, lineal.LassoCV(cv=KFold(3).split(X))).fit(X, SIGNAL)
    assert_allclose(lineal.to_sklearn(ours).predict(X), ours.predict(X))


def test_the_penalty_carries_over():
    theirs = lineal.to_sklearn(lineal.LogisticRegression("l1", C=0.5).fit(X, THREE))
    assert (theirs.C, theirs.l1_ratio, theirs.solver) == (0.5, 1, "saga")


def test_a_scaler_keeps_its_kind_of_output():
    ours = lineal.StandardScaler().set_output(transform="pandas").fit(X)
    pd.testing.assert_frame_equal(lineal.to_sklearn(ours).transform(X), ours.transform(X))


def test_what_has_no_counterpart_is_refused():
    class Own(lineal.Ridge):
        pass

    with pytest.raises(NotFittedError):
        lineal.to_sklearn(lineal.Ridge())
    for model, words in (
        (lineal.PoissonRegressor().fit(X, np.ones(90), offset=X[:, 0]), "no offsets"),
        (Own().fit(X, SIGNAL), "subclass"),
        ("model.json", "not a str"),
    ):
        with pytest.raises(lineal.LinealError, match=words):
            lineal.to_sklearn(model)
