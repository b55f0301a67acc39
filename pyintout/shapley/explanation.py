"""`explain`: flag outliers, and attribute their distances to variables and pairs."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd

from pyintout._utils.arrays import BoolArray, FloatArray, IndexArray
from pyintout._utils.labels import is_default_index
from pyintout._utils.messages import warn
from pyintout.exceptions import InputError, Message, PyintoutWarning
from pyintout.intervals.container import IntData, require_int_data
from pyintout.intervals.geometry import Geometry
from pyintout.robust.detector import describe_incomplete_rows, fit_detector
from pyintout.robust.distances import build_fit_geometry
from pyintout.robust.imcd import ImcdFit, describe_small_table_risk
from pyintout.robust.random import Seed
from pyintout.robust.rules import MIN_INFORMATIVE_ROWS, describe_rule, resolve_threshold
from pyintout.robust.thresholds import (
    CutoffValue,
    VerdictCutoff,
    compare_with_limits,
    match_fitted_rows,
)
from pyintout.shapley.base import ExplanationBase
from pyintout.shapley.incomplete import compute_observed_distances
from pyintout.shapley.verdicts import RowVerdicts


@dataclass(frozen=True, eq=False, repr=False)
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
        Whether the row is one of the fit's ``final_z``; False for a new or incomplete row.
    cutoff, cutoff_lvl
        The rule that was used, and its level.
    cutoff_value : float, tuple or Series
        The limit for a complete row: both fences for ``"adjbox"``; one limit per row for
        ``"F-dist"``, and for a mix of fitted and new rows. `limit` always has one per row.
    notes : tuple of str
        The warnings that `explain` issued.
    """

    data: IntData
    fit: ImcdFit
    distance: "pd.Series[float]"
    in_fit: "pd.Series[bool]"
    cutoff: VerdictCutoff
    cutoff_lvl: float
    cutoff_value: "CutoffValue | pd.Series[float]"
    notes: tuple[str, ...]
    _geometry: Geometry
    _limits: tuple[FloatArray, FloatArray]

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_limits" in state:
            return
        # An older pickle has only `cutoff_value`, and a fit without a threshold.
        value = self.cutoff_value
        limits = value if isinstance(value, tuple) else (-np.inf, np.asarray(value))
        is_default = not isinstance(value, tuple) and self.cutoff == (
            "adjbox" if self.data.shape[1] == 1 else "farness"
        )
        threshold = resolve_threshold(
            self.fit, None if is_default else self.cutoff, self.cutoff_lvl
        )
        self.__dict__["fit"] = replace(self.fit, threshold=threshold)
        self.__dict__["_limits"] = tuple(np.full(len(self.data), limit) for limit in limits)

    def describe_rule(self) -> Template:
        """Return which rule was used, why, and how to get AIDA's, as a message template."""
        threshold, description = self.fit.threshold, describe_rule(self.fit)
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

    def to_frame(self) -> pd.DataFrame:
        """Return the verdict for each row, in the data's order.

        Returns
        -------
        DataFrame
            ``distance`` (d²), its ``limit``, ``is_outlier``, the ``side`` of the limit on which an
            outlier lies (``"above"`` or ``"below"``) and ``in_fit``; the variable of largest
            Shapley value, as ``top_variable`` and ``top_shapley``; the pair of largest positive
            interaction, as ``top_pair`` and ``top_interaction``, missing if there is none;
            ``missing_variables`` and ``not_judged_reason``, which are empty text for a complete
            row; and ``shapley_<name>`` for each variable.
        """
        data = self.data
        verdicts = RowVerdicts.from_distances(
            self._geometry,
            data.center_values,
            data.range_values,
            np.asarray(self.distance),
            self._limits,
            np.asarray(self.in_fit),
        )
        return verdicts.to_frame(data.index, data.columns)

    def _summarize(self) -> tuple[list[str], pd.DataFrame]:
        table = self.to_frame().rename_axis([None] * self.data.index.nlevels)
        table = table[table["is_outlier"]].sort_values("distance", ascending=False, kind="stable")
        heading = (
            f"Explanation: {len(table)} of {len(self.data)} rows flagged "
            f"({self.cutoff} at {self.cutoff_lvl:g})"
        )
        if unjudged_count := int(self.distance.isna().sum()):
            heading += f", {unjudged_count} not judged"
        lines = [heading, str(PyintoutWarning(self.describe_rule()))]
        return lines, table[["distance", "limit", "top_variable", "top_pair"]].round(2)

    def _iter_geometries(self, indices: IndexArray) -> Iterator[tuple[Geometry, IndexArray]]:
        yield self._geometry, np.arange(len(indices))


def explain(
    data: IntData,
    *,
    fit: ImcdFit | None = None,
    cutoff: VerdictCutoff | None = None,
    cutoff_lvl: float | None = None,
    seed: Seed = 0,
) -> Explanation:
    """Find the outliers in interval data, and the variables and pairs responsible.

    By default the verdict is AIDA's (`imcd`, then farness at 0.95), unless that is unreliable:
    with one variable, fewer than six rows per variable, an exact fit, or a masked outlier. Then
    it comes from the calibrated fit. Under a given fit, a row's verdict does not depend on the
    other rows of `data`.

    Parameters
    ----------
    data : IntData
        The rows to explain: fitted or new ones. An incomplete row takes no part in the fit, and
        is judged on its observed variables.
    fit : ImcdFit, optional
        A result of `imcd` or `fit_detector`, or the ``fit`` of an `Explanation`. It supplies its
        own latent parameters and, unless it comes from `imcd`, its cutoff.
    cutoff : {"farness", "adjbox", "chi-squared", "F-dist", "calibrated"}, optional
        The first four apply the limit of ``int_outliers(fit.robust_dist, cutoff, cutoff_lvl)``
        to every row, under ``imcd(data)`` unless `fit` is given. With no cutoff named, a row
        that was not fitted has a prediction limit.
    cutoff_lvl : float, optional
        As in `int_outliers`; 0.995 for ``"calibrated"``. A level without a cutoff or a fit
        selects IMCD and farness; with one variable, the upper fence of ``"adjbox"``.
    seed : int or RRandom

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
    require_int_data(data, allow_missing=True)
    if fit is None:
        fit = _fit_data(data, cutoff, cutoff_lvl, seed)
        cutoff = cutoff_lvl = None
    geometry = build_fit_geometry(data, fit)
    threshold = resolve_threshold(fit, cutoff, cutoff_lvl)
    if threshold is not fit.threshold:
        fit = replace(fit, threshold=threshold)
    distances = compute_observed_distances(geometry, data.center_values, data.range_values)
    is_fitted, in_fit = _find_fitted_rows(fit, data.index, distances)
    missing_mask = data.missing_mask
    limits = threshold.compute_row_limits(is_fitted, in_fit, missing_mask)

    complete_limits = limits[1][~missing_mask.any(axis=1)]
    cutoff_value: "CutoffValue | pd.Series[float]" = threshold.cutoff_value
    if threshold.cutoff == "F-dist" or (complete_limits != complete_limits[:1]).any():
        cutoff_value = pd.Series(limits[1], data.index, name="limit", copy=True)
    elif threshold.lower_limit is None and not is_fitted.any():
        cutoff_value = threshold.new_row_limit

    messages = _collect_warnings(data, fit, is_fitted)
    for message in messages:
        warn(message)
    return Explanation(
        data,
        fit,
        pd.Series(distances, data.index, name="distance"),
        pd.Series(in_fit, data.index, name="in_fit"),
        threshold.cutoff,
        threshold.level,
        cutoff_value,
        tuple(str(PyintoutWarning(message)) for message in messages),
        geometry,
        limits,
    )


def _fit_data(
    data: IntData, cutoff: VerdictCutoff | None, cutoff_lvl: float | None, seed: Seed
) -> ImcdFit:
    try:
        return fit_detector(data, cutoff=cutoff, cutoff_lvl=cutoff_lvl, seed=seed)
    except InputError as error:
        if {"m", "imcd_cutoff"}.intersection(error.parameters):
            error.add_note("To set m or imcd_cutoff, pass fit=fit_detector(data, ...) to explain.")
        raise


def _find_fitted_rows(
    fit: ImcdFit, index: pd.Index, distances: FloatArray
) -> tuple[BoolArray, BoolArray]:
    """Return the masks of the rows that are in the fitted table, and in its ``final_z``."""
    fitted_distances = fit.robust_dist
    labels = fitted_distances.index
    # R labels unlabeled rows "1", "2", …, so its fits of them match by position only.
    positions = np.arange(len(index))
    by_position = index.equals(labels) or (is_default_index(index) and len(index) == len(labels))
    if not by_position:
        positions = labels.get_indexer(index)
    is_fitted = match_fitted_rows(np.asarray(fitted_distances), distances, positions)
    return is_fitted, is_fitted & fit.final_z.to_numpy()[positions]


def _collect_warnings(data: IntData, fit: ImcdFit, is_fitted: BoolArray) -> list[Message]:
    """Return the warnings about `fit`, which has a threshold, and about incomplete rows."""
    assert fit.threshold is not None
    messages: list[Message] = []
    final_z, fitted_distances = fit.final_z.to_numpy(), np.asarray(fit.robust_dist)
    fitted_count = len(final_z)
    limits = fit.threshold.compute_row_limits(np.ones_like(final_z), final_z)
    is_below, is_above = compare_with_limits(fitted_distances, *limits)
    if message := describe_small_table_risk(fit, is_below | is_above):
        messages.append(message)
    if fit.threshold.cutoff == "calibrated" and fitted_count < MIN_INFORMATIVE_ROWS:
        messages.append(
            f"the fit has only {fitted_count} rows; with fewer than {MIN_INFORMATIVE_ROWS}, "
            "only extreme outliers are detected"
        )
    if np.count_nonzero(is_fitted) == fitted_count:
        incomplete_count = np.count_nonzero(data.missing_mask.any(axis=1))
        empty_count = np.count_nonzero(data.missing_mask.all(axis=1))
        if incomplete_count - empty_count > len(data) - incomplete_count:
            summary = describe_incomplete_rows(data.missing_mask, data.columns)
            messages.append(f"the fit excludes most rows: {summary}")
    return messages
