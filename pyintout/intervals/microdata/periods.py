"""Replace a `pandas.Grouper` among the keys with a column of period labels."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.memory import check_available_memory
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter

# The first and last timestamp of all partitions, or nothing for a table in memory.
type TimeSpan = tuple[pd.Timestamp, ...]

_AGRBY = Parameter("agrby")
_BYTES_PER_PERIOD = 48


def contains_grouper(agrby: object) -> bool:
    """Whether `agrby` is a Grouper, or a list with one."""
    # Comparing types, not instances, keeps a long list of labels fast.
    types = set(map(type, agrby)) if isinstance(agrby, list | tuple) else {type(agrby)}
    return any(issubclass(item_type, pd.Grouper) for item_type in types)


def list_keys(agrby: Any) -> list[Any]:
    """Return the Groupers and column names of `agrby` as a list."""
    return list(agrby) if isinstance(agrby, list | tuple) else [agrby]


def get_key_name(table: pd.DataFrame, key: Any) -> Hashable:
    """Return the name of the column or index level that `key` refers to."""
    if not pd.api.types.is_hashable(key):
        raise InputTypeError(
            t"beside a Grouper, {_AGRBY} must contain only column names; got {type(key).__name__}"
        )
    name, level_names = key, list(table.index.names)
    if isinstance(key, pd.Grouper):
        grouper: Any = key
        name = grouper.level if grouper.key is None else grouper.key
        name = 0 if name is None else name
        if grouper.key is None and name not in level_names and name in range(len(level_names)):
            return level_names[grouper.level or 0]
    if name not in table.columns and name not in level_names:
        raise InputError(
            t"{_AGRBY} names {name!r}, but microdata has {format_labels(table.columns, 10)}"
        )
    return name


def read_key(table: pd.DataFrame, key: Any) -> "pd.Series[Any]":
    """Return the values of one key; under a frequency they are timestamps."""
    name = get_key_name(table, key)
    values = table[name] if name in table.columns else table.index.get_level_values(name)  # type: ignore[arg-type]
    column = pd.Series(values.array, table.index, name=name, copy=False)
    return _parse_timestamps(column) if has_frequency(key) else column


def has_frequency(key: object) -> bool:
    """Whether `key` is a Grouper that bins timestamps."""
    return isinstance(key, pd.Grouper) and key.freq is not None


def split_period_keys(
    table: pd.DataFrame, agrby: Any, time_spans: list[TimeSpan] | None = None
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the variables and the keys, with each Grouper's timestamps replaced by their period.

    `time_spans`, one per key, make a partition's periods those of the whole table.
    """
    keys = list_keys(agrby)
    columns = []
    for key, time_span in zip(keys, time_spans or [()] * len(keys), strict=True):
        column = read_key(table, key)
        columns.append(_label_periods(column, key, time_span) if has_frequency(key) else column)
    names = [column.name for column in columns]
    key_frame = pd.DataFrame({k: column.array for k, column in enumerate(columns)}, copy=False)
    return table.drop(columns=names, errors="ignore"), key_frame.set_axis(names, axis=1)


def _parse_timestamps(column: "pd.Series[Any]") -> "pd.Series[pd.Timestamp]":
    """Convert dates, periods and ISO 8601 text; any other text could be read in two ways."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()  # type: ignore[no-any-return]
    if column.dtype.kind == "M":
        if isinstance(column.dtype, pd.ArrowDtype):
            time_zone = getattr(column.dtype.pyarrow_dtype, "tz", None)
            return column.astype(pd.DatetimeTZDtype("us", time_zone) if time_zone else "M8[us]")
        return column
    name = "the index" if column.name is None else f"column {format_labels([column.name])}"
    requirement = f"{name} must contain dates or ISO 8601 text to be grouped by period"
    if column.dtype.kind != "O" and column.notna().any():
        raise InputTypeError(f"{requirement}; it has dtype {column.dtype}")
    try:
        timestamps = pd.to_datetime(column.astype(object), format="ISO8601", errors="coerce")
    except ValueError:
        raise InputError(f"{name} mixes UTC offsets: convert it to one time zone") from None
    invalid_cells = column[timestamps.isna().to_numpy() & column.notna().to_numpy()]
    if len(invalid_cells):
        raise InputError(f"{requirement}; got {invalid_cells.iloc[0]!r}")
    return timestamps


def _label_periods(
    timestamps: "pd.Series[pd.Timestamp]", grouper: Any, time_span: TimeSpan
) -> "pd.Series[pd.Timestamp]":
    """Return the label that pandas gives to each timestamp's period."""
    index = pd.DatetimeIndex(timestamps)
    ticks, missing_mask = index.asi8, np.asarray(index.isna())
    if missing_mask.all():
        return timestamps
    # Periods such as "5h" or "2W" are counted from the first timestamp of the whole table.
    span_ticks = pd.DatetimeIndex(time_span).as_unit(index.unit).asi8
    sorted_ticks = np.concatenate([span_ticks[:1], ticks[~missing_mask], span_ticks[1:]])
    is_sorted = not missing_mask.any() and bool((ticks[1:] >= ticks[:-1]).all())
    if not is_sorted:
        sorted_ticks.sort()
    times = pd.DatetimeIndex(sorted_ticks.view(f"M8[{index.unit}]"), copy=False)
    if index.tz is not None:
        times = times.tz_localize("UTC").tz_convert(index.tz)
    if isinstance(grouper.freq, pd.offsets.Tick):
        period_count = (times[-1] - times[0]) // pd.Timedelta(grouper.freq)
        description = f"dividing {times[0]} to {times[-1]} into {period_count:,} periods"
        check_available_memory(_BYTES_PER_PERIOD * period_count, description, "Use longer periods.")
    options = {name: getattr(grouper, name) for name in ("closed", "label", "origin", "offset")}
    sizes = pd.Series(np.zeros(len(times), bool), times).resample(grouper.freq, **options).size()
    sizes = sizes[sizes > 0]
    first_ticks = sorted_ticks[(sizes.cumsum() - sizes).to_numpy()]
    if is_sorted and not time_span:
        return pd.Series(sizes.index.repeat(sizes.to_numpy()), name=timestamps.name)
    # NaT is the smallest tick, so its code is −1.
    codes = np.searchsorted(first_ticks, ticks, side="right") - 1
    return pd.Series(sizes.index.array.take(codes, allow_fill=True), name=timestamps.name)
