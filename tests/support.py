"""Helpers that several test files share."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

import lineal
from lineal.families import family_named

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
HOUSES = ROOT / "examples" / "houses.csv"


def shared(name):
    """A path in the data with known answers, which is kept outside the repository."""
    if not SHARED.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SHARED} is absent")
    return SHARED / name


def shared_cases(folder, keep=lambda case: True):
    """Parameters for a test over JSON cases. Without the data, one case skips or fails."""
    paths = sorted((SHARED / folder).glob("*.json"))
    names = [path.stem for path in paths if keep(json.loads(path.read_text("utf-8")))]
    return names or ["absent"]


def shared_case(folder, name):
    return json.loads(shared(f"{folder}/{name}.json").read_text("utf-8"))


def hard_cases(*estimators):
    return shared_cases("hard", lambda case: case["estimator"] in estimators)


def check_hard_case(name):
    """Fit a case on defaults, and hold it to the tolerance that comes with it."""
    case = shared_case("hard", name)
    params = {key: np.inf if value == "inf" else value for key, value in case["params"].items()}
    dense, y = np.array(case["X"], dtype=case["dtype"]), np.array(case["y"])
    containers = {"dense": np.asarray, "csr": sparse.csr_array, "csc": sparse.csc_array}
    arguments = containers[case["container"]](dense), y, case["sample_weight"]
    model, expect = getattr(lineal, case["estimator"])(**params), case["expect"]
    if "error" in expect:
        with pytest.raises(lineal.LinealError, match="(?i)" + "|".join(expect["error"])):
            model.fit(*arguments)
        return
    model.fit(*arguments)
    used = np.ones(len(y), bool) if not case["sample_weight"] else np.array(arguments[2]) > 0
    sd_y = 1.0 if "Logistic" in case["estimator"] else y[used].std()
    sd_x = dense[used].astype(float).std(axis=0)
    constant = np.ptp(dense[used], axis=0) == 0
    unit = np.where(constant, max(sd_y, 1), sd_y / np.where(constant, 1, sd_x))
    for got, want, floor in (
        (model.coef_, expect["coef"], unit),
        (model.intercept_, expect["intercept"], max(sd_y, 1)),
    ):
        assert np.all(np.abs(got - want) <= expect["rtol"] * (np.abs(want) + 1e-3 * floor))


def family_of(classes):
    """The linear family for no classes, and otherwise the logistic one for so many."""
    return family_named("logistic" if classes else "linear", int(classes))
