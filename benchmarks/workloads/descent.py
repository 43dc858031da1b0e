"""Gradient descent for a fixed number of epochs."""

import numpy as np

from benchmarks import generate
from benchmarks.workload import Entrant, Workload


def make_linear(seed, folder, n, p, epochs, fortran=False):
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p)
    return np.asfortranarray(X) if fortran else X, signal + rng.standard_normal(n), epochs


def make_classes(seed, folder, n, p, epochs, fortran=False, ordered=False):
    rng = np.random.default_rng(seed)
    X, signal = generate.dense(rng, n, p)
    y = (2 * signal > rng.logistic(size=n)).astype(int)
    truth = np.mean(np.logaddexp(0, 2 * signal) - y * 2 * signal)
    if ordered:
        X, y = X[np.argsort(y)], np.sort(y)
    return np.asfortranarray(X) if fortran else X, y, epochs, truth


def squared_error(data, answer):
    X, y, _ = data
    return np.mean((y - X @ answer[0] - answer[1]) ** 2)


def log_loss(data, model):
    """Within 1% of the true model's counts as equal: five epochs of the peer do not reach 1e-6."""
    X, y, _, truth = data
    z = X @ model.coef_[0] + model.intercept_[0]
    return max(np.mean(np.logaddexp(0, z) - y * z), 1.01 * truth)


RATE = 0.05


def lineal_full_batch(data, setting):
    from lineal import GradientDescentRegressor

    X, y, epochs = data

    def call():
        model = GradientDescentRegressor(learning_rate=RATE, epochs=epochs, scale=None, tol=None)
        return model.fit(X, y).coef_, model.intercept_

    return call


def numpy_loop(data, setting):
    X, y, epochs = data

    def call():
        coef, intercept = np.zeros(X.shape[1]), 0.0
        for _ in range(epochs):
            excess = X @ coef
            excess += intercept
            excess -= y
            coef -= RATE * 2 / len(y) * (excess @ X)
            intercept -= RATE * 2 * excess.mean()
        return coef, intercept

    return call


def lineal_single_rows(data, setting):
    from lineal import GradientDescentClassifier

    X, y, epochs, _ = data
    return lambda: GradientDescentClassifier(batch_size=1, epochs=epochs, tol=None).fit(X, y)


def sgd_classifier(data, rate):
    from sklearn.linear_model import SGDClassifier

    X, y, epochs = np.ascontiguousarray(data[0]), *data[1:3]
    options = {"penalty": None, "learning_rate": "constant", "eta0": rate, "random_state": 0}
    return lambda: SGDClassifier("log_loss", max_iter=epochs, tol=None, **options).fit(X, y)


WORKLOADS = [
    Workload(
        "descent-full",
        "Full-batch descent",
        50,
        make_linear,
        {"n": 500_000, "p": 30, "epochs": 500},
        squared_error,
        [Entrant("lineal", lineal_full_batch), Entrant("NumPy loop", numpy_loop)],
    ),
    Workload(
        "descent-stochastic",
        "Stochastic descent, logistic",
        2,
        make_classes,
        {"n": 500_000, "p": 30, "epochs": 5},
        log_loss,
        [
            Entrant("lineal", lineal_single_rows),
            Entrant("scikit-learn", sgd_classifier, settings=(1e-3, 1e-4)),
        ],
    ),
]
