"""Hold rows out for testing: at random, by group, or at the end."""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from lineal.data import Mask
from lineal.data.shuffle import shuffled_ranks
from lineal.options import Options
from lineal.reading.table import Table
from lineal.terms.encode import Plan, Values

# The order that holds rows out is independent of those that make folds.
_STREAM = 7919


@dataclass(frozen=True)
class Split:
    """Holds out `size` of the `total` complete rows, or groups. A chunk's first is at `start`."""

    size: int = 0
    total: int = 0
    start: int = 0
    ordered: bool = False
    seed: int = 0

    def training(self, values: Values) -> Mask:
        """The complete rows that are not held out."""
        if not (self.size and self.total):
            return values.complete
        mask, n = values.complete.copy(), int(values.complete.sum())
        if self.ordered:
            mask[values.complete] = self.start + np.arange(n) < self.total - self.size
            return mask
        if values.groups is None:
            ranks = shuffled_ranks(self.start, n, self.total, self.seed, _STREAM)
        else:
            ranks = shuffled_ranks(0, self.total, self.total, self.seed, _STREAM)
            ranks = ranks[values.groups[values.complete]]
        # Ranks are shuffled only within windows, so those held out are spread evenly.
        mask[values.complete] = ranks * self.size % self.total >= self.size
        return mask


def splits_of(table: Table, plan: Plan, options: Options) -> list[Split]:
    """The split of each chunk."""
    if options.test_size is None:
        return [Split()] * len(table.sizes)
    sizes = table.chunks.results(lambda chunk: int(Values(plan, chunk).complete.sum()))
    *starts, total = accumulate(sizes, initial=0)
    if plan.groups and not options.ordered:
        total = len(plan.groups.labels)
    size = max(1, round(options.test_size * total))
    return [Split(size, total, start, options.ordered, options.seed) for start in starts]
