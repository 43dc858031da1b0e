"""Every feature with every other: each seed draws a model, and holds it to the same properties.

`COMBINATIONS=1000:2000 pytest tests/whole/test_combinations.py` tries other seeds.
"""

import os
import random
import shlex
import sqlite3
from contextlib import closing
from dataclasses import dataclass

import dask.dataframe as dd
import duckdb
import numpy as np
import polars as pl
import pytest
from distributed import Client
from engines import as_inputs, assert_same, query, run

import lineal
from lineal import cli
from lineal.data import spool
from lineal.reading import files, text_blocks

SEEDS = range(*map(int, os.environ.get("COMBINATIONS", "0:50").split(":")))

# Each family's ways to write its target, and its options.
FAMILIES = {
    "linear": (["y", "log(amount)", "sqrt(count)", "I(y / 10)"], {}),
    "logistic": (["won"], {}),
    "multinomial": (["grade", 'C(grade, ref="mid")'], {}),
    "trials": (["hits"], {"trials": "tries"}),
    "poisson": (["count"], {"family": "poisson"}),
    "gamma": (["amount", "I(amount / 100)"], {"family": "gamma"}),
    "tweedie": (["claims"], {"family": "tweedie", "power": 1.5}),
}
# One of each line may be in a formula.
TERMS = [
    ["x", "poly(x, 2)", "ns(x, 3)", "x * kind", "ns(x, 2) * flag", "x + I(x > 0)", "x:kind"],
    ["log(size)", "I(1 / (1 + size))", "ns(log(size), knots = c(-0.5, 0.5))", "size + I(2 * size)"],
    ["town", 'C(town, ref="t3")', "C(rooms)", "kind * flag", 'I(kind == "b")', "flag / rooms"],
    ["weekday(day)", "year(day)", "month(day)", "day", 'I(day < "2021-06-01")'],
]
OFFSETS = [{}, {}, {}, {"exposure": "years"}, {"offset": "shift"}]
ABSORBED = [{}, {}, {}, {}, {"absorb": "firm"}, {"absorb": "firm,period"}]
MISSING = [{}, {"missing": "fill"}, {"missing": "mean"}]
WEIGHTS = [{}, {"weights": "w"}, {"frequency": "times"}, {"weights": "w", "frequency": "times"}]
PENALTIES = [
    *[{}] * 6,
    {"firth": True},
    {"penalty": "ridge", "alpha": 0.1, "scale": "minmax"},
    {"penalty": "lasso", "alpha": 0.01},
    {"penalty": "ridge", "cv": 2, "groups": "firm"},
    {"penalty": "lasso", "cv": 2},
    {"penalty": "elastic-net", "cv": 2, "ordered": True},
]
ERRORS = [
    *[{}] * 3,
    *({"se": kind} for kind in ("HC0", "HC1", "HC2", "HC3", "HAC")),
    {"se": "HAC", "lags": 2},
    {"cluster": "firm"},
    {"cluster": "firm,period"},
]
OTHERS = [{}, {}, {}, {"test_size": 0.2}, {"no_intercept": True}]
SOURCES = ["stream", "command", "parquet", "pandas", "dask"]


@dataclass
class Drawn:
    family: str
    options: dict

    @property
    def is_refused(self):
        """Whether the options alone show that it cannot work."""
        has, se = self.options.__contains__, self.options.get("se")
        unabsorbable = (
            any(map(has, ("penalty", "firth")))
            or se in ("HC2", "HC3", "HAC")
            or self.options.get("missing") == "fill"
        )
        is_quantity = has("family") or self.options["formula"].startswith(("log", "sqrt", "I("))
        return (
            (has("absorb") and unabsorbable)
            or (has("penalty") and (has("se") or has("cluster")))
            or (has("frequency") and se == "HAC")
            or (has("firth") and is_quantity)
        )

    @property
    def misfits_target(self):
        """Whether it cannot work, as only the target's cells can show."""
        has = self.options.__contains__
        if self.family == "multinomial":
            return any(map(has, ("absorb", "offset", "exposure", "firth")))
        is_plain = self.options["formula"].startswith("y ~")
        return self.family == "linear" and (has("firth") or (has("exposure") and is_plain))

    @property
    def works(self):
        return not (self.is_refused or self.misfits_target)


def draws(seed):
    rng = random.Random(seed)
    while True:
        family = rng.choice(list(FAMILIES))
        targets, options = FAMILIES[family]
        terms = [rng.choice(line) for line in rng.sample(TERMS, rng.randint(1, 3))]
        options = options | {"formula": f"{rng.choice(targets)} ~ {' + '.join(terms)}"}
        for choices in (OFFSETS, ABSORBED, MISSING, WEIGHTS, PENALTIES, ERRORS, OTHERS):
            options |= rng.choice(choices)
        yield Drawn(family, options)


def table(n, seed):
    """Sorted, so that no one part shows the levels, the quantiles or the means."""
    rng = np.random.default_rng(seed)
    x, size, kind = rng.normal(size=n), rng.lognormal(size=n), rng.integers(3, size=n)
    firm, years, tries = rng.integers(25, size=n), rng.uniform(0.5, 2, n), rng.integers(1, 9, n)
    z = x / 2 + np.log(size) / 4 + (kind - 1) / 3 + np.sin(firm) / 3
    frame = pl.DataFrame(
        {
            "x": x,
            "size": size,
            "rooms": rng.integers(1, 5, n),
            "kind": np.array(list("abc"))[kind],
            "town": [f"t{town}" for town in rng.integers(14, size=n)],
            "flag": rng.random(n) < 0.5,
            "day": np.datetime64("2020-01-01") + rng.integers(0, 1000, n),
            "firm": [f"f{number}" for number in firm],
            "period": rng.integers(2001, 2016, n),
            "years": years,
            "shift": rng.normal(size=n) / 4,
            "w": rng.choice([0, 0.5, 1, 2.5], n, p=[0.02, 0.28, 0.4, 0.3]),
            "times": rng.choice([0, 1, 2, 3], n, p=[0.02, 0.58, 0.2, 0.2]),
            "tries": tries,
            "y": z + rng.normal(size=n),
            "won": np.where(z > rng.logistic(size=n), "yes", "no"),
            "grade": np.array(["low", "mid", "top"])[
                np.digitize(z + rng.logistic(size=n), [-1, 1])
            ],
            "hits": rng.binomial(tries, 1 / (1 + np.exp(-z))),
            "count": rng.poisson(2 * years * np.exp(z)),
            "amount": rng.gamma(3, 100 * np.exp(z)),
            "claims": rng.gamma(rng.poisson(2 * np.exp(z)), 100),
        }
    ).sort("kind", "x")
    frame = frame.with_columns(t=pl.int_range(n))  # which tells HAC errors that this is a series
    gappy = ["x", "size", "rooms", "town", "day", "firm", "years", "y", "won", "count"]
    gaps = dict.fromkeys(gappy, 0.04) | {"flag": 0.2}  # enough for each of its interactions
    return frame.with_columns(
        pl.when(pl.Series(rng.random(n) > share)).then(name).alias(name)
        for name, share in gaps.items()
    )


def new_rows():
    rows = table(40, 1)
    cells = [("town", "new"), ("kind", "d"), ("kind", None), ("rooms", 9), ("firm", "new")]
    cells += [("size", 0.0), ("size", -1.0), ("x", 9.0), ("period", 1999), ("years", 0.0)]
    for at, (name, value) in enumerate(cells):
        rows[4 * at, name] = value
    return rows


def assert_close(got, want, tolerance, place="it"):
    """Trees of JSON."""
    if isinstance(want, dict):
        assert got.keys() == want.keys(), place
        for key in want:
            assert_close(got[key], want[key], tolerance, f"{place}.{key}")
    elif isinstance(want, list | tuple):
        assert len(got) == len(want), (place, got, want)
        for at, pair in enumerate(zip(got, want, strict=True)):
            assert_close(*pair, tolerance, f"{place}[{at}]")
    elif isinstance(want, float):
        assert got == pytest.approx(want, rel=tolerance, abs=tolerance, nan_ok=True), place
    else:
        assert got == want, place


def fitted_from(source, frame, options, folder, request):
    if source == "pandas":
        return lineal.fit(frame.to_pandas(), **options)
    monkeypatch = request.getfixturevalue("monkeypatch")
    monkeypatch.setattr(spool, "MEMORY_BYTES", 0)
    if source == "dask":
        with Client(request.getfixturevalue("address")):
            model = lineal.fit(lazy := dd.from_pandas(frame.to_pandas(), npartitions=3), **options)
            assert_same(model.predict(lazy).compute().iloc[:, -1], model.predict(frame)[:, -1])
            return model
    if source == "parquet":
        (parts := folder / "parts").mkdir()
        for number, part in enumerate(frame.iter_slices(250)):
            part.write_parquet(parts / f"{number}.parquet")
        return lineal.fit(parts, **options)
    frame.write_csv(path := folder / "rows.csv")
    if source == "stream":
        monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 40_000)
        monkeypatch.setattr(text_blocks, "HEAD_BYTES", 4000)
        monkeypatch.setattr(files, "_BYTES_PER_COLUMN", 1)
        pieces = []
        model = lineal.fit(path, **options, progress=lambda *done: pieces.append(done))
        assert len(pieces) > 2
        return model
    _, verb, _, *flags = shlex.split(lineal.fit(frame, **options).command)
    assert cli.run([verb, str(path), *flags, "--save", str(folder / "command.json")]) == 0
    return lineal.load(folder / "command.json")


def judged(model, rows):
    summary = model.summary().to_dict()
    notes = sorted(note["kind"] for note in summary.pop("notes"))
    for row in summary["coefficients"]:  # an exponential of 500 would magnify rounding 500-fold
        row.update({k: np.log(v) for k, v in row.items() if k.startswith(("odds", "rate")) and v})
    predicted = model.predict(rows)
    if model.schema.classes:  # rounding decides between classes that tie
        predicted = predicted.drop("prediction")
        if {"x", "size"}.isdisjoint(model.schema.numeric):  # then whole levels may tie
            for scores in filter(None, (summary["fit"], summary["test"])):
                scores.update(accuracy=None, confusion=None, auc=None)
    if model.fit.l1_ratio == 1:  # a lasso may share an effect between twin columns in any way
        del summary["coefficients"]
    return {"summary": summary, "notes": notes, "predictions": predicted.rows()}


def answers(model, drawn, frame):
    """Each question's answer, or None where the model must refuse it."""
    has, is_absorbed = drawn.options.__contains__, "absorb" in drawn.options
    last = model.summary().coefficients[-1]
    term = last.term if last.label is None else f"{last.label}:{last.term}"
    of = model.schema.columns[0].name
    at = {of: [frame[of].drop_nulls()[0], frame[of].drop_nulls()[-1]]}
    has_interval = drawn.family == "linear" or not (has("penalty") or drawn.family == "multinomial")
    questions = {
        "test": (not has("penalty"), lambda: model.test(f"{term} = 0.1").to_dict()),
        "anova": (not has("penalty"), lambda: model.anova().to_dict()),
        "covariance": (not has("penalty"), lambda: model.covariance().tolist()),
        "effects": (
            not is_absorbed or drawn.family == "linear",
            lambda: model.effects(frame).to_dict(),
        ),
        "means": (not is_absorbed, lambda: model.means(frame, at=at, by="period").to_dict()),
        "diagnose": (not is_absorbed, lambda: model.diagnose(frame).rows()),
        "interval": (
            has_interval and not is_absorbed,
            lambda: model.predict(frame, interval=0.9).rows(),
        ),
        "evaluate": (True, lambda: model.evaluate(frame, back_transform=True).to_dict()),
        "table": (True, lambda: lineal.table(model, "csv")),
    }
    found = {}
    for name, (is_answered, ask) in questions.items():
        if is_answered:
            found[name] = ask()
        else:
            with pytest.raises(lineal.LinealError, match=r"(?i)penalised|absorbed|three classes"):
                ask()
    return found


def assert_exports_agree(model, rows):
    for back in {False, model.schema.target_name != model.schema.target.name}:
        expected = model.predict(rows, back_transform=back)
        assert expected["prediction"].null_count() < len(rows) / 2
        outputs = run(model, as_inputs(rows), back_transform=back)
        assert_same(outputs["prediction"], expected["prediction"])
        for at, column in enumerate(expected.drop("prediction")):
            assert_same(outputs["probability"].reshape(len(rows), -1)[:, at], column)
        for dialect, engine in {"sqlite": sqlite3, "duckdb": duckdb}.items():
            with closing(engine.connect(":memory:")) as connection:
                for column in expected[:, :2]:
                    sql = model.to_sql(dialect, column.name, back_transform=back)
                    read = rows.select(column.name for column in model.schema.columns)
                    assert_same(query((dialect, connection), read, sql), column)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_combination(seed, tmp_path, request):
    frame, rows, source = table(700, seed), new_rows(), SOURCES[seed % len(SOURCES)]
    drawn = next(one for one in draws(seed) if one.works)
    print(source, drawn)
    model = lineal.fit(frame, **drawn.options, save=tmp_path / "model.json")
    other = fitted_from(source, frame, drawn.options, tmp_path, request)
    assert_close(judged(other, rows), judged(model, rows), 1e-6)

    loaded = lineal.load(tmp_path / "model.json")
    assert judged(loaded, rows) == judged(model, rows)
    assert_close(answers(loaded, drawn, frame), answers(model, drawn, frame), 1e-12)
    assert_exports_agree(loaded, rows)

    if "frequency" in drawn.options:
        repeated = frame[np.repeat(np.arange(len(frame)), frame["times"])]
        longhand = lineal.fit(repeated, **drawn.options | {"frequency": None})
        got, want = judged(model, rows), judged(longhand, rows)
        assert_close(got["predictions"], want["predictions"], 1e-6)
        for key in got["summary"].keys() & {"n", "coefficients", "fit", "test", "tests"}:
            assert_close(got["summary"][key], want["summary"][key], 1e-6, key)


def test_what_cannot_work_is_refused_before_any_data_is_read(tmp_path):
    """The file is not there, which is the complaint about every other combination."""
    for _, drawn in zip(range(3000), draws(0), strict=False):
        with pytest.raises(lineal.LinealError) as raised:
            lineal.fit(tmp_path / "absent.csv", **drawn.options)
        assert ("absent.csv" in str(raised.value)) != drawn.is_refused, drawn


def test_what_does_not_suit_the_target_is_refused_once_that_is_read():
    misfits = (one for one in draws(0) if one.misfits_target and not one.is_refused)
    for _, drawn in zip(range(30), misfits, strict=False):
        with pytest.raises(lineal.LinealError, match=r"more than two classes|is a quantity"):
            lineal.fit(table(100, 0), **drawn.options)
