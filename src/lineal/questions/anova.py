"""The type II test of each term, and the test of a model against a smaller one."""

from collections.abc import Sequence
from dataclasses import replace

from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.inference.covariance import Covariance
from lineal.inference.findings.coefficients import CAUTIOUS
from lineal.inference.labels import whole_terms
from lineal.inference.summary import JointTest, TestKind, WholeTerm
from lineal.inference.tabulate import joint_test, wald_test
from lineal.inference.wald import type_two, wald
from lineal.notes import Note, listing, quote
from lineal.questions.answer import Answer, AnswerRow
from lineal.questions.combinations import REFIT, Combiner
from lineal.questions.equations import in_any_order
from lineal.questions.nesting import added_terms, check_nested


def term_tests(model: FittedModel, error: str | None = None) -> Answer:
    """As car's `Anova`: each term is tested in the model without the terms that contain it.

    The parts of the interaction `error` are tested against its mean square, as in a split plot.
    """
    combiner, summary, terms = Combiner(model), model.results, whole_terms(model.schema)
    covariance, tests = _with_aliases(combiner), [_term_test(combiner, term) for term in terms]
    rows, notes = [_row(model, test) for test in tests], _notes(tests)
    if summary.firth and any(note.kind == "separation" for note in summary.notes):
        notes.append(Note("separation", f"The classes are separated. {CAUTIOUS}"))
    if error is not None:
        stratum, parts = _stratum(combiner, terms, str(error))
        for at in parts:
            rows[at] |= _against(tests[at], stratum)
        message = (
            f"Tested {listing([quote(terms[at].name) for at in parts])} against the mean square "
            f"of {quote(stratum.term)}, which is exact in a balanced design."
        )
        notes.append(Note("error-term", message))
    if _has_squares(model):
        squares = {"sum_sq": summary.fit.deviance, "mean_sq": model.uncertainty.sigma**2}
        rows.append(
            {"term": "Residuals", "df": covariance.df, **squares, "statistic": None, "p": None}
        )
    statistic = _kind(model) if covariance.df else "Wald chi2"
    title = f"Type II tests. {summary.title}"
    return Answer(title, combiner.subtitle(), rows, statistic, notes=notes)


def with_error_term(
    model: FittedModel, error: str, compared: Sequence[str], within: Sequence[str]
) -> FittedModel:
    """With that interaction's mean square in the residuals' place, to compare its columns."""
    terms = whole_terms(model.schema)
    stratum, parts = _stratum(Combiner(model), terms, error)
    whole = {terms[at].name for at in parts}
    if others := [name for name in (*compared, *within) if name not in whole]:
        remedy = "leave out --error"
        if not whole.isdisjoint(compared):
            remedy = (
                "within its levels, neither that error nor the residuals' is right alone. Compare "
                "over all of them"
            )
        raise LinealError(f"{quote(others[0])} is no part of {quote(error)}: {remedy}.")
    sigma = model.uncertainty.sigma * (stratum.statistic or 0.0) ** 0.5
    return replace(model, uncertainty=replace(model.uncertainty, sigma=sigma, df=stratum.df))


def _kind(model: FittedModel) -> TestKind:
    return "F" if _has_squares(model) else "Wald F"


def _term_test(combiner: Combiner, term: WholeTerm) -> JointTest:
    covariance = _with_aliases(combiner)
    found = type_two(covariance, combiner.coef, term)
    return wald_test(term.name, _kind(combiner.model), *found, covariance.df)


def _stratum(combiner: Combiner, terms: list[WholeTerm], error: str) -> tuple[JointTest, list[int]]:
    """The test of the error term, and the positions of the terms that it contains."""
    if not _has_squares(combiner.model):
        raise LinealError("--error is for a linear model with classical errors.")
    for whole in (term for term in terms if in_any_order(term.name) == in_any_order(error)):
        test = _term_test(combiner, whole)
        if not test.df:
            raise LinealError(f"Other terms determine {quote(error)}, so it cannot be the error.")
        if parts := [at for at, term in enumerate(terms) if whole.positions[0] in term.containing]:
            return test, parts
    raise LinealError(
        f"--error is an interaction that the model has beside its parts, as block:variety is in "
        f"y ~ block * variety + variety * dose, not {quote(error)}."
    )


def _against(test: JointTest, error: JointTest) -> AnswerRow:
    """Each F is a mean square over that of the residuals, which cancels."""
    if test.statistic is None or not error.statistic:
        return {"statistic": None, "p": None}
    ratio = joint_test(test.term, "F", test.statistic / error.statistic, test.df, error.df)
    return {"statistic": ratio.statistic, "p": ratio.p}


def nested_test(model: FittedModel, smaller: FittedModel) -> Answer:
    """F or the likelihood ratio. Robust errors have only Wald's test."""
    for one in (model, smaller):
        if one.results.fit.df_residual is None:
            raise LinealError(f"One of these models cannot be tested. {Combiner(one).lack}")
    model, smaller = sorted((model, smaller), key=lambda one: one.results.fit.df_residual or 0)
    combiner, summary, name = Combiner(model), model.results, "added terms"
    check_nested(model, smaller)
    # Firth's estimate has a higher deviance than the plain one, which must not count as a gain.
    if summary.se == "classical" and summary.firth >= smaller.results.firth:
        test = _deviance_test(name, combiner, smaller)
    else:
        found = wald(_with_aliases(combiner), combiner.coef, added_terms(model, smaller))
        test = wald_test(name, "Wald F", *found, summary.df)
    title = f"Against a smaller model. {summary.title}"
    return Answer(title, combiner.subtitle(), [_row(model, test)], test.kind, notes=_notes([test]))


def _deviance_test(name: str, combiner: Combiner, smaller: FittedModel) -> JointTest:
    more, less = combiner.model.results.fit, smaller.results.fit
    terms = (less.df_residual or 0) - (more.df_residual or 0)
    gain = max((less.deviance or 0.0) - (more.deviance or 0.0), 0.0)
    if not combiner.model.fit.family.has_dispersion:
        return joint_test(name, "LR chi2", gain, terms, None)
    dispersion = (more.sigma or combiner.for_tests().scale) ** 2
    return joint_test(name, "F", gain / terms / dispersion, terms, more.df_residual)


def _with_aliases(combiner: Combiner) -> Covariance:
    if combiner.lost_aliases:
        raise LinealError(f"This model has dependent columns. {REFIT}")
    return combiner.for_tests()


def _has_squares(model: FittedModel) -> bool:
    return model.fit.family.squared and model.results.se == "classical"


def _row(model: FittedModel, test: JointTest) -> AnswerRow:
    squares: AnswerRow = {"sum_sq": None, "mean_sq": None}
    if _has_squares(model) and test.statistic is not None:
        mean = test.statistic * model.uncertainty.sigma**2
        squares = {"sum_sq": mean * test.df, "mean_sq": mean}
    return {"term": test.term, "df": test.df, **squares, "statistic": test.statistic, "p": test.p}


def _notes(tests: list[JointTest]) -> list[Note]:
    aliased = [quote(test.term) for test in tests if not test.df]
    untested = [quote(test.term) for test in tests if test.df and test.p is None]
    notes = []
    if aliased:
        message = f"Other terms determine {listing(aliased)}, which leaves nothing there to test."
        notes.append(Note("unidentified", message))
    if untested:
        message = (
            f"The errors cannot test {listing(untested)}: there are too few clusters, or too few "
            "rows with a residual."
        )
        notes.append(Note("no-errors", message))
    return notes
