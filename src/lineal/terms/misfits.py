"""Options that do not suit the kind of target, where only its cells show that kind."""

from contextlib import suppress
from functools import partial

from lineal.errors import DataError, LinealError
from lineal.families.multinomial import Multinomial
from lineal.notes import quote
from lineal.options import Options
from lineal.reading.chunks import Chunk
from lineal.reading.table import Table
from lineal.terms.design import design, implied_family
from lineal.terms.encode import Plan, Values
from lineal.terms.formula import Formula

# With fewer pieces, all the rows are read about as soon as the first are judged.
_MANY_PIECES = 4


def check_target(formula: Formula, options: Options, classes: int) -> None:
    """Refuse what does not suit a target of so many classes. A quantity has none."""
    name = quote(formula.target.name)
    if options.exposure is not None and not classes and implied_family(formula, options) is None:
        raise LinealError(
            f"--exposure makes a rate, but {name} is a quantity and would get a linear model. "
            "For counts, give --family poisson; for amounts, gamma or tweedie."
        )
    if options.firth and not classes and options.trials is None and options.family is None:
        raise LinealError(f"--firth is for classes, but {name} is a quantity.")
    if classes > 2 and (needs := _needing_two(formula, options)):
        raise DataError(f"{name} has more than two classes. {needs}")


def check_first_rows(table: Table, formula: Formula, options: Options) -> None:
    """Refuse what the first rows of a large table make certain, before the others are read."""
    family, pieces = implied_family(formula, options), sum(len(p.readers) for p in table.parts)
    is_open = family is None or family.categorical
    if not (is_open and pieces >= _MANY_PIECES and _needing_two(formula, options)):
        return
    classes, first = 2, table.first_rows()
    with suppress(LinealError):  # any other fault is for all the rows to confirm
        plan = design(first, options)[0]
        assert plan.target is not None
        found = first.profiles[plan.target.name]
        if plan.target.levels:
            classes = max(first.chunks.reduce(partial(_fitted_classes, plan)), 2)
        elif found.low < 0 or found.high > 1:  # else the other rows may make it 0 and 1
            classes = 0
    check_target(formula, options, classes)


def _needing_two(formula: Formula, options: Options) -> str | None:
    rules = (
        (options.firth, "--firth is for two: give --penalty ridge to keep the estimates finite."),
        (options.positive is not None, "--positive is for two: choose a baseline by --reference."),
        (formula.offsets, Multinomial.offset_message),
        (
            formula.absorbed,
            "Effects are absorbed for two: write each as an ordinary term, C(firm).",
        ),
    )
    return next((message for needs, message in rules if needs), None)


def _fitted_classes(plan: Plan, chunk: Chunk) -> int:
    """Those of complete rows. Later rows may show that two spellings are of one word."""
    assert plan.target is not None
    values = Values(plan, chunk)
    levels = (plan.target.levels[code] for code in set(values.y[values.complete].tolist()))
    return len({"".join(filter(str.isalnum, level.casefold())) for level in levels})
