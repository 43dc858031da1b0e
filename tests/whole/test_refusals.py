"""What cannot work is refused before any data is read, or else as soon as the target shows it."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest

import lineal
from lineal.options import FITTING, SOURCE

# Each is valid by itself. Those that need another option have it.
CHOICES = {
    "absorb": {"absorb": "firm"},
    **{name: {"family": name} for name in ("linear", "logistic", "poisson", "gamma")},
    "tweedie": {"family": "tweedie", "power": 1.5},
    "positive": {"positive": "yes"},
    "reference": {"reference": {"kind": "b"}},
    "no_intercept": {"no_intercept": True},
    "weights": {"weights": "w"},
    "frequency": {"frequency": "times"},
    "trials": {"trials": "tries"},
    "offset": {"offset": "shift"},
    "exposure": {"exposure": "years"},
    **{name: {"missing": name} for name in ("fill", "mean", "error")},
    "ridge": {"penalty": "ridge", "scale": "minmax", "cv": 2, "one_se": True, "seed": 1},
    "lasso": {"penalty": "lasso", "alpha": 0.01},
    "net": {"penalty": "elastic-net", "l1_ratio": 0.3, "alpha": 0.01},
    "test_size": {"test_size": 0.2},
    "groups": {"groups": "firm", "test_size": 0.2},
    "ordered": {"ordered": True, "test_size": 0.2},
    "test": {"test": "rows.csv"},
    **{name: {"se": name} for name in ("HC0", "HC1", "HC2", "HC3")},
    "HAC": {"se": "HAC", "lags": 2},
    "cluster": {"cluster": "firm"},
    "level": {"level": 0.9},
    "firth": {"firth": True},
}
PENALTIES, QUANTITIES = "ridge lasso net", "linear poisson gamma tweedie"
# Each of the first cannot go with any of the second.
CONFLICTS = [
    ("absorb", f"{PENALTIES} HC2 HC3 HAC firth fill"),
    (PENALTIES, "HC0 HC1 HC2 HC3 HAC cluster firth"),
    (QUANTITIES, "positive trials firth"),
    ("trials", "positive"),
    ("cluster", "HC0 HC2 HC3 HAC"),
    ("HAC", "frequency"),
    ("groups", "ordered"),
    ("test", "test_size groups ordered"),
]


def rows(n=240):
    rng = np.random.default_rng(0)
    x = rng.normal(size=n)
    return pl.DataFrame(
        {
            "x": x,
            "kind": rng.choice(["a", "b"], n),
            "firm": rng.choice(list("pqrstuvw"), n),
            "w": rng.uniform(1, 2, n),
            "times": rng.integers(1, 4, n),
            "tries": np.full(n, 20),
            "shift": rng.normal(size=n) / 4,
            "years": rng.uniform(1, 2, n),
            "count": 1 + rng.poisson(2, n),
            "won": np.where(x > rng.logistic(size=n), "yes", "no"),
            "grade": rng.choice(["low", "mid", "top"], n),
        }
    )


def test_the_choices_hold_every_option():
    named = {"target", "features", "formula", "save", "report", *SOURCE}.union(*CHOICES.values())
    assert named == set(FITTING)


def test_each_pair_of_options_either_fits_or_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (frame := rows()).write_csv("rows.csv")
    conflicts = [{a, b} for xs, ys in CONFLICTS for a in xs.split() for b in ys.split()]
    for pair in map(set, combinations(CHOICES, 2)):
        first, second = map(CHOICES.get, pair)
        if any(first.get(name, value) != value for name, value in second.items()):
            continue
        has_classes = pair & {"logistic", "positive", "firth"} and "trials" not in pair
        is_rate = "exposure" in pair and not pair & {"trials", *QUANTITIES.split()}
        target = "won" if has_classes else "log(count)" if is_rate else "count"
        options = {"formula": f"{target} ~ x + kind", **first, **second}
        with pytest.raises(lineal.LinealError) as raised:
            lineal.fit("absent.csv", **options)
        assert ("absent.csv" not in str(raised.value)) == (pair in conflicts), pair
        if pair not in conflicts:
            assert lineal.fit(frame, **options).summary().n, pair


@pytest.mark.parametrize("options", [{}, {"offset": "shift"}, {"absorb": "firm"}])
def test_multinomial_is_no_name_of_a_family(options):
    with pytest.raises(lineal.LinealError, match="Write 'logistic'"):
        lineal.fit("absent.csv", "grade", family="multinomial", **options)


def test_a_missing_test_file_is_refused_before_the_data_is_read():
    with pytest.raises(lineal.DataError, match=r"held\.csv"):
        lineal.fit("absent.csv", "y", test="held.csv")


def in_parts(frame, folder):
    for number, part in enumerate(frame.iter_slices(len(frame) // 4)):
        part.write_csv(folder / f"{number}.csv")
    return folder


@pytest.mark.parametrize(
    ("target", "options"),
    [
        *(("grade", CHOICES[name]) for name in ("absorb", "offset", "exposure", "firth")),
        ("grade", {"positive": "top"}),
        ("count", {"firth": True}),
        ("count", CHOICES["exposure"]),
    ],
)
def test_the_first_rows_refuse_what_does_not_suit_the_target(target, options, tmp_path):
    """The last part is broken, which is the complaint without those options."""
    with (in_parts(rows(), tmp_path) / "3.csv").open("a") as file:
        file.write("1," * 20 + "\n" + rows().write_csv(include_header=False))
    with pytest.raises(lineal.DataError, match=r"3\.csv"):
        lineal.fit(tmp_path, formula=f"{target} ~ x")
    for data in (tmp_path, rows()):
        with pytest.raises(lineal.LinealError, match=r"more than two classes|is a quantity"):
            lineal.fit(data, formula=f"{target} ~ x", **options)


def test_the_first_rows_refuse_nothing_that_all_the_rows_allow(tmp_path):
    at, won = pl.int_range(pl.len()), pl.col("won")
    frame = rows().with_columns(
        late=((at > 100) & (won == "yes")).cast(int),
        unweighed=pl.when(at < 9).then(pl.lit("maybe")).otherwise(won),
        w=(at >= 9).cast(int),
    )
    for target in ("late", "unweighed"):
        options = {"formula": f"{target} ~ x", "weights": "w", "firth": True}
        assert lineal.fit(in_parts(frame, tmp_path), **options).summary().firth
