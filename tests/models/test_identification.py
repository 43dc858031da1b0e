"""However a model was fitted, a row that its data cannot identify gets no prediction."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import lineal
from lineal.models import identification

HERE = Path(__file__).parent


def test_descent_leaves_a_broken_dependence_unscored():
    a, b, y = np.random.default_rng(0).normal(size=(3, 40))
    data = {"a": a, "b": b, "both": a + b, "y": y}
    got = lineal.descend(data, "y").model.predict({"a": [1, 1], "b": [2, 2], "both": [3, 4]})
    want = np.linalg.lstsq(np.column_stack([np.ones(40), a, b]), y)[0] @ [1, 1, 2]
    assert got["prediction"].to_list() == [pytest.approx(want, abs=1e-4), None]


@pytest.mark.parametrize("columns", [12, 1100])
@pytest.mark.parametrize("intercept", [True, False])
def test_a_wide_fit_scores_only_mixtures_of_its_rows(columns, intercept):
    rng = np.random.default_rng(0)
    X, y = rng.normal(5, 1, (9, columns)) * np.geomspace(0.01, 100, columns), rng.normal(size=8)
    model = lineal.fit(pl.DataFrame(X[:8]).with_columns(y=y), "y", intercept=intercept)
    got = model.predict(pl.DataFrame(np.array([X[0], (X[1] + X[2]) / 2, X[8]])))["prediction"]
    assert got.to_list() == [pytest.approx(y[0]), pytest.approx(y[1:3].mean()), None]


def test_a_version_1_model_leaves_an_empty_cell_unscored(caplog):
    """It was fitted to two rows in each cell but loam with feed."""
    model = lineal.load(HERE / "version-1-empty-cell.json")
    assert not caplog.text
    got = model.predict({"soil": ["loam", "loam", "sand"], "feed": ["no", "yes", "yes"]})
    assert got["prediction"].to_list() == pytest.approx([4, None, 7])


def test_a_version_1_model_says_what_it_cannot_check(caplog):
    """In its rows, b was twice a."""
    model = lineal.load(HERE / "version-1-dependent.json")
    assert "fit it again" in caplog.text
    assert model.predict({"a": 4.5, "b": 9})["prediction"][0] == pytest.approx(4.4)


@pytest.mark.parametrize(("decimals", "scale"), [(2, 100), (3, 1)])
def test_training_rows_are_scored_after_a_file_has_rounded_them(decimals, scale):
    rng = np.random.default_rng(0)
    shares = scale * rng.dirichlet([1, 1, 1], 200)
    model = lineal.fit(pl.DataFrame(shares).with_columns(y=rng.normal(size=200)), "y")
    exact = model.predict(pl.DataFrame(shares))["prediction"].to_list()
    rounded = model.predict(pl.DataFrame(shares.round(decimals)))["prediction"].to_list()
    assert rounded == pytest.approx(exact, abs=1e-3)
    assert model.predict(pl.DataFrame(0.99 * shares))["prediction"].null_count() == 200


@pytest.mark.parametrize("most", [1000, 8000])
@pytest.mark.parametrize("dependent", [False, True])
def test_a_tall_fit_without_errors_is_checked(dependent, most, monkeypatch):
    monkeypatch.setattr(identification, "MOST_COEFFICIENTS", most)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 1002))
    X[:, 0] = X[:, 1] if dependent else X[:, 0]
    data = pl.DataFrame(X).with_columns(y=rng.normal(size=1200))
    model = lineal.descend(data, "y", epochs=2).model
    X[0, 0] += 1
    unscored = model.predict(pl.DataFrame(X[:2]))["prediction"].is_null().to_list()
    assert unscored == [dependent, False]


def test_a_large_term_does_not_hide_the_break_of_a_small_one():
    pay, bonus, y = np.random.default_rng(0).normal(size=(3, 50)) * [[1e5], [10], [1]]
    model = lineal.fit({"pay": pay, "bonus": bonus, "total": pay + bonus, "y": y}, "y")
    got = model.predict({"pay": [5e4, 5e4], "bonus": [9, 9], "total": [50_009, 50_000]})
    assert got["prediction"].is_null().to_list() == [False, True]
