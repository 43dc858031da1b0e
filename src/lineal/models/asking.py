"""The questions that a model of a table answers."""

from typing import TYPE_CHECKING, Any

from lineal.data import Floats, one_blas_thread
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.models.absorbed_levels import refuse_absorbed
from lineal.options import SOURCE, Options, takes
from lineal.reading.access import Progress, accessing
from lineal.rules import check_setting

if TYPE_CHECKING:  # they need SciPy, which a model that only predicts does not
    import polars as pl

    from lineal.questions.answer import Answer


class Answering(FittedModel):
    """Each answer follows the standard errors that the model was fitted with."""

    def coefficients(self, level: float | None = None) -> "pl.DataFrame":
        """The coefficient table as a Polars frame, by default at the summary's level."""
        from lineal.inference.tabulate import at_level
        from lineal.questions.answer import frame_of

        summary = self.results if level is None else at_level(self.results, level)
        return frame_of(summary.to_dict()["coefficients"])

    def covariance(self, level: float = 0.95) -> Floats:
        """Of the coefficients, in their table's order. It is NaN where they have no error."""
        from lineal.questions.combinations import Combiner

        check_setting("level", level)
        return Combiner(self).matrix()

    def test(self, *hypotheses: str, level: float = 0.95) -> "Answer":
        """Test equations in the coefficients, such as `"a = 2*b"`: each by itself, and jointly."""
        from lineal.questions.hypotheses import hypothesis_tests

        check_setting("level", level)
        listed = len(hypotheses) == 1 and isinstance(hypotheses[0], list | tuple)
        return hypothesis_tests(self, hypotheses[0] if listed else hypotheses, level)

    def anova(
        self, smaller: FittedModel | None = None, level: float = 0.95, *, error: str | None = None
    ) -> "Answer":
        """The type II test of each term; or the test between two nested models of the same rows.

        The parts of the interaction `error` are tested against it, as a split plot needs.
        """
        from lineal.questions.anova import nested_test, term_tests

        check_setting("level", level)
        if smaller is None:
            return term_tests(self, error)
        if error is not None:
            raise LinealError("--error is for the terms of one model: give no second one.")
        if not isinstance(smaller, FittedModel):
            raise LinealError("anova compares with a model from lineal.fit or lineal.load.")
        return nested_test(self, smaller)

    @takes(SOURCE)
    def effects(
        self,
        data: Any,
        of: Any = None,
        *,
        by: Any = None,
        at: Any = None,
        level: float = 0.95,
        progress: Progress | None = None,
        **source: Any,
    ) -> "Answer":
        """Average marginal effects over these rows, on the scale of the prediction.

        `by` averages within groups of rows. `at={"x": [1, 2]}` sets every row to each value first.
        """
        from lineal.questions.effects import Averaging

        if not self.schema.family.squared:  # a linear model's do not depend on absorbed effects
            refuse_absorbed(self, "average effects but a linear model's")
        check_setting("level", level)
        with accessing(Options.of(SOURCE, **source), progress) as access, one_blas_thread():
            return Averaging(self, access, data, by, at).effects(of, level)

    @takes(SOURCE)
    def means(
        self,
        data: Any,
        of: Any = None,
        *,
        by: Any = None,
        at: Any = None,
        pairwise: bool = False,
        error: str | None = None,
        level: float = 0.95,
        progress: Progress | None = None,
        **source: Any,
    ) -> "Answer":
        """The mean prediction with every row set to each level `of` some columns.

        `by` and `at` are as in `effects`. `pairwise` gives each later level less each earlier one,
        which in a split plot is tested against the interaction `error`.
        """
        from lineal.questions.effects import Averaging

        refuse_absorbed(self, "adjusted means")
        check_setting("level", level)
        check_setting("flag", pairwise, "pairwise")
        with accessing(Options.of(SOURCE, **source), progress) as access, one_blas_thread():
            return Averaging(self, access, data, by, at).means(of, bool(pairwise), level, error)
