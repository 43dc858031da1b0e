"""A fitted model of a table: it predicts, explains, saves and exports itself."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from lineal.data import Dataset, Floats, Rows, lazy
from lineal.destinations import Destination, check_apart, replacing
from lineal.errors import LinealError
from lineal.inference.evaluation import at_threshold, score
from lineal.inference.summary import Summary
from lineal.models import predictions
from lineal.models.absorbed_levels import effects_frame, refuse_absorbed
from lineal.models.asking import Answering
from lineal.notes import Note, quote, tell
from lineal.options import READING, SOURCE, Options, split_names, takes
from lineal.reading.access import Access, Progress, accessing
from lineal.rules import check_setting
from lineal.scoring.scores import Scores
from lineal.solvers.result import Fit
from lineal.terms.apply_schema import apply_schema, labelled_rows
from lineal.terms.back_transform import PREDICTED, BackTransform
from lineal.terms.expression import Expression
from lineal.terms.factors import Power


class Model(Answering):
    """From `lineal.fit` or `lineal.load`. It holds no training rows.

    Methods take the data as `lineal.fit` does, and its options for reading a file. Rows that they
    cannot score are counted in the "lineal" log, which goes to standard error by default.
    """

    def __repr__(self) -> str:
        return f"<lineal.Model: {self.results.title}>"

    def _repr_html_(self) -> str:
        return self.results._repr_html_()

    def summary(self) -> Summary:
        """The coefficients, scores and notes. It prints as a table, and has `to_dict`."""
        return self.results

    def absorbed(self) -> Any:
        """A Polars frame with the `column`, `level` and `effect` of each absorbed level."""
        return effects_frame(self)

    @takes(SOURCE)
    def predict(
        self,
        data: Any,
        *,
        interval: float | None = None,
        interval_kind: str | None = None,
        interval_method: str = "auto",
        back_transform: bool = False,
        threshold: float | None = None,
        keep: Any = (),
        output: Destination | None = None,
        progress: Progress | None = None,
        **source: Any,
    ) -> Any:
        """A frame of the kind that went in, with a row for each input row.

        It has the columns in `keep`; `prediction`; for classes, the probabilities; and with an
        `interval` such as 0.95, `low` and `high`. They are null where a row cannot be scored.
        `back_transform` gives a transformed target in its own units, and from the probability
        `threshold` the positive class is predicted.
        With an `output`, the rows are written there as CSV, and nothing is returned.
        """
        bounds, needs_weights, family = None, False, self.schema.family
        if interval_kind == "prediction" and not (family.squared or family.categorical):
            raise LinealError(
                "This model has an interval for its mean, and none for a new row's own value, "
                "which varies far more. Give --interval-kind confidence."
            )
        interval_kind = "prediction" if interval_kind is None else interval_kind
        if interval is not None:
            refuse_absorbed(self, "interval")
            asked: Any = {"level": interval, "kind": interval_kind, "method": interval_method}
            self.uncertainty.check(**asked)
            bounds = partial(self.uncertainty.bounds, **asked)
            weighted = self.schema.weights is not None and family.squared
            needs_weights = weighted and interval_kind == "prediction"
        elif (interval_kind, interval_method) != ("prediction", "auto"):
            raise LinealError(
                "--interval-kind and --interval-method need --interval, such as 0.95."
            )
        self._check_threshold(threshold)
        of_mean, back = interval_kind == "confidence", self._back(back_transform)
        columns = predictions.PredictionColumns(
            self.schema, self.fit, bounds, of_mean, needs_weights, back, threshold
        )
        with accessing(Options.of(SOURCE, **source), progress) as access:
            replay = partial(
                apply_schema, self.schema, keep=split_names(keep), needs_weights=needs_weights
            )
            frame = None
            if output is None:
                frame = predictions.joined(replay, access, columns, data)
            else:
                check_apart(data, output)
                with replacing(output) as file:
                    predictions.write(replay(access, data), columns, file)
        tell(self._unsaid[bool(back_transform)])
        return frame

    @takes(SOURCE)
    def evaluate(
        self,
        data: Any,
        *,
        back_transform: bool = False,
        threshold: float | None = None,
        progress: Progress | None = None,
        **source: Any,
    ) -> Scores:
        """Scores of what `predict` gives on labelled rows. They print, and have `to_dict`."""
        self._check_threshold(threshold)
        back = self._back(back_transform)
        with accessing(Options.of(SOURCE, **source), progress) as access:
            dataset, dropped, notes = labelled_rows(self.schema, access, data)
            tell(notes if back_transform else [*notes, *self._scale("Scores")])
            if back:
                scores = dataset.reduce(partial(back.errors, partial(_means, self.fit))).scores()
            else:
                scores = score(dataset, self.fit, self.schema.labels)
            if self.results.positive is not None:
                scores = at_threshold(scores, dataset, self.fit, threshold)
        return replace(scores, n_dropped=dropped)

    @takes(READING)
    def diagnose(self, data: Any, *, keep: Any = (), **reading: Any) -> Any:
        """For each training row: its fitted value, residuals, leverage and Cook's distance."""
        refuse_absorbed(self, "diagnosis of rows")
        access = Access(Options.of(READING, **reading))
        replay = partial(apply_schema, self.schema, keep=split_names(keep), labelled=True)
        columns = partial(self.uncertainty.diagnose, fit=self.fit)
        return predictions.joined(replay, access, columns, data)

    @takes(READING)
    def figures(self, data: Any = None, **reading: Any) -> dict[str, Any]:
        """The report's Matplotlib figures, by name. Those of residuals need labelled `data`."""
        from lineal.display.figures import figures

        return figures(self, self._labelled(data, reading))

    @takes(READING)
    def report(self, path: Destination, data: Any = None, **reading: Any) -> None:
        """Write one HTML page that opens offline. Its plots of residuals need labelled `data`."""
        from lineal.display.page import render

        check_apart(data, path)
        with replacing(path) as file:
            file.write(render(self, self._labelled(data, reading)).encode())

    def save(self, path: Destination) -> None:
        """Write the model file, which `lineal.load` reads."""
        from lineal.models.file import encode_model

        with replacing(path) as file:
            file.write(encode_model(self))

    def to_sql(
        self, dialect: str = "sqlite", column: str | None = None, *, back_transform: bool = False
    ) -> str:
        """One SQL expression over the raw columns, for "sqlite", "duckdb" or "postgres".

        It gives one `column` of `predict`: by default `probability` for two classes, and
        otherwise `prediction`.
        """
        from lineal.export.sql import to_sql

        return to_sql(self.schema, self.fit, dialect, column, self._undoing(back_transform))

    def to_onnx(self, *, back_transform: bool = False) -> Any:
        """An `onnx.ModelProto` with an input for each raw column."""
        from lineal.export.onnx import to_onnx

        return to_onnx(self.schema, self.fit, self._undoing(back_transform))

    def export(
        self,
        to: str,
        output: Destination | None = None,
        *,
        back_transform: bool = False,
        **sql: str | None,
    ) -> None:
        """Write `to_sql` or `to_onnx` to a file. SQL goes to standard output by default."""
        if to not in ("sql", "onnx"):
            raise LinealError(f"--to is 'sql' or 'onnx', not {to!r}.")
        given = {name: value for name, value in sql.items() if value is not None}
        if to == "onnx" and (given or output is None):
            raise LinealError("--to onnx needs --output FILE, and takes no --dialect or --column.")
        with replacing(output or "-") as file:
            if to == "sql":
                file.write(self.to_sql(**given, back_transform=back_transform).encode() + b"\n")
            else:
                file.write(self.to_onnx(back_transform=back_transform).SerializeToString())

    def _back(self, asked: bool) -> BackTransform | None:
        """A target that is not transformed is in its own units already."""
        is_plain = isinstance(self.schema.response, Power)
        return None if is_plain or not asked else BackTransform.of(self.schema, self.results.n)

    def _undoing(self, asked: bool) -> Expression:
        return back.mean if (back := self._back(asked)) else PREDICTED

    @lazy
    def _unsaid(self) -> tuple[Iterator[Note], Iterator[Note]]:
        """Without and with a back-transform. They are used up, since a server asks many times."""
        return iter(self._scale("Predictions")), iter([*self._uneven_smearing()])  # these pickle

    def _uneven_smearing(self) -> Iterator[Note]:
        spread = self.uncertainty.spread
        if self.schema.smearing and (self.schema.weights or (spread and len(spread.knots) > 1)):
            yield Note(
                "scale",
                "The residuals spread unevenly, or have weights, so the means are too low where "
                "the spread is wide. For the mean of each row, fit the column itself with "
                "--family gamma.",
            )

    def _scale(self, subject: str) -> list[Note]:
        name, target = quote(self.schema.target_name), quote(self.schema.target.name)
        message = f"{subject} are of {name}. For the units of {target}, give --back-transform."
        return [] if isinstance(self.schema.response, Power) else [Note("scale", message)]

    def _check_threshold(self, threshold: object) -> None:
        if threshold is None:
            return
        if self.results.positive is None:
            raise LinealError("--threshold is for a model of two classes.")
        check_setting("threshold", threshold, "--threshold")

    def _labelled(self, data: Any, reading: dict[str, Any]) -> Dataset | None:
        access = Access(Options.of(READING, **reading))
        return None if data is None else labelled_rows(self.schema, access, data)[0]


def _means(fit: Fit, rows: Rows) -> Floats:
    return fit.family.mean(fit.linear_predictor(rows))


def load(path: Destination) -> Model:
    """Read a file from `Model.save`. Loading runs no code from it."""
    from lineal.models.file import read_model

    return Model(**vars(read_model(path)))
