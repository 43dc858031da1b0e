"""A kind of factor is one record: this one is learned, fitted, differentiated and exported."""

import duckdb
import numpy as np
import onnxruntime
import polars as pl
import pytest
from numpy.testing import assert_allclose

import lineal
from lineal.terms.expression import call
from lineal.terms.factors import FUNCTIONS, Factor, Function, Power, Transformed


class Hinges(Factor, frozen=True, tag="hinges"):
    """A line that bends at the training rows' mean, and a curve with every other operation."""

    knot: float = 0.0

    @property
    def name(self):
        return f"hinges({self.column})"

    def learn(self, training):
        total, count = training.values(self.column).reduce(lambda x: np.array([x.sum(), len(x)]))
        return Hinges(self.column, float(total / count))

    def names(self):
        return f"{self.name}1", f"{self.name}2"

    def expressions(self):
        root = call("sqrt", call("power", self.column, 3.0))
        curve = call("log", call("add", call("exp", call("multiply", root, 0.1)), 1.0))
        return call("positive_part", call("add", self.column, -self.knot)), curve


@pytest.mark.parametrize("levels", [2, 15])
def test_a_learned_factor_of_two_columns(levels, monkeypatch):
    monkeypatch.setitem(FUNCTIONS, "hinges", Function("hinges(x)", lambda x: [Hinges(x)]))
    rng = np.random.default_rng(0)
    x, codes = np.sort(rng.uniform(1, 9, 1000)), rng.integers(levels, size=1000)
    knot, groups = x[:800].mean(), np.array(list("abcdefghijklmno"))[codes]
    y = np.maximum(x - knot, 0) * codes - np.log1p(np.exp(0.1 * x**1.5))
    table = pl.DataFrame({"x": x, "g": groups, "y": y})
    model = lineal.fit(table, formula="y ~ g * hinges(x)", test_size=0.2, ordered=True)

    assert model.schema.effects[1][0].knot == pytest.approx(knot)
    coef = {row.term: row.coef for row in model.summary().coefficients}
    assert (coef["hinges(x)2"], coef["g[b]:hinges(x)1"]) == pytest.approx((-1, 1))
    assert set(model.schema.groups) == {"g", "hinges(x)", "g:hinges(x)"}
    assert_allclose(model.predict(table)["prediction"], y, atol=1e-7)
    by_sql = duckdb.sql(f'SELECT {model.to_sql("duckdb")} FROM "table"').fetchall()
    assert_allclose(np.ravel(by_sql), y, atol=1e-7)
    session = onnxruntime.InferenceSession(model.to_onnx().SerializeToString())
    assert_allclose(session.run(None, {"x": x, "g": groups.astype(object)})[0], y, atol=1e-7)


@pytest.mark.parametrize(
    "factor", [Power("x"), Power("x", 3), Transformed("x", "log"), Hinges("x", 4.1)]
)
def test_derivatives_match_differences(factor):
    x = np.linspace(0.5, 9, 18)
    above, below = (np.array(factor.columns({"x": x + step})) for step in (1e-6, -1e-6))
    assert_allclose(factor.derivative({"x": x}), (above - below) / 2e-6, atol=1e-6)
