"""`explain`: flag outliers, and attribute their distances to variables and pairs."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import IndexArray
from pyintout._utils.messages import warn
from pyintout.exceptions import InputError, PyintoutWarning
from pyintout.intervals.variables import ColumnNames, Table, read_variables
from pyintout.robust.detector import FitOptions, fit_detector
from pyintout.robust.fit import ArrayFit
from pyintout.robust.imcd import ImcdFit, align_fit
from pyintout.robust.random import Seed
from pyintout.robust.rules import describe_rules, judge_rows, list_fit_problems, resolve_threshold
from pyintout.robust.thresholds import CutoffValue, VerdictCutoff
from pyintout.shapley.base import ExplanationBase
from pyintout.tables.scales import LogScale


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Explanation(ExplanationBase):
    """The result of `explain`.

    Attributes
    ----------
    data : IntData
    fit : ImcdFit
        The fit, with the threshold used here: ``explain(rows, fit=result.fit)`` applies both.
    distance : Series
        Each row's d² on its observed variables; NaN if it has none.
    in_fit : Series of bool
        Whether the row has the d² of one of the fit's ``final_z``, whatever its label.
    cutoff, cutoff_lvl
        The rule that was used, and its level.
    cutoff_value : float, tuple or Series
        The limit for a complete row: both fences for ``"adjbox"``; one limit per row for
        ``"F-dist"``, and wherever the limits differ. `limit` always has one per row.
    kept_columns : DataFrame or None
    unused_columns : tuple
        The input's columns that are neither variables nor kept.
    notes : tuple of str
        The warnings that `explain` issued.
    """

    fit: ImcdFit
    cutoff: VerdictCutoff
    cutoff_lvl: float
    cutoff_value: "CutoffValue | pd.Series[float]"
    _array_fit: ArrayFit

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_array_fit" not in state:
            state = _migrate_state(state)
        self.__dict__.update(state)

    def _iter_fits(self, indices: IndexArray) -> Iterator[tuple[Hashable, ArrayFit, IndexArray]]:
        yield None, self._array_fit, np.arange(len(indices))

    def _describe_scope(self) -> str:
        return f"({self.cutoff} at {self.cutoff_lvl:g})"

    def _describe_rule(self) -> Template:
        threshold, description = self.fit.threshold, describe_rules([self._array_fit])
        assert threshold is not None
        has_higher_limit = threshold.new_row_limit > threshold.limit
        if threshold.cutoff == "F-dist" or not has_higher_limit:
            return description
        if not (self._limits[1] == threshold.new_row_limit).any():
            return description
        return (
            t"{description} New rows have a higher limit ({threshold.new_row_limit:,.2f}, against "
            t"{threshold.limit:,.2f}), which allows for the fit's estimation error."
        )


def explain(
    data: Table,
    *,
    fit: ImcdFit | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
    points: bool = False,
    columns: ColumnNames | None = None,
    keep_columns: ColumnNames | pd.DataFrame | None = None,
    log_scale: LogScale = "auto",
) -> Explanation:
    """Find the outliers in a table, and the variables and pairs responsible.

    By default ordinary numbers get the calibrated fit. Intervals get AIDA's verdict (`imcd`, then
    farness at 0.95) unless that is unreliable on them, and then the calibrated fit too. Under a
    given fit, a row's verdict depends on its values alone.

    Parameters
    ----------
    data : IntData, DataFrame or array-like
        The rows to explain: fitted or new ones. A pandas, Polars or Arrow table has intervals if
        its names pair as bounds, such as ``x_min`` and ``x_max``, and otherwise ordinary numbers.
        Its index labels the rows. An incomplete row is judged on its observed variables.
    fit : ImcdFit, optional
        A result of `imcd` or `fit_detector`, or the ``fit`` of an `Explanation`. It supplies its
        own variables, scales and latent parameters and, unless it comes from `imcd`, its cutoff.
    cutoff : {"farness", "adjbox", "chi-squared", "F-dist", "calibrated"}, optional
        The first four apply the limit of ``int_outliers(fit.robust_dist, cutoff, cutoff_lvl)``
        to every row, under ``imcd(data)`` unless `fit` is given. With no cutoff named, a row
        that was not fitted has a prediction limit.
    cutoff_lvl : float, optional
        As in `int_outliers`; 0.995 for ``"calibrated"``. For intervals, a level without a cutoff
        or a fit selects IMCD and farness; with one variable, the upper fence of ``"adjbox"``.
    seed : int or RRandom
        The seed of IMCD. The calibrated fit draws no random numbers.
    points : bool, default False
        Read each numeric column as a variable, even if the names pair as bounds.
    columns : name or list of names, optional
        The variables. By default all intervals, or else all numbers but identifiers.
    keep_columns : name, list of names, or table, optional
        Input columns to carry into the result; with an `IntData`, a table of them.
    log_scale : "auto", False, or names of variables
        The ordinary numbers that the calibrated fit takes logarithms of; by default the skewed.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> import pyintout as po
    >>> result = po.explain(po.datasets.load_creditcard().int_data)
    >>> result.to_frame().query("is_outlier")["top_variable"].to_dict()
    {'1_7': 'Clothes'}
    """
    variables = read_variables(
        data,
        points=points,
        columns=columns,
        keep_columns=keep_columns,
        fit_columns=fit.cov.columns if isinstance(fit, ImcdFit) else None,
    )
    data = variables.data
    if fit is None:
        try:
            fit = fit_detector(
                data, cutoff=cutoff, cutoff_lvl=cutoff_lvl, seed=seed, log_scale=log_scale
            )
        except InputError as error:
            if {"m", "imcd_cutoff"}.intersection(error.parameters):
                error.add_note("To set m or imcd_cutoff, pass fit=fit_detector(data, ...).")
            raise
        cutoff = cutoff_lvl = None
    else:
        FitOptions(log_scale=log_scale).check_fit_given()
    array_fit = align_fit(fit, data)
    threshold = resolve_threshold(array_fit, cutoff, cutoff_lvl)
    if threshold is not fit.threshold:
        fit, array_fit = replace(fit, threshold=threshold), replace(array_fit, threshold=threshold)
    verdicts = judge_rows(array_fit, data.center_values, data.range_values)

    complete_limits = verdicts.upper_limits[~data.missing_mask.any(axis=1)]
    cutoff_value: "CutoffValue | pd.Series[float]" = threshold.cutoff_value
    if threshold.cutoff == "F-dist" or (complete_limits != complete_limits[:1]).any():
        cutoff_value = pd.Series(verdicts.upper_limits, data.index, name="limit", copy=True)
    elif threshold.lower_limit is None and len(complete_limits):
        cutoff_value = float(complete_limits[0])

    messages = list_fit_problems(array_fit, data.center_values, verdicts)
    for message in messages:
        warn(message)
    return Explanation(
        data=data,
        fit=fit,
        distance=pd.Series(verdicts.distances, data.index, name="distance"),
        in_fit=pd.Series(verdicts.in_fit, data.index, name="in_fit"),
        cutoff=threshold.cutoff,
        cutoff_lvl=threshold.level,
        cutoff_value=cutoff_value,
        notes=tuple(str(PyintoutWarning(message)) for message in messages),
        kept_columns=variables.kept,
        unused_columns=variables.unused_columns,
        _array_fit=array_fit,
        _limits=(verdicts.lower_limits, verdicts.upper_limits),
    )


def _migrate_state(state: dict[str, Any]) -> dict[str, Any]:
    """Convert the fields of a pickle from 0.2.0, or from 0.1.0, which has no threshold."""
    state = {name: value for name, value in state.items() if name != "_geometry"}
    data, cutoff, value = state["data"], state["cutoff"], state["cutoff_value"]
    array_fit = align_fit(state["fit"], data)
    if "_limits" not in state:
        limits = value if isinstance(value, tuple) else (-np.inf, np.asarray(value))
        state["_limits"] = tuple(np.full(len(data), limit) for limit in limits)
        default_cutoff = "adjbox" if data.shape[1] == 1 else "farness"
        is_default = not isinstance(value, tuple) and cutoff == default_cutoff
        threshold = resolve_threshold(
            array_fit, None if is_default else cutoff, state["cutoff_lvl"]
        )
        state["fit"] = replace(state["fit"], threshold=threshold)
    return state | {"_array_fit": replace(array_fit, threshold=state["fit"].threshold)}
