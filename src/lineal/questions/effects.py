"""Average marginal effects and adjusted means, as marginaleffects and emmeans give them.

The rows count as fixed. marginaleffects differentiates numerically, so its errors of slopes may
differ from these in the fourth digit. Under --missing fill, the level `(missing)` gets no row.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, combinations
from math import comb, prod
from typing import Any

import numpy as np

from lineal.data import Floats, Source
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.notes import Note, listing, quote
from lineal.questions.anova import with_error_term
from lineal.questions.answer import NUMBERS, Answer, AnswerRow
from lineal.questions.averages import Question, check_cells
from lineal.questions.combinations import Combiner, Estimates
from lineal.questions.margins import Asked
from lineal.questions.variables import Setting, Value, Variables, crossed, readers_of
from lineal.reading.access import Access
from lineal.terms.apply_schema import Applied, Scorable, apply_schema
from lineal.terms.raw_rows import raw_of

# Sums that differ by this share of their size differ by rounding.
_ROUNDING = 1e-12
# The differences that are taken at a time.
_TILE = 256


class Averaging:
    """A model, the rows to average over, the groups of them, and the values to set them to."""

    def __init__(
        self, model: FittedModel, access: Access, data: Any, by: object, at: object
    ) -> None:
        self._model, self._variables = model, Variables(model.schema)
        self._at, self._by = self._variables.at(at), self._variables.grouping(by)
        self._check_apart(self._at, "--at")
        self._check_unabsorbed(self._by)
        others = [name for name in self._by if name not in model.schema.by_name]
        self._open = partial(apply_schema, model.schema, access, data, others, repeated=True)

    def effects(self, of: object, level: float) -> Answer:
        """A slope for each column of numbers, a step for one of 0 and 1, or each level's step."""
        variables = self._variables
        columns = variables.features() if of is None else variables.varied(of)
        if of is None:
            columns = [name for name in columns if name not in variables.absorbed]
        self._check_unabsorbed(columns)
        columns = [name for name in columns if len(variables.levels(name)) != 1]
        if not columns:
            raise LinealError("There is no column that varies, to give the effect of.")
        applied = self._open()
        sweeps = self._levels(columns, applied.parts)
        slopes = [name for name in columns if name not in sweeps]
        asked = Asked(slopes, [crossed([values]) for values in sweeps.values()])
        names: list[AnswerRow] = []
        steps = []
        starts = np.cumsum([len(slopes), *map(len, sweeps.values())])
        start_of = dict(zip(sweeps, starts, strict=False))
        for name in columns:
            if name not in sweeps:
                names.append({"term": name, "contrast": "slope"})
                steps.append((slopes.index(name), -1))
                continue
            baseline, *later = sweeps[name]
            for at, value in enumerate(later, 1):
                names.append({"term": name, "contrast": _contrast(value, baseline)})
                steps.append((start_of[name] + at, start_of[name]))
        title = f"Average marginal effects on {self._response()}"
        answer = self._answer(title, applied, asked, self._at, names, steps, level)
        return _without_slopes(answer, variables.stepped(slopes))

    def means(self, of: object, pairwise: bool, level: float, error: str | None) -> Answer:
        """The mean prediction with every row set to each combination of the columns' levels."""
        columns = list(self._at) if of is None else self._variables.varied(of, self._at)
        self._check_apart(columns, "--of")
        if error is not None:
            if not pairwise:
                raise LinealError("--error is for the differences of means: give --pairwise.")
            self._model = with_error_term(self._model, error, columns, [*self._at, *self._by])
        applied = self._open()
        values = self._levels([n for n in columns if n not in self._at], applied.parts) | self._at
        if unset := [name for name in columns if name not in values]:
            is_date = self._model.schema.by_name[unset[0]].kind == "date"
            example = unset[0] + ("=2024-01-31" if is_date else "=1,2")
            raise LinealError(
                f"{quote(unset[0])} has no levels: give the values to take the means at, as in "
                f"--at {quote(example)}, or fit it as a category, C({unset[0]})."
            )
        count = prod(len(values[name]) for name in columns)
        check_cells((comb(count, 2) if pairwise else count) * (self._model.schema.p + 1))
        settings = crossed(values[name] for name in columns)
        terms = [":".join(f"{v.column}[{v.label}]" for v in one) or "(all)" for one in settings]
        scenes = {name: values for name, values in self._at.items() if name not in columns}
        asked, response = Asked([], [settings]), self._response()
        answer = partial(self._answer, applied=applied, asked=asked, at=scenes, level=level)
        if not pairwise:
            names = [{"term": t, **_cells(one)} for t, one in zip(terms, settings, strict=True)]
            steps = [(at, -1) for at in range(count)]
            found = answer(f"Adjusted means of {response}", names=names, steps=steps)
            # That a mean is zero is seldom in question.
            hidden = [*["term"] * bool(columns), "statistic", "p"]
            return replace(found, rows=list(map(self._within_range, found.rows)), hidden=hidden)
        if count < 2:
            raise LinealError("--pairwise needs --of, and a column with two levels or more.")
        steps = [(later, earlier) for earlier, later in combinations(range(count), 2)]
        names = [
            {"term": f"{terms[a]} - {terms[b]}", **_contrasts(settings[a], settings[b])}
            for a, b in steps
        ]
        title = f"Differences in adjusted means of {response}, by Tukey's method"
        title += f", against {error}" * (error is not None)
        return replace(answer(title, names=names, steps=steps, means=count), hidden=["term"])

    def _within_range(self, row: AnswerRow) -> AnswerRow:
        """An interval covers no less for leaving out what the mean cannot be."""
        low, high = self._model.fit.family.response.bounds
        ends = {end: value for end in ("low", "high") if isinstance(value := row[end], float)}
        return row | {end: min(max(value, low), high) for end, value in ends.items()}

    def _check_apart(self, columns: Iterable[str], flag: str) -> None:
        if both := [name for name in columns if name in self._by]:
            raise LinealError(f"{quote(both[0])} is in both {flag} and --by: give it in one.")

    def _check_unabsorbed(self, columns: Iterable[str]) -> None:
        if absorbed := [name for name in columns if name in self._variables.absorbed]:
            raise LinealError(
                f"{quote(absorbed[0])} is absorbed. To ask about it, write it as an ordinary term."
            )

    def _levels(self, columns: Sequence[str], parts: Source[Scorable]) -> dict[str, list[Value]]:
        """Of the categories, and of the columns that hold only 0 and 1."""
        variables = self._variables
        flags = set(filter(variables.may_be_flag, columns))
        if flags:
            flags = parts.reduce(partial(_without_fractions, flags), set.intersection)
        found = {name: variables.levels(name) for name in columns}
        found |= {
            name: [variables.number(name, 0.0), variables.number(name, 1.0)] for name in flags
        }
        return {name: values for name, values in found.items() if values}

    def _answer(
        self,
        title: str,
        applied: Applied,
        asked: Asked,
        at: Mapping[str, Sequence[Value]],
        names: Sequence[AnswerRow],
        steps: Sequence[tuple[int, int]],
        level: float,
        means: int = 2,
    ) -> Answer:
        """Each row is one margin less another, where −1 is none."""
        model, combiner = self._model, Combiner(self._model)
        check_cells(prod(map(len, at.values())) * (model.schema.p + 1))
        scenes = crossed(at.values())
        question = Question(model.fit.bare(), readers_of(model.schema), asked, scenes, self._by)
        found = question.averaged(applied.parts)
        margins = np.stack(list(found.groups.values()))
        check_cells(margins.size // asked.size * len(steps))
        numbers = _differences(margins, steps).reshape(-1, margins.shape[-1])
        gradients = numbers[:, 1:].reshape(len(numbers), -1, model.schema.p + 1)
        named = list(self._named(found.groups, scenes, names))
        rows, notes = combiner.table(Estimates(named, numbers[:, 0], gradients), level, means)
        # An offset's coefficient is given, so no value of it is an extrapolation.
        fitted = (values for name, values in self._at.items() if name in question.readers)
        outside = self._variables.outside(chain(*fitted))
        said = [*applied.notes, *found.notes, *outside, *notes]
        subtitle = combiner.subtitle(level, found.n)
        return Answer(title, subtitle, rows, model.results.statistic, notes=said)

    def _named(
        self,
        groups: Iterable[tuple[str | None, ...]],
        scenes: Sequence[Setting],
        names: Sequence[AnswerRow],
    ) -> Iterator[AnswerRow]:
        schema = self._model.schema
        classes = [{"class": label} for label in schema.labels] if schema.family.coupled else [{}]
        for labels in groups:
            group = dict(zip(map(_key, self._by), labels, strict=True))
            for scene in scenes:
                for name in names:
                    yield from (name | own | group | _cells(scene) for own in classes)

    def _response(self) -> str:
        schema, positive = self._model.schema, self._model.results.positive
        if schema.has_shares:
            return f"the probability of {schema.target_name}"
        if not schema.family.categorical:
            return schema.target_name
        if positive is None:
            return f"the probability of each class of {schema.target_name}"
        return f"the probability of {schema.target_name} = {positive}"


def _without_slopes(answer: Answer, stepped: list[str]) -> Answer:
    """Between its jumps such a column's slope is zero, which would read as no effect."""
    if not stepped:
        return answer
    message = (
        f"There is no slope in {listing([*map(quote, stepped)])}: the prediction changes only in "
        "jumps. To compare two values, give `means` --at and --pairwise."
    )
    rows = [
        {key: None if key in NUMBERS and row["term"] in stepped else row[key] for key in row}
        for row in answer.rows
    ]
    return replace(answer, rows=rows, notes=[*answer.notes, Note("undefined", message)])


@np.errstate(all="ignore")  # what is not finite gets no estimate
def _differences(margins: Floats, steps: Sequence[tuple[int, int]]) -> Floats:
    gaps = np.empty((*margins.shape[:2], len(steps), *margins.shape[3:]))
    for at in range(0, len(steps), _TILE):
        later, earlier = np.array(steps[at : at + _TILE]).T
        own = margins[:, :, later]
        gap = own - np.where(earlier[:, None, None] < 0, 0.0, margins[:, :, earlier])
        # What both sides share must cancel exactly, or it would pass for a part of the combination.
        gap[..., 1:] *= np.abs(gap[..., 1:]) > _ROUNDING * np.abs(own[..., 1:])
        gaps[:, :, at : at + _TILE] = gap
    return gaps


def _without_fractions(columns: set[str], part: Scorable) -> set[str]:
    numbers = raw_of(part.rows).numbers
    return {name for name in columns if not (np.abs(numbers[name] * (1 - numbers[name])) > 0).any()}


def _cells(setting: Setting) -> AnswerRow:
    return {_key(value.column): value.label for value in setting}


def _contrasts(later: Setting, earlier: Setting) -> AnswerRow:
    pairs = zip(later, earlier, strict=True)
    return {_key(a.column): a.label if a == b else _contrast(a, b) for a, b in pairs}


def _contrast(later: Value, earlier: Value) -> str:
    """Brackets tell the minus from that of a level such as `25-29`."""
    labels = later.label, earlier.label
    return " - ".join(f"({label})" if "-" in label else label for label in labels)


def _key(column: str) -> str:
    """A column's name must not take the place of one of the answer's own."""
    return f"`{column}`" if column in (*NUMBERS, "term", "contrast", "class") else column
