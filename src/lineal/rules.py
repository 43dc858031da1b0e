"""What each setting may be. Both doors, and gradient descent, check theirs against this table."""

import sys
from math import inf, nextafter
from numbers import Integral, Real
from typing import Any, NamedTuple

from lineal.errors import LinealError


class Rule(NamedTuple):
    """A number of this kind from `low` to `high`, or one of the `words`."""

    wanted: str
    kind: Any = ()
    low: float = 0
    high: float = sys.float_info.max
    words: tuple[str | None, ...] = ()


# The kinds of standard error that users name. Clustered ones follow from naming a column.
SE_KINDS = ("classical", "HC0", "HC1", "HC2", "HC3")
_SE_SPELLINGS = {kind.lower(): kind for kind in (*SE_KINDS, "cluster")}

# Asking for a float first spares the slow test of an abstract class.
_REAL = float, Real
_ABOVE_0, _BELOW_1 = nextafter(0, 1), nextafter(1, 0)
_COUNT, _INDEX = Rule("a whole number from 1", Integral, 1), Rule("a whole number from 0", Integral)
RULES = {
    "alpha": Rule("a finite number that is not negative", _REAL),
    "C": Rule("above 0, or inf for no penalty", _REAL, _ABOVE_0, inf),
    "l1_ratio": Rule("between 0 (ridge) and 1 (lasso)", _REAL, 0, 1),
    "eps": Rule("above 0 and at most 1", _REAL, _ABOVE_0, 1, (None,)),
    "scale": Rule("'standard', 'minmax' or None", words=("standard", "minmax", None)),
    "cv": Rule("2 or more folds", Integral, 2),
    "seed": _INDEX,
    "test_size": Rule("a share between 0 and 1", _REAL, _ABOVE_0, _BELOW_1),
    "skip_rows": _INDEX,
    "learning_rate": Rule('"auto" or a number above 0', _REAL, _ABOVE_0, words=("auto",)),
    "epochs": _COUNT._replace(words=(None,)),
    "batch_size": _COUNT._replace(words=(None,)),
    "momentum": Rule('"auto" or a number from 0 to below 1', _REAL, 0, _BELOW_1, ("auto",)),
    "tol": Rule("None or a number from 0", _REAL, words=(None,)),
}


def check_setting(name: str, value: Any, called: str | None = None) -> None:
    """Refuse a value that breaks the setting's rule. The user may have `called` it otherwise."""
    rule = RULES[name]
    if value is None or isinstance(value, str):
        allowed = value in rule.words
    else:
        allowed = isinstance(value, rule.kind) and rule.low <= value <= rule.high
    if not allowed:
        shown = str(value) if isinstance(value, Real) else repr(value)
        raise LinealError(f"{called or name} must be {rule.wanted}, but is {shown}.")


def check_se(se: object, alpha: float = 0.0) -> str | None:
    """The kind of standard errors that `se` names, in any case. A penalised fit has none."""
    if not isinstance(se, str) or se.lower() not in _SE_SPELLINGS:
        raise LinealError(f"se must be one of {', '.join(SE_KINDS)}, not {se!r}.")
    if alpha and se.lower() != "classical":
        raise LinealError(f"A penalised fit has no standard errors: drop the penalty, or {se}.")
    return None if alpha else _SE_SPELLINGS[se.lower()]
