"""Build an `IntData` from a table of intervals."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.messages import format_labels, warn
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals import layouts
from pyintout.intervals.container import IntData
from pyintout.intervals.inputs import check_labels, to_frame
from pyintout.intervals.latent.moments import LatentCase, LatentParam
from pyintout.intervals.latent.options import DistNames, DistParameter
from pyintout.intervals.latent_param import resolve_latent
from pyintout.intervals.layouts import Layout, Seq
from pyintout.tables.cells import ColumnType, classify_column
from pyintout.tables.frames import to_pandas
from pyintout.tables.row_labels import classify_identifier, find_label_column


def int_data(
    macrodata: pd.DataFrame | IntData | Mapping[Hashable, ArrayLike] | ArrayLike,
    seq: Seq | None = None,
    latent_param: LatentParam | None = None,
    latent_case: LatentCase | None = None,
    latent_dist: DistNames = None,
    triang_param: DistParameter = 0,
    beta_param_a: DistParameter = 1,
    beta_param_b: DistParameter = 1,
    umicro: pd.DataFrame | ArrayLike | None = None,
    estimate_dist_param: bool = False,
    var_names: Iterable[Hashable] | None = None,
    obs_names: Iterable[Hashable] | None = None,
    nb_micro_units: ArrayLike | None = None,
    *,
    allow_missing: bool = False,
) -> IntData:
    """Build interval data from bounds, from centers and ranges, or from cells of intervals.

    Parameters
    ----------
    macrodata : DataFrame or array-like
        A pandas, Polars or Arrow table with two columns per variable, or with columns of
        `pandas.Interval` or of text such as ``[1.5, 2]``. If the rows have no labels, the first
        unique column of text, dates or identifiers labels them, as in `read_intervals`.
        An `IntData` keeps its latent settings unless others are given.
    seq : {"AllLb_AllUb", "AllCen_AllRng", "LbUb_VarbyVar", "CenRng_VarbyVar"}, optional
        The order of the columns. By default they are paired by name (``x_min`` with ``x_max``,
        and so on), and taken as ``"AllLb_AllUb"`` if no name is recognized, with a warning
        if the columns have names of their own.
    latent_param : list, optional
        ``[δ]``, ``[δ, E(U)]`` or ``[E, Ψ]``. If given, `latent_dist` is only a label.
    latent_case, latent_dist, triang_param, beta_param_a, beta_param_b : optional
        How points are spread inside the intervals; see `get_latent_param`. The default is uniform.
    umicro : array-like, optional
        Latent values from `get_latent_var`, for ``"KDE"`` or `estimate_dist_param`.
    estimate_dist_param : bool
        Whether to estimate the distributions' parameters from `umicro`.
    var_names, obs_names : iterable, optional
        Names for the variables and labels for the rows, instead of the table's.
    nb_micro_units : array-like of shape (n,), optional
        The number of raw records of each row.
    allow_missing : bool, default False
        Keep an interval with a missing bound as a missing interval instead of raising an error.

    Returns
    -------
    IntData

    Examples
    --------
    >>> import pandas as pd, pyintout as po
    >>> po.int_data(pd.DataFrame({"x_min": [1, 2], "x_max": [3, 5]}), latent_dist="Triang")
            x
    0  [1, 3]
    1  [2, 5]
    <BLANKLINE>
    [2 rows x 1 intervals; latent: U_id_symmetric, Triang]
    """
    layout, labels, names = _parse_macrodata(macrodata, seq)
    index = labels if obs_names is None else _to_index(obs_names)
    columns = names if var_names is None else _to_index(var_names)
    check_labels(layout.first.shape, index, columns)
    ranges = layout.second
    if umicro is not None and not layout.is_centered:
        with np.errstate(all="ignore"):
            ranges = layout.second - layout.first
    choices = latent_param, latent_case, latent_dist
    shapes = triang_param, beta_param_a, beta_param_b
    latent = resolve_latent(columns, *choices, *shapes, umicro, estimate_dist_param, ranges)
    if isinstance(macrodata, IntData):
        if all(choice is None for choice in choices) and not estimate_dist_param:
            latent = macrodata.latent
        return macrodata.with_latent(latent).relabelled(index, columns, nb_micro_units)
    create = IntData.from_centers if layout.is_centered else IntData.from_bounds
    values = layout.first, layout.second
    return create(*values, latent, index, columns, nb_micro_units, allow_missing=allow_missing)


def _parse_macrodata(macrodata: object, seq: Seq | None) -> tuple[Layout, pd.Index, pd.Index]:
    """Return the values, the row labels and the variable names."""
    if isinstance(macrodata, IntData):
        if seq:
            raise InputError(t"{Parameter('seq')} applies to a table; omit it for an IntData")
        layout = Layout(macrodata.center_values, macrodata.range_values, is_centered=True)
        return layout, macrodata.index, macrodata.columns
    table = to_frame(macrodata, "macrodata")
    types: list[ColumnType] = [
        "number" if dtype.kind in "iuf" else classify_column(table.iloc[:, index])
        for index, dtype in enumerate(table.dtypes)
    ]
    numeric_indices = [index for index, name in enumerate(types) if name == "number"]
    if seq:
        pairs = layouts.find_positional_pairs(table.columns, numeric_indices, seq)
    else:
        pairs = layouts.find_named_pairs(table, types)
        layouts.check_unpaired_columns(table.columns, types, pairs, "drop the column")
        pairs = pairs or layouts.find_default_pairs(table.columns, numeric_indices)
    used_indices = layouts.get_column_indices(pairs)
    label_index, labels = find_label_column(table, used_indices)
    unused_indices = [
        index
        for index in numeric_indices
        if index not in used_indices and index != label_index
        if classify_identifier(table.iloc[:, index]) != "certain"
    ]
    if unused_indices:
        unused_names = format_labels(table.columns[unused_indices])
        warn(f"left out column {unused_names}, which is part of no interval")
    is_named = pairs[0].name is not None
    names = pd.Index([pair.name for pair in pairs]) if is_named else pd.RangeIndex(len(pairs))
    first, second = layouts.parse_pairs(table, pairs)
    kinds = [pair.kind for pair in pairs]
    return layouts.create_layout(first, second, kinds, labels, names), labels, names


def _to_index(labels: Iterable[Hashable]) -> pd.Index:
    converted = to_pandas(labels)
    if isinstance(converted, pd.Index):
        return converted
    if isinstance(converted, pd.Series):
        return pd.Index(converted.tolist())
    return pd.Index([labels] if isinstance(labels, str) else list(labels))
