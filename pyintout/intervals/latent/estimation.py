"""From the latent options, and latent values where they are needed, to the latent moments."""

from collections.abc import Callable

import numpy as np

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
from pyintout.intervals.latent.sample import (
    LatentSample,
    SufficientStatistics,
    estimate_beta,
    estimate_triangular,
)

_WITHOUT_PARAMETERS: dict[str, Distribution] = {
    "Unif": Uniform(),
    "TNorm": TruncatedNormal(),
    "InvTri": InverseTriangular(),
    "Degenerated": StepDistribution.from_constant(0.0),
}
_ESTIMATORS: dict[str, Callable[[SufficientStatistics, str], Distribution]] = {
    "Triang": estimate_triangular,
    "Beta": estimate_beta,
}
_TOLERANCE = 1e-12


def fit_latent(
    options: LatentOptions, sample: LatentSample | None, ranges: FloatArray | None
) -> tuple[Latent, list[Distribution]]:
    """Return the latent moments, and each variable's distribution.

    `ranges` (n × p), if known, identify the variables that cannot have latent values.
    """
    p = len(options.columns)
    estimated_indices = [
        j
        for j, name in enumerate(options.names)
        if name == "KDE" or (options.estimate and name in _ESTIMATORS)
    ]
    specified = {
        j: _build_distribution(options, j) for j in set(range(p)).difference(estimated_indices)
    }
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


def _build_distribution(options: LatentOptions, j: int) -> Distribution:
    if options.names[j] == "Triang":
        return Triangular(float(options.modes[j]))
    if options.names[j] == "Beta":
        return Beta(float(options.shapes_a[j]), float(options.shapes_b[j]))
    return _WITHOUT_PARAMETERS[options.names[j]]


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
                fitted[j] = _ESTIMATORS[options.names[j]](sums, variable)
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
        return dict.fromkeys(variables, _ESTIMATORS[options.names[0]](sums, "the variables"))
    # Identical variables need only two moments, which two equally likely points can have.
    mean, second_moment = sums.total / sums.size, sums.squares / sums.size
    points = mean + np.array([-1, 1]) * np.sqrt(max(second_moment - mean**2, 0))
    return dict.fromkeys(variables, StepDistribution(mean, second_moment, points, np.array([0.5])))
