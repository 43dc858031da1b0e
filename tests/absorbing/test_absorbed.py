"""Absorbed effects give fixest's answers, and those of an indicator for every level."""

import datetime
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from panels import column, indicators, panel

import lineal
from lineal.absorbing import newton, rank, sparse_columns
from lineal.absorbing.within import Absorber
from lineal.models.plain_json import checksum

FIXEST = json.loads(Path(__file__).with_name("fixest_answers.json").read_text())
THREE = "worker + firm + year"


def fit(frame, formula, **options):
    family = "poisson" if formula.startswith("count") else options.pop("family", None)
    return lineal.fit(frame, formula=formula, family=family, **options)


def said(model, kind):
    return " ".join(note.message for note in model.summary().notes if note.kind == kind)


def used_rows(model, frame):
    return frame.filter(model.predict(frame)["prediction"].is_not_null())


@pytest.mark.parametrize("case", FIXEST, ids=lambda c: "-".join(map(str, list(c.values())[:3])))
def test_fixest(case):
    errors = {"se" if case["errors"] in ("classical", "HC1") else "cluster": case["errors"]}
    model = fit(
        panel(workers=150), case["formula"], weights="w" if case["weighted"] else None, **errors
    )
    assert model.summary().n == case["n"]
    assert_allclose(column(model, "coef"), case["coef"], rtol=1e-8)
    assert_allclose(column(model, "se"), case["se"], rtol=1e-6)
    if "within_r2" in case:
        assert model.summary().fit.within_r2 == pytest.approx(case["within_r2"], rel=1e-8)


@pytest.mark.parametrize("se", ["classical", "HC0", "HC1"])
@pytest.mark.parametrize("target", ["y", "count", "won"])
def test_indicators(target, se):
    frame, terms = panel(1, years=8), "a * kind + b + offset(log(t))"
    model = fit(frame, f"{target} ~ {terms} | {THREE}", weights="w", se=se)
    used = used_rows(model, frame)
    want = fit(used, f"{target} ~ {terms} + C(worker) + firm + C(year)", weights="w", se=se)
    rows, wider = {row.term: row for row in want.summary().coefficients}, 1.0
    if se == "classical" and target != "y":
        wider = (len(used) - 1) / want.summary().fit.df_residual
    for row in model.summary().coefficients:
        assert row.coef == pytest.approx(rows[row.term].coef, 1e-6)
        assert row.se == pytest.approx(rows[row.term].se * wider**0.5, 1e-6)
    scores = model.summary().fit.to_dict()
    for key, value in want.summary().fit.to_dict().items():
        if isinstance(value, float | int) and key != "f":
            assert scores[key] == pytest.approx(value, 1e-6), key
    key = "probability" if target == "won" else "prediction"
    assert_allclose(model.predict(used)[key], want.predict(used)[key], rtol=1e-6)
    key = {"y": "r2", "count": "deviance_explained", "won": "mcfadden_r2"}[target]
    assert model.evaluate(used)[key] == pytest.approx(want.evaluate(used)[key], 1e-6)
    ours, theirs = (each.test("a = b", "kind[q] = 0").to_dict() for each in (model, want))
    assert ours["joint"]["statistic"] * wider == pytest.approx(theirs["joint"]["statistic"], 1e-5)
    ours, theirs = (
        {r["term"]: r["statistic"] or 0 for r in each.anova().to_dict()["rows"]}
        for each in (model, want)
    )
    assert all(row * wider == pytest.approx(theirs[term], 1e-5) for term, row in ours.items())


def test_trials():
    frame = panel().with_columns(tried=pl.col("count") + pl.col("year") % 4 + 1)
    model = lineal.fit(frame, formula="count ~ a | worker + year", trials="tried", se="HC1")
    used = used_rows(model, frame)
    want = lineal.fit(used, formula="count ~ a + C(worker) + C(year)", trials="tried", se="HC1")
    for key in ("coef", "se"):
        assert_allclose(column(model, key), column(want, key)[1], rtol=1e-6)


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize("absorbed", [["worker", "firm"], ["firm", "pair", "worker", "year"]])
@pytest.mark.parametrize("seed", range(3))
def test_barely_linked_effects(seed, absorbed, weights):
    frame = panel(seed, workers=300, firms=120, years=5, move=0.2, near=True)
    frame = frame.with_columns(pair=pl.col("firm").str.slice(1).cast(int).add(pl.col("won")) // 2)
    frame = frame.with_columns(pl.col("w") ** 6)
    model = lineal.fit(frame, "y", features=["a", "b"], absorb=absorbed, weights=weights)
    used = used_rows(model, frame)
    A = np.column_stack([used["a"], used["b"] - 2000, indicators(used, absorbed)])
    root = np.sqrt(used["w"].to_numpy() if weights else np.ones(len(used)))
    coef, _, rank, _ = np.linalg.lstsq(A * root[:, None], used["y"] * root)
    assert_allclose(column(model, "coef"), coef[:2], rtol=1e-9)
    assert_allclose(model.predict(used)["prediction"], A @ coef, atol=1e-7)
    assert model.summary().n == len(used)
    assert model.summary().fit.df_residual == len(used) - rank


def test_connected_groups_count_and_cannot_be_crossed():
    parts = [
        panel(at).with_columns(pl.col("worker") + 100 * at, pl.col("firm") + str(at) + "x")
        for at in range(3)
    ]
    frame = pl.concat(parts).with_columns(region=pl.col("firm").str.slice(-2))
    model = fit(frame, f"y ~ a | {THREE} + region")
    A = np.column_stack([frame["a"], indicators(frame, ["worker", "firm", "year"])])
    assert model.summary().fit.df_residual == len(frame) - np.linalg.matrix_rank(A)
    model = fit(frame, f"y ~ a | {THREE}")
    assert "3 groups" in said(model, "connected-groups")
    moved = parts[0][:2].with_columns(firm=pl.Series([parts[0]["firm"][9], parts[1]["firm"][9]]))
    assert model.predict(moved)["prediction"].is_null().to_list() == [False, True]


@pytest.mark.parametrize("target", ["y", "count", "won"])
@pytest.mark.parametrize("unit", [1e-9, 1.0, 1e9])
def test_columns_that_the_effects_explain(target, unit):
    frame = panel(workers=200, firms=60, move=0.3, near=True).with_columns(
        age=(pl.col("year") - pl.col("worker").sin() * 9) * unit,
        rest=pl.col("firm").str.len_chars() * 1000.1 + pl.col("worker") - pl.col("b") * 0.3,
    )
    want = fit(frame, f"{target} ~ a + b | {THREE}")
    model = fit(frame, f"{target} ~ age + a + b + rest | {THREE}")
    assert column(model, "identified").tolist() == [False, True, False, False]
    for key in ("coef", "se"):
        assert_allclose(column(model, key)[1], column(want, key)[0], rtol=1e-6)
    assert "absorbed effects explain 'age', 'b' and 'rest'" in said(model, "dependent-columns")
    rows = used_rows(want, frame)
    assert_allclose(model.predict(rows)[:, -1], want.predict(rows)[:, -1], atol=1e-6)
    for changed in (pl.col("age") + unit, pl.col("rest") + 1):
        assert model.predict(rows.with_columns(changed))["prediction"].is_null().all()


def test_a_little_variation_beside_huge_effects_keeps_its_digits():
    frame = panel(workers=200, firms=60, near=True)
    huge = (pl.col("worker") % 17 + pl.col("firm").str.slice(1).cast(int)) * 1e6
    model = fit(frame.with_columns(pl.col("a") + huge, pl.col("y") - huge), f"y ~ a + b | {THREE}")
    for key in ("coef", "se"):
        assert_allclose(column(model, key), column(fit(frame, f"y ~ a + b | {THREE}"), key), 1e-7)


def test_an_exact_fit_is_named():
    frame = panel().with_columns(y=2 * pl.col("a") + pl.col("worker").sqrt() + pl.col("year") / 7)
    model = fit(frame, f"y ~ a + b | {THREE}")
    assert said(model, "perfect-fit") and column(model, "coef") == pytest.approx([2, 0])


def test_effects_alone_and_their_frame():
    frame = panel()
    found = fit(frame, "y ~ 1 | firm").absorbed()
    means = frame.group_by("firm").agg(pl.col("y").mean()).sort("firm")
    assert found["level"].to_list() == means["firm"].to_list()
    assert_allclose(found["effect"], means["y"], rtol=1e-12)
    model, want = fit(frame, "y ~ a | firm + year"), fit(frame, "y ~ 0 + a + firm + C(year)")
    coef = {row.term: row.coef for row in want.summary().coefficients}
    for name, level, effect in model.absorbed().rows():
        assert effect == pytest.approx(coef.get(f"{name}[{level}]", 0.0), abs=1e-9)


def test_dropping_one_row_may_leave_another_alone():
    frame = panel()
    chain = frame[:3].with_columns(worker=pl.Series([1, 2, 2]), firm=pl.Series(["x", "x", "f0"]))
    model = fit(pl.concat([chain, frame]), "y ~ a | worker + firm")
    assert (model.summary().n, model.summary().n_dropped) == (len(frame), 3)
    assert "Dropped 3 rows" in said(model, "rows-dropped")
    assert model.predict(chain)["prediction"].null_count() == 3
    with pytest.raises(lineal.DataError, match="Every row is fitted perfectly"):
        fit(frame.with_row_index("each"), "y ~ a | each")


def test_an_influential_row_keeps_its_number():
    frame = panel().with_row_index()
    frame = frame.with_columns(
        worker=pl.when(pl.col("index") < 5).then("index").otherwise("worker"),
        a=pl.when(pl.col("index") == 99).then(300).otherwise("a"),
    )
    assert "Row 100 " in said(fit(frame, "y ~ a | worker"), "influential-row")


@pytest.mark.parametrize("target", ["count", "won"])
def test_rows_that_a_column_sets_apart_are_dropped(target):
    frame = panel(years=10).with_columns(apart=((pl.col(target) == 0) & (pl.col("t") < 1.3)) * 1)
    model = fit(frame, f"{target} ~ a + apart | {THREE}")
    want = fit(frame.filter(apart=0), f"{target} ~ a | {THREE}")
    assert model.summary().n == want.summary().n and said(model, "separation")
    assert column(model, "identified").tolist() == [True, False]
    assert column(model, "coef")[0] == pytest.approx(column(want, "coef")[0], 1e-8)


def test_rows_that_two_effects_set_apart_are_dropped():
    frame = panel(years=10)
    extra = frame[:6].with_columns(
        worker=pl.Series([1, 1, 1, 2, 2, 2]),
        firm=pl.Series(["x", "x", "f0", "x", "x", "f1"]),
        count=pl.Series([2, 1, 0, 3, 1, 0]),
    )
    model = fit(pl.concat([frame, extra]), "count ~ a | worker + firm")
    assert "set 2 rows apart" in said(model, "separation")


def test_a_sparse_panel_settles_once_its_separated_rows_are_gone():
    frame = panel(1, workers=2000, firms=600, years=5, move=0.15)
    model = fit(frame, f"won ~ a + b | {THREE}")
    used = used_rows(model, frame)
    assert len(used) >= model.summary().n
    errors = used.select("a", "worker", "firm", e=used["won"] - model.predict(used)["probability"])
    assert said(model, "separation") and abs(errors["e"].dot(errors["a"])) < 1e-7
    for name in ("worker", "firm"):
        assert errors.group_by(name).agg(pl.col("e").sum())["e"].abs().max() < 1e-7


@pytest.mark.parametrize("value", [999_999, -999_999])
def test_an_extreme_row_is_not_set_apart(value):
    frame = panel()
    frame = frame.with_columns(frame["a"].scatter(4, value))
    model, want = fit(frame, "won ~ a | firm"), fit(frame, "won ~ a + firm")
    assert model.summary().n == len(frame)
    assert column(model, "coef")[0] == pytest.approx(column(want, "coef")[1], 1e-6)


def test_a_light_extreme_row_does_not_spoil_the_start():
    frame = panel()
    frame = frame.with_columns(
        frame["a"].scatter(4, 2000), frame["w"].scatter(4, 1e-6), frame["count"].scatter(4, 1)
    )
    model = fit(frame, "count ~ a | firm + year", weights="w")
    want = fit(frame, "count ~ a + firm + C(year)", weights="w")
    assert column(model, "coef")[0] == pytest.approx(column(want, "coef")[1], 1e-6)


def test_counts_of_any_size():
    rng, frame = np.random.default_rng(0), panel(workers=40, years=8)
    means = np.exp(frame["worker"].to_numpy() % 20 + frame["a"].to_numpy() / 2)
    frame = frame.with_columns(count=rng.poisson(means) * rng.uniform(0.5, 2, len(means)))
    model = fit(frame, f"count ~ a | {THREE}")
    errors = (frame["count"] - model.predict(frame)["prediction"]).to_numpy()
    A = np.column_stack([frame["a"], indicators(frame, ["worker", "firm", "year"])])
    assert (np.abs(errors @ A) < 1e-9 * (frame["count"].to_numpy() @ np.abs(A))).all()


def test_few_rows_a_level_bias_a_logistic_fit():
    assert "biased" in said(fit(panel(), "won ~ a | worker"), "incidental-parameters")
    assert not said(fit(panel(), "won ~ a | year"), "incidental-parameters")
    assert not said(fit(panel(), "count ~ a | worker"), "incidental-parameters")


LABELS = {
    "sparse": pl.col("worker") ** 4,
    "fractions": pl.col("worker") / 8,
    "huge": pl.col("worker") + 2**60,
    "digits": pl.col("worker").cast(pl.String),
    "zeros": pl.format(
        "{}{}", pl.col("worker").mod(2).replace_strict({0: "", 1: "0"}), pl.col("worker") // 2
    ),
    "categorical": pl.format("w{}", "worker").cast(pl.Categorical),
    "dates": pl.lit(datetime.date(2000, 1, 1)) + pl.duration(days="worker"),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_kind(kind, tmp_path):
    frame = panel().with_columns(pl.when(pl.int_range(pl.len()) > 1).then("worker"))
    want = fit(frame, "y ~ a | worker", cluster="worker")
    frame = frame.with_columns(worker=LABELS[kind])
    frame.write_csv(path := tmp_path / "rows.csv")
    expected = want.predict(panel())["prediction"].scatter([0, 1], None)
    for data in (frame, path):
        fit(data, "y ~ a | worker", cluster="worker", save=tmp_path / "model.json")
        model = lineal.load(tmp_path / "model.json")
        assert_allclose(column(model, "se"), column(want, "se"), rtol=1e-10)
        for new in (frame, path):
            assert_allclose(model.predict(new)["prediction"], expected, rtol=1e-10)
        assert model.predict(frame.row(5, named=True))["prediction"][0] == pytest.approx(
            expected[5]
        )


def test_labels_that_share_a_hash_stay_apart(monkeypatch):
    frame, new = panel(), pl.DataFrame({"a": [0.0] * 3, "firm": ["f3", "new", ""]})
    want = fit(frame, "y ~ a | firm").predict(new)
    monkeypatch.setattr(pl.Series, "hash", lambda texts: texts.str.len_chars().cast(pl.UInt64))
    assert fit(frame, "y ~ a | firm").predict(new).equals(want)
    assert want["prediction"].is_null().to_list() == [False, True, True]


def test_a_column_may_be_absorbed_and_in_a_term():
    frame = panel().with_columns(late=(pl.col("year") > 2003) * pl.col("a"))
    model = fit(frame, "y ~ I(a * (year > 2003)) + b:firm | year + firm")
    want = fit(frame, "y ~ late + b:firm | year + firm")
    assert_allclose(model.predict(frame)["prediction"], want.predict(frame)["prediction"])


def test_the_flag_is_the_formula_and_parts_do_not_matter(monkeypatch):
    frame = panel().select("y", "a", "kind", "worker", "year")
    want = fit(frame, "y ~ . - 1 | C(worker) + year")
    monkeypatch.setattr(sparse_columns, "_PART_CELLS", 200)
    model = lineal.fit(frame, "y", absorb="worker,year")
    assert_allclose(column(model, "se"), column(want, "se"), rtol=1e-10)
    assert "--absorb worker,year" in model.command
    assert "Absorbed: worker (60 levels) and year (6 levels)" in str(model.summary())
    assert "Intercept" not in str(model.summary()) and "worker, year" in lineal.table([model])


def test_back_transform_smears_the_residuals():
    frame = panel().with_columns(pl.col("y").exp())
    models = fit(frame, "log(y) ~ a | firm"), fit(frame, "log(y) ~ a + firm")
    assert_allclose(*(model.predict(frame, back_transform=True) for model in models), rtol=1e-10)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "ridge"},
        {"se": "HC3"},
        {"se": "HAC"},
        {"firth": True},
        {"missing": "fill"},
    ],
    ids=str,
)
def test_what_cannot_be_done_is_refused_before_reading(options):
    with pytest.raises(lineal.LinealError, match="Absorbed effects do not go with --"):
        lineal.fit("no-such-file.csv", "y", absorb=["firm"], **options)


def test_other_refusals():
    for verb in (lineal.compare, lineal.descend):
        with pytest.raises(lineal.LinealError, match="Only `fit` absorbs"):
            verb("no-such-file.csv", formula="y ~ a | firm")
    frame = panel()
    model = fit(frame, "y ~ a | firm")
    for ask in (
        lambda: model.predict(frame, interval=0.9),
        lambda: fit(frame, "count ~ a | firm").effects(frame),
        lambda: model.effects(frame, of="firm"),
        lambda: model.effects(frame, by="firm"),
        lambda: model.means(frame, "a"),
        lambda: model.diagnose(frame),
        lambda: fit(frame, "kind ~ a | firm"),
        lambda: fit(frame, "y ~ a | firm^year"),
        lambda: fit(frame, "y ~ a").absorbed(),
    ):
        with pytest.raises(lineal.LinealError, match=r"[Aa]bsorbed"):
            ask()


@pytest.mark.parametrize("part", ["effects", "texts"])
def test_a_file_whose_levels_and_effects_disagree_is_refused(part, tmp_path):
    fit(panel(), "y ~ a | firm", save=(path := tmp_path / "model.json"))
    saved = json.loads(path.read_text())
    if part == "effects":
        saved["model"]["fit"]["effects"].pop()
    else:
        saved["model"]["schema"]["absorbed"][0]["texts"].reverse()
    path.write_text(json.dumps(saved | {"checksum": checksum(saved["model"])}))
    with pytest.raises(lineal.DataError, match="damaged"):
        lineal.load(path)


def cohorts(rows):
    rng = np.random.default_rng(0)
    age, period = rng.integers([[20], [2000]], [[60], [2015]], (2, rows))
    a, noise = rng.normal(size=(2, rows))
    columns = {"age": age, "period": period, "cohort": period - age, "a": a}
    return pl.DataFrame(
        columns | {"y": a + np.sin(age) + noise, "site": rng.integers(9, size=rows)}
    )


@pytest.mark.parametrize("rows", [600, 6000])
def test_a_dependency_of_three_effects(rows):
    model = fit(frame := cohorts(rows), "y ~ a | age + period + cohort")
    used = used_rows(model, frame)
    want = fit(used, "y ~ a + C(age) + C(period) + C(cohort)")
    assert model.summary().fit.df_residual == want.summary().fit.df_residual
    assert column(model, "se")[0] == pytest.approx(column(want, "se")[1])
    assert "have 1 dependence more" in said(model, "connected-groups")
    older = used.filter(pl.col("age") < 50).with_columns(pl.col("age") + 1)
    assert model.predict(older)["prediction"].is_null().all()
    model = fit(used, "y ~ a | age + period + site + cohort", cluster="site")
    want = fit(used, "y ~ a + C(age) + C(period) + C(cohort) | site", cluster="site")
    assert column(model, "se")[0] == pytest.approx(column(want, "se")[0])
    assert not said(fit(frame, "y ~ a | age + period + site"), "connected-groups")


@pytest.mark.parametrize("countries", [8, 30])
def test_trade_between_countries_over_years(countries):
    """With many, a sample is tried first, in which another effect is the largest."""
    rng, (i, j, t) = np.random.default_rng(0), np.indices((countries, countries, 14)).reshape(3, -1)
    columns = {"it": 100 * i + t, "jt": 100 * j + t, "ij": 100 * i + j}
    frame = pl.DataFrame(columns | {name: rng.normal(size=len(i)) for name in "ay"})
    model = fit(frame, "y ~ a | it + jt + ij")
    assert model.summary().fit.df_residual == (countries - 1) ** 2 * 13 - 1
    assert not model.predict(frame)["prediction"].has_nulls()


def test_rows_that_have_drifted_too_far_to_steer_by_are_dropped(monkeypatch):
    frame = panel(years=10).with_columns(apart=((pl.col("won") == 0) & (pl.col("t") < 1.3)) * 1)
    want = fit(frame, "won ~ a + apart | firm")
    solve = Absorber.fit

    def failing(absorber, working):
        """As a solve does whose weights span too many digits."""
        if absorber.data.reduce(lambda rows: working(rows).weights.min(), min) < 1e-12:
            raise lineal.ConvergenceError
        return solve(absorber, working)

    monkeypatch.setattr(Absorber, "fit", failing)
    monkeypatch.setattr(newton, "_UNOPPOSED_BY_COLUMNS", -1)  # so the drift goes unseen
    model = fit(frame, "won ~ a + apart | firm")
    assert said(model, "separation") == said(want, "separation") != ""
    assert column(model, "coef")[0] == pytest.approx(column(want, "coef")[0], 1e-8)


@pytest.mark.parametrize("formula", ["y ~ a + b", "count ~ a + b | worker"])
def test_a_kernel_sums_clusters_to_the_same_errors(formula, monkeypatch):
    frame = panel().with_columns(w=pl.col("w") * (pl.col("firm") != "f3"))
    request = {"formula": formula, "cluster": "firm,year", "weights": "w"}
    want = lineal.fit(frame, **request)
    monkeypatch.setattr("lineal.inference.clustered._suits_kernel", lambda fit, rows: True)
    model = lineal.fit(frame, **request)
    assert model.summary().two_way == (11, 6)
    assert_allclose(column(model, "se"), column(want, "se"), rtol=1e-9)


@pytest.mark.parametrize(("target", "family"), [("y", "linear"), ("count", "poisson")])
@pytest.mark.parametrize("terms", ["kind * firm", "firm + team", "firm + team:I(worker / 9)"])
def test_categories_that_stay_sparse_give_the_same_fit(terms, target, family, monkeypatch):
    frame = panel(years=20).with_columns(team=pl.format("t{}", pl.col("worker") // 7))
    request = {"formula": f"{target} ~ a + {terms} | worker", "family": family, "cluster": "year"}
    model = lineal.fit(frame, **request)
    monkeypatch.setattr(sparse_columns, "_FEWEST", 1000)
    want = lineal.fit(frame, **request)
    for key in ("coef", "se", "identified"):
        assert_allclose(column(model, key), column(want, key), rtol=1e-7, atol=1e-10)
    assert model.summary().notes == want.summary().notes
    assert_allclose(model.predict(frame), want.predict(frame), rtol=1e-7)


def test_dependencies_too_many_to_count_are_estimated(monkeypatch):
    """Each product has its own trade table, with a dependency for each year but one."""
    rng, (i, j, t, s) = np.random.default_rng(0), np.indices((7, 7, 21, 20)).reshape(4, -1)
    columns = {"it": (s * 7 + i) * 21 + t, "jt": (s * 7 + j) * 21 + t, "ij": (s * 7 + i) * 7 + j}
    frame = pl.DataFrame(columns | {"a": rng.normal(size=len(i)), "y": rng.normal(size=len(i))})
    df = 20 * 6 * 6 * 20 - 1
    assert fit(frame, "y ~ a | it + jt + ij").summary().fit.df_residual == df
    monkeypatch.setattr(rank, "_MOST_WORK", 0)
    model = fit(frame, "y ~ a | it + jt + ij")
    assert abs(model.summary().fit.df_residual - df) < 30  # of 400
    assert "have about" in said(model, "connected-groups")
