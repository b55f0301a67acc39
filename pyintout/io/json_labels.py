"""A pandas Index as JSON: one object per level, with its name, type and values."""

from contextlib import suppress
from typing import Any, Literal

import msgspec
import numpy as np
import pandas as pd

from pyintout.exceptions import InputError
from pyintout.tables.row_labels import format_time_zone, parse_time_zone

_SCALAR_TYPES = (str, int, float, bool, type(None))


class Level(msgspec.Struct):
    """One level of labels; its `type` decides which of the optional fields it has."""

    type: Literal["scalar", "datetime", "date", "timedelta", "period", "interval"]
    name: str | int | float | bool | None = None
    values: list[str | int | float | bool | None] = []
    time_zone: str | None = None
    frequency: str | None = None
    closed: Literal["left", "right", "both", "neither"] = "right"
    left: Level | None = None
    right: Level | None = None


def encode_labels(labels: pd.Index, description: str) -> list[dict[str, Any]]:
    """Return the levels of `labels`; `description` names them in the error for another type."""
    levels = (labels.get_level_values(k) for k in range(labels.nlevels))
    return [
        {"name": _encode_scalars([level.name], description)[0], **_encode_level(level, description)}
        for level in levels
    ]


def decode_labels(levels: list[Level], field: str) -> pd.Index:
    """Return the Index that `encode_labels` encoded as `field`."""
    try:
        indexes = [_decode_level(level).set_names([level.name]) for level in levels]
        return indexes[0] if len(indexes) == 1 else pd.MultiIndex.from_arrays(indexes)
    except (ValueError, TypeError, OverflowError, OSError, KeyError) as error:
        # pandas and zoneinfo parse the file's text here.
        raise InputError(f"{field} must be valid labels ({error})") from None


def _encode_level(level: pd.Index, description: str) -> dict[str, Any]:
    if isinstance(level, pd.CategoricalIndex):
        level = pd.Index(np.asarray(level, dtype=object), tupleize_cols=False).infer_objects()
    if isinstance(level, pd.IntervalIndex):
        sides = {"left": level.left, "right": level.right}
        bounds = {name: _encode_level(side, description) for name, side in sides.items()}
        return {"type": "interval", "closed": level.closed, **bounds}
    if isinstance(level, pd.PeriodIndex):
        starts = _format_datetimes(level.to_timestamp())
        return {"type": "period", "frequency": level.freqstr, "values": starts}
    if level.inferred_type == "date":
        return {"type": "date", "values": _format_datetimes(pd.DatetimeIndex(level))}
    if level.dtype.kind == "M" or level.inferred_type == "datetime":
        times = pd.DatetimeIndex(level)
        utc_times = times.tz_convert(None) if times.tz else times
        zone = format_time_zone(times.tz) if times.tz else None
        return {"type": "datetime", "time_zone": zone, "values": _format_datetimes(utc_times)}
    if level.dtype.kind == "m":
        return {"type": "timedelta", "values": [str(duration) for duration in level]}
    values = np.where(level.isna(), None, level.astype(object)) if level.hasnans else level  # type: ignore[call-overload]
    return {"type": "scalar", "values": _encode_scalars(values.tolist(), description)}


def _encode_scalars(values: list[Any], description: str) -> list[Any]:
    if set(map(type, values)) <= set(_SCALAR_TYPES):
        return values
    values = [value.item() if isinstance(value, np.generic) else value for value in values]
    for value in values:
        if not isinstance(value, _SCALAR_TYPES):
            raise InputError(
                f"a fit file cannot store {description} of type {type(value).__name__}, such as "
                f"{value!r}; use text, numbers or dates"
            )
    return values


def _format_datetimes(times: pd.DatetimeIndex) -> list[str]:
    texts: list[str] = np.datetime_as_string(times.to_numpy(), unit="auto").tolist()
    return texts


def _decode_level(level: Level) -> pd.Index:
    values: Any = level.values
    match level.type:
        case "scalar":
            scalars: pd.Index = pd.Index(values, dtype=object)
            # pandas' string dtype cannot represent a lone surrogate.
            with suppress(UnicodeEncodeError, OverflowError):
                return scalars.infer_objects()
            return scalars
        case "interval":
            left, right = (_decode_level(side) for side in (level.left, level.right) if side)
            return pd.IntervalIndex.from_arrays(left, right, level.closed)
        case "timedelta":
            return pd.TimedeltaIndex(values)
    times = pd.DatetimeIndex(pd.to_datetime(values, format="ISO8601"))
    if level.type == "date":
        return pd.Index(times.date, dtype=object)
    if level.type == "period":
        return times.to_period(level.frequency)
    if not level.time_zone:
        return times
    return times.tz_localize("UTC").tz_convert(parse_time_zone(level.time_zone))
