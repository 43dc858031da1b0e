"""`lineal.fit`: from a table to a model."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lineal.data import Dataset, one_blas_thread
from lineal.destinations import check_apart, replacing
from lineal.errors import DataError
from lineal.fitting.estimate import problem_of, solution_of
from lineal.fitting.request import Folding, Request
from lineal.fitting.tuning import held_out_fits
from lineal.inference.assess import assess
from lineal.inference.evaluation import score
from lineal.inference.findings.residuals import watched_columns
from lineal.inference.labels import labels_of
from lineal.inference.tabulate import at_level, summarise
from lineal.models.absorbed_levels import scorable
from lineal.models.absorbed_model import absorbed_model, check_absorbable
from lineal.models.beside_category import LargeCategory, span_of
from lineal.models.conflicts import check_conflicts
from lineal.models.identification import identified
from lineal.models.model import Model
from lineal.models.no_estimate import in_the_tables_terms
from lineal.models.penalty_notes import penalty_notes
from lineal.notes import Note, listing, quote
from lineal.options import FITTING, L1_RATIOS, Options, takes
from lineal.reading.access import Access, Progress, accessing
from lineal.reading.folders import find_paths
from lineal.solvers.result import Fit, Path
from lineal.stages import Stage
from lineal.terms.apply_schema import labelled_rows
from lineal.terms.back_transform import smeared
from lineal.terms.design import formula_of
from lineal.terms.learn import Learned, learn
from lineal.terms.schema import Schema
from lineal.terms.size_limits import largest_category

# A model keeps its path only to draw it, so a wide one keeps fewer alphas and digits.
_PATH_CELLS, _FEWEST_ALPHAS, _PATH_DIGITS = 200_000, 12, 4
# With more terms each alpha takes seconds, and a third of them find as low a loss.
_MANY_TERMS, _GRID, _COARSE_GRID = 100_000, Request().alphas, 36


@takes(FITTING)
def fit(
    data: Any, target: Any = None, *, progress: Progress | None = None, **options: Any
) -> Model:
    """Fit a model to a path, or to a pandas, Polars, Arrow or Dask frame.

    The options are the flags of `lineal fit --help`, as in `penalty="lasso", test_size=0.2`.
    `progress(done, total)` is called as the pieces of a file are read.
    """
    asked = Options.of(FITTING, target=target, **options)
    return fit_as_asked(data, asked, asked.command("fit", data), progress)


def fit_as_asked(data: Any, asked: Options, command: str, progress: Progress | None) -> Model:
    """Outputs are opened first and replaced last, so a bad name fails early and loses nothing."""
    check_conflicts(asked)
    if formula_of(asked).absorbed:
        check_absorbable(asked)
    find_paths(asked.test)  # it is read last, so a wrong name would cost the whole fit
    for read in (data, asked.test):
        check_apart(read, asked.save, asked.report)
    with ExitStack() as stack:
        saved, page = (
            p if p is None else stack.enter_context(replacing(p))
            for p in (asked.save, asked.report)
        )
        access = stack.enter_context(accessing(asked, progress))
        learned = learn(data, access, baselines=not asked.penalised, absorbs=True)
        with Stage("Fitting"):
            model = _fitted(learned, asked, command)
        model = replace(model, results=at_level(model.results, asked.level))
        if asked.test is not None:
            model = _tested(model, access)
        if saved:
            from lineal.models.file import encode_model

            saved.write(encode_model(model))
        if page:
            from lineal.display.page import render

            rows = scorable(learned.reported, learned.schema, model.schema)
            page.write(render(model, rows).encode())
    return model


def request_of(asked: Options, schema: Schema) -> Request:
    """What the options ask of the engine."""
    kind: Any = "forward" if asked.ordered else "groups" if asked.groups else "random"
    scale: Any = None if asked.scale == "none" else asked.scale
    return Request(
        family=schema.family,
        intercept=schema.intercept,
        alpha=asked.alpha if asked.penalised else 0.0,
        alphas=_COARSE_GRID if schema.p > _MANY_TERMS else _GRID,
        l1_ratios=(L1_RATIOS[asked.penalty] if asked.l1_ratio is None else asked.l1_ratio,),
        scale=scale,
        folding=Folding(kind, Folding.count if asked.cv is None else asked.cv, asked.seed),
        one_se=asked.one_se,
        firth=asked.firth or "if separated",
        names=schema.term_names,
        inference=True,
    )


def model_of(
    learned: Learned,
    fit: Fit,
    command: str,
    se: str | None,
    held_out: Sequence[tuple[Dataset, Fit]] = (),
    lags: int | None = None,
) -> Model:
    """The model of a fit to the training rows. See `FitStatistics.uncertainty` for `held_out`."""
    schema = learned.schema
    labels = labels_of(schema, learned.row_number, lambda: learned.time_order().order)
    levels = span_of(schema, largest_category(schema.effects))
    statistics = assess(learned.train, fit, se, watched_columns(fit, labels), lags, levels)
    with one_blas_thread():
        summary, uncertainty = summarise(statistics, labels), statistics.uncertainty(held_out)
        known = identified(learned, statistics)
    learned = replace(learned, schema=known.schema) if schema.fills_all else known
    summary = replace(
        summary,
        n_dropped=learned.dropped,
        notes=(*learned.notes, *penalty_notes(learned, fit, summary), *summary.notes),
        test=score(learned.test, fit, schema.labels) if learned.test else None,
    )
    # One layout, as after loading, so that products round in the same way.
    coef, path = np.ascontiguousarray(fit.coef), fit.path and _thinned(fit.path)
    kept = replace(fit, coef=coef, path=path, moments=None, factorisation=None)
    schema = smeared(learned.schema, learned.train, fit.bare().linear_predictor)
    return Model(command, schema, kept, summary, uncertainty)


def _tested(model: Model, access: Access) -> Model:
    rows, dropped, notes = labelled_rows(model.schema, access, access.options.test)
    test = replace(score(rows, model.fit, model.schema.labels), n_dropped=dropped)
    said = (Note(note.kind, f"Test data: {note.message}") for note in notes)
    summary = replace(model.results, test=test, notes=(*model.results.notes, *said))
    return replace(model, results=summary)


def _fitted(learned: Learned, asked: Options, command: str) -> Model:
    request, se = request_of(asked, learned.schema), "cluster" if asked.cluster else asked.se
    if se == "HAC" and (times := learned.time_order()).order not in ("series", None):
        where = listing([*map(quote, times.names)]) or "the index"
        raise DataError(
            f"--se HAC takes the rows for one series, in their order, but the times in {where} go "
            "back or are shared: sort them by time. If they are in order already, add a column "
            "named period that counts them. For a panel, give --cluster its units."
        )
    if learned.schema.absorbed:
        return Model(**vars(absorbed_model(learned, partial(model_of, command=command, se=se))))
    if (category := LargeCategory.of(learned, asked)) and not request.family.squared:
        request = replace(request, solver=category.maximise)
    elif category and (fit := category.least_squares()):
        return model_of(learned, fit, command, se, lags=asked.lags)
    with in_the_tables_terms(learned):
        problem = problem_of(learned.train, request)
        fit = solution_of(problem)
    held_out: Sequence[tuple[Dataset, Fit]] = ()
    if asked.penalised and request.family.squared:
        try:
            held_out = held_out_fits(problem, learned.train, fit.alpha)
        except DataError:  # too few rows for folds, which leaves the model without intervals
            if asked.cv is not None:
                raise
    return model_of(learned, fit, command, se=se, held_out=held_out, lags=asked.lags)


def _thinned(path: Path) -> Path:
    step = max(1, min(path.coef.size // _PATH_CELLS, len(path.alphas) // _FEWEST_ALPHAS))
    arrays = {name: getattr(path, name)[::step].copy() for name in ("alphas", "coef", "intercept")}
    if path.coef.size > _PATH_CELLS:
        sizes = np.abs(arrays["coef"]).max(axis=0).clip(min=1e-18)
        places = 10 ** np.maximum(_PATH_DIGITS - np.ceil(np.log10(sizes)), 0)
        arrays["coef"] = np.round(arrays["coef"] * places) / places
    return replace(path, **arrays)
