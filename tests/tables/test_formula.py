import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_support import encoded, learned

import lineal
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
        ("y ~ a:g + a:h", "a:g[p],a:g[q],a:g[r],a:h[v]"),
        ("y ~ (a + h + `b c`)**2", "a,h[v],b c,a:h[v],a:b c,h[v]:b c"),
        ("y ~ (poly(a, 2) + h)^2", "a,a^2,h[v],a:h[v],a^2:h[v]"),
        ("y ~ h / a", "h[v],h[u]:a,h[v]:a"),
        ("y ~ a + a %in% h - 1", "a,a:h[v]"),
        ("y ~ I(a**2) + I( a^2 ) + np.log(a+1) + I(-a/1e3)", "I(a^2),log(a + 1),I(-a / 1e3)"),
        ('y ~ I(a>=3) + I(g == "q"):a', 'I(a >= 3)[True],I(g == "q")[False]:a,I(g == "q")[True]:a'),
        ("y ~ splines::ns(a, df = 2) + poly(log(a), 2)", "ns(a, 2)1,ns(a, 2)2,log(a),log(a)^2"),
        ('y ~ C(g, ref="q") + g:a', "g[p],g[r],g[q]:a,g[p]:a,g[r]:a"),
        ("y ~ C(g, Treatment('r')) + factor(Q('b c'), ref = 10)", "g[p],g[q],b c[2],b c[3]"),
        ('y ~ relevel(as.factor(h), "V")', "h[u]"),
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


def test_arithmetic_has_the_precedence_of_r():
    a, b = (np.array(DATA[name], float) for name in ("a", "b c"))
    expected = {
        "I(-a^2)": -(a**2),
        "I(2^-a^0.5)": 2 ** -(a**0.5),
        "I(a - b - 1)": a - b - 1,
        "I(a / b * 2 + 1)": a / b * 2 + 1,
        "I(1 * (a > 4 | a > 1 & !b == 3))": (a > 4) | ((a > 1) & (b != 3)),
    }
    got = encoded({"a": a, "b": b, "y": a}, formula="y ~ " + " + ".join(expected))
    for name, values in expected.items():
        assert got[name] == pytest.approx(values.astype(float)), name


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
        ("y ~ a / 1000", r"inside I\(\)"),
        ("y ~ (a | g)", "Absorbed effects go last"),
        ("y ~ bs(a, 4)", r"write ns\(x, 4\)"),
        ("y ~ I(1 < a < 3)", "with &"),
        ("y ~ I(2 + 2)", "reads no column"),
        ("y ~ I(" + "a + " * 999 + "a)", "at most 100 operations"),
        ("y ~ I(" + "-" * 999 + "a)", "nest at most"),
        ("y ~ I(" + "a^" * 999 + "a)", "nest at most"),
        ("y ~ g:offset(a)", "added by itself"),
        ("log(y / a) ~ g", "from one column"),
        ("y ~ month(a)", "needs dates"),
        ('y ~ I(g == "z")', "'z' is not a level of 'g'"),
        ('y ~ C(g, ref="z")', "'z' is not a level of 'g'.*'p', 'q' and 'r'"),
        ('y ~ C(g, ref="p") + a:C(g, ref="q")', "another baseline"),
        ("y ~ ns(`b c`, 3)", "needs 4 distinct values, and the rows to fit have 3"),
        ("y ~ ns(a, knots = c(2, 9))", "inside the range, from 1 to 9"),
        (
            "y ~ I(`b c` / (a - 4))",
            r"row 3, column 'a': '4' makes I\(b c / \(a - 4\)\) divide by zero",
        ),
    ],
)
def test_errors_point_at_the_place(formula, message):
    with pytest.raises(LinealError, match=message):
        learned(DATA, formula=formula)


def test_a_cell_with_no_log_is_named():
    with pytest.raises(LinealError, match=r"row 2, column 'a': '0' has no log.*log\(a \+ 1\)"):
        learned({"a": [1, 0], "y": [1, 2]}, formula="y ~ log(a)")
    with pytest.raises(LinealError, match=r"'-3' has no log\. Correct the cell"):
        learned({"a": [1, -3], "y": [1, 2]}, formula="y ~ log(a)")


MORE = ["I(", "ns(", "offset(", "/", ">", "==", '"p"', "ref=", "!"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from([*"agy~+-*:.(),`012 ^", "log(", "C(", "poly(", "`b c`", *MORE]), max_size=9
    )
)
def test_only_lineal_errors_come_out(tokens):
    with contextlib.suppress(LinealError):
        result = learned(DATA, formula="y ~" + "".join(tokens))
        assert result.train.p == len(result.schema.term_names)


def test_levels_come_in_the_order_asked_for_and_none_is_lost(tmp_path):
    data = {"g": ["high", "low", "mid", "other"] * 2, "y": [9, 1, 4, 6, 11, 3, 6, 8]}
    formula = 'y ~ factor(g, levels = c("low", "mid", "high"))'
    lineal.fit(data, formula=formula, reference={"g": "low"}).save(tmp_path / "m.json")
    table = lineal.load(tmp_path / "m.json").coefficients()
    assert table["term"].to_list() == ["Intercept", "g[mid]", "g[high]", "g[other]"]
    assert table["coef"].to_list() == pytest.approx([2, 3, 8, 5])
    with pytest.raises(LinealError, match="two baselines"):
        lineal.fit(data, formula=formula, reference={"g": "mid"})
    with pytest.raises(LinealError, match="'top' is not a level of 'g'"):
        lineal.fit(data, formula='y ~ C(g, levels=["low", "top"])')


def test_the_remedy_for_identifiers_removes_them_all():
    rng = np.random.default_rng(0)
    data = {name: rng.choice(10**6, 50, replace=False) for name in ("Order", "PID")}
    data |= {"x": rng.normal(size=50), "y": rng.normal(size=50)}
    (note,) = (n for n in lineal.fit(data, "y").summary().notes if n.kind == "doubtful-column")
    model = lineal.fit(data, formula="y ~ " + note.message.split('"')[1])
    assert model.coefficients()["term"].to_list() == ["Intercept", "x"]
