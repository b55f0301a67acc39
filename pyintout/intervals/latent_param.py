"""Resolve the latent arguments of the public functions to latent moments."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, to_float_array, validate_integer
from pyintout._utils.labels import align_matrix, align_vector, is_default_index
from pyintout.exceptions import InputError
from pyintout.intervals.latent.estimation import LatentSample, fit_latent
from pyintout.intervals.latent.moments import Latent, LatentCase, LatentParam
from pyintout.intervals.latent.options import (
    DistNames,
    DistParameter,
    LatentOptions,
    format_variables,
    match_variables,
    resolve_distribution_names,
)
from pyintout.tables.frames import to_pandas

# R's latent values overshoot ±1 by the rounding of the centers, relative to the ranges.
_MAX_OVERSHOOT = 1e-6


@dataclass(frozen=True, eq=False)
class LatentParameters:
    """The result of `get_latent_param`.

    Attributes
    ----------
    latent_param : list
        ``[δ]``, ``[δ, E(U)]`` or ``[E, diag(ψ)]``, as `int_data` takes it.
    triang_param, beta_param_a, beta_param_b : float or ndarray of shape (p,)
        The parameters as given. Estimates are NaN for variables of another distribution.
    latent_case : {"U_id_symmetric", "U_id", "General"}
    latent_dist : str or tuple of str
        One name, or one per variable if they differ.
    """

    latent_param: list[Any]
    triang_param: float | FloatArray
    beta_param_a: float | FloatArray
    beta_param_b: float | FloatArray
    latent_case: LatentCase
    latent_dist: str | tuple[str, ...] | None


def get_latent_param(
    latent_case: LatentCase | None = None,
    latent_dist: DistNames = None,
    triang_param: DistParameter = 0,
    beta_param_a: DistParameter = 1,
    beta_param_b: DistParameter = 1,
    umicro: ArrayLike | None = None,
    p: int | None = None,
    estimate_dist_param: bool = False,
) -> LatentParameters:
    """Compute the moments of the latent variables U, which place points inside intervals.

    Parameters
    ----------
    latent_case : {"U_id_symmetric", "U_id", "General"}, optional
        Whether the variables share one symmetric distribution, share one distribution, or each
        have their own. By default the first of these that fits, and ``"General"`` if anything
        is estimated. In the first two, estimates pool the values of all variables.
    latent_dist : str, or one per variable, optional
        ``"Unif"``, ``"Triang"``, ``"TNorm"``, ``"InvTri"``, ``"Beta"``, ``"KDE"`` or
        ``"Degenerated"``, in any mix. By default ``"KDE"`` in the ``"General"`` case with
        `umicro`, and otherwise ``"Unif"``.
    triang_param : float, or one per variable, default 0
        The mode of ``"Triang"``, in [-1, 1].
    beta_param_a, beta_param_b : float, or one per variable, default 1
        The shapes of ``"Beta"``. Like the two arguments above, a dict or Series is matched with
        the variables by name.
    umicro : array-like of shape (n_records, p), optional
        Latent values from `get_latent_var`; missing ones are skipped. ``"KDE"`` and
        `estimate_dist_param` need them.
    p : int, optional
        The number of variables, if the ``"General"`` case cannot tell it from other arguments.
    estimate_dist_param : bool, default False
        Estimate the mode of ``"Triang"`` as 3·mean(U), and ``"Beta"`` by maximum likelihood.

    Returns
    -------
    LatentParameters
        R's six fields: ``latent_param``, ``triang_param``, ``beta_param_a``, ``beta_param_b``,
        ``latent_case`` and ``latent_dist``.

    References
    ----------
    Oliveira, Pinheiro and Oliveira (2025). Location and association measures for
    interval-valued data based on Mallows' distance. arXiv:2407.05105.

    Examples
    --------
    >>> import pyintout as po
    >>> po.get_latent_param(latent_dist="InvTri").latent_param
    [0.125]
    >>> mixed = po.get_latent_param("General", ["Unif", "Triang"], triang_param=[0, 0.5])
    >>> mixed.latent_param[0].round(4)
    array([[0.3333, 0.2417],
           [0.2417, 0.2083]])
    """
    parameters = (triang_param, beta_param_a, beta_param_b)
    table = None if umicro is None else _to_latent_frame(umicro)
    columns = _infer_variables(table, p, [latent_dist, *parameters], latent_case)
    choices = latent_case, latent_dist, *parameters, estimate_dist_param
    options = LatentOptions.parse(columns, *choices, has_sample=table is not None)
    latent, distributions = fit_latent(options, _build_sample(table, columns), None)
    if options.estimate:
        fields = [
            np.array([getattr(dist, name, np.nan) for dist in distributions])
            for name in ("mode", "a", "b")
        ]
    else:
        fields = [options.modes, options.shapes_a, options.shapes_b]
    mode, a, b = (
        float(values[0])
        if latent.case != "General" or (np.isscalar(argument) and not options.estimate)
        else values
        for values, argument in zip(fields, parameters, strict=True)
    )
    return LatentParameters(latent.param, mode, a, b, latent.case, latent.dist)


def resolve_latent(
    columns: pd.Index,
    latent_param: LatentParam | None = None,
    latent_case: LatentCase | None = None,
    latent_dist: DistNames = None,
    triang_param: DistParameter = 0,
    beta_param_a: DistParameter = 1,
    beta_param_b: DistParameter = 1,
    umicro: ArrayLike | None = None,
    estimate_dist_param: bool = False,
    ranges: FloatArray | None = None,
) -> Latent:
    """Return the latent moments for the arguments of `int_data`; `latent_param` overrides.

    Labeled arguments are aligned with `columns`. `ranges` (n × p) suppress the warning about a
    variable without latent values where its intervals are all points.
    """
    if latent_param is not None:
        names = None if latent_dist is None else resolve_distribution_names(latent_dist, columns)
        if isinstance(latent_param, list | tuple):
            latent_param = [_align_latent_item(to_pandas(item), columns) for item in latent_param]
        return Latent.from_param(latent_param, latent_case, names, len(columns))
    choices = latent_case, latent_dist, triang_param, beta_param_a, beta_param_b
    options = LatentOptions.parse(
        columns, *choices, estimate_dist_param, has_sample=umicro is not None
    )
    table = None if umicro is None else _to_latent_frame(umicro)
    return fit_latent(options, _build_sample(table, columns), ranges)[0]


def _align_latent_item(item: object, columns: pd.Index) -> Any:
    if isinstance(item, pd.DataFrame):
        return align_matrix(item, columns, "latent_param")
    if isinstance(item, pd.Series) and len(item) > 1:
        return align_vector(item, columns, "latent_param")
    return item


def _to_latent_frame(umicro: Any) -> pd.DataFrame:
    umicro = to_pandas(umicro)
    values = to_float_array(umicro, "umicro")
    if values.ndim not in (1, 2) or values.shape[1:] == (0,):
        raise InputError(f"umicro must have one column per variable; got shape {values.shape}")
    columns = umicro.columns if isinstance(umicro, pd.DataFrame) else None
    return pd.DataFrame(values, columns=columns, copy=False)


def _build_sample(table: pd.DataFrame | None, columns: pd.Index) -> LatentSample | None:
    if table is None:
        return None
    values, order = table.to_numpy(), match_variables(columns, table.columns, "umicro")

    def get_column(j: int) -> FloatArray:
        latent = values[:, order[j]]
        if (np.abs(latent) > 1 + _MAX_OVERSHOOT).any():
            raise InputError(
                f"umicro must lie in [-1, 1], but reaches {np.nanmax(np.abs(latent)):.4g} in size "
                f"for {format_variables(columns[[j]])}. It comes from get_latent_var; to leave out "
                "values beyond their intervals, pass umicro.where(umicro.abs() < 1)"
            )
        return latent

    return LatentSample.from_columns(get_column, len(columns))


def _infer_variables(
    table: pd.DataFrame | None, p: int | None, arguments: list[Any], case: LatentCase | None
) -> pd.Index:
    """Take the variables' names, or else their number, from the first argument that has them."""
    if p is not None and validate_integer(p, "p") < 1:
        raise InputError(f"p must be at least 1; got {p!r}")
    candidates: list[pd.Index] = [] if table is None else [table.columns]
    for value in arguments:
        if isinstance(value, Mapping | pd.Series):
            candidates.append(pd.Index(value.keys()))
        elif np.size(value) > 1:
            candidates.append(pd.RangeIndex(np.size(value)))
    if p is None and not candidates and case == "General":
        raise InputError("latent_case 'General' needs the number of variables: pass p or umicro")
    size = int(p or (max(len(candidates[0]), 1) if candidates else 1))
    named = [
        labels for labels in candidates if len(labels) == size and not is_default_index(labels)
    ]
    return named[0] if named else pd.RangeIndex(size)
