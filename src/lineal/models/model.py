"""A fitted model of a table: it predicts, explains, saves and exports itself."""

from dataclasses import replace
from functools import partial
from typing import Any

from lineal.data import Dataset
from lineal.destinations import Destination, check_apart, replacing
from lineal.errors import LinealError
from lineal.fitted import FittedModel
from lineal.inference.evaluation import score
from lineal.inference.summary import Summary
from lineal.models import predictions
from lineal.notes import tell
from lineal.options import READING, SOURCE, Options, split_names, takes
from lineal.reading.access import Access, Progress, accessing
from lineal.scoring.scores import Scores
from lineal.terms.apply_schema import apply_schema, labelled_rows


class Model(FittedModel):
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

    @takes(SOURCE)
    def predict(
        self,
        data: Any,
        *,
        interval: float | None = None,
        interval_kind: str = "prediction",
        interval_method: str = "auto",
        keep: Any = (),
        output: Destination | None = None,
        progress: Progress | None = None,
        **source: Any,
    ) -> Any:
        """A frame of the kind that went in, with a row for each input row.

        It has the columns in `keep`; `prediction`; for classes, the probabilities; and with an
        `interval` such as 0.95, `low` and `high`. They are null where a row cannot be scored.
        With an `output`, the rows are written there as CSV, and nothing is returned.
        """
        bounds, needs_weights = None, False
        if interval is not None:
            asked: Any = {"level": interval, "kind": interval_kind, "method": interval_method}
            self.uncertainty.check(**asked)
            bounds = partial(self.uncertainty.bounds, **asked)
            weighted = self.schema.weights is not None and self.schema.family.squared
            needs_weights = weighted and interval_kind == "prediction"
        elif (interval_kind, interval_method) != ("prediction", "auto"):
            raise LinealError(
                "--interval-kind and --interval-method need --interval, such as 0.95."
            )
        columns = partial(predictions.predicted, self.schema, self.fit, bounds, needs_weights)
        with accessing(Options.of(SOURCE, **source), progress) as access:
            replay = partial(
                apply_schema, self.schema, keep=split_names(keep), needs_weights=needs_weights
            )
            if output is None:
                return predictions.joined(replay, access, columns, data)
            check_apart(data, output)
            with replacing(output) as file:
                return predictions.write(replay(access, data), columns, file)

    @takes(SOURCE)
    def evaluate(self, data: Any, *, progress: Progress | None = None, **source: Any) -> Scores:
        """Scores on labelled rows. They print as a table, and have `to_dict`."""

        with accessing(Options.of(SOURCE, **source), progress) as access:
            dataset, dropped, notes = labelled_rows(self.schema, access, data)
            tell(notes)
            return replace(score(dataset, self.fit, self.schema.labels), n_dropped=dropped)

    @takes(READING)
    def diagnose(self, data: Any, *, keep: Any = (), **reading: Any) -> Any:
        """For each training row: its fitted value, residuals, leverage and Cook's distance."""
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

    def to_sql(self, dialect: str = "sqlite", column: str | None = None) -> str:
        """One SQL expression over the raw columns, for "sqlite", "duckdb" or "postgres".

        It gives one `column` of `predict`: by default `probability` for two classes, and
        otherwise `prediction`.
        """
        from lineal.export.sql import to_sql

        return to_sql(self.schema, self.fit, dialect, column)

    def to_onnx(self) -> Any:
        """An `onnx.ModelProto` with an input for each raw column."""
        from lineal.export.onnx import to_onnx

        return to_onnx(self.schema, self.fit)

    def export(self, to: str, output: Destination | None = None, **sql: str | None) -> None:
        """Write `to_sql` or `to_onnx` to a file. SQL goes to standard output by default."""
        if to not in ("sql", "onnx"):
            raise LinealError(f"--to is 'sql' or 'onnx', not {to!r}.")
        given = {name: value for name, value in sql.items() if value is not None}
        if to == "onnx" and (given or output is None):
            raise LinealError("--to onnx needs --output FILE, and takes no --dialect or --column.")
        with replacing(output or "-") as file:
            if to == "sql":
                file.write(self.to_sql(**given).encode() + b"\n")
            else:
                file.write(self.to_onnx().SerializeToString())

    def _labelled(self, data: Any, reading: dict[str, Any]) -> Dataset | None:
        access = Access(Options.of(READING, **reading))
        return None if data is None else labelled_rows(self.schema, access, data)[0]


def load(path: Destination) -> Model:
    """Read a file from `Model.save`. Loading runs no code from it."""
    from lineal.models.file import read_model

    return Model(**vars(read_model(path)))
