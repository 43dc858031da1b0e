import json

import numpy as np
import pytest
from support import check_hard_case, hard_cases, shared

from lineal import LinearRegression

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


@pytest.mark.parametrize("name", NIST)
def test_nist_digits(name):
    certified = json.loads(shared("nist/certified.json").read_text())[name]
    table = np.loadtxt(shared(f"nist/{name}.csv"), delimiter=",", skiprows=1)
    X, y = table[:, 1:], table[:, 0]
    if X.shape[1] == 1:
        X = np.hstack([X**power for power in range(1, certified["degree"] + 1)])
    model = LinearRegression(fit_intercept=certified["intercept"]).fit(X, y)
    got = [model.intercept_, *model.coef_] if certified["intercept"] else model.coef_
    want = np.array(certified["coef"], dtype=float)
    np.testing.assert_allclose(got, want, rtol=1e-7 if name == "Filip" else 1e-12)


@pytest.mark.parametrize("name", hard_cases("LinearRegression"))
def test_hard_case(name):
    check_hard_case(name)
