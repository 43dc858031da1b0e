"""`summary()` for the estimators, which gathers during `fit` only what costs little or must be."""

import math
from dataclasses import replace
from typing import Any

from lineal.data.dataset import Dataset
from lineal.errors import DataError
from lineal.estimators.training import Training
from lineal.inference.evidence import Evidence, gather
from lineal.inference.summary import Labels, Summaries, Summary, check_se
from lineal.solvers.result import Fit

# Past this, the Hessian of a logistic model costs as much as its fit, so it waits to be asked for.
_DEFERRED_CELLS = 1 << 20
# Past this, the cross-products are too large to keep in the hope of a later summary.
_MOST_KEPT_COLUMNS = 256


class Summarised:
    """A mixin for estimators. Call `_keep_summary` at the end of `fit`."""

    _evidence: Evidence
    # The caller's own rows, while a large logistic model's standard errors are still to come.
    _deferred: Dataset | None = None

    def _keep_summary(self, fit: Fit, training: Training, se: str | None = "classical") -> None:
        """An `se` of None is for fits that have no standard errors, such as constrained ones."""
        data, se = training.data, None if se is None or fit.alpha else check_se(se)
        large = data.whole is not None and data.cells * (fit.classes - 1) > _DEFERRED_CELLS
        self._deferred = data if se and large else None
        evidence = gather(data, fit, None if large else se, brief=large or not se)
        if data.p > _MOST_KEPT_COLUMNS or not evidence.se:
            slim = replace(fit, moments=None, basis=None, path=None, curves=())
            evidence = replace(evidence, fit=slim, measured=evidence.covariances)
        self._evidence = evidence

    def summary(self) -> Summary | Summaries:
        """The coefficient table and the fit's scores; one for each of several targets."""
        from lineal.inference.summarise import summarise

        estimator: Any = self
        estimator._require_fitted()
        self._finish_summary()
        fit = self._evidence.fit
        terms = [str(label) for label in estimator._labels or ()]
        labels = Labels(terms or [f"x{at}" for at in range(len(fit.coef))])
        if fit.classes:
            classes = [
                label if isinstance(label, str | int | float) else str(label)
                for label in estimator.classes_.tolist()
            ]
            return summarise(self._evidence, replace(labels, classes=classes))
        if len(fit.intercept) == 1:
            return summarise(self._evidence, labels)
        return Summaries(
            summarise(self._evidence, replace(labels, target=f"y{at}"), at)
            for at in range(len(fit.intercept))
        )

    def _finish_summary(self) -> None:
        if self._deferred is None:
            return
        before: Any = self._evidence.tally
        now: Any = gather(self._deferred, replace(self._evidence.fit, rss=None), None, True).tally
        if not math.isclose(before.loss, now.loss, rel_tol=1e-7):
            raise DataError("X or y has changed since fit, and summary needs them. Fit again.")
        self._evidence = gather(self._deferred, self._evidence.fit, "classical")
        self._deferred = None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle never holds rows."""
        try:
            self._finish_summary()
        except DataError:
            return vars(self) | {"_deferred": None}
        return vars(self)
