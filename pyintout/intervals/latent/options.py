"""The latent options, validated and broadcast to the variables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pyintout._utils.arrays import FloatArray, IndexArray, to_float_array
from pyintout._utils.labels import get_label_indices, is_default_index
from pyintout._utils.messages import format_labels, validate_option, warn
from pyintout.exceptions import InputError, InputTypeError, InterfaceText, Parameter
from pyintout.intervals.latent.moments import LatentCase, LatentDist, check_variable_count

type DistNames = LatentDist | Sequence[str] | Mapping[Any, str] | None
type DistParameter = ArrayLike | Mapping[Any, float] | None

# Beyond these a Beta distribution is one or two points, and its quantiles lose accuracy.
_SHAPE_LIMITS = (1e-6, 1e6)


@dataclass(frozen=True)
class LatentOptions:
    """One distribution name and one of each parameter per variable; `case` may be None."""

    columns: pd.Index
    case: LatentCase | None
    names: list[str]
    modes: FloatArray
    shapes_a: FloatArray
    shapes_b: FloatArray
    estimate: bool

    @classmethod
    def parse(
        cls,
        columns: pd.Index,
        latent_case: LatentCase | None,
        latent_dist: DistNames,
        triang_param: DistParameter,
        beta_param_a: DistParameter,
        beta_param_b: DistParameter,
        estimate: bool,
        *,
        has_sample: bool,
    ) -> Self:
        """Fill in the defaults, and reject options that are invalid or would be ignored."""
        check_variable_count(len(columns))
        if latent_case is not None:
            validate_option(latent_case, LatentCase, "latent_case")
        if not isinstance(estimate, bool | np.bool_):
            raise InputTypeError(f"estimate_dist_param must be True or False; got {estimate!r}")
        if latent_dist is None:
            latent_dist = "KDE" if has_sample and (latent_case == "General" or estimate) else "Unif"
        names = resolve_distribution_names(latent_dist, columns)
        if not has_sample and (estimate or "KDE" in names):
            subject = Parameter("estimate_dist_param") if estimate else "the KDE distribution"
            hint = InterfaceText(
                "pass umicro, from get_latent_var, or start from micro2int_data",
                "start from raw records, with --by",
            )
            raise InputError(t"{subject} needs the latent values: {hint}")

        def parse_parameter(
            value: Any, name: str, dist: str, default: float, limits: tuple[float, float]
        ) -> FloatArray:
            value = default if value is None else value
            values = to_float_array(broadcast_to_variables(value, columns, name, default), name)
            if (estimate or dist not in names) and (values[~np.isnan(values)] != default).any():
                cause = (
                    t"it cannot be combined with {Parameter('estimate_dist_param')}"
                    if estimate
                    else t"it needs {Parameter('latent_dist', dist)}"
                )
                raise InputError(t"{Parameter(name)} would be ignored: {cause}")
            for j in np.flatnonzero(~((limits[0] <= values) & (values <= limits[1]))).tolist():
                if names[j] == dist and not estimate:
                    raise InputError(
                        t"{Parameter(name)} must lie in [{limits[0]:g}, {limits[1]:g}]; "
                        t"got {values[j]:g} for {format_variables(columns[[j]])}"
                    )
            return values

        return cls(
            columns,
            latent_case,
            names,
            parse_parameter(triang_param, "triang_param", "Triang", 0, (-1, 1)),
            parse_parameter(beta_param_a, "beta_param_a", "Beta", 1, _SHAPE_LIMITS),
            parse_parameter(beta_param_b, "beta_param_b", "Beta", 1, _SHAPE_LIMITS),
            bool(estimate),
        )


def resolve_distribution_names(latent_dist: DistNames, columns: pd.Index) -> list[str]:
    """Return one valid name per variable."""
    names = broadcast_to_variables(latent_dist, columns, "latent_dist").tolist()
    for name in dict.fromkeys(names):
        validate_option(name, LatentDist, "latent_dist")
    return [str(name) for name in names]


def broadcast_to_variables(
    value: Any, columns: pd.Index, name: str, default: float | None = None
) -> Any:
    """Repeat one value for each variable, or align several, by name if they have names.

    Named values may leave variables out if there is a `default` for those.
    """
    # The label 0 of a Series is a default, whereas the key 0 of a dict is explicit.
    if has_keys := isinstance(value, Mapping):
        value = pd.Series(dict(value), dtype=object)
    labels = value.index if isinstance(value, pd.Series) else None
    if labels is not None and (has_keys or not is_default_index(labels)):
        if default is not None and labels.is_unique and labels.isin(columns).all():
            return value.reindex(columns, fill_value=default).to_numpy()
    elif np.size(value) == 1:
        return np.repeat(value, len(columns)) if labels is None else value.repeat(len(columns))
    values = np.asarray(value, dtype=object)
    if values.ndim != 1:
        raise InputError(t"{Parameter(name)} must be one value, or one per variable; got {value!r}")
    return values[get_label_indices(columns, labels, len(values), name)]


def match_variables(expected: pd.Index, actual: pd.Index, name: str) -> IndexArray:
    """Return the index of each `expected` variable in `actual`, which may have more.

    Records and intervals often spell a variable differently, so unknown names are matched by
    position, provided that every known name has the same position in both.
    """
    if actual.is_unique and not (is_default_index(actual) or is_default_index(expected)):
        indices, in_order = actual.get_indexer(expected), np.arange(len(expected))
        unknown_mask = indices < 0
        if not unknown_mask.any():
            return indices
        if len(actual) == len(expected) and (unknown_mask | (indices == in_order)).all():
            if len(actual) > 1:
                warn(
                    f"{name} has no {format_variables(expected[unknown_mask])}, so its "
                    f"{format_labels(actual[unknown_mask])} are taken by position"
                )
            return in_order
    return get_label_indices(expected, actual, len(actual), name)


def format_variables(columns: pd.Index) -> str:
    """Format variable names for a message."""
    return f"variable{'s' * (len(columns) > 1)} {format_labels(columns)}"
