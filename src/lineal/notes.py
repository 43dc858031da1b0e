"""A note: something that lineal decided or found, and that the user should know."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Note:
    """`kind` is a fixed name for programs, such as "rows-dropped"; `message` is for people."""

    kind: str
    message: str


def count(number: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def quote(text: object) -> str:
    """A user's name or value inside a message: short, and with no control characters."""
    text = str(text)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def lacking(counts: Counter[str], what: str = "no") -> str:
    """As in "6 have no horsepower, 1 has no year", commonest first."""
    common = (+counts).most_common()
    said = [f"{n:,} {'has' if n == 1 else 'have'} {what} {quote(name)}" for name, n in common[:5]]
    return ", ".join(
        said + [f"and so on in {count(len(common) - 5, 'more column')}"] * (len(common) > 5)
    )


def listing(names: Sequence[str], most: int = 8) -> str:
    """As in "a, b and c", or "a, b and 12 more"."""
    shown = [*names] if len(names) <= most else [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join([", ".join(shown[:-1]), shown[-1]] if len(shown) > 1 else shown)


def unscored(lost: int, cause: str) -> list[Note]:
    """Of held-out rows, if any are lost."""
    message = f"Could not score {count(lost, 'held-out row')}: {cause}."
    return [Note("rows-dropped", message)] if lost else []


def tell(notes: Iterable[Note]) -> None:
    """Notes that have no place in a result go to the log, which is standard error by default."""
    for note in notes:
        logging.getLogger("lineal").warning("%s", note.message)
