"""Records get the answers that the same rows get in a frame."""

import datetime

import numpy as np
import pandas as pd
import pytest

import lineal


@pytest.fixture(scope="module")
def frame():
    rng, n = np.random.default_rng(0), 80
    columns = {
        "x": rng.normal(size=n),
        "rooms": rng.integers(1, 4, n),
        "city": rng.choice(["Köln", "007", "None"], n),
        "lift": rng.random(n) < 0.5,
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(9000, size=n), "h"),
        "band": pd.cut(rng.random(n), [0, 0.5, 1]),
    }
    return pd.DataFrame(columns | {"y": rng.normal(size=n)}, index=range(100, 100 + n))


@pytest.fixture(scope="module")
def model(frame, tmp_path_factory):
    path = tmp_path_factory.mktemp("records") / "model.json"
    lineal.fit(frame, formula="y ~ x + C(rooms) + city + lift + day + band", save=path)
    return lineal.load(path)


def test_each_form_of_a_row_gets_the_frames_answer(model, frame):
    expected, records = model.predict(frame, interval=0.9), frame.to_dict("records")
    np.testing.assert_allclose(model.predict(records, interval=0.9), expected, rtol=1e-12)
    for at in range(5):
        for row in (records[at], [records[at]], frame.iloc[at], frame.iloc[[at]]):
            got = model.predict(row, interval=0.9)
            np.testing.assert_allclose(got, expected.iloc[[at]], rtol=1e-12)


def test_a_row_of_pandas_keeps_its_label(frame):
    plain = frame[["x", "rooms", "city", "lift", "y"]]
    model = lineal.fit(plain, "y")
    expected = model.predict(plain, keep=["rooms", "city"]).iloc[[3]]
    for row in (plain.iloc[3], plain.iloc[[3]]):
        pd.testing.assert_frame_equal(model.predict(row, keep=["rooms", "city"]), expected)


@pytest.mark.parametrize(
    ("name", "usual", "other"),
    [
        ("x", 1234.5, "1,234.5"),
        ("x", 0.5, np.float32(0.5)),
        ("rooms", 2, 2.0),
        ("rooms", 2, np.int64(2)),
        ("city", "Köln", " Ko\u0308ln "),
        ("lift", True, 1),
        ("lift", False, "FALSE"),
        ("day", datetime.date(2024, 3, 1), "2024-03-01"),
        ("day", datetime.date(2024, 3, 1), np.datetime64("2024-03-01", "ns")),
    ],
)
def test_a_cell_may_have_any_type_beside_any_other(name, usual, other, model, frame):
    record = frame.to_dict("records")[0]
    pair = [record | {name: usual}, record | {name: other}]
    expected = model.predict(pair[0])["prediction"][0]
    assert model.predict(pair[1])["prediction"][0] == pytest.approx(expected)
    assert model.predict(pair)["prediction"].to_list() == pytest.approx([expected] * 2)


@pytest.mark.parametrize("name", ["x", "city", "lift", "day"])
def test_missing_cells_leave_a_record_unscored(name, model, frame):
    record = frame.to_dict("records")[0]
    gaps = [record | {name: gap} for gap in (None, np.nan, pd.NA, pd.NaT)]
    assert [model.predict(gap)["prediction"][0] for gap in gaps] == [None] * 4
    without = {key: cell for key, cell in record.items() if key != name}
    got = model.predict([without, *gaps, record])["prediction"]
    assert got.is_null().to_list() == [True] * 5 + [False]
    with pytest.raises(lineal.DataError, match=f"no column '{name}'"):
        model.predict(without)


@pytest.mark.parametrize(("cell", "message"), [("many", "not a number"), (np.inf, "infinite")])
def test_a_bad_cell_is_named(cell, message, model, frame):
    with pytest.raises(lineal.DataError, match=f"column 'x'.*{message}"):
        model.predict(frame.to_dict("records")[0] | {"x": cell})


def test_a_level_can_be_named_as_missing_for_one_call(model, frame):
    record = frame.to_dict("records")[0] | {"city": "None"}
    assert model.predict(record)["prediction"][0] is not None
    assert model.predict(record, na=["None"])["prediction"][0] is None
