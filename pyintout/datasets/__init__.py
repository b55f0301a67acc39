"""AIDA's example data. The credits and the license are in ``data/NOTICE.md``."""

from pyintout.datasets.loaders import (
    Cars,
    Creditcard,
    Entrecampos,
    load_cars,
    load_creditcard,
    load_entrecampos,
)

__all__ = ["Cars", "Creditcard", "Entrecampos", "load_cars", "load_creditcard", "load_entrecampos"]
