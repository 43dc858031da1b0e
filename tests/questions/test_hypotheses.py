"""Equations as people write them, nested models, and files from earlier releases."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from questions.trial import column, model_named, rows
from support import HOUSES, shared

import lineal
from lineal.inference import assess
from lineal.questions import combinations

KEPT = Path(__file__).parent.parent / "models" / "kept"
ODD = {"x": "a-b", "z": "a", "w": "b", "t": "2", "flag": "x = y (%)"}


@pytest.fixture(scope="module")
def odd():
    data = rows().rename(columns=ODD).replace({"g": {"c": "c + 1]"}})
    return lineal.fit(data, "y", features=[*ODD.values(), "g"])


@pytest.mark.parametrize(
    ("text", "factors", "constant"),
    [
        ("a-b", {"a-b": 1}, 0),
        ("a - b", {"a": 1, "b": -1}, 0),
        ("`a`-b=2", {"a": 1, "b": -1}, -2),
        ("`2` == 2*a", {"2": 1, "a": -2}, 0),
        ("(a + b)/2 = -1e-1 + (Intercept)", {"a": 0.5, "b": 0.5, "Intercept": -1}, 0.1),
        ("x = y (%) = g[c + 1]]*3", {"x = y (%)": 1, "g[c + 1]]": -3}, 0),
        ("g[b] = g[a]", {"g[b]": 1}, 0),
    ],
)
def test_an_equation_is_read_whatever_its_names_hold(odd, text, factors, constant):
    table = odd.coefficients()
    weights = np.array([factors.get(term, 0) for term in table["term"]])
    (row,) = odd.test(text).rows
    assert row["estimate"] == pytest.approx(weights @ table["coef"].to_numpy() + constant)
    assert row["se"] == pytest.approx((weights @ odd.covariance() @ weights) ** 0.5)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("g[B] = 0", r"Did you mean 'g\[b\]'"),
        ("__import__('os').getcwd()", "no term"),
        ("g", "whole term, which `anova` tests"),
        ("b / (a - a)", "not finite"),
        ("a / 0", "not finite"),
        ("1e200 * a", "too large"),
        ("1e-200 * a", "says nothing"),
        ("exp(a) - 1", "no functions or powers"),
        ("a^2", "no functions or powers"),
        ("a = a", "says nothing"),
        ("a = b = 0", "cannot be read from '= 0'"),
        ("a > 0", "cannot be read"),
        ("(a + b", "bracket"),
        ("`a", "backtick"),
        ("", "lacks a term"),
        ("(" * 5000 + "a", "nested"),
        (None, "as text"),
    ],
)
def test_a_bad_equation_is_refused(odd, text, words):
    with pytest.raises(lineal.LinealError, match=words):
        odd.test(text)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("-Intercept / a = 2", lambda c: -c["Intercept"] / c["a"] - 2),
        ("(a + 1) * b / (3 - g[b])", lambda c: (c["a"] + 1) * c["b"] / (3 - c["g[b]"])),
        ("1 / a = a * a", lambda c: 1 / c["a"] - c["a"] ** 2),
    ],
)
def test_products_and_ratios_follow_the_delta_method(odd, text, function):
    coef = dict(odd.coefficients()["term", "coef"].rows())
    gradient = np.array([function(coef | {k: v + 1e-20j}).imag / 1e-20 for k, v in coef.items()])
    answer = odd.test(text)
    assert answer.rows[0]["estimate"] == pytest.approx(function(coef))
    assert answer.rows[0]["se"] == pytest.approx((gradient @ odd.covariance() @ gradient) ** 0.5)
    assert [note.kind for note in answer.notes] == ["delta-method"]


@pytest.mark.parametrize(
    "both", [("a = b", "a / b = 1"), ("a = 0", "a * b = 0"), ("a / b = 2", "b / a = 0.5")]
)
def test_a_ratio_or_product_that_another_hypothesis_may_imply_has_no_joint_test(odd, both):
    answer = odd.test(*both)
    assert answer.joint.p is None and "no joint test" in str(answer)
    assert answer.rows[1]["p"] == pytest.approx(odd.test(both[1]).rows[0]["p"])
    assert odd.test(both[1], "g[b] = 0").joint.p > 0


def test_a_split_plot_is_tested_against_its_whole_plots():
    """As R's `aov(Y ~ V * N + Error(B / V))`."""
    model = lineal.fit(shared("real/oats.csv"), formula="Y ~ B * V + V * N")
    table = {row["term"]: row for row in model.anova(error="V:B").rows}
    got = [table[term][key] for term in ("V", "N") for key in ("mean_sq", "statistic", "p")]
    assert_allclose(got, [893.18, 1.48534, 0.272387, 6673.5, 37.6856, 2.4577e-12], 1e-4)
    assert table["Residuals"]["mean_sq"] == pytest.approx(177.0833)


def test_whole_plots_are_compared_against_their_own_error():
    """As emmeans' `pairs` of that `aov`."""
    oats = shared("real/oats.csv")
    model = lineal.fit(oats, formula="Y ~ B * V + V * N")
    pairs = model.means(oats, "V", pairwise=True, error="B:V").to_frame()
    assert_allclose(pairs["se"], 7.078904, 1e-6)
    assert_allclose(pairs["p"], [0.7419, 0.6104, 0.2458], atol=5e-5)
    for of, by, remedy in (("N", "V", "leave out --error"), ("V", "N", "within its levels")):
        with pytest.raises(lineal.LinealError, match=f"'N' is no part of 'B:V': {remedy}"):
            model.means(oats, of, by=by, pairwise=True, error="B:V")
    with pytest.raises(lineal.LinealError, match="give --pairwise"):
        model.means(oats, "V", error="B:V")


@pytest.mark.parametrize(
    ("se", "error"), [("classical", "g"), ("classical", "g:z"), ("HC1", "g:h")]
)
def test_an_error_term_is_an_interaction_under_classical_errors(se, error):
    with pytest.raises(lineal.LinealError, match="--error is"):
        lineal.fit(rows(), formula="y ~ g * h + z", se=se).anova(error=error)


def test_an_error_term_needs_degrees_of_freedom():
    data = rows().assign(cell=rows().g + rows().h)
    with pytest.raises(lineal.LinealError, match="cannot be the error"):
        lineal.fit(data, formula="y ~ cell + g * h").anova(error="g:h")


def test_nested_models_may_come_in_either_order():
    larger, smaller = (lineal.fit(rows(), formula=f) for f in ("y ~ x + g", "y ~ x"))
    assert smaller.anova(larger) == larger.anova(smaller)


def test_implied_hypotheses_count_once_and_contradictions_are_refused(odd):
    two, three = odd.test("a = b", "b = 1"), odd.test(["a = b", "b = 1", "a = 1"])
    assert three.joint.df == 2
    assert three.joint.statistic == pytest.approx(two.joint.statistic)
    with pytest.raises(lineal.LinealError, match="contradict"):
        odd.test("a = b", "b = 1", "a = 2")
    with pytest.raises(lineal.LinealError, match="contradict"):
        odd.test("Intercept = 1e6", "a = 0.001", "a = 0.002")
    assert odd.test("Intercept + 3*a = 1e6", "a/7 = b", "a = 7*b").joint.df == 2


def test_a_multinomial_models_terms_begin_with_the_class():
    model = model_named("multinomial")
    z = next(row for row in model.anova().rows if row["term"] == "z")
    assert model.test("car:z = bus:z", "foot:z").joint.statistic == pytest.approx(z["statistic"])
    table = model.coefficients().filter(term="z")
    assert_allclose(column(model.test("car:z", "foot:z"), "se"), table["se"])


@pytest.mark.parametrize("se", ["classical", "HC1"])
def test_only_identified_combinations_of_aliased_terms_are_tested(se):
    data = rows().assign(twin=1000 * rows().x + 5)
    model, plain = (lineal.fit(data, formula=f, se=se) for f in ("y ~ x + twin + z", "y ~ x + z"))
    answer = model.test("x + 1000*twin", "x")
    assert answer.rows[0]["p"] == pytest.approx(plain.test("x").rows[0]["p"])
    assert (answer.rows[1]["estimate"], answer.joint.p) == (None, None)
    assert "cannot identify 'x'" in str(answer)
    assert np.isnan(model.covariance()).sum() == 15


def test_a_level_changes_every_interval():
    asked = {"formula": "sick ~ x + g", "cluster": "unit"}
    wide, narrow = lineal.fit(rows(), **asked), lineal.fit(rows(), **asked, level=0.8)
    assert narrow.coefficients().equals(wide.coefficients(level=0.8))
    (row,), own = wide.test("x", level=0.8).rows, narrow.summary().coefficients[1]
    assert_allclose([own.low, np.log(own.odds_high)], [row["low"], row["high"]])
    assert own.high - own.coef == pytest.approx(1.311434 * own.se, rel=1e-6)
    assert "80% intervals" in str(narrow.summary())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"formula": "drift ~ x"}, "targets differ"),
        ({"data": rows()[1:]}, "360 and 359 rows"),
        ({"data": rows().assign(x=rows().x[::-1].to_numpy())}, "their rows"),
        ({"weights": "w"}, "weights"),
        ({"formula": "y ~ t"}, "lacks 't'"),
        ({"formula": "y ~ log(z)"}, r"lacks 'log\(z\)'"),
        ({"offset": "t"}, "offset"),
        ({"formula": "y ~ x + t + g"}, "equally many"),
        ({"penalty": "ridge", "alpha": 1}, "penalised"),
    ],
)
def test_models_that_are_not_nested_are_refused(change, words):
    larger = lineal.fit(rows(), formula="y ~ x + z + g")
    with pytest.raises(lineal.LinealError, match=words):
        larger.anova(lineal.fit(**{"data": rows(), "formula": "y ~ x"} | change))


def test_the_same_rows_may_come_in_any_order_and_coding():
    larger = lineal.fit(rows(), formula="y ~ x + g")
    smaller = lineal.fit(rows()[::-1], formula="y ~ 0 + g")
    assert larger.anova(smaller).rows[0]["p"] == pytest.approx(larger.test("x").rows[0]["p"])


def test_a_balanced_design_has_the_same_rows():
    data = rows().assign(dose=np.tile([-1.1, 1.1], 180), sick=np.tile([0, 0, 1, 1, 1, 1], 60))
    larger = lineal.fit(data.sample(frac=1, random_state=0), formula="sick ~ dose + x")
    smaller = lineal.fit(data, formula="sick ~ dose")
    gain = smaller.summary().fit.deviance - larger.summary().fit.deviance
    assert larger.anova(smaller).rows[0]["statistic"] == pytest.approx(gain)


def test_an_interaction_is_the_same_in_either_order():
    larger, smaller = (lineal.fit(rows(), formula=f, se="HC1") for f in ("y ~ x*g + z", "y ~ g*x"))
    assert larger.anova(smaller).rows[0]["p"] == pytest.approx(larger.test("z").rows[0]["p"])
    with pytest.raises(lineal.LinealError, match=r"Did you mean 'x:g\[b\]'"):
        larger.test("g[b]:x")
    with pytest.raises(lineal.LinealError, match="same baselines"):
        larger.anova(lineal.fit(rows(), formula="y ~ g", reference={"g": "b"}))


@pytest.mark.parametrize("name", ["logistic", "formula"])
def test_a_version_1_file_answers_from_what_it_holds(name):
    model = lineal.load(KEPT / f"version-1-{name}.json")
    table = model.coefficients()
    answer = model.test(f"`{table['term'][-1]}`")
    assert answer.rows[0]["se"] == pytest.approx(table["se"][-1])
    assert np.isfinite(column(model.effects(HOUSES, of="area"), "se")).all()
    assert any(row["p"] for row in model.anova().rows)


def test_a_version_1_file_says_what_it_lacks():
    model = lineal.load(KEPT / "version-1-classes.json")
    answer = model.effects(HOUSES)
    assert np.isfinite(column(answer, "estimate")).all()
    assert "fit it again" in answer.notes[-1].message
    with pytest.raises(lineal.LinealError, match="fit it again"):
        model.anova()


def test_dependencies_that_a_file_does_not_record_leave_their_terms_unanswered():
    data = rows().assign(twin=2 * rows().x)
    model = lineal.fit(data, formula="y ~ x + twin + z")
    lost = replace(model.uncertainty, aliases=())
    old = replace(model, uncertainty=lost, schema=replace(model.schema, dependence=None))
    assert [row["estimate"] is None for row in old.effects(data).rows] == [True, True, False]
    with pytest.raises(lineal.LinealError, match="fit it again"):
        old.anova()


def test_a_covariance_past_the_limit_is_not_replaced_by_the_classical(monkeypatch):
    for module in (assess, combinations):
        monkeypatch.setattr(module, "MOST_KEPT", 2)
    model = lineal.fit(rows(), formula="y ~ x + z", se="HC1")
    assert np.isnan(column(model.effects(rows()), "se")).all()
    with pytest.raises(lineal.LinealError, match="up to 2 coefficients"):
        model.test("x")


@pytest.mark.parametrize("se", ["classical", "HC1"])
@pytest.mark.parametrize("unit", [1e14, 1e21, 1e-21])
@pytest.mark.parametrize(
    "mixed", [("x + z", "x - z", "w"), ("x = z", "z = w", "w"), ("z/3 + w/3", "x + z + w", "z + x")]
)
def test_a_joint_test_keeps_a_coefficient_whose_error_is_tiny_beside_anothers(se, unit, mixed):
    def joint(data, *hypotheses):
        return lineal.fit(data, formula="y ~ x + z + w", se=se).test(*hypotheses).joint.statistic

    rescaled = rows().assign(x=rows().x * unit)
    assert joint(rescaled, *mixed) == pytest.approx(joint(rows(), "x", "z", "w"), rel=1e-9)


def test_a_model_of_only_absorbed_effects_has_an_empty_covariance():
    assert lineal.fit(rows(), formula="y ~ offset(x) | g").covariance().shape == (0, 0)
