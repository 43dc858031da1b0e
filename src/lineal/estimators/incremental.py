"""`fit` and `partial_fit` for linear estimators: exactly the fit on all the rows so far."""

from typing import Any, Self

from lineal.data import Moments, Ranges
from lineal.data.streaming_qr import StreamingQR
from lineal.errors import DataError, LinealError
from lineal.estimators.base import Regressor
from lineal.estimators.training import Training
from lineal.solvers.result import Fit

# Past this variance inflation, the fit found a direction that the cross-products round away.
_HIDDEN = 1e10


class Incremental(Regressor):
    """Keeps about p·(p + targets) numbers between calls, however many rows have gone by."""

    _seen: StreamingQR | Moments | None
    _ranges: Ranges | None

    def _adopt(self, fit: Fit, training: Training) -> None:
        super()._adopt(fit, training)
        self._seen, self._ranges = fit.moments, None
        self._inflation = fit.factorisation.inflation if fit.factorisation else None

    def _solve(self, training: Training) -> Fit:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit one target or several. Weights are precision weights."""
        with self._read(X, y, sample_weight) as training:
            self._adopt(self._solve(training), training)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls, or of `fit`, and solve again."""
        with self._read(X, y, sample_weight, more=True) as training:
            data, ranged = training.data, str(getattr(self, "scale", None)) == "minmax"
            seen = data.reduce(StreamingQR.of)
        ranges = data.ranges if ranged else None
        if self.__sklearn_is_fitted__():
            seen = self._earlier(ranged, data.targets) + seen
            ranges = ranges and self._ranges and ranges + self._ranges
        training.data, training.stands_for = seen.dataset(), seen.n
        if ranges is not None:
            training.data.ranges = ranges
        self._adopt(self._solve(training), training)
        self._seen, self._ranges = seen, ranges
        return self

    def _earlier(self, ranged: bool, targets: int) -> StreamingQR:
        seen = self._seen
        if isinstance(seen, Moments):
            hides = self._inflation is not None and self._inflation.max() > _HIDDEN
            seen = StreamingQR.of_moments(seen, singular=not hides)
        if seen is None or (ranged and self._ranges is None):
            raise LinealError(
                "The earlier fit kept too little of its rows to add more exactly. "
                "Give every batch, the first too, to partial_fit of a new estimator."
            )
        if len(seen.origin) - seen.p != targets:
            raise DataError(f"y has {targets} column(s), and had {len(seen.origin) - seen.p}.")
        return seen
