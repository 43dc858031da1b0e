"""`lineal.fit` and a model's methods, as a Python user calls them."""

import inspect
import json
import pickle
import shlex

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn import linear_model
from support import HOUSES

import lineal
from lineal.cli import run

NUMBERS = ["area", "bedrooms"]


@pytest.fixture(scope="module")
def model():
    return lineal.fit(HOUSES, target="price")


def estimates(model):
    return [row.coef for row in model.summary().coefficients]


def test_four_points():
    model = lineal.fit({"hours": [2, 4, 6, 8], "score": [81, 93, 91, 97]}, "score")
    assert estimates(model) == pytest.approx([79, 2.3])
    assert model.summary().fit.mse == pytest.approx(8.3)
    assert model.predict([{"hours": 10}])["prediction"].to_list() == pytest.approx([102])


@pytest.mark.parametrize("back", [False, True])
def test_a_model_that_has_predicted_can_be_sent_to_another_process(back):
    model = lineal.fit(HOUSES, formula="log(price) ~ area + district")
    want = model.predict(HOUSES, back_transform=back)
    assert pickle.loads(pickle.dumps(model)).predict(HOUSES, back_transform=back).equals(want)


def test_separated_classes_get_firths_fit():
    model = lineal.fit({"hours": range(2, 15, 2), "pass": [0, 0, 0, 1, 1, 1, 1]}, "pass")
    assert estimates(model) == pytest.approx([-3.7712207464, 0.5344800586], rel=1e-8)
    assert "Firth" in model.summary().title


def test_the_example_recovers_the_effects_that_generated_it(model):
    truth = {"area": 1900, "age": -600, "sold": 25, "garden[yes]": 12000, "bedrooms": 4000}
    rows = {row.term: row for row in model.summary().coefficients}
    assert all(rows[term].low < effect < rows[term].high for term, effect in truth.items())


@pytest.mark.parametrize(("penalty", "ratio"), [("lasso", 1), ("elastic-net", 0.5), ("ridge", 0)])
@pytest.mark.filterwarnings("ignore")
def test_alpha_is_that_of_path_for_every_penalty(houses, penalty, ratio):
    model = lineal.fit(houses, "price", features=NUMBERS, penalty=penalty, alpha=3, scale=None)
    peer = linear_model.ElasticNet(3, l1_ratio=ratio, tol=1e-14, max_iter=10_000)
    peer.fit(houses[NUMBERS], houses["price"])
    assert estimates(model) == pytest.approx([peer.intercept_, *peer.coef_], rel=1e-7)


def test_a_given_alpha_needs_no_rows_for_folds():
    model = lineal.fit({"x": [1, 2, 3], "y": [2, 5, 4]}, "y", penalty="ridge", alpha=1)
    assert estimates(model)[1] == pytest.approx(0.5)  # half the plain slope


@pytest.mark.parametrize("keyword", [{"no_intercept": True}, {"intercept": False}])
def test_no_intercept(houses, keyword):
    expected = np.linalg.lstsq(houses[NUMBERS], houses["price"])[0]
    model = lineal.fit(houses, "price", features="area, bedrooms", **keyword)
    assert estimates(model) == pytest.approx(expected)


def test_test_rows_change_nothing_learned_and_score_as_evaluate_does(houses):
    train, test = houses[:300], houses[300:]
    tested = lineal.fit(train, "price", penalty="ridge", test=test)
    plain = lineal.fit(train, "price", penalty="ridge")
    assert estimates(tested) == estimates(plain)
    errors = (test["price"] - plain.predict(test)["prediction"]).drop_nulls()
    scores = plain.evaluate(test)
    assert scores == tested.summary().test
    assert (scores.n, scores.n_dropped) == (len(errors), 100 - len(errors))
    assert scores.mse == pytest.approx((errors**2).mean())


def test_test_size_divides_the_complete_rows(houses):
    summary = lineal.fit(houses, "garden", test_size=0.25).summary().to_dict()
    assert (summary["n"], summary["test"]["n"], summary["n_dropped"]) == (293, 98, 9)


def test_a_frame_comes_back_as_the_kind_that_went_in(model, houses):
    expected = model.predict(HOUSES)["prediction"]
    indexed = houses.to_pandas().set_index("id")
    for data, kind in (
        (houses, pl.DataFrame),
        (houses.to_arrow(), pa.Table),
        (indexed, pd.DataFrame),
    ):
        assert isinstance(model.diagnose(data), kind)
        got = model.predict(data)
        assert isinstance(got, kind)
        np.testing.assert_array_equal(got["prediction"], expected)
    assert got.index.equals(indexed.index)


def test_a_dask_frame_is_predicted_part_by_part(model, houses):
    frame = houses.to_pandas()
    lazy = model.predict(dd.from_pandas(frame, npartitions=3), interval=0.9, keep="id")
    assert lazy.npartitions == 3
    expected = model.predict(frame, interval=0.9, keep="id")
    pd.testing.assert_frame_equal(lazy.compute(), expected, check_dtype=False)


def test_rows_that_cannot_be_scored_stay_in_place_and_are_counted(model, houses, caplog):
    new = houses[:4].drop("price").reverse()
    new[1, "district"], new[2, "area"] = "moon", None
    got = model.predict(new, interval=0.9, keep="id")
    assert got.columns == ["id", "prediction", "low", "high"]
    assert got["id"].equals(new["id"])
    assert got["low"].is_null().to_list() == [False, True, True, False]
    assert "2 rows" in caplog.text and "moon" in caplog.text


@pytest.mark.parametrize("target", ["price", "garden", "district"])
def test_no_scorable_row_and_no_row_at_all_keep_the_columns(houses, target):
    model = lineal.fit(houses, target, features=["age", "area"])
    schema = model.predict(houses).schema
    for new in (houses.filter(pl.col("age").is_null()), houses.clear()):
        got = model.predict(new)
        assert (got.schema, len(got), got["prediction"].count()) == (schema, len(new), 0)


def test_classes_keep_their_type_and_positive_turns_the_probability(houses):
    data = houses.with_columns(pl.col("garden") == "yes")
    usual = lineal.fit(data, "garden").predict(data).drop_nulls()
    turned = lineal.fit(data, "garden", positive=False).predict(data).drop_nulls()
    assert usual["prediction"].equals(usual["probability"] > 0.5, check_dtypes=True)
    assert usual["prediction"].equals(turned["prediction"])
    np.testing.assert_allclose(usual["probability"] + turned["probability"], 1)


def test_many_classes_get_a_probability_each(houses):
    got = lineal.fit(houses, "district", features=["price", "area"]).predict(houses)
    chances = got.drop("prediction")
    assert chances.columns == [f"probability[{x}]" for x in sorted(houses["district"].unique())]
    np.testing.assert_allclose(chances.sum_horizontal(), 1)
    best = np.array(chances.columns)[chances.to_numpy().argmax(axis=1)]
    assert best.tolist() == [f"probability[{label}]" for label in got["prediction"]]


def test_the_kept_command_fits_the_same_model(houses, tmp_path, capsys):
    path = tmp_path / "my houses.csv"
    houses.rename({"area": 'area,"m2"', "age": "-age"}).write_csv(path)
    options = {"penalty": "elastic-net", "l1_ratio": 0.2, "seed": 3, "one_se": True, "cv": 3}
    model = lineal.fit(path, "price", features=["-age", 'area,"m2"'], missing="mean", **options)
    assert run([*shlex.split(model.command)[1:], "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == model.summary().to_dict()


def test_the_signature_shows_the_options():
    assert {"penalty", "test_size", "separator"} <= {*inspect.signature(lineal.fit).parameters}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"penalti": "ridge"}, "Did you mean 'penalty'"),
        ({"penalty": "ridge", "cv": 2.5}, "--cv must be 2 or more folds"),
        ({"penalty": "ridge", "alpha": "big"}, "--alpha must be a finite number"),
        ({"save": 3}, "not a path"),
    ],
)
def test_bad_keywords(houses, options, message):
    with pytest.raises(lineal.LinealError, match=message):
        lineal.fit(houses, "price", **options)


def test_compare_ranks_every_model_and_saves_the_winner(houses, tmp_path):
    result = lineal.compare(houses, "price", save=tmp_path / "best.json")
    losses = [row.loss for row in result.ranking]
    assert len(losses) == 11 and losses == sorted(losses)
    assert result.ranking[-1].penalty == "baseline"
    assert result.best["penalty"] == result.ranking[0].penalty
    winner = lineal.fit(houses, "price", **result.best)
    assert estimates(lineal.load(tmp_path / "best.json")) == estimates(winner)
    assert max(map(len, str(result).splitlines())) <= 80


def test_compare_says_when_the_features_tell_nothing():
    rng = np.random.default_rng(0)
    x = rng.normal(size=45)
    noise = lineal.compare({"<b>": rng.normal(size=45), "x": x}, "<b>")
    assert [note.kind for note in noise.notes] == ["no-signal"]
    assert "&lt;b&gt;" in noise._repr_html_()


def test_compare_of_classes_says_which_model_failed():
    data = {"y": np.repeat(["a", "b", "c"], 8), "x": np.arange(24) ** 1.1}
    result = lineal.compare(data, "y", cv=2)
    last = result.to_dict()["ranking"][-1]
    assert (result.loss, last["penalty"], last["loss"]) == ("log_loss", "none", None)
    assert result.ranking[-2].loss == pytest.approx(np.log(3))
    assert "separated" in str(result)


def test_a_row_alone_is_predicted_as_among_others(model, houses):
    new = houses[:3].with_columns(district=pl.Series([" hills ", None, "moon"]))
    alone = pl.concat([model.predict(row) for row in new.iter_slices(1)])
    np.testing.assert_allclose(alone, model.predict(new), rtol=1e-12)
    assert alone["prediction"].null_count() == 2
