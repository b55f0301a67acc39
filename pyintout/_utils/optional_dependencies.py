"""Optional dependencies."""

import importlib
from types import ModuleType

from pyintout.exceptions import MissingDependencyError


def is_dask_collection(table: object) -> bool:
    """Return whether `table` is a Dask collection, without importing Dask."""
    return hasattr(table, "__dask_graph__")


def import_optional(module: str, extra: str) -> ModuleType:
    """Import `module`, or raise an error that names the `extra` that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise MissingDependencyError(
            f"{error.name} is not installed; it is in pyintout's '{extra}' extra: "
            f'run pip install ".[{extra}]" in the pyintout source directory',
            name=error.name,
        ) from None
