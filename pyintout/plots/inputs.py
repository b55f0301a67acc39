"""Validate the arguments of the plots, and align them with the rows to draw."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.typing import ColorType
from numpy.typing import ArrayLike

from pyintout._utils.arrays import (
    BoolArray,
    FloatArray,
    IndexArray,
    to_float_array,
    validate_integer,
)
from pyintout._utils.labels import get_label_indices, select_indices
from pyintout._utils.messages import format_labels
from pyintout.exceptions import InputError, InputTypeError, Parameter
from pyintout.intervals.container import IntData
from pyintout.plots.text import describe_omitted, describe_subset
from pyintout.robust.cutoffs import Outliers
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import align_fit
from pyintout.shapley.explanation import Explanation
from pyintout.shapley.group_results import GroupedExplanation
from pyintout.tables.frames import to_pandas

# Unlike a `type` alias, a plain union works with `isinstance`.
AnyExplanation = Explanation | GroupedExplanation
# ArrayLike covers pandas, Polars and Arrow tables and columns, which implement `__array__`.
type ShapleyValues = AnyExplanation | ArrayLike
type RowSelection = Hashable | Iterable[Hashable] | ArrayLike | Outliers | AnyExplanation
type PerRowValues = ArrayLike | Mapping[Any, Hashable] | Outliers | AnyExplanation
type Palette = ColorType | Sequence[ColorType] | Mapping[Any, ColorType] | ArrayLike

_Verdicts = AnyExplanation | Outliers


def validate_table(values: object, name: str, *, allow_missing: bool = False) -> pd.DataFrame:
    """Return `values` as a non-empty DataFrame of floats; a vector becomes one row."""
    if isinstance(values, IntData):
        raise InputTypeError(
            t"{Parameter(name)} must be a result, not an IntData; pass explain(data)"
        )
    values = to_pandas(values)
    array = np.atleast_2d(to_float_array(values, name))
    if array.ndim != 2 or not array.size:
        raise InputError(
            t"{Parameter(name)} must be a table with at least one value; got shape {array.shape}"
        )
    is_missing = np.isnan(array)
    if np.isinf(array).any() or (is_missing.all() if allow_missing else is_missing.any()):
        raise InputError(t"{Parameter(name)} has missing or infinite values")
    if isinstance(values, pd.Series):
        return pd.DataFrame(array.T, values.index, values.to_frame().columns).T
    if isinstance(values, pd.DataFrame):
        return pd.DataFrame(array, values.index, values.columns)
    return pd.DataFrame(array)


def validate_vector(values: object, name: str) -> "pd.Series[float]":
    """Return `values` as a Series of floats, of which at least one is not missing."""
    values = to_pandas(values)
    table = validate_table(values, name, allow_missing=True)
    if len(shape := np.shape(np.asarray(values))) > 1:
        raise InputError(t"{Parameter(name)} must have one number per row; got shape {shape}")
    return table.iloc[0]


def get_shapley_table(shapley: ShapleyValues, name: str) -> pd.DataFrame:
    """Return the Shapley values of an `Explanation`, a table or one row; NaN where missing."""
    values = shapley.shapley if isinstance(shapley, AnyExplanation) else shapley
    return validate_table(values, name, allow_missing=True)


def sum_shapley_values(table: pd.DataFrame) -> "pd.Series[float]":
    """Return each row's d², which is NaN for a row with no Shapley value."""
    return table.sum(axis=1, min_count=1)


def get_outlier_flags(result: object, index: pd.Index) -> "pd.Series[bool] | None":
    """Return ``result.is_outlier`` with the labels `index`, or None if it has no verdicts."""
    return result.is_outlier.set_axis(index) if isinstance(result, _Verdicts) else None


def align_per_row_values(values: Any, index: pd.Index, name: str) -> "pd.Series[Any]":
    """Align `values` with `index`: by label for a pandas Series or a mapping, else by position."""
    if isinstance(values, _Verdicts):
        values = values.is_outlier
    # Tested before the conversion, which gives a Polars or Arrow column a default index.
    has_labels = isinstance(values, pd.Series | Mapping)
    values = to_pandas(values)
    if not isinstance(values, Mapping) and np.ndim(values) != 1:
        raise InputError(t"{Parameter(name)} must have one value for each of the {len(index)} rows")
    series = pd.Series(values)
    labels = series.index if has_labels else None
    if labels is not None and labels.is_unique and index.isin(labels).all():
        return series.reindex(index)
    return series.iloc[get_label_indices(index, labels, len(series), name)].set_axis(index)


def select_rows(rows: Any, index: pd.Index, name: str) -> IndexArray:
    """Return the indices of `rows`: labels, a mask or a result's outliers. None selects all."""
    if rows is None:
        return np.arange(len(index))
    if isinstance(rows, _Verdicts):
        rows = rows.is_outlier
    elif (converted := to_pandas(rows)) is not rows:
        rows = np.asarray(converted)
    is_tuple_label = isinstance(rows, tuple) and rows in index
    if pd.api.types.is_list_like(rows) and not is_tuple_label:
        rows = rows if isinstance(rows, pd.Series | np.ndarray | pd.Index) else list(rows)
        if len(rows) and pd.api.types.infer_dtype(rows) == "boolean":
            return np.flatnonzero(align_per_row_values(rows, index, name))
    try:
        return pd.unique(select_indices(index, rows))
    except KeyError as error:
        raise InputError(
            t"{Parameter(name)} has an unknown row label ({error.args[0]}); "
            t"the labels are {format_labels(index)}"
        ) from None


def build_row_mask(rows: object, index: pd.Index, name: str) -> BoolArray:
    """Return the result of `select_rows` as a mask; None selects no row."""
    mask = np.zeros(len(index), dtype=bool)
    if rows is not None:
        mask[select_rows(rows, index, name)] = True
    return mask


def validate_top(top: object, minimum: int = 1) -> int:
    """Return `top`, the number of rows or variables to draw, as an integer."""
    if (count := validate_integer(top, "top")) < minimum:
        raise InputError(t"{Parameter('top')} must be at least {minimum}; got {top}")
    return count


def select_farthest_rows(
    distance: "pd.Series[float]", rows: object, top: int, sort: bool, name: str = "rows"
) -> tuple[IndexArray, str]:
    """Return the indices of the `top` farthest of `rows`, and a note on the omitted ones."""
    selected = select_rows(rows, distance.index, name)
    if not len(selected):
        raise InputError(t"{Parameter(name)} selects no row, so there is nothing to draw")
    values = distance.to_numpy()
    judged = selected[~np.isnan(values[selected])]
    if not len(judged):
        raise InputError(
            t"{Parameter(name)} selects only rows that were not judged: "
            t"{format_labels(distance.index[selected])}"
        )
    order = np.argsort(-values[judged], kind="stable")[: validate_top(top)]
    notes = [
        describe_subset(len(order), len(judged), "rows", "the {} farthest"),
        describe_omitted(len(selected) - len(judged)),
    ]
    return judged[order if sort else np.sort(order)], "; ".join(filter(None, notes))


def select_one_row(distance: "pd.Series[float]", row: Hashable | None) -> int:
    """Return the index of the farthest row with the label `row`, or of all rows if it is None."""
    indices, _ = select_farthest_rows(distance, None if row is None else [row], 1, True, "row")
    return int(indices[0])


def require_explanation(result: object) -> AnyExplanation:
    """Return `result` if it comes from `explain` or `explain_groups`."""
    if not isinstance(result, AnyExplanation):
        raise InputTypeError(
            t"{Parameter('result')} must come from explain or explain_groups; "
            t"got {type(result).__name__}"
        )
    return result


def list_fits(result: AnyExplanation) -> list[ArrayFit]:
    """Return the fit of `result`, or of each of its groups, in the variable order of its data."""
    if isinstance(result, Explanation):
        return [align_fit(result.fit, result.data)]
    fits = result.fit.select_groups(result.fit.groups, result.data.columns)
    return list(filter(None, fits.array_fits))


def select_largest_variables(values: FloatArray, max_count: int) -> tuple[IndexArray, str]:
    """Return the `max_count` columns with the largest absolute value, in order, and a note."""
    magnitudes = np.abs(np.nan_to_num(values)).max(axis=0)
    columns = np.sort(np.argsort(-magnitudes, kind="stable")[:max_count])
    return columns, describe_subset(len(columns), len(magnitudes), "variables")
