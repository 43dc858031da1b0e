"""`summary()` for the estimators. `fit` gathers what it needs, and nothing is built until asked."""

import math
from dataclasses import replace
from typing import Any

from lineal.data.dataset import Dataset
from lineal.errors import DataError
from lineal.estimators.training import Training
from lineal.fitting.classes import class_totals
from lineal.inference.statistics import FitStatistics, gather, log_weights, summed_loss
from lineal.inference.summary import Labels, Summaries, Summary, check_se
from lineal.solvers.result import Fit

# Past this, the Hessian of a logistic model costs as much as its fit, so it waits to be asked for.
_DEFERRED_CELLS = 1 << 18


class Summarised:
    """A mixin for estimators. Call `_keep_summary` at the end of `fit`."""

    _evidence: FitStatistics
    # The caller's own rows, while a large logistic model's standard errors are still to come.
    _deferred: Dataset | None = None

    def _keep_summary(self, fit: Fit, training: Training, se: str | None = "classical") -> None:
        """An `se` of None is for fits that have no standard errors, such as constrained ones."""
        data, se = training.data, None if se is None else check_se(se, fit.alpha)
        self._deferred = None
        costly = data.whole is not None and data.cells * (fit.classes - 1) > _DEFERRED_CELLS
        if costly and se == "classical":
            self._deferred, se = data, None
        statistics = _gather(data, fit, se)
        if training.stands_for:  # `data` has the cross-products of all batches, but not their rows
            earlier = self._evidence.log_weights if hasattr(self, "_evidence") else 0.0
            tally: Any = statistics.tally
            statistics = replace(
                statistics,
                tally=replace(tally, n=training.stands_for, absolute=None),
                log_weights=earlier + training.given.reduce(log_weights),
            )
        self._evidence = statistics

    def summary(self) -> Summary | Summaries:
        """The coefficient table and the fit's scores; one for each of several targets."""
        from lineal.inference.tabulate import summarise

        estimator: Any = self
        estimator._require_fitted()
        self._measure_deferred()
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

    def _measure_deferred(self) -> None:
        if self._deferred is None:
            return
        data, fit = self._deferred, self._evidence.fit
        before: Any = self._evidence.tally
        if not math.isclose(before.loss, summed_loss(data, fit), rel_tol=1e-7):
            raise DataError("X or y has changed since fit, and summary needs them. Fit again.")
        self._evidence, self._deferred = _gather(data, fit, "classical"), None

    def __getstate__(self) -> dict[str, Any]:
        """A pickle never holds rows."""
        try:
            self._measure_deferred()
        except DataError:
            return vars(self) | {"_deferred": None}
        return vars(self)


def _gather(data: Dataset, fit: Fit, se: str | None) -> FitStatistics:
    """Ranking the rows for an AUC would slow a penalised fit, and would take them off a device."""
    brief = fit.classes and (se is None or data.on_device)
    return gather(data, fit, se, class_totals(data, fit.classes)[1] if brief else None)
