"""When a descent should stop, and what the user should be told about how it ended."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lineal.descent.schedule import Schedule
from lineal.descent.setup import NARROW
from lineal.descent.surface import Surface
from lineal.errors import ConvergenceError, SeparationError
from lineal.fitting.estimate import estimate
from lineal.solvers.newton.likelihood import Point

# A run has "finished" when it made the epochs asked for, with no tolerance to meet. It has "failed"
# when it is far from the minimum although the rate and the epochs were left to lineal.
Outcome = Literal["converged", "finished", "unfinished", "separated", "failed", "diverged"]

# Without `epochs`: how many run when `tol` is None; the most, and the most where they are cheap.
_FIXED_EPOCHS, MOST_PASSES, _MOST_EPOCHS = 1000, 20_000, 100_000
# A constant rate on batches has done what it can when this many epochs bring no better loss.
_PATIENCE = 20
# A gradient this small gives all but the best predictions, if not every digit of each coefficient.
NEARLY = 1e-6
# Multiples of the loss at the start: one that ends a run at once, and one that it must not end on.
_EXPLODED, _RUNAWAY = 1e8, 10.0
# No log loss comes this near to zero while a row is on the wrong side.
_SEPARATED_LOSS = 1e-8


@dataclass
class Referee:
    """Follows one run. `whole` is false for a partial fit, whose rows are only a sample."""

    surface: Surface
    schedule: Schedule
    batch: int | None
    momentum: float
    whole: bool
    first_loss: float
    epochs: int = 0
    _best_loss: float = np.inf
    _best_epoch: int = 0
    _separated: bool = False

    @property
    def stable_rate(self) -> float | None:
        """For full-batch squared error, 2/λmax; momentum β widens it by a factor of 1 + β."""
        if not self.surface.family.squared or self.batch:
            return None
        return self.surface.stable_rate * (1 if self.schedule.automatic else 1 + self.momentum)

    def stops_at(self, point: Point) -> bool:
        """Count an epoch, and say whether it is the last."""
        schedule, self.epochs = self.schedule, self.epochs + 1
        if not point.value <= _EXPLODED * self._baseline or self._meets_tolerance(point):
            return True
        if schedule.epochs or schedule.tol is None:
            return self.epochs == (schedule.epochs or _FIXED_EPOCHS)
        if self.epochs == _FIXED_EPOCHS and self._may_separate:
            self._separated = self._has_no_minimum()
        if point.value < self._best_loss * (1 - NEARLY) or schedule.automatic or not self.batch:
            self._best_loss, self._best_epoch = point.value, self.epochs
        costly = self.batch or not self.surface.family.squared or self.surface.data.p > NARROW
        most = min(MOST_PASSES if costly else _MOST_EPOCHS, self._best_epoch + _PATIENCE)
        return self._separated or self.epochs >= most

    def verdict(self, point: Point) -> tuple[Outcome, str | None]:
        """The outcome of a run that stopped at this point, and a message if it needs one."""
        schedule, optimality = self.schedule, self.surface.optimality(point)
        if self._diverged(point, optimality):
            return "diverged", f"Descent diverged by epoch {self.epochs:,}. {self._lower_rate()}"
        if self.whole and point.value > (1 + NEARLY) * self._baseline:
            return "unfinished", f"The loss ended higher than it began. {self._lower_rate()}"
        if schedule.tol is None:
            return "finished", None
        if self._separated or (self._may_separate and point.value < _SEPARATED_LOSS):
            return "separated", (
                "The classes are separated, so the loss has no minimum and the coefficients grow "
                f"for as long as descent runs ({self.epochs:,} epochs). Set alpha above 0."
            )
        if self._meets_tolerance(point):
            return "converged", None
        failed = schedule.automatic and not schedule.epochs and optimality > NEARLY
        return "failed" if failed else "unfinished", (
            f"Descent did not converge in {self.epochs:,} epochs: the standardised gradient is "
            f"{optimality:.1e}, and tol is {schedule.tol:g}. {self._remedy()}"
        )

    @property
    def _baseline(self) -> float:
        return max(self.first_loss, self.surface.null_loss)

    @property
    def _may_separate(self) -> bool:
        return self.surface.family.strata > 1 and not self.surface.request.alpha

    def _meets_tolerance(self, point: Point) -> bool:
        return self.schedule.tol is not None and self.surface.optimality(point) <= self.schedule.tol

    def _diverged(self, point: Point, optimality: float) -> bool:
        if not point.value <= (_RUNAWAY if self.whole else _EXPLODED) * self._baseline:
            return True
        if self.schedule.automatic or self.stable_rate is None or optimality <= NEARLY:
            return False
        # Beyond the limit the run will grow for ever, however little it has grown so far.
        unstable = self.schedule.learning_rate > (1 + 1e-12) * self.stable_rate
        return unstable and (self.whole or point.value > self._baseline)

    def _has_no_minimum(self) -> bool:
        try:
            estimate(self.surface.data, self.surface.request)
        except (SeparationError, ConvergenceError) as error:
            return isinstance(error, SeparationError)
        return False

    def _lower_rate(self) -> str:
        limit = self.stable_rate or self.surface.stable_rate
        if self.stable_rate:
            known = f"the largest stable rate is {limit:.4g}"
        elif self.batch:
            known = f"full batches are stable below {limit:.4g}, and smaller ones need less"
        else:
            known = f"rates below {limit:.4g} are sure to be stable"
        rate = self.schedule.learning_rate
        return f'The learning rate is {rate}, but {known}. Use a smaller one, or "auto".'

    def _remedy(self) -> str:
        if self.batch and not self.schedule.automatic:
            return 'At a constant rate, batches never settle: use the learning rate "auto".'
        if self.schedule.epochs:
            return "Allow more epochs."
        if self.surface.request.scale != "standard":
            return 'Use the scale "standard".'
        if not self.schedule.automatic:
            return 'Use the learning rate "auto".'
        return "Some columns are nearly dependent: drop some, set alpha above 0, or fit exactly."
