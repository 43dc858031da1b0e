"""What the tests of tables compare."""

import numpy as np

from lineal.reading.spec import ReadOptions, Spec
from lineal.terms.learn import learn


def learned(data, target=None, client=None, **settings):
    reading = {key: settings.pop(key) for key in vars(ReadOptions()) if key in settings}
    return learn(data, Spec(target, **settings), ReadOptions(**reading), client=client)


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
