"""Hashes of the input, and the versions that computed the result."""

import hashlib
import platform
from importlib import metadata
from pathlib import Path

import numpy as np
import pandas as pd

from pyintout._utils.messages import format_count, format_labels
from pyintout._version import __version__
from pyintout.intervals.container import IntData
from pyintout.ranking.distances import Dist

_LIBRARIES = ("numpy", "scipy", "pandas", "numba")
_MAX_COLUMN_NAMES = 50


def describe_file(path: Path) -> str:
    """Return a file's name, size and SHA-256, as ``sha256sum`` computes it."""
    if path.exists() and not path.is_file():
        return f"{path.name}: not a regular file, so it is not hashed"
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return f"{path.name}, {format_count(path.stat().st_size, 'byte')}, SHA-256 {digest}"


def describe_data(data: IntData | Dist | pd.DataFrame) -> str:
    """Return the row count, the column names and a hash of the values of `data`."""
    digest = hashlib.sha256()
    if isinstance(data, Dist):
        digest.update(np.ascontiguousarray(data.to_numpy(), "<f8").data)
        row_count = format_count(len(data.labels), "row")
        return f"distances between {row_count}; SHA-256 {digest.hexdigest()}"
    if isinstance(data, IntData):
        for values in (data.center_values, data.range_values):
            digest.update(np.ascontiguousarray(values, "<f8").data)
    else:
        digest.update(pd.util.hash_pandas_object(data, index=False).to_numpy("<u8").tobytes())
    names = format_labels(data.columns, _MAX_COLUMN_NAMES, style="prose")
    return (
        f"{format_count(len(data), 'row')} of {names}; SHA-256 of the values {digest.hexdigest()}"
    )


def list_versions() -> str:
    """List the versions of the software that affects the results."""
    libraries = [f"{name} {metadata.version(name)}" for name in _LIBRARIES]
    return ", ".join([f"pyintout {__version__}", f"Python {platform.python_version()}", *libraries])
