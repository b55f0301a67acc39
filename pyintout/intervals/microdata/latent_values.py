"""The latent value of each record within its group's intervals."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import IndexArray
from pyintout._utils.groups import GroupKeys, format_group_labels
from pyintout._utils.labels import is_default_index
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout.exceptions import InputError, InputTypeError
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData
from pyintout.intervals.latent.options import match_variables
from pyintout.intervals.layouts import Seq
from pyintout.intervals.microdata.bounds import check_endpoint_tolerance, compute_latent_values
from pyintout.intervals.microdata.records import Records
from pyintout.tables.frames import to_pandas


def get_latent_var(
    microdata: pd.DataFrame | ArrayLike,
    macrodata: IntData | pd.DataFrame | ArrayLike,
    agrby: GroupKeys,
    agrlevels: ArrayLike | None = None,
    seq: Seq | None = None,
    *,
    endpoint_tol: float = 1e-9,
) -> pd.DataFrame:
    """Return each record's latent value in its group's intervals, U = 2 (x − center) / range.

    Parameters
    ----------
    microdata : DataFrame or array-like of shape (n_records, p)
        The records.
    macrodata : IntData, or a table that `int_data` reads
        The intervals. Variables are matched by name; if names differ, by position, with a warning.
    agrby : str, pandas.Grouper, list of these, or array-like of shape (n_records,)
        The names of the key columns, or one label per row, as in `micro2int_data`.
    agrlevels : array-like of shape (n,), optional
        The group of each row of `macrodata`. By default its row labels or, if it has none, the
        groups in order.
    seq : str, optional
        The layout of a table's columns, as in `int_data`.
    endpoint_tol : float, default 1e-9
        How close to ±1 an endpoint is, as in `micro2int_data`.

    Returns
    -------
    DataFrame of shape (n_records, p)
        Labeled like the records. NaN marks endpoints, zero ranges, missing values, and groups
        that have no interval. A record outside its interval has |U| > 1.

    References
    ----------
    Oliveira, Azeitona, Pacheco and Valadas (2022). Association measures for interval variables.
    Advances in Data Analysis and Classification 16, 491–520.

    Examples
    --------
    >>> import pandas as pd
    >>> import pyintout as po
    >>> readings = pd.DataFrame({"site": list("aaaa"), "heat": [10, 12, 17, 20]})
    >>> po.get_latent_var(readings, po.micro2int_data(readings, "site"), "site")
       heat
    0   NaN
    1  -0.6
    2   0.4
    3   NaN
    """
    check_endpoint_tolerance(endpoint_tol)
    if is_dask_collection(microdata):
        raise InputTypeError(
            "get_latent_var needs the records in memory: call it through map_partitions, or let "
            "micro2int_data estimate the latent moments"
        )
    records = Records.read(microdata, agrby)
    data = macrodata if isinstance(macrodata, IntData) else int_data(macrodata, seq)
    order = match_variables(records.columns, data.columns, "macrodata")
    is_multi_index = isinstance(data.index, pd.MultiIndex)
    groups = records.groups if is_multi_index else format_group_labels(records.groups)
    rows = _find_group_rows(groups, data.index, agrlevels)
    codes = np.append(rows, -1)[records.codes]
    latent = np.empty((len(codes), len(order)), order="F")
    for j, (values, k) in enumerate(zip(records.variables, order, strict=True)):
        centers, ranges = data.center_values[:, k], data.range_values[:, k]
        latent[:, j] = compute_latent_values(values, codes, centers, ranges, endpoint_tol)
    return pd.DataFrame(latent, records.index.copy(), records.columns.copy(), copy=False)


def _find_group_rows(groups: pd.Index, index: pd.Index, agrlevels: ArrayLike | None) -> IndexArray:
    """Find each group's row of the macrodata, or −1."""
    has_labels = index.name is not None or not is_default_index(index)
    if agrlevels is not None:
        levels = pd.Index(to_pandas(agrlevels))  # type: ignore[call-overload]
        if len(levels) != len(index) or not levels.is_unique:
            raise InputError(
                f"agrlevels must be {len(index)} distinct labels, one per interval row"
            )
        # Row labels that already match `agrlevels` take precedence over its order.
        if not (has_labels and levels.isin(index).all()):
            index = levels
    elif not has_labels and len(index) == len(groups):
        index = groups
    elif not has_labels:
        raise InputError(
            f"macrodata has {len(index)} unlabeled rows for {len(groups)} groups: "
            "give each row's group in agrlevels"
        )
    rows = index.get_indexer(groups)
    if (rows < 0).any():
        message = f"macrodata has no row for the groups {format_labels(groups[rows < 0])}"
        if (rows < 0).all():
            raise InputError(f"{message}; it has {format_labels(index)}. Match them with agrlevels")
        warn(f"{message}, so their latent values are missing")
    return rows
