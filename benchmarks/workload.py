"""What a workload consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Entrant:
    """`prepare(data, setting)` is not timed: it imports, and lays out the data as preferred.

    It returns the call to time, which returns what the workload's `objective` scores. `settings`
    are tolerances, from loose to tight: the first that reaches equal accuracy counts. A call that
    starts a process says so with `whole_process`, and is charged that process's memory.
    """

    name: str
    prepare: Callable[[Any, Any], Callable[[], Any]]
    settings: Sequence[Any] = (None,)
    whole_process: bool = False
    # The environment variable that names this entrant's Python, if it needs its own.
    python: str | None = None


@dataclass(frozen=True)
class Workload:
    """`make(seed, folder, **shape)` builds the data; `folder` is a scratch folder for files.

    `objective(data, answer)` is a number, or one for each alpha. The first entrant is lineal.
    """

    name: str
    title: str
    goal: float
    make: Callable[..., Any]
    shape: dict[str, Any]
    objective: Callable[[Any, Any], Any]
    entrants: Sequence[Entrant]
