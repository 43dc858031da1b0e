"""A seeded random order of rows that no block size can change."""

import numpy as np

from lineal.data.arrays import Indices

# Rows are shuffled within windows, so that a part never needs more than its own neighbourhood.
_WINDOW = 1 << 16


def shuffled_ranks(start: int, count: int, total: int, seed: int, stream: int = 0) -> Indices:
    """Entries `start` to `start + count` of a permutation of `range(total)`.

    Each `stream` is an independent permutation for the same seed.
    """
    first = start - start % _WINDOW
    windows = [
        at + np.random.default_rng([seed, stream, at]).permutation(min(_WINDOW, total - at))
        for at in range(first, start + count, _WINDOW)
    ]
    return np.concatenate([*windows, np.empty(0, np.intp)])[start - first :][:count]
