"""A model of a table as plain records, which figures, exports and the model file all read."""

from dataclasses import dataclass

from lineal.inference.summary import Summary
from lineal.inference.uncertainty import Uncertainty
from lineal.solvers.result import Fit
from lineal.terms.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class FittedModel:
    """It holds no training rows."""

    # The shell command that fits it again.
    command: str
    schema: Schema
    fit: Fit
    results: Summary
    uncertainty: Uncertainty
