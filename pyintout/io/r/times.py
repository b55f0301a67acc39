"""R's dates, times, durations and time-series indexes as NumPy and pandas values."""

import datetime
import io
import os
import re
import struct
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np
import pandas as pd
lazy import tzlocal

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import warn
from pyintout.io.r.values import RValue

_SECONDS_PER_UNIT = {"secs": 1, "mins": 60, "hours": 3600, "days": 86400, "weeks": 604800}
_EPOCH = np.datetime64(0, "us")
_PERIOD_CLASSES = {"yearmon": ("M", 12), "yearqtr": ("Q", 4)}
# A POSIX TZ value: a name, the offset west of Greenwich, and optionally daylight saving time.
_POSIX_ZONE = re.compile(
    r"(?:[A-Za-z]{3,}|<[^>]+>)(?P<sign>[-+]?)(?P<offset>\d\d?(?::\d\d?){0,2})(?P<dst>[A-Za-z<].*)?"
)
_DEFAULT_DST_RULE = ",M3.2.0,M11.1.0"
# The position of each field that is used in a POSIXlt list.
_SECOND, _MINUTE, _HOUR, _DAY, _MONTH, _YEAR, _IS_DST = 0, 1, 2, 3, 4, 5, 8

TIME_CLASSES = frozenset({"Date", "difftime", "POSIXct", "POSIXlt", *_PERIOD_CLASSES})


def convert_times(value: RValue) -> Any:
    """Convert a vector that has one of `TIME_CLASSES`."""
    match next(name for name in value.classes if name in TIME_CLASSES):
        case "Date":
            return _to_timedelta(np.floor(value.items) * _SECONDS_PER_UNIT["days"]) + _EPOCH
        case "difftime":
            return _to_timedelta(value.items * _SECONDS_PER_UNIT[value.attribute("units").items[0]])
        case "POSIXct":
            return _convert_posixct(value.items, value.attribute("tzone")).array
        case "POSIXlt":
            return _convert_posixlt(value).array
        case name:
            frequency, periods_per_year = _PERIOD_CLASSES[name]
            ordinals = np.round((value.items - 1970) * periods_per_year)
            ordinals = np.where(np.isfinite(ordinals), ordinals, pd.NaT.value).astype(np.int64)
            return pd.PeriodIndex.from_ordinals(ordinals, freq=frequency).array


def convert_xts_index(series: RValue) -> pd.Index:
    """Convert the index of an xts object, which is stored in seconds whatever its class."""
    index = series.attribute("index")
    # Before xts 0.12, these attributes were on the series.
    attributes = {**series.attributes, **index.attributes}
    time_classes, zone = (
        attributes.get(name) or series.attribute(old_name)
        for name, old_name in (("tclass", ".indexCLASS"), ("tzone", ".indexTZ"))
    )
    time_class = next(iter(time_classes.items), None)
    if time_class != "Date" and time_class not in _PERIOD_CLASSES:
        return _convert_posixct(index.items, zone)
    times = pd.DatetimeIndex(_to_timedelta(index.items) + _EPOCH)
    if any(zone.items):
        times = _convert_posixct(index.items, zone).tz_localize(None)
    if time_class == "Date":
        return times.normalize()
    return times.to_period(_PERIOD_CLASSES[time_class][0])


def _convert_posixct(seconds: FloatArray, tzone: RValue) -> pd.DatetimeIndex:
    times = pd.DatetimeIndex(_to_timedelta(seconds) + _EPOCH, tz="UTC")
    zone = _get_time_zone(tzone)
    if _is_supported_by_pandas(zone):
        return times.tz_convert(zone)
    clock_times = (
        None if pd.isna(time) else time.to_pydatetime().astimezone(zone).replace(tzinfo=None)
        for time in times
    )
    return pd.DatetimeIndex(list(clock_times), dtype="datetime64[us]")


def _convert_posixlt(value: RValue) -> pd.DatetimeIndex:
    # R recycles short fields, and allows values out of range, such as day 32.
    length = max(len(field.items) for field in value.items)
    fields = [np.resize(field.items, length) for field in value.items[: _IS_DST + 1]]
    months = (fields[_YEAR] - 70) * 12 + fields[_MONTH]
    month_starts = np.nan_to_num(months).astype(np.int64).astype("datetime64[M]")
    minutes = ((fields[_DAY] - 1) * 24 + fields[_HOUR]) * 60 + fields[_MINUTE]
    seconds = np.where(np.isnan(months), np.nan, minutes * 60 + fields[_SECOND])
    times = pd.DatetimeIndex(month_starts + _to_timedelta(seconds))
    zone = _get_time_zone(value.attribute("tzone"))
    if not _is_supported_by_pandas(zone):
        return times
    is_dst = fields[_IS_DST] != 0
    return times.tz_localize(zone, ambiguous=is_dst, nonexistent=datetime.timedelta(hours=1))


def _get_time_zone(tzone: RValue) -> datetime.tzinfo:
    """Return the zone that R's ``tzone`` attribute names; an empty one means the local zone."""
    name = next(iter(tzone.items), "") or os.environ.get("TZ", "").removeprefix(":")
    if not name or name == "/etc/localtime":
        name = tzlocal.get_localzone_name() or "UTC"
    if name == "UTC":
        return datetime.UTC
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError, ValueError, OSError:
        pass
    if (match := _POSIX_ZONE.fullmatch(name)) is None:
        warn(f"the time zone {name!r} is unknown; its times are shown in UTC, as in R")
        return datetime.UTC
    if match["dst"]:
        return _create_rule_zone(name if "," in name else name + _DEFAULT_DST_RULE)
    parts = map(int, match["offset"].split(":"))
    offset = datetime.timedelta(seconds=sum(part * 60 ** (2 - k) for k, part in enumerate(parts)))
    return datetime.timezone(offset if match["sign"] == "-" else -offset)


def _create_rule_zone(rule: str) -> ZoneInfo:
    """Return the zone of a POSIX TZ value, from a TZif file (RFC 9636) with only that footer."""
    block = b"TZif2" + bytes(15) + struct.pack(">6i", 0, 0, 0, 0, 1, 1) + bytes(7)
    return ZoneInfo.from_file(io.BytesIO(2 * block + f"\n{rule}\n".encode()))


def _is_supported_by_pandas(zone: datetime.tzinfo) -> bool:
    """Return False for a zone that has daylight saving rules but no IANA name."""
    return not isinstance(zone, ZoneInfo) or zone.key is not None


def _to_timedelta(seconds: FloatArray) -> Any:
    is_finite = np.isfinite(seconds)
    microseconds = np.round(np.where(is_finite, seconds, 0) * 1e6).astype("timedelta64[us]")
    return np.where(is_finite, microseconds, np.timedelta64("NaT", "us"))
