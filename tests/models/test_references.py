"""Published data through `lineal.fit`, against R's answers."""

import numpy as np
import pytest
from support import shared, shared_case, shared_cases

import lineal

CASES = shared_cases("real/reference")
SCORES = ("r2", "adj_r2", "f", "aic", "bic", "loglik", "deviance")


def fit(case, se="classical"):
    errors = {"cluster": case["cluster"]} if se == "cluster" else {"se": se}
    columns = {name: case[name] for name in ("target", "features", "weights")}
    return lineal.fit(shared(f"real/{case['file']}"), **columns, **errors)


def column(summary, name):
    return [row[name] for row in summary["coefficients"]]


@pytest.mark.parametrize("name", CASES)
def test_coefficients_scores_and_every_kind_of_error(name):
    case = shared_case("real/reference", name)
    for se, expected in case["se"].items():
        summary = fit(case, se).summary().to_dict()
        assert (summary["family"], summary["n"]) == (case["family"], case["n"])
        assert column(summary, "term") == case["terms"]
        np.testing.assert_allclose(column(summary, "coef"), case["coef"], rtol=1e-7)
        np.testing.assert_allclose(column(summary, "se"), expected, rtol=1e-6)
        for score in case.keys() & SCORES:
            assert summary["fit"][score] == pytest.approx(case[score], rel=1e-7)
        if se == "classical":
            np.testing.assert_allclose(column(summary, "p"), case["p"], rtol=1e-5, atol=1e-300)


@pytest.mark.parametrize("name", shared_cases("real/reference", lambda case: "first_rows" in case))
def test_a_loaded_model_gives_the_first_rows_intervals_and_influence(name, tmp_path):
    case = shared_case("real/reference", name)
    fit(case).save(tmp_path / "model.json")
    model, path = lineal.load(tmp_path / "model.json"), shared(f"real/{case['file']}")
    new = model.predict(path, interval=0.95, interval_method="classical")
    rows = new.hstack(model.diagnose(path)).drop_nulls("residual").head(3)
    names = {"fit": "prediction", "pi_low": "low", "pi_high": "high", "cooks": "cooks_distance"}
    for key, expected in case["first_rows"].items():
        np.testing.assert_allclose(rows[names.get(key, key)], expected, rtol=1e-6)
