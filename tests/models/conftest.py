import polars as pl
import pytest
from support import HOUSES


@pytest.fixture(scope="session")
def houses():
    return pl.read_csv(HOUSES, try_parse_dates=True)
