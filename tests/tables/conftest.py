import numpy as np
import polars as pl
import pytest

from lineal.reading import columnar, files, text_blocks


@pytest.fixture
def shop():
    """A clean table with a column of each kind."""
    rng = np.random.default_rng(0)
    n = 60
    return pl.DataFrame(
        {
            "city": rng.choice(["Köln", "New York", "Zürich"], n),
            "day": (np.datetime64("2023-01-01") + rng.integers(700, size=n)).astype("M8[D]"),
            "size": rng.normal(3, 4, n).round(2),
            "visits": rng.integers(300, 9000, n),
            "open": rng.random(n) < 0.5,
            "sales": rng.normal(20_000, 3000, n).round(1),
        }
    )


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def small_pieces(monkeypatch):
    """Files of a few kilobytes are read as large ones are, in many pieces."""
    monkeypatch.setattr(text_blocks, "BLOCK_BYTES", 600)
    monkeypatch.setattr(text_blocks, "HEAD_BYTES", 300)
    monkeypatch.setattr(files, "_BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(columnar, "_PARQUET_CELLS", 1)
