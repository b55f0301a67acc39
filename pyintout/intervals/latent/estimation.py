"""From the latent options, and latent values where they are needed, to the latent moments."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
lazy from scipy.special import digamma, zeta

from pyintout._utils.arrays import FloatArray
from pyintout._utils.messages import warn
from pyintout.exceptions import InputError, Parameter
from pyintout.intervals.latent.distributions import (
    Beta,
    Distribution,
    InverseTriangular,
    StepDistribution,
    Triangular,
    TruncatedNormal,
    Uniform,
)
from pyintout.intervals.latent.kde import compute_feasible_moments, fit_kde
from pyintout.intervals.latent.moments import Latent, LatentCase
from pyintout.intervals.latent.options import LatentOptions, format_variables

_MAX_NEWTON_STEPS = 100
# Below this gap in Jensen's inequality, the sample is constant and a + b is rounding noise.
_MIN_JENSEN_GAP = 1e-10
_WITHOUT_PARAMETERS: dict[str, Distribution] = {
    "Unif": Uniform(),
    "TNorm": TruncatedNormal(),
    "InvTri": InverseTriangular(),
    "Degenerated": StepDistribution.from_constant(0.0),
}
_TOLERANCE = 1e-12


class SufficientStatistics(NamedTuple):
    """The sums over a sample that a parametric estimate needs; they add up over partitions."""

    size: float
    total: float
    squares: float
    # Over the values strictly inside (−1, 1), with x = (u + 1) / 2:
    inside_count: float
    log_x: float
    log_one_minus_x: float

    @classmethod
    def from_values(cls, values: FloatArray) -> SufficientStatistics:
        """Summarize values, of which none is missing."""
        inside = values[np.abs(values) < 1]
        logs = np.log((1 + inside) / 2).sum(), np.log((1 - inside) / 2).sum()
        return cls(len(values), values.sum(), np.square(values).sum(), len(inside), *logs)


@dataclass(frozen=True)
class LatentSample:
    """The latent values of p variables, computed on demand, in memory or on Dask.

    ``get_values(j)`` returns those of variable j that are not missing, and ``compute_sums()``
    a p × 6 array with the `SufficientStatistics` of every variable.
    """

    get_values: Callable[[int], FloatArray]
    compute_sums: Callable[[], FloatArray]

    @classmethod
    def from_columns(cls, get_column: Callable[[int], FloatArray], p: int) -> LatentSample:
        """Wrap a function that gives each variable's latent values, with NaN for missing."""

        def get_values(j: int) -> FloatArray:
            latent = get_column(j)
            return latent[~np.isnan(latent)]

        return cls(
            get_values,
            lambda: np.array([SufficientStatistics.from_values(get_values(j)) for j in range(p)]),
        )


def fit_latent(
    options: LatentOptions, sample: LatentSample | None, ranges: FloatArray | None
) -> tuple[Latent, list[Distribution]]:
    """Return the latent moments, and each variable's distribution.

    `ranges` (n × p), if known, identify the variables that cannot have latent values.
    """
    p = len(options.columns)
    specified = {j: dist for j in range(p) if (dist := _build_distribution(options, j))}
    estimated_indices = [j for j in range(p) if j not in specified]
    case = options.case or (
        "General" if estimated_indices else _find_narrowest_case(list(specified.values()))
    )
    if case != "General" and (len(set(options.names)) > 1 or len(set(specified.values())) > 1):
        raise InputError(
            t"{Parameter('latent_case')} {case!r} gives every variable the same distribution, but "
            t"{Parameter('latent_dist')} or its parameters differ between variables: use "
            t"{Parameter('latent_case', 'General')}"
        )
    fitted: dict[int, Distribution] = {}
    if sample is not None and estimated_indices:
        fitted = (_fit_separately if case == "General" else _fit_pooled)(
            options, sample, estimated_indices
        )
    empty_indices = [j for j in estimated_indices if j not in fitted]
    if warned_indices := [j for j in empty_indices if ranges is None or (ranges[:, j] > 0).any()]:
        warn(
            f"no value lies strictly inside an interval of "
            f"{format_variables(options.columns[warned_indices])}, so 'Unif' is assumed there"
        )
    by_index = specified | fitted | dict.fromkeys(empty_indices, Uniform())
    distributions = [by_index[j] for j in range(p)]
    names = tuple("Unif" if j in empty_indices else name for j, name in enumerate(options.names))
    means = np.array([dist.mean for dist in distributions])
    if case == "U_id_symmetric":
        if abs(means[0]) > _TOLERANCE:
            raise InputError(
                t"{Parameter('latent_case')} 'U_id_symmetric' needs a symmetric distribution, but "
                t"this {names[0]!r} has mean {means[0]:.4g}: use "
                t"{Parameter('latent_case', 'U_id')} or 'General'"
            )
        means = np.zeros(p)
    return Latent(case, names, compute_feasible_moments(distributions), means), distributions


def _build_distribution(options: LatentOptions, j: int) -> Distribution | None:
    """Return the distribution of variable `j`, or None if it must be estimated."""
    if options.names[j] == "Triang" and not options.estimate:
        return Triangular(float(options.modes[j]))
    if options.names[j] == "Beta" and not options.estimate:
        return Beta(float(options.shapes_a[j]), float(options.shapes_b[j]))
    return _WITHOUT_PARAMETERS.get(options.names[j])


def _find_narrowest_case(distributions: list[Distribution]) -> LatentCase:
    if len(set(distributions)) > 1:
        return "General"
    return "U_id" if distributions[0].mean else "U_id_symmetric"


def _fit_separately(
    options: LatentOptions, sample: LatentSample, variables: list[int]
) -> dict[int, Distribution]:
    """Fit each variable that has latent values."""
    fitted: dict[int, Distribution] = {}
    parametric = [j for j in variables if options.names[j] != "KDE"]
    all_sums = sample.compute_sums() if parametric else np.empty(0)
    for j in variables:
        if j in parametric:
            if (sums := SufficientStatistics(*all_sums[j])).size:
                variable = format_variables(options.columns[[j]])
                fitted[j] = _estimate_parameters(options.names[j], sums, variable)
        elif len(values := sample.get_values(j)):
            fitted[j] = fit_kde(values)
    return fitted


def _fit_pooled(
    options: LatentOptions, sample: LatentSample, variables: list[int]
) -> dict[int, Distribution]:
    """Fit one distribution to the latent values of all variables, if there are any."""
    sums = SufficientStatistics(*sample.compute_sums().sum(axis=0))
    if not sums.size:
        return {}
    if options.names[0] != "KDE":
        return dict.fromkeys(
            variables, _estimate_parameters(options.names[0], sums, "the variables")
        )
    # Identical variables need only two moments, which two equally likely points can have.
    mean, second_moment = sums.total / sums.size, sums.squares / sums.size
    points = mean + np.array([-1, 1]) * np.sqrt(max(second_moment - mean**2, 0))
    return dict.fromkeys(variables, StepDistribution(mean, second_moment, points, np.array([0.5])))


def _estimate_parameters(name: str, sums: SufficientStatistics, variable: str) -> Distribution:
    return (_estimate_triangular if name == "Triang" else _estimate_beta)(sums, variable)


def _estimate_triangular(sums: SufficientStatistics, variable: str) -> Triangular:
    """Estimate the mode by the method of moments."""
    mode = float(3 * sums.total / sums.size)
    if abs(mode) > 1 + _TOLERANCE:
        raise InputError(
            f"the triangular mode estimated for {variable} is {mode:.4g}, outside [-1, 1]: its "
            "latent values are too skewed for 'Triang', so use 'Beta' or 'KDE'"
        )
    return Triangular(min(1.0, max(-1.0, mode)))


def _estimate_beta(sums: SufficientStatistics, variable: str) -> Beta:
    """Maximize the likelihood, which is concave, by Newton's method."""
    mean_logs = np.array([sums.log_x, sums.log_one_minus_x]) / max(sums.inside_count, 1)
    gap = 1 - np.exp(mean_logs).sum()
    if gap < _MIN_JENSEN_GAP:
        raise InputError(
            f"a Beta distribution cannot be estimated for {variable}, which needs at least two "
            "different latent values inside (-1, 1): use 'KDE', or give the parameters"
        )
    # The solution under digamma(x) ≈ log(x − ½).
    shapes = 0.5 + np.exp(mean_logs) / (2 * gap)
    for _ in range(_MAX_NEWTON_STEPS):
        gradient = mean_logs - digamma(shapes) + digamma(shapes.sum())
        step = np.linalg.solve(np.diag(zeta(2, shapes)) - zeta(2, shapes.sum()), gradient)
        # No step more than halves a shape, so both stay positive.
        shapes += step / max(1, -2 * (step / shapes).min())
        if np.abs(gradient).max() < 1e-13:
            break
    return Beta(*shapes.tolist())
