"""Against R, through the table door."""

import functools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import shared, shared_case, shared_cases

import lineal

CASES = shared_cases("real/reference")
LINEAR = shared_cases("real/reference", lambda case: case["family"] == "linear")


@functools.cache
def fitted(name, se="classical"):
    case = shared_case("real/reference", name)
    errors = {"cluster": case["cluster"]} if se == "cluster" else {"se": se}
    options = {key: case.get(key) for key in ("features", "weights")}
    return lineal.fit(shared(f"real/{case['file']}"), case["target"], **options, **errors)


def column(model, key):
    return [row[key] for row in model.summary().to_dict()["coefficients"]]


@pytest.mark.parametrize("name", CASES)
def test_coefficients_and_scores(name):
    case, model = shared_case("real/reference", name), fitted(name)
    summary = model.summary().to_dict()
    assert (summary["family"], summary["n"]) == (case["family"], case["n"])
    assert column(model, "term") == case["terms"]
    assert_allclose(column(model, "coef"), case["coef"], rtol=1e-7)
    assert_allclose(column(model, "p"), case["p"], rtol=1e-6, atol=1e-300)
    for key in case.keys() & summary["fit"].keys():
        assert summary["fit"][key] == pytest.approx(case[key], rel=1e-9), key


@pytest.mark.parametrize("name", CASES)
def test_every_kind_of_error(name):
    for se, errors in shared_case("real/reference", name)["se"].items():
        assert_allclose(column(fitted(name, se), "se"), errors, rtol=1e-7, err_msg=se)


@pytest.mark.parametrize("name", LINEAR)
def test_first_rows_from_a_loaded_model(name, tmp_path):
    case = shared_case("real/reference", name)
    fitted(name).save(tmp_path / "model.json")
    model, data = lineal.load(tmp_path / "model.json"), shared(f"real/{case['file']}")
    bounds = model.predict(data, interval=0.95, interval_method="classical").drop_nulls()
    rows = model.diagnose(data).drop_nulls("residual")
    got = {
        "fit": bounds["prediction"],
        "pi_low": bounds["low"],
        "pi_high": bounds["high"],
        "leverage": rows["leverage"],
        "cooks": rows["cooks_distance"],
    }
    for key, want in case["first_rows"].items():
        assert_allclose(np.array(got[key][: len(want)]), want, rtol=1e-7, err_msg=key)
