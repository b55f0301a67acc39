"""A robust scale for each variable, after a logarithm where the variable is skewed.

No result depends on a variable's unit, or on the order of the rows. The estimates work on sorted
values, where a quantile is one subscript: a grouped fit makes thousands of them.
"""

import enum
import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, fields
from statistics import NormalDist
from typing import Literal, Self

import numpy as np
import pandas as pd

from pyintout._utils.arrays import RELATIVE_ROUNDING, TIE_FACTOR, BoolArray, FloatArray, IndexArray
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.tables.keys import validate_column_names

type LogScale = Literal["auto", False] | Hashable | Sequence[Hashable]

# A comparison must not change when a change of unit rounds equal values differently.
_ABOVE, _BELOW = TIE_FACTOR, 1 - 1e-9
_MIN_NONNEGATIVE_FRACTION = 0.95
# With no value at or below zero, the logarithm extends this far below the smallest value.
_KNOT_RATIO = 100
_NORMAL_QUARTILE_OF_DEVIATIONS = 1.15
# The quantile skewness of n normal values has a standard error of about 1 / √n.
_MIN_SKEWNESS_Z = 1.5
# A median this many times the lowest decile means that zero bounds the variable, and skews it.
_WIDE_RATIO = 2.2
_GROSS_RATIO = 3
_RANGE_MARGIN = 40
_MIN_FENCE = 5
_MAX_SMALL_SET = 15
_LARGE_SET_RATIO = 1.4
# Cross-validation needs a variance without each value.
MIN_VALUE_COUNT = 3
NONZERO_SCORE = 1000.0
_MAX_FLOAT = float(np.finfo(float).max)

_compute_normal_quantile = NormalDist().inv_cdf


class LogMode(enum.Enum):
    """Whether a variable takes a logarithm: never, if it is skewed, or always."""

    NEVER = enum.auto()
    AUTO = enum.auto()
    ALWAYS = enum.auto()


@dataclass(frozen=True)
class Logarithms:
    """The map from x to t = log(x + `shift`) for each variable; t = x where `shift` is NaN.

    Below `knot` the logarithm continues along its tangent, so that no value gives NaN.
    """

    shift: FloatArray
    knot: FloatArray

    def apply(self, values: FloatArray) -> FloatArray:
        """Return t for n × p values, or for one row. NaN stays NaN."""
        plain_count = np.count_nonzero(is_plain := np.isnan(self.shift))
        if plain_count == len(is_plain):
            return values
        logarithms = _apply_logarithm(values, self.shift, self.knot)
        return np.where(is_plain, values, logarithms) if plain_count else logarithms

    def invert(self, values: FloatArray) -> FloatArray:
        """Return x for n × p values of t, or for one row."""
        inverse = _invert_logarithm(values, self.shift, self.knot)
        return np.where(np.isnan(self.shift), values, inverse)


@dataclass(frozen=True)
class Scales(Logarithms):
    """Logarithms, with z = (t − `center`) / `scale`, and the fences beyond which x is isolated.

    Above `upper_knot`, where the fitted values end, a logarithm continues along its tangent too;
    otherwise it would hide a gross value. A negative variable, such as a debit, has the `sign` −1
    and the mirror image of this map.

    A variable that is 0 throughout has no unit to scale by: its `scale` is 0, and its t is 1,000
    times the sign of x. One with too few values has a `scale` of NaN, and its t is always NaN.
    """

    upper_knot: FloatArray
    sign: FloatArray
    center: FloatArray
    scale: FloatArray
    lower_fence: FloatArray
    upper_fence: FloatArray

    def apply(self, values: FloatArray) -> FloatArray:
        """Return t for n × p values, or for one row. NaN stays NaN."""
        if not np.isnan(self.shift).all():
            values = values * self.sign
            values = _apply_upper_tangent(
                values, super().apply(values), self.shift, self.upper_knot
            )
            values *= self.sign
        if (self.scale > 0).all():
            return values
        factors = np.where(self.scale == 0, NONZERO_SCORE, np.nan)
        return np.where(self.scale > 0, values, factors * np.sign(values))

    def apply_to_intervals(
        self, centers: FloatArray, ranges: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return the centers and the ranges of the intervals between the bounds' t."""
        if not (ranges > 0).any():
            return self.apply(centers), ranges
        is_unchanged = np.isnan(self.shift) & (self.scale > 0)
        if is_unchanged.all():
            return centers, ranges
        lower, upper = self.apply(centers - ranges / 2), self.apply(centers + ranges / 2)
        return (
            np.where(is_unchanged, centers, (lower + upper) / 2),
            np.where(is_unchanged, ranges, upper - lower),
        )

    def invert(self, values: FloatArray) -> FloatArray:
        """Return x for n × p values of t, or for one row."""
        values = values * self.sign
        inverse = _invert_upper_tangent(values, super().invert(values), self.shift, self.upper_knot)
        return inverse * self.sign * np.sign(self.scale)

    def find_isolated_rows(self, values: FloatArray) -> BoolArray:
        """Mark the rows of n × p values that have one beyond a fence."""
        is_beyond = (values < self.lower_fence) | (values > self.upper_fence)
        return np.asarray(is_beyond.any(axis=1))

    def take(self, variables: IndexArray) -> Self:
        """Select the variables at these indices."""
        return type(self)(*(values[variables] for values in vars(self).values()))

    def to_frame(self, columns: pd.Index) -> pd.DataFrame:
        """Return one row per variable."""
        return pd.DataFrame(vars(self), columns)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> Self:
        """Invert `to_frame`."""
        return cls(*(frame[field.name].to_numpy(np.float64) for field in fields(cls)))


def is_automatic(log_scale: LogScale) -> bool:
    """Return whether `log_scale` is the default."""
    return isinstance(log_scale, str) and log_scale == "auto"


def check_log_scale(log_scale: LogScale) -> None:
    """Reject True and None, which would otherwise be looked up as names."""
    if log_scale is True or log_scale is None:
        raise InputTypeError(
            t"{Parameter('log_scale')} must be 'auto', False or the names of variables; "
            t"got {log_scale}"
        )


def resolve_log_modes(
    log_scale: LogScale, values: FloatArray, columns: pd.Index, codes: IndexArray | None = None
) -> list[LogMode]:
    """Return the mode of each variable for the argument `log_scale`.

    `codes` are the rows' groups, with −1 for none. Under ``"auto"``, a positive variable whose
    level and spread differ among the groups takes the plain logarithm in all of them.
    """
    if log_scale is False:
        return [LogMode.NEVER] * len(columns)
    if is_automatic(log_scale):
        if codes is None:
            return [LogMode.AUTO] * len(columns)
        return choose_group_log_modes(summarize_groups(values, codes))
    check_log_scale(log_scale)
    names = validate_column_names(log_scale, columns, "log_scale")
    for name in names:
        if not _is_positive(_sort_observed(values[:, columns.get_loc(name)])):
            raise InputError(
                t"{Parameter('log_scale')} names {format_labels([name])}, which has no positive "
                t"value or is negative in over {1 - _MIN_NONNEGATIVE_FRACTION:.0%} of the rows"
            )
    return [LogMode.ALWAYS if name in names else LogMode.NEVER for name in columns]


def summarize_groups(values: FloatArray, codes: IndexArray) -> pd.DataFrame:
    """Return a row per group, with the p medians and then the p median absolute deviations."""
    table = pd.DataFrame(values[codes >= 0])
    groups = pd.RangeIndex(int(codes.max(initial=0)) + 1)
    keys = pd.CategoricalIndex(pd.Categorical.from_codes(codes[codes >= 0], groups))
    medians = table.groupby(keys, observed=False).median()
    deviations = (
        (table - medians.to_numpy()[keys.codes]).abs().groupby(keys, observed=False).median()
    )
    return pd.DataFrame(np.hstack([medians, deviations]))


def choose_group_log_modes(summary: pd.DataFrame) -> list[LogMode]:
    """Return each variable's mode from the result of `summarize_groups`."""
    pairs = zip(*np.split(summary.to_numpy().T, 2), strict=True)
    return [LogMode.ALWAYS if _is_multiplicative(*pair) else LogMode.AUTO for pair in pairs]


def estimate_logarithms(values: FloatArray, modes: Sequence[LogMode]) -> Logarithms:
    """Choose the logarithm of each of the p variables of n × p values, skipping NaN."""
    estimates = map(_estimate_logarithm, map(_sort_observed, values.T), modes, strict=True)
    return Logarithms(*np.array(list(estimates)).T)


def estimate_scales(values: FloatArray, modes: Sequence[LogMode]) -> tuple[Scales, BoolArray]:
    """Return the scales of n × p values, skipping NaN, and which variables are discrete."""
    rows = map(_estimate_variable, values.T, modes, strict=True)
    *estimates, is_discrete = np.array(list(rows)).T
    return Scales(*estimates), is_discrete > 0


def find_separated_set(ascending: FloatArray, start: float, ratio: float) -> int:
    """Return the index at which a set above `start` separates from the rest, or else the length.

    A value v begins such a set if the gap from v / `ratio` to v contains at most a quarter as many
    values as [v, 1.25² v]. A long tail thins out steadily, and has no such value. A large set
    needs a wider and emptier gap, or any second mode of a table would be one.
    """
    count = len(ascending)
    tail = ascending[ascending.searchsorted(start * _ABOVE, "right") :]
    if not len(tail):
        return count
    first_indices = ascending.searchsorted(tail * _BELOW)
    is_large = count - first_indices > max(_MAX_SMALL_SET, count / 20)
    ratios = np.where(is_large, max(ratio, _LARGE_SET_RATIO), ratio)
    gap_counts = first_indices - ascending.searchsorted(tail / ratios * _ABOVE, "right")
    set_counts = ascending.searchsorted(tail * (1.25**2 * _ABOVE), "right") - first_indices
    separated_indices = first_indices[np.where(is_large, 10, 4) * gap_counts <= set_counts]
    return int(separated_indices[0]) if len(separated_indices) else count


def get_quantile(ascending: FloatArray, level: float) -> float:
    """Return a quantile of sorted values, with NumPy's default interpolation."""
    index, weight = divmod(level * (len(ascending) - 1), 1)
    lower: float = ascending.item(int(index))
    return lower + weight * (ascending.item(int(index) + 1) - lower) if weight else lower


def _sort_observed(values: FloatArray) -> FloatArray:
    ascending = np.sort(values)
    return ascending[: ascending.searchsorted(np.inf, "right")]


def _apply_logarithm(
    values: FloatArray, shift: FloatArray | float, knot: FloatArray | float
) -> FloatArray:
    clipped = np.maximum(values, knot)
    excess = values - clipped
    clipped += shift
    logarithms: FloatArray = np.log(clipped, out=clipped)
    if excess.any():
        logarithms += excess / (knot + shift)
    return logarithms


def _invert_logarithm(
    values: FloatArray, shift: FloatArray | float, knot: FloatArray | float
) -> FloatArray:
    with np.errstate(over="ignore"):
        excess = values - np.log(knot + shift)
        inverse = knot + (knot + shift) * np.where(excess < 0, excess, np.expm1(excess))
    return np.minimum(inverse, _MAX_FLOAT)


def _apply_upper_tangent(
    values: FloatArray, logarithms: FloatArray, shift: FloatArray | float, knot: FloatArray | float
) -> FloatArray:
    if not (is_above := values > knot).any():
        return logarithms
    return np.where(is_above, np.log(knot + shift) + (values - knot) / (knot + shift), logarithms)


def _invert_upper_tangent(
    values: FloatArray, inverse: FloatArray, shift: FloatArray | float, knot: FloatArray | float
) -> FloatArray:
    excess = values - np.log(knot + shift)
    return np.where(excess > 0, knot + (knot + shift) * excess, inverse)


def _is_multiplicative(medians: FloatArray, deviations: FloatArray) -> bool:
    """Return whether the groups' levels differ more than twofold, and their spreads grow too."""
    ascending = _sort_observed(medians)
    if not len(ascending):
        return False
    if not 0 < 2 * _ABOVE * get_quantile(ascending, 0.1) < get_quantile(ascending, 0.9):
        return False
    masks = medians <= get_quantile(ascending, 0.3), medians >= get_quantile(ascending, 0.7)
    (low, low_spread), (high, high_spread) = (
        np.median([medians[mask], deviations[mask]], axis=1) for mask in masks
    )
    return bool(low > 0 and high_spread * _ABOVE >= low_spread * math.sqrt(high / low))


def _is_positive(ascending: FloatArray) -> bool:
    nonnegative_count = len(ascending) - ascending.searchsorted(0)
    has_positive_value = len(ascending) > 0 and ascending[-1] > 0
    return bool(
        has_positive_value and nonnegative_count >= _MIN_NONNEGATIVE_FRACTION * len(ascending)
    )


def _estimate_logarithm(ascending: FloatArray, mode: LogMode) -> tuple[float, float]:
    """Return the shift and the knot, which are NaN for no logarithm."""
    if mode is LogMode.NEVER or not _is_positive(ascending):
        return math.nan, math.nan
    first_positive = int(ascending.searchsorted(0, "right"))
    smallest: float = ascending.item(first_positive)
    shift = _estimate_shift(ascending, first_positive) if mode is LogMode.AUTO else 0.0
    if math.isnan(shift):
        return math.nan, math.nan
    if first_positive - ascending.searchsorted(0) > len(ascending) / 20:
        return max(shift, smallest), 0.0
    return shift, smallest if first_positive else smallest / _KNOT_RATIO


def _estimate_shift(ascending: FloatArray, first_positive: int) -> float:
    """Return the shift that makes the quantiles symmetric, or NaN unless clearly skewed."""
    median = ascending[(len(ascending) - 1) // 2]
    deviations = np.abs(ascending - median)
    deviations.sort()
    end = find_separated_set(deviations, 3 * get_quantile(deviations, 0.75), 2)
    if median == 0:
        positives = ascending[first_positive:]
        return get_quantile(positives, 0.5) if positives[0] * _ABOVE < positives[-1] else math.nan
    # A logarithm would draw a separated cluster in, so one needs stronger evidence of skewness.
    min_z = 2 * _MIN_SKEWNESS_Z if len(ascending) - end >= 3 else _MIN_SKEWNESS_Z
    if end < len(ascending):
        ascending = ascending[np.abs(ascending - median) < deviations[end] * _BELOW]
    middle, count, shift = get_quantile(ascending, 0.5), len(ascending), 0.0
    if middle > _WIDE_RATIO * _ABOVE * get_quantile(ascending, 0.1):
        min_z = 1e-8
    # The outer quantiles keep the logarithm from stretching a lower tail that reaches zero.
    outer_level = max(0.025, 1 / max(count - 1, 10))
    for level, min_skewness in ((0.1, min_z / math.sqrt(count)), (outer_level, 1e-9)):
        high = get_quantile(ascending, 1 - level)
        lower_gap, upper_gap = middle - get_quantile(ascending, level), high - middle
        is_skewed = upper_gap - lower_gap > min_skewness * (upper_gap + lower_gap)
        if not is_skewed or lower_gap <= RELATIVE_ROUNDING * middle:
            return math.nan
        shift = max(lower_gap * (upper_gap / (upper_gap - lower_gap)) - middle, shift)
    return shift if shift <= 100 * high else math.nan


def _estimate_variable(values: FloatArray, mode: LogMode) -> tuple[float, ...]:
    """Return the fields of `Scales`, and whether the variable is discrete."""
    ascending = _sort_observed(values)
    count, middle = len(ascending), (len(ascending) - 1) // 2
    if count < MIN_VALUE_COUNT:
        return *[math.nan] * 3, 1, *[math.nan] * 4, True
    median = ascending[middle]
    # A computed value, such as a unit price, is often one value with several roundings.
    rounding = RELATIVE_ROUNDING * abs(median)
    first = ascending.searchsorted(median - rounding)
    ascending[first : ascending.searchsorted(median + rounding, "right")] = median
    sign = -1 if mode is LogMode.AUTO and median < 0 and _is_positive(-ascending[::-1]) else 1
    if sign < 0:
        ascending, median = -ascending[::-1], -median
    shift, knot = _estimate_logarithm(ascending, mode)
    transformed, upper_knot = ascending, math.nan
    if not math.isnan(shift):
        transformed = _apply_logarithm(ascending, shift, knot)
    if mode is LogMode.AUTO and not math.isnan(shift):
        upper_knot = _estimate_upper_knot(ascending)
        transformed = _apply_upper_tangent(ascending, transformed, shift, upper_knot)
    center = get_quantile(transformed, 0.5)
    deviations = np.abs(transformed - center)
    scale = get_quantile(np.sort(deviations), 0.75) / _NORMAL_QUARTILE_OF_DEVIATIONS

    starts_run = ascending[1:] - ascending[:-1] > RELATIVE_ROUNDING * np.abs(ascending[1:])
    is_discrete = False
    # Common values cannot cover half the rows if three quarters of them are distinct.
    if np.count_nonzero(starts_run) < count - count // 4 or not scale:
        run_lengths = np.diff(np.flatnonzero(starts_run) + 1, prepend=0, append=count)
        common_mask = np.repeat(run_lengths >= max(2, count / 50), run_lengths)
        is_discrete = 2 * int(np.count_nonzero(common_mask)) > count or not scale
        if is_discrete:
            scale = _estimate_discrete_scale(ascending, deviations, common_mask, scale)
    if not scale:
        scale = abs(median) / 20 / (1 if math.isnan(shift) else max(median, knot) + shift)
    if not scale:
        return math.nan, math.nan, math.nan, 1, 0, 0, 0, 0, is_discrete
    fences = (
        center - _find_fence(center - transformed[middle::-1], scale),
        center + _find_fence(transformed[middle:] - center, scale),
    )
    if not math.isnan(shift):
        inverse = _invert_logarithm(np.array(fences), shift, knot)
        fences = _invert_upper_tangent(np.array(fences), inverse, shift, upper_knot).tolist()
    lower_fence, upper_fence = sorted(sign * fence for fence in fences)
    return (
        shift,
        knot,
        upper_knot,
        sign,
        sign * center,
        scale,
        lower_fence,
        upper_fence,
        is_discrete,
    )


def _estimate_upper_knot(ascending: FloatArray) -> float:
    """Return where the values end, without a set of them that is far above the others."""
    upper = ascending[len(ascending) // 2 :]
    excesses = upper[upper > upper[0]] - upper[0]
    if not len(excesses):
        return float(upper[0])
    end = find_separated_set(excesses, get_quantile(excesses, 0.5), _GROSS_RATIO)
    # The fewer the values, the farther a new one may lie beyond them.
    return float(upper[0] + excesses[end - 1] * (1 + _RANGE_MARGIN / len(excesses)))


def _estimate_discrete_scale(
    ascending: FloatArray, deviations: FloatArray, common_mask: BoolArray, scale: float
) -> float:
    """Widen `scale` so that the variable's usual levels are not outliers; 0 if it has only one."""
    count, median = len(ascending), ascending[(len(ascending) - 1) // 2]
    magnitudes = np.sort(np.abs(ascending[ascending != 0]))
    if not len(magnitudes):
        return 0
    near_mask = np.abs(ascending - median) <= (8 if median else 10) * _ABOVE * get_quantile(
        magnitudes, 0.5
    )
    other_deviations = np.sort(deviations[near_mask & (ascending != median)])
    # Beside zeros, a few other values are a rare level; beside another constant, they are errors.
    has_other_values = len(other_deviations) >= (max(3, count / 50) if median else 3)
    has_levels = has_other_values or (common_mask & (ascending != median)).any()
    if has_levels and len(magnitudes) < count and magnitudes[-1] <= magnitudes[0] * _ABOVE:
        rare_fraction = min(len(magnitudes), count - len(magnitudes)) / count
        step = float(deviations.max() + deviations.min())
        return step / max(_compute_normal_quantile(1 - rare_fraction / 2), 1)
    # In a mostly-zero variable, the upper quartile may be just its smallest amount.
    is_mostly_zero = median == 0 and 2 * (common_mask & (ascending != 0)).sum() < len(magnitudes)
    if (is_mostly_zero or not scale) and has_other_values:
        quantile = _compute_normal_quantile(1 - len(other_deviations) / (4 * count))
        scale = max(scale, get_quantile(other_deviations, 0.75) / quantile)
    return max(scale, deviations.max(where=common_mask & near_mask, initial=0) / 2.5)


def _find_fence(deviations: FloatArray, scale: float) -> float:
    """Return the deviation beyond which a value is isolated; `deviations` ascend on one side."""
    start = _MIN_FENCE * scale
    if deviations[-1] * 1.5 <= start:
        return start
    end = find_separated_set(deviations, start, 1.5)
    fence = max(1.5 * deviations.item(end - 1), start) if end else start
    return (
        fence * _ABOVE if end == len(deviations) else min(fence * _ABOVE, 0.999 * deviations[end])
    )
