"""Real databases for the exported SQL. PostgreSQL is a private server on a Unix socket."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import duckdb
import psycopg
import pytest


@pytest.fixture(scope="session")
def postgres():
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    programs = Path(found[0]).parent
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root

    def run(program, *arguments):
        command = [programs / program, "-D", "data", *arguments]
        subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

    # Not pytest's folder: that is private to its owner, and too deep for a socket's name.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        run("initdb", "--username=test", "--auth=trust", "--encoding=UTF8", "--no-locale", "-N")
        run("pg_ctl", "start", "--log=log", "-o", f"-F -k {folder} -c listen_addresses=")
        try:
            with psycopg.connect(host=folder, user="test", dbname="postgres") as connection:
                connection.autocommit = True
                yield connection
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def database(request):
    """A dialect's name, and an open connection that speaks it."""
    if request.param == "postgres":
        yield request.param, request.getfixturevalue("postgres")
        return
    module = {"sqlite": sqlite3, "duckdb": duckdb}[request.param]
    with closing(module.connect(":memory:")) as connection:
        yield request.param, connection
