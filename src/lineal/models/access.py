"""Reach the user's data as the options say: how to read it, and where the passes run."""

import logging
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from lineal.data import Dataset
from lineal.notes import Note
from lineal.options import Options
from lineal.reading.table import Progress
from lineal.terms.apply_schema import Applied, apply_schema
from lineal.terms.learn import Learned, learn
from lineal.terms.schema import Schema


@dataclass(frozen=True)
class Access:
    """What it reads may be used only until `accessing` ends, which closes the cluster's client."""

    options: Options
    progress: Progress | None = None
    client: Any = None

    def learn(self, data: Any, penalised: bool) -> Learned:
        """The schema and the rows to fit. A penalised fit gives every level a term."""
        return learn(data, self.options, not penalised, client=self.client, progress=self.progress)

    def apply_schema(
        self, schema: Schema, data: Any, keep: Sequence[str] = (), labelled: bool = False
    ) -> Applied:
        """New data, encoded as the training rows were."""
        where = {"client": self.client, "progress": self.progress}
        return apply_schema(schema, data, self.options, keep=keep, labelled=labelled, **where)

    def labelled(self, schema: Schema, data: Any) -> tuple[Dataset, int, list[Note]]:
        """The rows that can be scored, the number of the others, and what to say of them."""
        applied = self.apply_schema(schema, data, labelled=True)
        dataset, tally = applied.dataset()
        return dataset, tally.dropped, [*applied.notes, *tally.notes()]


@contextmanager
def accessing(options: Options, progress: Progress | None = None) -> Iterator[Access]:
    """Access on this machine, or on the cluster that the options name."""
    with ExitStack() as stack:
        client = None
        if options.scheduler is not None:
            from lineal.data.cluster import connect

            client = connect(options.scheduler)
            stack.callback(client.close)
        yield Access(options, progress, client)


@contextmanager
def rereadable(data: Any) -> Iterator[Any]:
    """The same data, with a pipe saved in a private folder."""
    piped = isinstance(data, str) and (data == "-" or Path(data).is_fifo())
    if not piped:
        yield data
        return
    with TemporaryDirectory(prefix="lineal-") as folder:
        path = Path(folder, "input")
        with path.open("wb") as file, sys.stdin.buffer if data == "-" else open(data, "rb") as pipe:
            shutil.copyfileobj(pipe, file)
        yield path


def tell(notes: Iterable[Note]) -> None:
    """Notes that have no place in a result go to the log, which is standard error by default."""
    for note in notes:
        logging.getLogger("lineal").warning("%s", note.message)
