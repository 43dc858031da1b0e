"""The model file: JSON with a format version and a checksum. docs/model-format.md describes it."""

from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from lineal.destinations import Destination, as_path
from lineal.errors import DataError
from lineal.models.model import Model
from lineal.models.plain_json import checksum, from_plain, to_json, to_plain
from lineal.version import __version__

FORMAT, VERSION = "lineal-model", 1


def encode(model: Model) -> bytes:
    """The contents of a model's file."""
    body = to_json(to_plain(model), b"\n  ")
    head = {
        "format": FORMAT,
        "format_version": VERSION,
        "lineal_version": __version__,
        "checksum": checksum(msgspec.json.decode(body)),
        "model": msgspec.Raw(body),
    }
    lines = (b"  %b: %b" % (to_json(key), to_json(value)) for key, value in head.items())
    return b"{\n%b\n}\n" % b",\n".join(lines)


def load(path: Destination) -> Model:
    """Read a file from `Model.save`. Loading runs no code from it."""
    saved = _read(as_path(path))
    version = saved.get("format_version")
    if type(version) is int and version > VERSION:
        raise DataError(
            f"{path} has format version {version}, from a newer lineal. This one reads up to "
            f"version {VERSION}: upgrade lineal."
        )
    try:
        if version != VERSION:
            raise ValueError("it has no known format_version")
        if saved.get("checksum") != checksum(saved.get("model")):
            raise ValueError("its contents do not match its checksum")
        model = from_plain(saved.get("model"), Model)
        _check_parts_agree(model)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise _damaged(path, error) from error
    return model


def _read(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            # Editors may add a byte-order mark. A data file given by mistake is not read whole.
            start = file.read(1024).removeprefix(b"\xef\xbb\xbf")
            saved = msgspec.json.decode(start + file.read()) if start.lstrip()[:1] == b"{" else {}
    except OSError as error:
        raise DataError(f"Cannot read the model {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from error
    if saved.get("format") != FORMAT:
        raise DataError(f"{path} is not a lineal model file. Make one with `lineal fit --save`.")
    return saved


def _damaged(path: Destination, cause: Exception) -> DataError:
    return DataError(f"The model file {path} is damaged: {cause}. Restore it, or fit it again.")


def _check_parts_agree(model: Model) -> None:
    fit, p, classes = model.fit, model.schema.p, len(model.schema.classes)
    outputs = classes if classes > 2 else 1
    if (fit.coef.shape, fit.intercept.shape, fit.classes) != ((p, outputs), (outputs,), classes):
        raise ValueError("its coefficients do not fit its terms")
    if not (np.isfinite(fit.coef).all() and np.isfinite(fit.intercept).all()):
        raise ValueError("a coefficient is not finite")
    if not model.uncertainty.fits(p):
        raise ValueError("its covariance does not fit its terms")
