"""Load the bundled tables, and build from them the objects that AIDA stores."""

import json
from dataclasses import dataclass
from importlib import resources
from typing import Any

import numpy as np
import pandas as pd

from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData
from pyintout.intervals.layouts import Seq

_DATA_DIRECTORY = resources.files("pyintout.datasets") / "data"


@dataclass(frozen=True, eq=False)
class Creditcard:
    """The result of `load_creditcard`."""

    microdata: pd.DataFrame
    min_max: pd.DataFrame
    centers_ranges: pd.DataFrame
    int_data: IntData


@dataclass(frozen=True, eq=False)
class Cars:
    """The result of `load_cars`."""

    microdata: pd.DataFrame
    int_data: IntData


@dataclass(frozen=True, eq=False)
class Entrecampos:
    """The result of `load_entrecampos`."""

    microdata_raw: pd.DataFrame
    microdata_transformed: pd.DataFrame
    min_max: pd.DataFrame
    int_data: IntData


def load_creditcard() -> Creditcard:
    """Load three people's card expenses of five kinds, over twelve months.

    Returns
    -------
    Creditcard
        ``microdata`` (1,000 × 7), and its 36 units ``{Name}_{Month}`` as ``min_max``,
        ``centers_ranges`` and ``int_data``, with triangular latent variables.

    References
    ----------
    Billard and Diday (2006), *Symbolic Data Analysis*, doi:10.1002/9780470090183.

    Examples
    --------
    >>> load_creditcard().int_data.shape
    (36, 5)
    """
    min_max = _read_table("creditcard_min_max.csv", index_col="unit", dtype={"unit": str})
    intervals = _build_intervals("creditcard", min_max, "LbUb_VarbyVar")
    names = [f"Var_{j}_{half}" for half in "CR" for j in range(1, intervals.shape[1] + 1)]
    values = np.hstack([intervals.center_values, intervals.range_values])
    centers_ranges = pd.DataFrame(values, min_max.index, names)
    return Creditcard(_read_table("creditcard_microdata.csv"), min_max, centers_ranges, intervals)


def load_cars() -> Cars:
    """Load the price, engine capacity, top speed and acceleration of 27 car models.

    Returns
    -------
    Cars
        ``microdata`` (the bounds and ``class``) and ``int_data``, which has the natural logarithm
        of the price, and uniform latent variables.

    References
    ----------
    Duarte Silva and Brito, the R package MAINT.Data.

    Examples
    --------
    >>> load_cars().int_data.shape
    (27, 4)
    """
    table = _read_table("cars.csv", index_col="model", dtype={"class": "category"})
    log_table = table.assign(LB_Price=np.log(table["LB_Price"]), UB_Price=np.log(table["UB_Price"]))
    return Cars(table, _build_intervals("cars", log_table, "LbUb_VarbyVar"))


def load_entrecampos() -> Entrecampos:
    """Load hourly air quality at Entrecampos, Lisbon, from 2019 to 2021.

    Returns
    -------
    Entrecampos
        ``microdata_raw`` (26,304 × 11, in µg/m³); ``microdata_transformed``, log10(x + 1) without
        benzene; and the 1,096 days as ``min_max`` and ``int_data``, with KDE latent parameters.
        The intervals were made after gaps were interpolated, so aggregating the microdata does
        not reproduce them.

    References
    ----------
    Portuguese Environment Agency (QualAr); Loureiro, Oliveira, Brito and Oliveira (2025),
    doi:10.1007/978-3-031-68949-9_25.

    Examples
    --------
    >>> load_entrecampos().int_data.shape
    (1096, 8)
    """
    raw = _read_table("entrecampos_microdata.csv.gz", parse_dates=["Timestamp", "Day"])
    keys = raw[["Timestamp", "Day"]]
    pollutants = raw[sorted(set(raw.columns) - {*keys.columns, "Benzene"})]
    transformed = keys.join(pollutants.add(1).transform("log10"))
    min_max = _read_table("entrecampos_min_max.csv.gz")
    intervals = _build_intervals(
        "entrecampos", min_max.set_index("Day").rename_axis(None), "AllLb_AllUb"
    )
    return Entrecampos(raw, transformed, min_max.astype({"Day": raw["Day"].dtype}), intervals)


def _read_table(name: str, **options: Any) -> pd.DataFrame:
    with resources.as_file(_DATA_DIRECTORY / name) as path:
        table: pd.DataFrame = pd.read_csv(path, **options)
    return table.rename_axis(None)


def _build_intervals(name: str, table: pd.DataFrame, seq: Seq) -> IntData:
    settings = json.loads((_DATA_DIRECTORY / "intervals.json").read_text(encoding="utf-8"))[name]
    return int_data(table, seq, **settings)
