"""Aggregate raw records to intervals, and compute each record's latent value within them."""

from contextlib import suppress
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    to_float_array,
    validate_integer,
    validate_real,
)
from pyintout._utils.groups import GroupKeys, format_group_labels, normalize_group_labels
from pyintout._utils.labels import is_default_index
from pyintout._utils.messages import format_labels, warn
from pyintout._utils.optional_dependencies import is_dask_collection
from pyintout.exceptions import InputError, InputTypeError, InterfaceText, Message, Parameter
from pyintout.intervals.construct import int_data
from pyintout.intervals.container import IntData
from pyintout.intervals.inputs import check_finite
from pyintout.intervals.latent.estimation import fit_latent
from pyintout.intervals.latent.moments import LatentCase, LatentParam
from pyintout.intervals.latent.options import (
    DistNames,
    DistParameter,
    LatentOptions,
    match_variables,
)
from pyintout.intervals.latent_param import resolve_latent
from pyintout.intervals.layouts import Seq
from pyintout.intervals.microdata.dask_records import DaskRecords
from pyintout.intervals.microdata.periods import contains_grouper
from pyintout.intervals.microdata.records import GroupSummary, Records, compute_latent_values
from pyintout.tables.column_names import pair_columns
from pyintout.tables.frames import to_pandas

# Two columns named as bounds are an interval if they are in order in this fraction of the groups.
_MIN_ORDERED_FRACTION = 0.9


def micro2int_data(
    microdata: pd.DataFrame | ArrayLike,
    agrby: GroupKeys,
    agrcrt: Literal["minmax"] | ArrayLike = "minmax",
    latent_param: LatentParam | None = None,
    latent_case: LatentCase | None = None,
    latent_dist: DistNames = None,
    triang_param: DistParameter = 0,
    beta_param_a: DistParameter = 1,
    beta_param_b: DistParameter = 1,
    estimate_dist_param: bool = False,
    remove_degenerate: bool = False,
    *,
    endpoint_tol: float = 1e-9,
    min_count: int = 1,
    allow_missing: bool = False,
    join_keys: bool | None = None,
    bounds_as_variables: bool = False,
) -> IntData:
    """Aggregate records into one interval per group and variable.

    Missing values are skipped. Rows with no value at all are dropped with a warning that names
    them, and so are groups with a missing interval, unless `allow_missing` is set.

    Parameters
    ----------
    microdata : DataFrame, Dask DataFrame or array-like of shape (n_records, p)
        The records, in pandas, Polars, Arrow or Dask. Every column but the keys must be numeric.
    agrby : str, pandas.Grouper, list of these, or array-like of shape (n_records,)
        The key columns, or one label per row. A Grouper with a frequency groups timestamps by
        period; a period with no record has no row. Groups come in the order of a categorical's
        levels, and otherwise sorted.
    agrcrt : "minmax" or (float, float), default "minmax"
        Take each group's extremes; or first drop the values outside these two quantiles.
    latent_param : list, optional
        Known latent moments, as `IntData.latent_param` lists them. They override the next options.
    latent_case, latent_dist, triang_param, beta_param_a, beta_param_b, estimate_dist_param
        As in `get_latent_param`, with the latent values taken from the records.
    remove_degenerate : bool, default False
        Drop the groups that have a zero range, after the latent moments are estimated.
    endpoint_tol : float, default 1e-9
        Latent values this close to ±1 are endpoints, and are left out of estimates. 0 is R's
        exact comparison, which misses the endpoints that rounding has moved.
    min_count : int, default 1
        An interval with fewer values than this, counted before trimming, is missing.
    allow_missing : bool, default False
        Keep the groups that have missing intervals, including those with no value at all. The
        latent moments are still estimated from the complete groups.
    join_keys : bool, optional
        Whether several keys are joined with ``_`` into one label, as in R, or form a MultiIndex.
        By default they are joined unless one is a Grouper.
    bounds_as_variables : bool, default False
        Aggregate columns such as ``x_min`` and ``x_max`` as two variables. By default they are
        an error, since such a table already contains intervals.

    Returns
    -------
    IntData
        One row per group. ``nb_micro_units`` counts its records, before trimming.

    Examples
    --------
    >>> import pandas as pd
    >>> import pyintout as po
    >>> readings = pd.DataFrame({"site": list("aaabb"), "heat": [12, 19, 15, 7, 9]})
    >>> po.micro2int_data(readings, "site")
              heat
    site
    a     [12, 19]
    b       [7, 9]
    <BLANKLINE>
    [2 rows x 1 intervals; latent: U_id_symmetric, Unif]
    """
    probabilities = _parse_probabilities(agrcrt)
    _check_endpoint_tolerance(endpoint_tol)
    if not isinstance(remove_degenerate, bool | np.bool_):
        raise InputTypeError(f"remove_degenerate must be True or False; got {remove_degenerate!r}")
    min_count = validate_integer(min_count, "min_count")
    if min_count < 1:
        raise InputError(t"{Parameter('min_count')} must be at least 1; got {min_count}")
    records = (DaskRecords if is_dask_collection(microdata) else Records.read)(microdata, agrby)
    columns = records.columns
    distribution = latent_case, latent_dist, triang_param, beta_param_a, beta_param_b
    # Validate the options before aggregating, which can take long on a cluster.
    latent = (
        LatentOptions.parse(columns, *distribution, estimate_dist_param, has_sample=True)
        if latent_param is None
        else resolve_latent(columns, latent_param, latent_case, latent_dist)
    )

    summary = records.summarize()
    if not (summary.sizes.any() or (allow_missing and len(summary.groups))):
        raise InputError("microdata has no value to aggregate")
    if not bounds_as_variables:
        _check_not_intervals(summary, columns)
    if len(summary.blank_rows):
        warn(f"dropped the rows that have no value: {format_labels(summary.blank_rows)}")
    if join_keys is None:
        join_keys = not contains_grouper(agrby)
    labels = (format_group_labels if join_keys else normalize_group_labels)(summary.groups)

    bounds = summary.lower, summary.upper
    lower, upper = records.compute_trimmed_bounds(probabilities) if probabilities else bounds
    missing_mask = (lower > upper) | (summary.value_counts < min_count)
    rows: slice | BoolArray = slice(None)
    if missing_mask.any():
        lower, upper = np.where(missing_mask, np.nan, [lower, upper])
        if not allow_missing:
            problem = _describe_missing(min_count, is_trimmed=probabilities is not None)
            rows = _find_valid_groups(missing_mask, problem, labels, columns)
    for values in (lower, upper):
        check_finite(values[rows], "microdata", labels[rows], columns, allow_missing=True)

    if isinstance(latent, LatentOptions):
        sample_lower, sample_upper = _exclude_incomplete_groups(lower, upper, missing_mask)
        sample = records.build_latent_sample(sample_lower, sample_upper, endpoint_tol)
        latent = fit_latent(latent, sample, sample_upper - sample_lower)[0]
    sizes = summary.sizes[rows]
    data = IntData.from_bounds(
        lower[rows], upper[rows], latent, labels[rows], columns, sizes, allow_missing=allow_missing
    )
    if remove_degenerate:
        degenerate_mask = data.range_values == 0
        return data.iloc[_find_valid_groups(degenerate_mask, "a zero range", data.index, columns)]
    return data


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
    _check_endpoint_tolerance(endpoint_tol)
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


def _check_not_intervals(summary: GroupSummary, columns: pd.Index) -> None:
    """Raise InputError if two columns are named as an interval and their values agree with that."""
    pairs = []
    # Names that pair in several ways do not identify intervals.
    with suppress(InputError):
        pairs = pair_columns(list(columns))
    for pair in pairs:
        indices = [pair.first, pair.second]
        observed_mask = summary.value_counts[:, indices].all(axis=1)
        lower, upper = (x[observed_mask][:, indices] for x in (summary.lower, summary.upper))
        if pair.kind == "bounds":
            ordered_mask = (lower[:, 0] <= lower[:, 1]) & (upper[:, 0] <= upper[:, 1])
        else:
            ordered_mask = lower[:, 1] >= 0
        if ordered_mask.sum() > _MIN_ORDERED_FRACTION * len(ordered_mask):
            hint = InterfaceText(
                "read the table with int_data, or pass bounds_as_variables=True to aggregate each "
                "column as a variable of its own",
                "leave out --by, or rename the columns if each is a variable of its own",
            )
            raise InputError(
                t"the columns {format_labels(columns[indices])} already form an interval: {hint}"
            )


def _exclude_incomplete_groups(
    lower: FloatArray, upper: FloatArray, missing_mask: BoolArray
) -> tuple[FloatArray, FloatArray]:
    """Set the bounds of incomplete groups to NaN, unless no group is complete.

    The latent estimates then do not depend on `allow_missing`.
    """
    incomplete_mask = missing_mask.any(axis=1, keepdims=True)
    if incomplete_mask.all() or not incomplete_mask.any():
        return lower, upper
    return np.where(incomplete_mask, np.nan, lower), np.where(incomplete_mask, np.nan, upper)


def _describe_missing(min_count: int, is_trimmed: bool) -> Message:
    trimmed = t"no value within the quantiles of {Parameter('agrcrt')}"
    if min_count == 1:
        return trimmed if is_trimmed else "no value"
    too_few = t"fewer than {Parameter('min_count', min_count)} values"
    return t"{too_few} or {trimmed}" if is_trimmed else too_few


def _find_valid_groups(
    invalid_mask: BoolArray, problem: Message, labels: pd.Index, columns: pd.Index
) -> BoolArray:
    """Return the mask of groups with no invalid cell; warn of the others, or raise if none."""
    dropped_mask: BoolArray = np.asarray(invalid_mask.any(axis=1))
    cause = t"{problem} in {format_labels(columns[np.flatnonzero(invalid_mask.any(axis=0))])}"
    if dropped_mask.all():
        raise InputError(t"no group is left: each has {cause}")
    if dropped_mask.any():
        warn(t"dropped the groups that have {cause}: {format_labels(labels[dropped_mask])}")
    return ~dropped_mask


def _parse_probabilities(agrcrt: Any) -> tuple[float, float] | None:
    if isinstance(agrcrt, str):
        if agrcrt == "minmax":
            return None
    elif (pair := to_float_array(agrcrt, "agrcrt")).shape == (2,) and 0 <= pair[0] < pair[1] <= 1:
        return float(pair[0]), float(pair[1])
    expected = InterfaceText(
        "'minmax', or two increasing probabilities such as (0.05, 0.95)",
        "two increasing probabilities such as 0.05,0.95",
    )
    raise InputError(t"{Parameter('agrcrt')} must be {expected}; got {agrcrt!r}")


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


def _check_endpoint_tolerance(endpoint_tol: float) -> None:
    """Raise InputError unless `endpoint_tol` is in [0, 1)."""
    if not 0 <= validate_real(endpoint_tol, "endpoint_tol") < 1:
        raise InputError(
            t"{Parameter('endpoint_tol')} must be at least 0 and below 1; got {endpoint_tol!r}"
        )
