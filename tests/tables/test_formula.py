import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_support import encoded, learned

from lineal.errors import LinealError

DATA = {
    "a": [1.0, 2, 4, 3, 9, 5],
    "b c": [2, 3, 2, 10, 3, 10],
    "g": list("pqrpqr"),
    "h": list("uuvvvu"),
    "y": [1.0, 2, 3, 5, 8, 13],
}


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("y ~ .", "a,b c,g[q],g[r],h[v]"),
        ("Y ~ . - g - `b c` + log(a)", "a,h[v],log(a)"),
        ("y ~ poly(a, 3) + a + sqrt(`b c`)", "a,a^2,a^3,sqrt(b c)"),
        ("y ~ C(`b c`)", "b c[3],b c[10]"),
        ("y ~ a * g + g:a + h", "a,g[q],g[r],h[v],a:g[q],a:g[r]"),
        ("y ~ a:h", "a:h[u],a:h[v]"),
        ("y ~ g + h - 1", "g[p],g[q],g[r],h[v]"),
        ("y ~ h + h:(a + g)", "h[v],h[u]:a,h[v]:a,h[u]:g[q],h[u]:g[r],h[v]:g[q],h[v]:g[r]"),
        ("y ~ 1", ""),
    ],
)
def test_terms_are_those_of_r(formula, terms):
    schema = learned(DATA, formula=formula).schema
    assert (",".join(schema.term_names), schema.intercept) == (terms, "- 1" not in formula)


def test_values():
    got = encoded(DATA, formula="log(y) ~ g * h * poly(a, 2) + sqrt(a):`b c`")
    a, g, h = (np.array(DATA[name]) for name in "agh")
    assert got["g[q]:h[v]:a^2"] == ((g == "q") * (h == "v") * a**2).tolist()
    assert got["g[r]:h[v]"] == ((g == "r") * (h == "v")).tolist()
    assert got["sqrt(a):b c"] == (np.sqrt(a) * DATA["b c"]).tolist()
    assert got["log(y)"] == np.log(DATA["y"]).tolist()


def test_a_penalised_fit_keeps_every_level():
    assert learned(DATA, formula="y ~ h", drop_first=False).schema.term_names == ("h[u]", "h[v]")


def test_c_makes_levels_of_numbers_with_a_word():
    data = {"doors": ["2", "4", "5+", "2"], "y": [1, 2, 3, 4]}
    assert learned(data, formula="y ~ C(doors)").schema.term_names == ("doors[4]", "doors[5+]")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ a + + g", r"character 9.*\n  y ~ a \+ \+ g\n {10}\^"),
        ("y ~ b c", "character 7.*backticks"),
        ("y ~ a^2", r"poly\(x, k\)"),
        ("y ~ __import__('os')", "The functions are"),
        ("y ~ poly(a, 99)", "from 1 to 30"),
        ("y a", "Expected ~"),
        ("y ~ " + "(" * 999 + "a", "nest at most"),
        ("y ~ " + ":".join(["poly(a, 30)"] * 9), "expands past"),
        ("y ~ log(g)", "needs numbers"),
        ("y ~ aa", "no column 'aa'"),
    ],
)
def test_errors_point_at_the_place(formula, message):
    with pytest.raises(LinealError, match=message):
        learned(DATA, formula=formula)


def test_a_cell_with_no_log_is_named():
    with pytest.raises(LinealError, match="row 2, column 'a': '0' has no log"):
        learned({"a": [1, 0], "y": [1, 2]}, formula="y ~ log(a)")


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(st.sampled_from([*"agy~+-*:.(),`012 ^", "log(", "C(", "poly(", "`b c`"]), max_size=9)
)
def test_only_lineal_errors_come_out(tokens):
    with contextlib.suppress(LinealError):
        result = learned(DATA, formula="y ~" + "".join(tokens))
        assert result.train.p == len(result.schema.term_names)
