import numpy as np
import pytest
from scipy import sparse
from support import family_of

from lineal.data.blocks import DenseBlock
from lineal.data.dataset import Dataset
from lineal.data.rows import Rows
from lineal.data.sources import LocalSource
from lineal.data.sparse import SparseBlock
from lineal.fitting.estimate import estimate
from lineal.fitting.request import Request
from lineal.inference.assess import assess
from lineal.inference.findings.residuals import watched_columns
from lineal.inference.summary import Labels, WholeTerm
from lineal.inference.tabulate import summarise


class Assessed:
    """A fit of arrays, cut into parts of `size` rows, with everything that inference gives."""

    def __init__(
        self, X, y, weights=None, clusters=None, size=None, se=None, groups=None, classes=0, **asked
    ):
        block = SparseBlock(sparse.csr_array(X)) if sparse.issparse(X) else DenseBlock(X)
        self.rows = Rows(block, np.asarray(y, float)[:, None], weights, clusters=clusters)
        self.data = Dataset.over(LocalSource.of(self.rows.tiles(size or len(y))))
        levels = asked.pop("levels", range(0))
        self.fit = estimate(self.data, Request(family_of(classes), **asked))
        names = [f"x{at}" for at in range(X.shape[1])]
        whole = [WholeTerm(*group) for group in (groups or {}).items()]
        labels = Labels(names, "y", range(classes), whole, int, time_order=lambda: "series")
        watched = watched_columns(self.fit, labels)
        found = assess(self.data, self.fit, se or "classical", watched, levels=levels)
        self.summary, self.uncertainty = summarise(found, labels), found.uncertainty()
        self.notes = {note.kind: note.message for note in self.summary.notes}

    def __getitem__(self, key):
        return np.array([getattr(row, key) for row in self.summary.coefficients], float)

    def diagnose(self):
        return self.uncertainty.diagnose(self.rows, self.fit)

    def bounds(self, X, level=0.95, **how):
        z = X @ self.fit.coef[:, 0] + self.fit.intercept[0]
        return np.column_stack(self.uncertainty.bounds(DenseBlock(X), z, level, **how))


@pytest.fixture
def assessed():
    return Assessed


@pytest.fixture
def rng():
    return np.random.default_rng(7)
