"""`int_outliers`: flag rows from their squared distances."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import validate_integer
from pyintout._utils.labels import align_subset_mask
from pyintout._utils.messages import format_labels, validate_option
from pyintout.exceptions import InputError, Parameter
from pyintout.robust.farness import validate_distances
from pyintout.robust.thresholds import Cutoff, CutoffValue, apply_cutoff, validate_level
from pyintout.tables.frames import to_pandas


@dataclass(frozen=True, eq=False, repr=False)
class Outliers:
    """The result of `int_outliers`.

    Attributes
    ----------
    outliers_names : list
        The labels of the flagged rows.
    is_outlier : Series of bool
    cutoff : str
    cutoff_value : float, tuple or Series
        The limit for d²: both fences for ``"adjbox"``, and one limit per row for ``"F-dist"``.
    farness_probs : Series or None
        Only for ``"farness"``.
    """

    outliers_names: list[Hashable]
    is_outlier: "pd.Series[bool]"
    cutoff: Cutoff
    cutoff_value: "CutoffValue | pd.Series[float]"
    farness_probs: "pd.Series[float] | None" = None

    def __repr__(self) -> str:
        summary = f"{len(self.outliers_names)} of {len(self.is_outlier)} rows by {self.cutoff}"
        return f"Outliers({summary}: {format_labels(self.outliers_names, 10) or 'none'})"


def int_outliers(
    robust_dist: ArrayLike,
    cutoff: Cutoff = "farness",
    cutoff_lvl: float | None = None,
    p: int | None = None,
    z: ArrayLike | None = None,
) -> Outliers:
    """Flag the rows whose squared distance is beyond a cutoff.

    Parameters
    ----------
    robust_dist : array-like of shape (n,)
        Squared distances, such as ``fit.robust_dist``.
    cutoff : {"farness", "adjbox", "chi-squared", "F-dist"}
        ``"adjbox"`` has two fences, so it can also flag a very central row. ``"farness"``
        flags the rows beyond its `cutoff_value`, also where the probabilities saturate.
    cutoff_lvl : float, optional
        By default 0.95, 1.5, 0.975 and 0.95, in that order.
    p : int, optional
        The number of variables, for ``"chi-squared"`` and ``"F-dist"``.
    z : array-like of shape (n,), optional
        The rows in the fit, such as ``fit.final_z``, for ``"F-dist"``.

    Returns
    -------
    Outliers

    Examples
    --------
    >>> import pyintout as po
    >>> fit = po.imcd(po.datasets.load_creditcard().int_data)
    >>> po.int_outliers(fit.robust_dist, "chi-squared", p=5).outliers_names
    ['1_7', '1_8', '2_7']
    """
    level = validate_level(validate_option(cutoff, Cutoff, "cutoff"), cutoff_lvl)
    distances, index = validate_distances(robust_dist, "robust_dist")
    variable_count = 0 if p is None else validate_integer(p, "p")
    if cutoff in ("chi-squared", "F-dist") and variable_count < 1:
        raise InputError(
            t"{Parameter('cutoff', cutoff)} requires {Parameter('p')}, the number of variables; "
            t"got {p}"
        )
    subset_mask = np.ones(len(index), dtype=bool)
    if cutoff == "F-dist":
        if z is None:
            raise InputError(
                t"{Parameter('cutoff', cutoff)} requires {Parameter('z')}, the rows in the fit, "
                t"such as fit.final_z"
            )
        subset_mask = align_subset_mask(to_pandas(z), index)
    threshold, is_outlier, probabilities = apply_cutoff(
        distances, cutoff, level, variable_count, subset_mask
    )
    _, upper_limits = threshold.compute_row_limits(subset_mask, subset_mask)
    return Outliers(
        index[is_outlier].tolist(),
        pd.Series(is_outlier, index, name="is_outlier"),
        cutoff,
        pd.Series(upper_limits, index) if cutoff == "F-dist" else threshold.cutoff_value,
        None if probabilities is None else pd.Series(probabilities, index, name="farness_probs"),
    )
