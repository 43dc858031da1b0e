"""What all estimators share: remembering the columns, predicting and scoring."""

from functools import partial
from typing import Any

import numpy as np

from lineal.data.arrays import Array, Floats, beside, namespace, to_host
from lineal.data.blocks import Block, DenseBlock
from lineal.data.rows import Rows
from lineal.data.threads import parallel_map
from lineal.errors import DataError
from lineal.estimators import inputs
from lineal.estimators.protocol import Protocol
from lineal.estimators.training import Training, is_dask
from lineal.solvers.result import Fit

_PREDICT_CELLS = 1 << 20


class Estimator(Protocol):
    """An estimator that knows the columns it was fitted on."""

    n_features_in_: int
    feature_names_in_: np.ndarray

    def _learn_columns(self, count: int, labels: list[Any] | None) -> None:
        self.n_features_in_, self._labels = count, labels
        vars(self).pop("feature_names_in_", None)
        if labels is not None and all(isinstance(label, str) for label in labels):
            self.feature_names_in_ = np.array(labels, dtype=object)

    def _line_up(self, X: Any) -> Any:
        """A frame with its columns in the fitted order: they are matched by name."""
        self._require_fitted()
        labels, fitted = inputs.column_labels(X), self._labels
        if labels is None or fitted is None or labels == fitted:
            return X
        if set(labels) == set(fitted) and len(set(labels)) == len(labels) == len(fitted):
            return X.select(fitted) if hasattr(X, "select") else X[fitted]
        if not hasattr(self, "feature_names_in_"):
            return X
        missing, unseen = set(fitted) - set(labels), set(labels) - set(fitted)
        raise DataError(
            "The feature names should match those that were passed during fit. "
            f"Missing: {sorted(missing)[:5]}. Unseen: {sorted(map(str, unseen))[:5]}."
        )

    def _check_width(self, count: int) -> None:
        if count != self.n_features_in_:
            raise DataError(
                f"X has {count} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )

    def _block(self, X: Any) -> Block:
        """New rows, checked against the fitted columns."""
        block = inputs.as_block(self._line_up(X))
        self._check_width(block.shape[1])
        return block


class LinearModel(Estimator):
    """An estimator whose outputs are X · coef_ᵀ + intercept_."""

    coef_: Floats
    intercept_: Any

    def _linear_predictor(self, X: Any) -> Array:
        if is_dask(X):
            X = self._line_up(X)
            X = (X.to_dask_array(lengths=True) if hasattr(X, "to_dask_array") else X).rechunk(
                {1: -1}
            )
            shape = (
                {"drop_axis": 1}
                if self.coef_.ndim == 1
                else {"chunks": (X.chunks[0], len(self.coef_))}
            )
            return X.map_blocks(self._linear_predictor, meta=np.empty(0), **shape)
        block = self._block(X)
        predict = partial(_affine, self.coef_.T, self.intercept_)
        if isinstance(block, DenseBlock) and block.cells > 2 * _PREDICT_CELLS:
            step = _PREDICT_CELLS // block.shape[1] + 1
            out = np.empty((block.shape[0], *self.coef_.shape[:-1]))

            def fill(rows: slice) -> bool:
                out[rows], finite = predict(block.take(rows))
                return finite

            runs = (slice(at, at + step) for at in range(0, len(out), step))
            finite = all(parallel_map(fill, runs))
        else:
            out, finite = predict(block)
        if not finite:
            message = inputs.find_non_finite(
                self._labels, Rows(block, np.empty((block.shape[0], 0)))
            )
            raise DataError(message or "The predictions overflow.")
        return out


class Regressor(LinearModel):
    """Predicts numbers."""

    _role = "regressor"

    def _adopt(self, fit: Fit, training: Training) -> None:
        """Set the fitted attributes, in scikit-learn's shapes."""
        self._learn_columns(training.data.p, training.labels)
        self.coef_ = fit.coef[:, 0] if training.one_target else fit.coef.T
        self.intercept_ = fit.intercept[0] if training.one_target else fit.intercept

    def predict(self, X: Any) -> Array:
        """The fitted value of each row."""
        return self._linear_predictor(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The centred R², averaged over the targets."""
        from lineal.metrics import r2_score

        return r2_score(y, to_numpy(self.predict(X)), sample_weight=sample_weight)


def to_numpy(values: Any) -> np.ndarray:
    """Predictions on the host, wherever they were made."""
    return to_host(values) if inputs.is_on_device(values) else np.asarray(values)


def _affine(coef: Floats, intercept: Any, block: Block) -> tuple[Array, bool]:
    """The outputs, and whether all are finite: a bad cell shows in its row's output."""
    with np.errstate(all="ignore"):
        out = block.dot(coef)
        out += beside(intercept, out)
    xp = namespace(out)
    return out, bool(xp.all(xp.isfinite(out)))
