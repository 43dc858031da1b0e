"""Linear and logistic regression, for tables (`fit`) and for arrays (the estimators)."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lineal.errors import (
    ConvergenceError,
    DataError,
    DivergenceError,
    LinealError,
    SeparationError,
)

__version__ = "0.1.0"

# Names load on first use, so that each door pays only for the libraries that it needs.
_HOMES = {
    "fit": "models.fit",
    "load": "models.file",
    "Model": "models.model",
    "compare": "models.compare",
    "descend": "models.descend",
    "LinearRegression": "estimators.linear",
    "Ridge": "estimators.penalised",
    "Lasso": "estimators.penalised",
    "ElasticNet": "estimators.penalised",
    "RidgeCV": "estimators.tuned",
    "LassoCV": "estimators.tuned",
    "ElasticNetCV": "estimators.tuned",
    "path": "estimators.paths",
    "LogisticRegression": "estimators.logistic",
    "LogisticRegressionCV": "estimators.logistic",
    "GradientDescentRegressor": "estimators.descent",
    "GradientDescentClassifier": "estimators.descent",
    "StandardScaler": "estimators.scalers",
    "MinMaxScaler": "estimators.scalers",
}

__all__ = [
    "ConvergenceError",
    "DataError",
    "DivergenceError",
    "LinealError",
    "SeparationError",
    *_HOMES,
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "metrics":
            return import_module("lineal.metrics")
        if name not in _HOMES:
            raise AttributeError(f"module 'lineal' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"lineal.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, "metrics"]
