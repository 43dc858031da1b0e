import shlex
import shutil
from typing import NamedTuple

import pytest
from support import HOUSES

import lineal
from lineal.cli import run


class Done(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working folder, which holds houses.csv and model.json."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(HOUSES, tmp_path)
    lineal.fit("houses.csv", "price", save="model.json")
    return tmp_path


@pytest.fixture
def command(folder, capsys):
    """Run a command line in this process."""
    return lambda line: Done(run(shlex.split(line)), *capsys.readouterr())
