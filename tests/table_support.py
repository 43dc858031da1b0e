"""What the tests of tables compare."""

import numpy as np

from lineal.options import FITTING, Options
from lineal.reading.access import Access
from lineal.terms.learn import learn


def learned(data, target=None, client=None, drop_first=True, **settings):
    options = Options.of(FITTING, target=target, **settings)
    return learn(data, Access(options, client=client), drop_first)


def dense(block):
    matrix = block.matrix()
    return matrix if isinstance(matrix, np.ndarray) else matrix.toarray()


def encoded(data, target=None, **settings):
    """Each term's column of X, and the target's, by name."""
    result = learned(data, target, **settings)
    rows = result.train.collect()
    names = [*result.schema.term_names, result.schema.target_name]
    return dict(zip(names, np.column_stack([dense(rows.X), rows.y]).T.tolist(), strict=True))


def said(result):
    return " ".join(note.message for note in result.notes)
